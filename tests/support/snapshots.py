"""Snapshots made straight from values, for tests of what comes after capture."""

import pyarrow as pa

from outlade.tables.snapshot import write_snapshot
from outlade.tables.types import Column, ColumnType, storage_schema


def snapshot_of(columns, rows, *, batch_rows=1000, path=None):
    """`columns` maps names to type names; `rows` holds values in their stored form."""
    typed = tuple(Column(name, ColumnType(kind)) for name, kind in columns.items())
    records = [dict(zip(columns, row, strict=True)) for row in rows]
    table = pa.Table.from_pylist(records, storage_schema(typed))
    return write_snapshot(
        typed,
        table.to_batches(batch_rows),
        path,
        snapshot_id="00000000-0000-4000-8000-000000000001",
        captured_at="2027-01-01T09:30:00.000Z",
    )
