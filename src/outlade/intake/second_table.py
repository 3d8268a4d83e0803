"""A second table below the first, whose rows would otherwise pass for more of the same."""

import numpy as np

from outlade.errors import InputError
from outlade.intake.cells import Batch, Row, matching
from outlade.intake.header import filled, starts_table
from outlade.intake.report import shortened

# A title, a header and the rows that show what its columns hold.
_WINDOW = 4
_STARTS_WITH_FIGURE = r"^\W{0,3}[0-9]"


class SecondTable:
    """Is shown each batch in turn, with its empty rows already taken out."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._latest: list[Row] = []

    def refuse(self, batch: Batch) -> None:
        self._search([*self._latest, *_rows(batch, 0, _WINDOW)])
        for position in _gaps_before_words(batch):
            self._search(_rows(batch, position - 1, position + _WINDOW))
        self._latest = [*self._latest, *_rows(batch, len(batch) - _WINDOW, len(batch))][-_WINDOW:]

    def _search(self, rows: list[Row]) -> None:
        for position, above in enumerate(rows[:-1], 1):
            below = rows[position:]
            if below[0].number == above.number + 1:
                continue
            header, *values = below[1:] if len(filled(below[0])) == 1 and below[1:] else below
            if len(values) > 1 and starts_table(header, values[:2]):
                raise InputError(
                    "several_tables",
                    f"A second table starts in row {header.number:,} of {self._file}:"
                    f" {shortened(' | '.join(filled(header).values()))!r}.",
                    f"Read the first with --last-row {above.number}, and the second with"
                    f" --header-row {header.number}. If all is one table, give --last-row its end.",
                )


def _gaps_before_words(batch: Batch) -> list[int]:
    """The rows that follow a gap and could be a header or its title: figures soon follow."""
    after_gap = np.flatnonzero(np.diff(batch.rows) > 1) + 1
    if not len(after_gap):
        return []
    figures = np.logical_or.reduce([matching(c.text, _STARTS_WITH_FIGURE) for c in batch.columns])
    before = np.minimum(after_gap + 1, len(batch) - 1)
    soon = np.minimum(after_gap + 2, len(batch) - 1)
    return [*map(int, after_gap[~(figures[after_gap] & figures[before]) & figures[soon]])]


def _rows(batch: Batch, start: int, end: int) -> list[Row]:
    positions = range(max(start, 0), min(end, len(batch)))
    return [Row(int(batch.rows[position]), batch.values(position)) for position in positions]
