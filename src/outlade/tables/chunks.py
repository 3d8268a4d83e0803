"""A snapshot in chunks that depend on its data alone."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from outlade.tables.snapshot import Snapshot

# What a cell weighs beside its text, so that a table of nulls or numbers is cut too.
_CELL_BYTES = 16


def even_chunks(
    snapshot: Snapshot, chunk_bytes: int, columns: Sequence[int] | None = None
) -> Iterator[pa.RecordBatch]:
    """The rows in chunks of about this size, cut in the same places however they were batched."""
    held: list[pa.RecordBatch] = []
    weight = 0
    for batch in snapshot.batches(columns):
        if not batch.num_rows:
            continue
        totals = weight + np.cumsum(_row_weights(batch))
        ends = np.flatnonzero(np.diff(totals // chunk_bytes, prepend=weight // chunk_bytes)) + 1
        start, weight = 0, int(totals[-1])
        for end in ends.tolist():
            yield _as_one([*held, batch.slice(start, end - start)])
            held, start = [], end
        if start < batch.num_rows:
            held.append(batch.slice(start))
    if held:
        yield _as_one(held)


def _row_weights(batch: pa.RecordBatch) -> NDArray[np.int64]:
    weights = np.full(batch.num_rows, _CELL_BYTES * batch.num_columns, np.int64)
    for array in batch.columns:
        if array.type == pa.string():
            weights += cell_lengths(array)
    return weights


def cell_lengths(array: pa.Array) -> NDArray[np.int32]:
    """The bytes in each cell of a text column; 0 for a null, whatever lies under it."""
    lengths = pc.binary_length(array)
    found: NDArray[np.int32] = (lengths.fill_null(0) if array.null_count else lengths).to_numpy()
    return found


def _as_one(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)
