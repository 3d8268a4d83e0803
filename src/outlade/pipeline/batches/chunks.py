"""Rendering and signing some of a batch's rows. Children work; the caller writes the files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import batched
from typing import TYPE_CHECKING

from outlade.errors import InputError, PassingError
from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import FileRecord
from outlade.evidence.output import Output
from outlade.isolate.pool import Pool
from outlade.pipeline.batches.plan import Plan, Row
from outlade.pipeline.seal import awaits_signature
from outlade.progress import Progress, no_progress
from outlade.templates.compiler import render_documents
from outlade.templates.document import Document, Failure, Layout
from outlade.templates.records import RecordEncoder

if TYPE_CHECKING:
    from outlade.pades.signer import PdfSigner

GROUP_ROWS = 16
"""What a child is sent at a time: enough to hide the round trip, and little to hold in memory."""

Cancelled = Callable[[], bool] | None


@dataclass(frozen=True, slots=True)
class FailedRow:
    row: int
    key: str
    error_class: str
    message: str


@dataclass(frozen=True)
class ChunkRecord:
    """What became of each row of a chunk. It holds keys, so it is the tenant's data."""

    files: tuple[FileRecord, ...]
    failed: tuple[FailedRow, ...]
    warnings: tuple[str, ...]

    def to_json(self) -> JsonObject:
        return {"version": 1, **asdict(self)}

    @classmethod
    def from_json(cls, fields: JsonObject) -> ChunkRecord:
        return cls(
            tuple(FileRecord(**file) for file in fields["files"]),
            tuple(FailedRow(**row) for row in fields["failed"]),
            tuple(fields["warnings"]),
        )


def render_chunk(
    plan: Plan,
    rows: Iterable[Row],
    output: Output,
    pool: Pool,
    *,
    progress: Progress = no_progress,
    cancelled: Cancelled = None,
) -> ChunkRecord:
    """A row's fault is recorded, not raised, and that row leaves no file."""
    renderer = _Renderer(plan, plan.layout, pool, cancelled)
    files, failed, warnings = [], [], dict[str, None]()
    for group in batched(rows, GROUP_ROWS):
        for row, outcome in renderer.outcomes(group):
            if isinstance(outcome, Failure):
                failed.append(FailedRow(row.number, row.key, outcome.error_class, outcome.message))
                continue
            details = {"row": row.number, "key": row.key, "pages": outcome.pages}
            files.append(output.write(row.file_name, outcome.data, **details))
            warnings |= dict.fromkeys(outcome.warnings)
        progress("render", len(files), None)
    return ChunkRecord(tuple(files), tuple(failed), tuple(warnings))


def sign_chunk(
    record: ChunkRecord,
    output: Output,
    signer: PdfSigner,
    pool: Pool,
    *,
    cancelled: Cancelled = None,
) -> ChunkRecord:
    """Replace the chunk's files with signed ones. The child sends digests, and has no key."""
    from outlade.pades.files import signed_copies

    files = {file.name: file for file in record.files}
    for group in batched(filter(awaits_signature, record.files), GROUP_ROWS):
        unsigned = [(file, _read(output, file.name)) for file in group]
        callbacks = {"sign": signer.sign}
        signed = pool.run(
            signed_copies, unsigned, signer.slot, cancelled=cancelled, callbacks=callbacks
        )
        for file, data in signed:
            files[file.name] = output.write(file.name, data, **file.details)
    return replace(record, files=tuple(files.values()))


def _read(output: Output, name: str) -> bytes:
    with output.open(name) as file:
        return file.read()


@dataclass(frozen=True)
class _Renderer:
    plan: Plan
    layout: Layout
    pool: Pool
    cancelled: Cancelled

    def outcomes(self, rows: Sequence[Row]) -> Iterator[tuple[Row, Document | Failure]]:
        try:
            yield from zip(rows, self._together(rows), strict=True)
        except (InputError, PassingError) as error:
            if len(rows) == 1:
                yield rows[0], Failure(error.code, error.message)
                return
            # A bad value, a hang or a crash: only one row at a time can show whose it is.
            for row in rows:
                self._warm()
                yield from self.outcomes([row])

    def _warm(self) -> None:
        """Replace a killed child, so that its start does not count against a row's time."""
        with suppress(PassingError):
            self.pool.run(render_documents, self.layout, [], cancelled=self.cancelled)

    def _together(self, rows: Sequence[Row]) -> list[Document | Failure]:
        options = self.plan.options
        encoder = RecordEncoder(self.plan.table.snapshot.columns, options.nested)
        records = [(row.number, encoder.encode(row.values)) for row in rows]
        return self.pool.run(
            render_documents,
            self.layout,
            records,
            seconds=options.row_seconds,
            cancelled=self.cancelled,
        )
