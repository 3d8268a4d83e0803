"""A list, a page at a time."""

from collections.abc import Sequence

from pydantic import BaseModel

from outlade.service.schema import Row

PAGE_SIZE = 100
MAX_PAGE_SIZE = 1000


class Page[T](BaseModel):
    items: list[T]
    next: str | None = None
    """Send it as `cursor` for the following page."""


def cut(rows: Sequence[Row], limit: int, column: str) -> tuple[Sequence[Row], str | None]:
    """A page and its cursor, from a query that asked for one row more than the limit."""
    if len(rows) <= limit:
        return rows, None
    return rows[:limit], str(getattr(rows[limit - 1], column))
