"""A small export, answered in the request: the same stages as a job, in memory."""

import time
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

from outlade.errors import LimitError, PassingError, file_errors
from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import FileRecord, Provenance
from outlade.evidence.output import FolderOutput, MemoryOutput
from outlade.pipeline.capture import Limits, OverCeilingError
from outlade.pipeline.export import ExportCapture
from outlade.pipeline.seal import Sealed, seal
from outlade.pipeline.stages import render_checked
from outlade.service import artifacts, publishing, snapshots
from outlade.service.admission import Order, Size, new_job
from outlade.service.ledger import Change, changing
from outlade.service.runtime import Service
from outlade.service.schema import attempts, jobs
from outlade.service.scratch import scratch_folder
from outlade.service.sizing import Widths
from outlade.service.timings import STAGES, record_timings

if TYPE_CHECKING:
    from outlade.service.kinds.export import ExportPlan

# A snapshot can be this much larger than the file made of it, as with many short numbers.
_SNAPSHOT_SLACK = 2
_INSERT_JOB = jobs.insert()
_INSERT_ATTEMPT = attempts.insert()


@dataclass(frozen=True)
class Answer:
    """A whole file, whose manifest and audit record are committed."""

    job_id: str
    file: FileRecord
    data: bytes


@dataclass(frozen=True)
class _Made:
    order: Order
    capture: ExportCapture
    output: MemoryOutput
    sealed: Sealed
    widths: Widths

    @property
    def file(self) -> FileRecord:
        return self.sealed.contents.files[0]


class _TooMuch(Exception):
    """The export is too large or too slow for a request."""


def try_answer(
    order: Order, plan: ExportPlan, widths: Widths, most_rows: int
) -> Answer | str | None:
    """None if it has to go on as a job; a job's id if a repeat of this request came first."""
    try:
        made = _make(order, plan, widths, most_rows)
    except _TooMuch, OverCeilingError, PassingError:
        return None
    except LimitError as error:
        if error.code != "query_timeout":
            raise
        return None
    if order.idempotency is None:
        with changing(plan.service, order.tenant.id) as change:
            _record(change, made, None, change.now)
    elif earlier := _record_for_replay(plan.service, made):
        return earlier
    return Answer(order.id, made.file, made.output.files[made.file.name])


def _make(order: Order, plan: ExportPlan, widths: Widths, most_rows: int) -> _Made:
    service, stopwatch = plan.service, order.stopwatch
    seconds, most_bytes = service.settings.inline_seconds, service.settings.inline_bytes
    deadline = time.monotonic() + seconds

    def progress(stage: str, done: int, total: int | None) -> None:
        if time.monotonic() > deadline:
            raise _TooMuch
        if stage in STAGES:
            stopwatch.enter(stage)

    # A capture that stops one row past the ceiling is its own bounded count, and saves a query.
    cheap_count = plan.snapshot or plan.work.rows.selections[0].count_query
    if cheap_count and (plan.size(widths).rows or 0) > most_rows:
        raise _TooMuch
    limits = Limits(None, most_rows, most_bytes * _SNAPSHOT_SLACK, seconds, attempts=1)
    output = MemoryOutput()
    with scratch_folder(service, order.tenant.id) if plan.snapshot else nullcontext() as scratch:
        stopwatch.enter("capture")
        capture = plan.capture(scratch, progress, limits)
        contents = render_checked(capture, output, progress)
    if contents.files[0].size >= most_bytes:
        raise _TooMuch
    stopwatch.enter("sign")
    tenant = order.tenant
    provenance = Provenance(
        order.id, tenant=tenant.name, actor=order.caller.actor, region=tenant.region
    )
    return _Made(
        order, capture, output, seal(output, contents, provenance, service.signing), widths
    )


def _record_for_replay(service: Service, made: _Made) -> str | None:
    """Store the files as well, so that a repeat gets the same bytes."""
    order = made.order
    assert order.idempotency
    order.stopwatch.enter("store")
    crc32 = publishing.checksums(made.output, made.sealed)
    with scratch_folder(service, order.tenant.id) as scratch:
        package = FolderOutput(scratch / "package")
        with file_errors():
            package.folder.mkdir()
            for name, data in made.output.files.items():
                package.write(name, data)
        with (
            artifacts.storing(service, order.caller, order.id, "result", package.folder) as place,
            changing(service, order.tenant.id) as change,
        ):
            if used := order.idempotency.claim(change, order.id):
                return str(used.subject)
            size = sum(file.size for file in made.sealed.contents.files)
            _record(
                change, made, crc32, artifacts.keep(change, place, order.caller.actor, size, {})
            )
            artifacts.pin(change, order.id, [order.id])
    return None


def record_job(
    change: Change,
    order: Order,
    formats: list[str],
    sealed: Sealed,
    crc32: dict[str, int] | None,
    expires_at: float,
) -> JsonObject:
    """The row of a job that was done within its request. Without checksums it kept no files."""
    timings = order.stopwatch.read()
    began = timings[0].started_at
    columns = publishing.result_columns(sealed)
    job = new_job(change, order, formats, Size(), "inline") | columns
    job |= {"state": "succeeded" if crc32 else "expired", "stage": None, "stage_since": None}
    job |= {"created_at": began, "started_at": began, "finished_at": change.now, "attempt": 1}
    change.execute(_INSERT_JOB, {**job, "expires_at": expires_at})
    attempt = {"job_id": order.id, "number": 1, "started_at": began, "ended_at": change.now}
    change.execute(_INSERT_ATTEMPT, attempt)
    publishing.record_manifest(change, order.id, sealed, crc32)
    record_timings(change.connection, order.id, 1, timings)
    return job


def _record(change: Change, made: _Made, crc32: dict[str, int] | None, expires_at: float) -> None:
    order, caller, file = made.order, made.order.caller, made.file
    job = record_job(change, order, list(made.capture.formats), made.sealed, crc32, expires_at)
    made.widths.learn(change, [file])
    change.audit(
        "answered",
        order.id,
        caller.key_id,
        caller.actor,
        request=job["request"],
        datasets=snapshots.summary(made.capture.tables),
        name=file.name,
        sha256=file.sha256,
        rows=job["rows"],
        bytes=file.size,
        manifest=made.sealed.sha256,
        expired=crc32 is None,
    )
