"""A cell that is merged down several rows shows its value beside each of them."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from outlade.intake.cells import HEAD_ROWS, Batch, Cells, Grid, Kind, Row, Span, mask_of
from outlade.intake.numbers import number_readings
from outlade.intake.report import Report
from outlade.intake.workbook import SheetGrid

_SPANS_SHOWN = 5


def with_merged_cells(sheet: SheetGrid, after: int, report: Report) -> Grid:
    spans = sorted(s for s in sheet.merged if after < s.first_row < s.last_row)
    if not spans:
        return sheet
    from outlade.tables.writers.xlsx.rows import column_letters

    places = [f"{column_letters(s.column)}{s.first_row}" for s in spans[:_SPANS_SHOWN]]
    more = f" and more, {len(spans):,} in all" if len(spans) > _SPANS_SHOWN else ""
    report.note(
        "cells_merged",
        f"Cells are merged over several rows ({', '.join(places)}{more}). Text and dates were"
        " repeated in each row; a number is in the first row only, so that sums stay right.",
    )
    return _FilledDown(sheet, spans)


class _FilledDown:
    def __init__(self, sheet: SheetGrid, spans: list[Span]) -> None:
        self._sheet = sheet
        self._spans = spans

    def head(self, count: int = HEAD_ROWS) -> list[Row]:
        return self._sheet.head(count)

    def batches(self, after: int, width: int) -> Iterator[Batch]:
        starts = [span.first_row for span in self._spans]
        repeated: list[tuple[Span, str, int]] = []
        for batch in self._sheet.batches(after, width):
            first, last = int(batch.rows[0]), int(batch.rows[-1])
            repeated = [entry for entry in repeated if entry[0].last_row >= first]
            for span in self._spans[bisect_right(starts, first - 1) : bisect_right(starts, last)]:
                if span.column < len(batch.columns):
                    repeated += _to_repeat(span, batch.columns[span.column], span.first_row - first)
            yield _filled(batch, repeated) if repeated else batch


def _to_repeat(span: Span, cells: Cells, position: int) -> Iterator[tuple[Span, str, int]]:
    text = cells.text[position].as_py()
    kind = Kind.TEXT if cells.kinds is None else int(cells.kinds[position])
    if text and (kind == Kind.TEXT or not number_readings(text)):
        yield span, text, kind


def _filled(batch: Batch, repeated: list[tuple[Span, str, int]]) -> Batch:
    # Where every cell is two rows high, the second row is no row of its own.
    has_own_cell = np.logical_or.reduce([mask_of(c.text.is_valid()) for c in batch.columns])
    columns, first = list(batch.columns), int(batch.rows[0])
    for column in {span.column for span, _, _ in repeated}:
        texts, kinds = columns[column].text.to_pylist(), columns[column].kinds
        kinds = np.zeros(len(batch), np.uint8) if kinds is None else kinds.copy()
        for span, text, kind in (entry for entry in repeated if entry[0].column == column):
            start = max(span.first_row - first, 0)
            for position in np.flatnonzero(has_own_cell[start : span.last_row - first + 1]) + start:
                texts[position], kinds[position] = text, kind
        columns[column] = Cells(pa.array(texts, pa.string()), kinds)
    return replace(batch, columns=columns)
