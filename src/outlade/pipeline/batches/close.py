"""Closing a batch: every row accounted for, from the chunks' records alone."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from itertools import batched, chain

import pyarrow as pa

from outlade.errors import CheckError
from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import Contents, FileRecord, Notice
from outlade.evidence.output import Output
from outlade.pipeline.batches.chunks import ChunkRecord, FailedRow
from outlade.pipeline.batches.plan import Plan
from outlade.progress import no_progress
from outlade.tables.snapshot import write_snapshot
from outlade.tables.table import RenderOptions, Table, Written
from outlade.tables.types import Column, ColumnType, storage_schema
from outlade.tables.writers.csv import write_csv

RECONCILIATION = "reconciliation"

_COUNTS = ("row", "size", "pages")
_COLUMNS = tuple(
    Column(name, ColumnType.INTEGER if name in _COUNTS else ColumnType.TEXT)
    for name in ("row", "key", "status", "file", "sha256", "size", "pages", "error_class", "error")
)
_WARNINGS_SHOWN = 20
# What lays out and draws a document.
_PACKAGES = ("typst", "fontpkg-noto-sans", "manimgx-fonts", "noto-cjk-sans-jp-regular")


@dataclass(frozen=True)
class Counts:
    """accepted = completed + failed + cancelled."""

    accepted: int
    completed: int
    failed: int
    cancelled: int
    """The rows that no chunk has tried; while a batch runs, those still to come."""


class Tally:
    """Each row's outcome over any number of attempts. A file stands, whatever else was tried."""

    def __init__(self, rows: int, records: Iterable[ChunkRecord] = ()) -> None:
        self.rows = rows
        self.files: dict[int, FileRecord] = {}
        self.failed: dict[int, FailedRow] = {}
        self.warnings: set[str] = set()
        for record in records:
            self.add(record)

    def add(self, record: ChunkRecord) -> None:
        for file in record.files:
            self.files[file.details["row"]] = file
            self.failed.pop(file.details["row"], None)
        self.failed |= {row.row: row for row in record.failed if row.row not in self.files}
        self.warnings.update(record.warnings)

    @property
    def counts(self) -> Counts:
        completed, failed = len(self.files), len(self.failed)
        return Counts(self.rows, completed, failed, self.rows - completed - failed)

    def left(self) -> list[int]:
        """The rows that have no file: what a retry renders."""
        return [number for number in range(1, self.rows + 1) if number not in self.files]


def close_batch(
    plan: Plan, tally: Tally, output: Output, request: JsonObject, *, supersedes: str | None = None
) -> Contents:
    """Write the reconciliation. `supersedes` is the SHA-256 of the manifest that a retry mends."""
    if sorted(chain(tally.files, tally.failed)) != list(range(1, plan.rows + 1)):
        counts = tally.counts
        raise CheckError(
            "rows_unaccounted",
            f"Of {plan.rows:,} rows, {counts.completed:,} are done and {counts.failed:,} failed.",
            "Run the batch again.",
        )
    # Arrow keeps what it has freed, and a large batch's close and seal need that room.
    pa.default_memory_pool().release_unused()
    written = _write_reconciliation(plan, tally, output)
    pa.default_memory_pool().release_unused()
    # It lists the dataset's rows and does not hold them.
    own = [replace(f, details=_without(f.details, "datasets")) for f in written.files]
    options = plan.options
    return Contents(
        "batch",
        {**request, "key": plan.key, "nested": options.nested, "accessible": options.accessible},
        (*own, *(tally.files[number] for number in sorted(tally.files))),
        datasets=(plan.table.to_json(),),
        notices=(*plan.table.snapshot.notices, *_notices(plan, tally), *written.notices),
        complete=not tally.failed,
        renderer={"template": plan.template.to_json(), **{p: version(p) for p in _PACKAGES}},
        details={
            "counts": asdict(tally.counts),
            "failed_rows": [asdict(tally.failed[number]) for number in sorted(tally.failed)],
            "supersedes": supersedes,
        },
    )


def _write_reconciliation(plan: Plan, tally: Tally, output: Output) -> Written:
    source, schema = plan.table.snapshot, storage_schema(_COLUMNS)
    lines = (_line(tally, number) for number in range(1, plan.rows + 1))
    snapshot = write_snapshot(
        _COLUMNS,
        (pa.RecordBatch.from_pylist(group, schema) for group in batched(lines, 2000)),
        snapshot_id=str(uuid.uuid5(uuid.UUID(source.id), RECONCILIATION)),
        captured_at=source.captured_at,
    )
    table = Table(RECONCILIATION, snapshot, key="row")
    return write_csv([table], RenderOptions(), output, no_progress)


def _line(tally: Tally, number: int) -> JsonObject:
    if failed := tally.failed.get(number):
        return {**asdict(failed), "status": "failed", "error": failed.message}
    file = tally.files[number]
    facts = {"file": file.name, "sha256": file.sha256, "size": file.size}
    return {**file.details, **facts, "status": "completed"}


def _notices(plan: Plan, tally: Tally) -> Iterator[Notice]:
    if plan.renamed:
        key, name = min(plan.renamed.items())
        yield Notice(
            "files_renamed",
            f"Keys that are unsafe or alike as file names ({len(plan.renamed):,}) were changed,"
            f" such as {key!r} to {name}. {RECONCILIATION}.csv pairs each key with its file.",
        )
    for warning in sorted(tally.warnings)[:_WARNINGS_SHOWN]:
        yield Notice("template_warning", warning)


def _without(details: JsonObject, key: str) -> JsonObject:
    return {name: value for name, value in details.items() if name != key}
