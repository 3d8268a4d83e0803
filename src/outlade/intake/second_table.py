"""A second table below the first, whose rows would otherwise pass for more of the same."""

from collections.abc import Sequence

import numpy as np

from outlade.errors import InputError
from outlade.intake.cells import Batch, Row, matching
from outlade.intake.header import starts_table
from outlade.intake.layout import Layout
from outlade.intake.schema import loosely
from outlade.intake.shapes import figure_columns, filled, is_name, is_year, shown

# A title, a header and the rows that show what its columns hold.
_WINDOW = 4
_STARTS_WITH_FIGURE = r"^\W{0,3}[0-9]"
# Where empty rows are more than these, they only space the rows out.
_FEW_GAPS = 10


class SecondTable:
    """Is shown each batch in turn, with its empty rows already taken out."""

    def __init__(self, file: str, layout: Layout) -> None:
        self._file = file
        self._header = Row(layout.header_row, layout.headers)
        self._first_rows = layout.first_rows
        self._latest: list[Row] = []
        self._gaps = 0

    def refuse(self, batch: Batch) -> None:
        after_gaps = np.flatnonzero(np.diff(batch.rows) > 1) + 1
        self._gaps += len(after_gaps)
        self._search([*self._latest, *_rows(batch, 0, _WINDOW)])
        if self._gaps > _FEW_GAPS:
            after_gaps = _before_figures(batch, after_gaps)
        for position in after_gaps.tolist():
            self._search(_rows(batch, position - 1, position + _WINDOW))
        self._latest = [*self._latest, *_rows(batch, len(batch) - _WINDOW, len(batch))][-_WINDOW:]

    def _search(self, rows: list[Row]) -> None:
        for position, above in enumerate(rows[:-1], 1):
            below = rows[position:]
            if below[0].number == above.number + 1:
                continue
            header, *values = below[1:] if len(filled(below[0])) == 1 and below[1:] else below
            values = values[:2]
            if values and self._is_header(header, values):
                raise InputError(
                    "several_tables",
                    f"A second table starts in row {header.number:,} of {self._file}:"
                    f" {shown(header)}.",
                    f"Read the first with --last-row {above.number}, and the second with"
                    f" --header-row {header.number}. If all is one table, give --last-row its end.",
                )

    def _is_header(self, row: Row, values: Sequence[Row]) -> bool:
        if not (starts_table(row, values) or self._heads_words(row, values)):
            return False
        # No name is also a value in its column.
        others = [*(first for first in self._first_rows if first.number < row.number), *values]
        return all(filled(row).items().isdisjoint(filled(other).items()) for other in others)

    def _heads_words(self, row: Row, values: Sequence[Row]) -> bool:
        """With no figures to head, a header shows by its likeness to the first, or by its rows."""
        names, cells = filled(self._header), filled(row)
        words = {n: text for n, text in cells.items() if not is_year(text)}
        if self._gaps > _FEW_GAPS or len(cells) < 2 or not all(map(is_name, words.values())):
            return False
        if any(loosely(names.get(n, "")) == loosely(text) for n, text in words.items()):
            return True
        earlier = [first for first in self._first_rows if first.number < row.number]
        if words != cells or len(earlier) < 2 or len(values) < 2:
            return False
        for has_case in (str.islower, str.isupper):
            alike = [all(map(has_case, filled(r).values())) for r in (*earlier, *values)]
            if all(map(has_case, [*names.values(), *cells.values()])) and names and not any(alike):
                return True
        ours, theirs = ({max(filled(r), default=0) for r in rs} for rs in (earlier, [row, *values]))
        if len(ours) == len(theirs) == 1 and ours != theirs:
            return True
        columns = ({filled(r).get(n, "") for r in (row, *values)} for n in figure_columns(earlier))
        return any(len(t) == 3 and all(is_name(w) and len(w) > 2 for w in t) for t in columns)


def _before_figures(batch: Batch, after_gaps: np.ndarray) -> np.ndarray:
    """Those that could be a header or its title, since figures soon follow."""
    if not len(after_gaps):
        return after_gaps
    figures = np.logical_or.reduce([matching(c.text, _STARTS_WITH_FIGURE) for c in batch.columns])
    following, soon = (np.minimum(after_gaps + step, len(batch) - 1) for step in (1, 2))
    chosen: np.ndarray = after_gaps[~(figures[after_gaps] & figures[following]) & figures[soon]]
    return chosen


def _rows(batch: Batch, start: int, end: int) -> list[Row]:
    positions = range(max(start, 0), min(end, len(batch)))
    return [Row(int(batch.rows[position]), batch.values(position)) for position in positions]
