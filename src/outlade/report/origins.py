"""Which rows are on which pages of a report: the manifest's `page_rows`.

It is a list of runs, `{"pages": [first, last], "rows": [first, last]}`, all counted from 1. A run's
rows are spread evenly over its pages, or it has one row, which is on all of them.
"""

from collections.abc import Iterable
from typing import NamedTuple

from outlade.evidence.canonical import JsonObject


class PageRows(NamedTuple):
    page: int
    first: int
    last: int


def pages_of_row(details: JsonObject, row: int) -> list[int]:
    """Every page that shows a part of the row. Empty if the report has no such row."""
    pages: set[int] = set()
    for run in details["page_rows"]:
        (first_page, last_page), (first, last) = run["pages"], run["rows"]
        if first == row == last:
            pages.update(range(first_page, last_page + 1))
        elif first <= row <= last:
            pages.add(first_page + (row - first) // _rows_per_page(run))
    return sorted(pages)


def rows_of_page(details: JsonObject, page: int) -> tuple[int, int] | None:
    """The first and last row that the page shows, whole or in part. None if it shows no row."""
    rows: list[int] = []
    for run in details["page_rows"]:
        (first_page, last_page), (first, last) = run["pages"], run["rows"]
        if first_page <= page <= last_page:
            count = _rows_per_page(run)
            start = first + (page - first_page) * count
            rows += (first,) if first == last else (start, start + count - 1)
    return (min(rows), max(rows)) if rows else None


def page_runs(pages: Iterable[PageRows]) -> list[JsonObject]:
    runs: list[JsonObject] = []
    for page in pages:
        if runs and _continues(runs[-1], page):
            runs[-1]["pages"][1], runs[-1]["rows"][1] = page.page, page.last
        else:
            runs.append({"pages": [page.page, page.page], "rows": [page.first, page.last]})
    return runs


def _continues(run: JsonObject, page: PageRows) -> bool:
    if page.page != run["pages"][1] + 1:
        return False
    if run["rows"] == [page.first, page.last]:
        return page.first == page.last
    follows: bool = page.first == run["rows"][1] + 1
    return follows and page.last - page.first + 1 == _rows_per_page(run)


def _rows_per_page(run: JsonObject) -> int:
    (first_page, last_page), (first, last) = run["pages"], run["rows"]
    return int((last - first + 1) // (last_page - first_page + 1))
