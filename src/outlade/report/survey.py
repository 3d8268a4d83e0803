"""A first reading of every row, for the widths of the columns and their totals."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from outlade.errors import LimitError
from outlade.progress import Progress
from outlade.report.fields import Field
from outlade.report.totals import Total
from outlade.tables.chunks import cell_lengths, even_chunks
from outlade.tables.snapshot import Snapshot
from outlade.typeset.bulk import ColumnSetter, Extents, Integers

MAX_CELL_BYTES = 8 * 2**20

_CHUNK_BYTES = 2 * 2**20
# Every call on a column has a price, so a wide table is read in larger chunks.
_BYTES_PER_COLUMN = 2**17
_STEP, _STEPS = 250, 200
_MOST = 0.98
_LITTLE_MORE = 2_000


@dataclass
class Measure:
    """How wide a column's paragraphs are, in thousandths of the font size."""

    widest: int = 0
    word: int = 0
    sum: int = 0
    histogram: Integers = field(default_factory=lambda: np.zeros(_STEPS, np.int64))
    nulls: int = 0
    total: str | None = None

    def add(self, extents: Extents) -> None:
        widths = extents.paragraphs[extents.paragraphs > 0]
        self.widest = max(self.widest, extents.widest)
        self.word = max(self.word, extents.word)
        self.sum += int(widths.sum())
        self.histogram += np.bincount(np.minimum(widths // _STEP, _STEPS - 1), minlength=_STEPS)

    @property
    def mean(self) -> float:
        return self.sum / max(int(self.histogram.sum()), 1)

    @property
    def usual(self) -> int:
        """Enough for all but a few, or for all if that takes little more."""
        counts = np.cumsum(self.histogram)
        most = (int(np.searchsorted(counts, counts[-1] * _MOST)) + 1) * _STEP
        return self.widest if self.widest <= most + _LITTLE_MORE else most


def survey(
    snapshot: Snapshot, fields: list[Field], setter: ColumnSetter, progress: Progress
) -> dict[Field, Measure]:
    measures = {own: Measure() for own in fields}
    totals = {own: Total(own.column) for own in fields if own.total}
    rows = 0
    for chunk in even_chunks(snapshot, max(_CHUNK_BYTES, _BYTES_PER_COLUMN * len(fields))):
        progress("measure", rows, snapshot.rows)
        for own, array in zip(fields, chunk.columns, strict=True):
            _check_size(array, own, rows)
            measures[own].nulls += array.null_count
            if array.null_count < len(array):
                cells = own.cells(array)
                measures[own].add(setter.measure(cells, grouped=own.grouped, words=own.has_words))
            if own.total:
                totals[own].add(array)
        rows += chunk.num_rows
    for own, total in totals.items():
        measures[own].total = total.text()
    return measures


def _check_size(array: pa.Array, own: Field, rows_before: int) -> None:
    if array.nbytes > MAX_CELL_BYTES and array.type == pa.string():
        lengths = cell_lengths(array)
        if lengths.max() > MAX_CELL_BYTES:
            raise LimitError(
                "report_cell_too_large",
                f"Row {rows_before + lengths.argmax() + 1}, column {own.column.name!r} holds "
                f"{lengths.max():,} bytes; a cell of a PDF report holds {MAX_CELL_BYTES:,}.",
                "Leave that column out of the PDF, or export CSV.",
            )
