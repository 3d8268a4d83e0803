"""An immutable, typed copy of a query's rows, as Arrow IPC in a file or in memory."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import pyarrow as pa

from outlade.errors import CheckError, InputError
from outlade.evidence.canonical import JsonObject, now
from outlade.evidence.manifest import Notice
from outlade.tables.digest import SnapshotDigest
from outlade.tables.types import Column, storage_schema

SNAPSHOT_VERSION = 1


@dataclass(frozen=True)
class Snapshot:
    id: str
    captured_at: str
    columns: tuple[Column, ...]
    rows: int
    digest: str
    data: Path | bytes
    notices: tuple[Notice, ...] = ()

    def batches(self, columns: Sequence[int] | None = None) -> Iterator[pa.RecordBatch]:
        """The rows in order, a few megabytes at a time. No output may depend on the cuts.

        With `columns`, only those at these positions, still in the snapshot's order.
        """
        data = self.data
        options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=list(columns or ()))
        with pa.OSFile(str(data)) if isinstance(data, Path) else pa.BufferReader(data) as file:
            yield from pa.ipc.open_stream(file, options=options)

    def check(self) -> None:
        """Raise unless the data still has its digest. For a snapshot that was stored."""
        digest = SnapshotDigest(self.columns)
        try:
            for batch in self.batches():
                batch.validate(full=True)
                digest.update(batch)
            intact = digest.hexdigest() == self.digest
        except pa.ArrowException, OSError, ValueError:
            intact = False
        if not intact:
            raise CheckError(
                "snapshot_damaged",
                f"The stored snapshot {self.id} no longer holds the rows that were captured.",
                "Ask for a new export, which captures the rows again, and check the store's disk.",
            )

    def to_json(self) -> JsonObject:
        """All but the data."""
        return {
            "rows": self.rows,
            "digest": self.digest,
            "columns": [column.to_json() for column in self.columns],
            "snapshot": {
                "version": SNAPSHOT_VERSION,
                "id": self.id,
                "captured_at": self.captured_at,
                "notices": [asdict(notice) for notice in self.notices],
            },
        }

    @classmethod
    def from_json(cls, fields: JsonObject, data: Path | bytes) -> Snapshot:
        own = fields["snapshot"]
        if own["version"] > SNAPSHOT_VERSION:
            raise InputError(
                "snapshot_too_new",
                f"The snapshot has format version {own['version']}, from a later Outlade.",
                "Upgrade Outlade.",
            )
        columns = tuple(map(Column.from_json, fields["columns"]))
        notices = tuple(Notice(**notice) for notice in own["notices"])
        return cls(
            own["id"], own["captured_at"], columns, fields["rows"], fields["digest"], data, notices
        )


def write_snapshot(
    columns: tuple[Column, ...],
    batches: Iterable[pa.RecordBatch],
    path: Path | None = None,
    *,
    snapshot_id: str | None = None,
    captured_at: str | None = None,
    compress: bool = True,
) -> Snapshot:
    """Store batches that are in their storage types; in memory if there is no path."""
    digest = SnapshotDigest(columns)
    compression = "zstd" if path and compress else None
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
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
