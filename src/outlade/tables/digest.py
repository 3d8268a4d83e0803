"""A snapshot's digest: the same for the same data, however it was batched or stored."""

import hashlib

import numpy as np
import pyarrow as pa

from outlade.evidence.canonical import canonical_json
from outlade.tables.types import Column


class SnapshotDigest:
    """Hashes each column as three streams: validity, lengths and non-null values."""

    def __init__(self, columns: tuple[Column, ...]) -> None:
        self._columns = columns
        self._streams = [[hashlib.sha256() for _ in range(3)] for _ in columns]
        self.rows = 0

    def update(self, batch: pa.RecordBatch) -> None:
        self.rows += batch.num_rows
        for array, (validity, lengths, values) in zip(batch.columns, self._streams, strict=True):
            validity.update(array.is_valid().to_numpy(zero_copy_only=False))
            present = array.drop_null()
            if not len(present):
                continue
            if pa.types.is_string(array.type):
                _, offset_buffer, data = present.buffers()
                offsets = np.frombuffer(offset_buffer, "<i4", len(present) + 1, present.offset * 4)
                lengths.update(np.diff(offsets))
                values.update(data[offsets[0] : offsets[-1]])
            else:
                values.update(present.to_numpy(zero_copy_only=False))

    def hexdigest(self) -> str:
        columns = [
            {"name": column.name, "type": str(column.type), "streams": [s.hexdigest() for s in own]}
            for column, own in zip(self._columns, self._streams, strict=True)
        ]
        return hashlib.sha256(canonical_json({"columns": columns, "rows": self.rows})).hexdigest()
