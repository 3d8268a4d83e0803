"""An immutable, typed copy of a query's rows, as Arrow IPC in a file or in memory."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from outlade.evidence.canonical import now
from outlade.evidence.manifest import Notice
from outlade.tables.digest import SnapshotDigest
from outlade.tables.types import Column, storage_schema


@dataclass(frozen=True)
class Snapshot:
    id: str
    captured_at: str
    columns: tuple[Column, ...]
    rows: int
    digest: str
    data: Path | bytes
    notices: tuple[Notice, ...] = ()

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The rows in order, a few megabytes at a time. No output may depend on the cuts."""
        data = self.data
        with pa.OSFile(str(data)) if isinstance(data, Path) else pa.BufferReader(data) as file:
            yield from pa.ipc.open_stream(file)


def write_snapshot(
    columns: tuple[Column, ...],
    batches: Iterable[pa.RecordBatch],
    path: Path | None = None,
    *,
    snapshot_id: str | None = None,
    captured_at: str | None = None,
) -> Snapshot:
    """Store batches that are in their storage types; in memory if there is no path."""
    digest = SnapshotDigest(columns)
    options = pa.ipc.IpcWriteOptions(compression="zstd" if path else None)
    with pa.OSFile(str(path), "wb") if path else pa.BufferOutputStream() as sink:
        with pa.ipc.new_stream(sink, storage_schema(columns), options=options) as writer:
            for batch in batches:
                digest.update(batch)
                writer.write_batch(batch)
        data = path or sink.getvalue().to_pybytes()
    return Snapshot(
        snapshot_id or str(uuid.uuid4()),
        captured_at or now(),
        columns,
        digest.rows,
        digest.hexdigest(),
        data,
    )
