"""What every source of rows provides."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa

from outlade.config.parameters import Untyped
from outlade.config.sql import Dialect, Placeholder, split_query
from outlade.errors import InputError, LimitError, OutladeError, OutsideError, PassingError
from outlade.evidence.manifest import Notice
from outlade.tables.types import Column

BATCH_BYTES = 2 * 2**20
MAX_ROW_BYTES = 256 * 2**20
"""Escaping can make text six times as long, and an Arrow array ends at 2 GiB."""
PULSE_SECONDS = 0.2
CONNECT_SECONDS = 10

Pulse = Callable[[], None]
"""Called every PULSE_SECONDS while a source waits. Raising cancels the query on the server."""


@dataclass(frozen=True)
class Query:
    sql: str
    values: Mapping[str, object] = field(default_factory=dict)
    columns: tuple[str, ...] | None = None
    """Those to keep, in this order."""
    limit: int | None = None
    """Stop after this many rows."""
    count_up_to: int | None = None
    """Give the number of rows in place of the rows."""

    def bound(self, dialect: Dialect, write: Callable[[Placeholder, object], str]) -> str:
        """The statement, with what `write` makes of each placeholder and its value."""
        statement = "".join(
            piece if isinstance(piece, str) else f" {write(piece, self.values[piece.name])} "
            for piece in split_query(self.sql, dialect)
        )
        if self.count_up_to is None:
            return statement
        bounded = f"select 1 as one from ({statement}) as q limit {self.count_up_to}"
        return f"select count(*) from ({bounded}) as bounded"


@dataclass(frozen=True)
class Choice:
    """Which of a result's columns are kept, under names that are unique and not empty."""

    available: tuple[str, ...]
    positions: tuple[int, ...]
    notices: tuple[Notice, ...]

    @property
    def names(self) -> list[str]:
        return [self.available[position] for position in self.positions]


@dataclass(frozen=True)
class Reading:
    """One pass over a query's rows, in their stored form."""

    choice: Choice
    columns: tuple[Column, ...]
    batches: Iterator[pa.RecordBatch]
    notices: list[Notice] = field(default_factory=list)
    """Complete once the batches are."""


class Session(Protocol):
    """A connection, which one capture uses at a time."""

    def begin(self, timeout_seconds: float | None, pulse: Pulse) -> None:
        """Start the read-only transaction in which every query sees the same instant."""

    def read(self, query: Query) -> Iterator[Reading]:
        """Only the last pass counts: a source starts again if later rows change a column's type."""

    def end(self) -> None:
        """Finish a transaction whose rows were all read, so that the connection can be reused."""

    def close(self) -> None:
        """Cancel what is running, and disconnect."""


def choose_columns(given: Sequence[str], wanted: Sequence[str] | None) -> Choice:
    names, renamed = _distinct(given)
    position_of = {name: position for position, name in enumerate(names)}
    for name in wanted or ():
        if name not in position_of:
            raise unknown_column(name, names)
    positions = tuple(position_of[name] for name in wanted or names)
    notices = tuple(renamed[position] for position in positions if position in renamed)
    return Choice(tuple(names), positions, notices)


def _distinct(given: Sequence[str]) -> tuple[list[str], dict[int, Notice]]:
    """Spaces around a name do not tell it apart: most readers of a header trim them."""
    taken, names, renamed = {name.strip() for name in given}, list(given), {}
    seen = set()
    for position, name in enumerate(given):
        if name.strip() in seen or not name.strip():
            stem, number = (name.strip(), 2) if name.strip() else ("column", position + 1)
            while f"{stem}_{number}" in taken:
                number += 1
            names[position] = f"{stem}_{number}"
            taken.add(names[position])
            reason = f"repeats the name {name!r}" if name.strip() else "has no name"
            message = f"Column {position + 1} {reason}, so it is called {names[position]!r}."
            renamed[position] = Notice("column_renamed", message)
        seen.add(name.strip())
    return names, renamed


def gather(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The same rows in batches of about BATCH_BYTES, whether they came in larger or smaller."""
    held, size = [], 0
    for piece in (piece for batch in batches for piece in _halved(batch)):
        held.append(piece)
        size += piece.nbytes
        if size >= BATCH_BYTES:
            yield pa.concat_batches(held)
            held, size = [], 0
    if held:
        yield pa.concat_batches(held)


def _halved(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    if batch.num_rows > 1 and batch.nbytes > 2 * BATCH_BYTES:
        yield from _halved(batch.slice(0, batch.num_rows // 2))
        yield from _halved(batch.slice(batch.num_rows // 2))
    elif batch.num_rows == 1 and batch.nbytes > MAX_ROW_BYTES:
        raise row_too_large()
    elif batch.num_rows:
        yield batch


def listed(value: object) -> list[object]:
    """The items for `in :name`."""
    if isinstance(value, Untyped):
        return [*value.items()]
    return value if isinstance(value, list) else [value]


def kept_as_stored(name: str, declared: str, kind: str) -> Notice:
    message = f"Not every value in {name!r} is a valid {declared}, so the column is {kind}."
    return Notice("kept_as_stored", f"{message} Each value is as the database stores it.")


def unknown_column(name: str, available: Sequence[str]) -> InputError:
    return InputError(
        "unknown_column",
        f"There is no column named {name!r}.",
        f"The columns are: {', '.join(available)}.",
    )


def without_values(reason: str) -> str:
    """A database quotes the value that it choked on, which may be from another tenant's row."""
    return re.sub(r"""(?s)(?<!\w)["'].*""", "(value not shown)", reason)


def bad_query(reason: str, hint: str | None = None) -> OutladeError:
    message = f"The database refused the query: {reason.rstrip('.')}."
    return InputError("bad_query", message, hint or "Correct the query or its parameters.")


def unreachable(reason: str) -> OutladeError:
    return PassingError(
        "source_unreachable",
        f"Could not connect to the database: {' '.join(reason.split()).rstrip('.')}.",
        "Check the URL, the user and password, and that the server is running.",
    )


def interrupted(reason: str) -> OutladeError:
    return PassingError(
        "source_interrupted",
        f"The database broke off the read: {' '.join(reason.split()).rstrip('.')}.",
        "Try again. If a replica keeps cancelling long reads, raise its standby delay.",
    )


def source_failed(reason: str) -> OutladeError:
    message = f"The database failed: {reason.rstrip('.')}."
    return OutsideError("source_failed", message, "Check the database and its log.")


def timed_out() -> OutladeError:
    return LimitError(
        "query_timeout",
        "The query ran past its time limit and was cancelled.",
        "Ask for fewer rows, add an index, or raise the limit (--timeout, timeout_seconds).",
    )


def row_too_large() -> OutladeError:
    return LimitError(
        "row_too_large",
        f"A row is larger than the limit of {MAX_ROW_BYTES // 2**20} MiB.",
        "Leave the large column out of the export.",
    )


def not_unicode(column: str) -> OutladeError:
    return InputError(
        "text_not_unicode",
        f"The column {column!r} holds text that is not valid UTF-8.",
        "Repair the value, or export the column as binary by casting it in the query.",
    )
