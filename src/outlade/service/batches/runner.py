"""The task that runs one chunk, and a worker's watch over those that it is running."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from outlade.errors import OutladeError, file_errors
from outlade.evidence.output import FolderOutput
from outlade.isolate.pool import Cancelled, Pool
from outlade.pipeline.batches.chunks import render_chunk, sign_chunk
from outlade.service import artifacts, children, leases
from outlade.service.attempt import Attempt
from outlade.service.batches import chunks, parts, plans
from outlade.service.batches.chunks import Turn
from outlade.service.ledger import Change, changing
from outlade.service.runner import TenantAtLimit, as_ours, carry_out, insisting
from outlade.service.runtime import Service
from outlade.service.schema import Row, chunk_attempts, jobs
from outlade.service.scratch import scratch_folder
from outlade.service.timings import Stopwatch, record_timings
from outlade.service.transitions import error_class, read_job

if TYPE_CHECKING:
    from outlade.service.worker import Worker


class BackgroundPool(Pool):
    """Its children give way to capture, signing and requests."""

    def run[T](self, function: Callable[..., T], *arguments: object, **options: Any) -> T:
        result: T = super().run(children.in_background, function, *arguments, **options)
        return result


class _Try:
    def __init__(self, worker: Worker, job: Row, chunk: Row) -> None:
        self.worker, self.service = worker, worker.service
        self.job, self.chunk, self.turn = job, chunk, Turn.of(chunk)
        self.prefix = f"{job.tenant_id}/{self.turn.name}.part"
        self.stopwatch = Stopwatch(self.service.clock, "store")
        self.shown_stage = "store"
        self.stop = threading.Event()

    def run(self, scratch: Path) -> Attempt | None:
        """After the last chunk: the job's attempt, which is now this worker's."""
        service, pool = self.service, self.worker.pools[chunks.QUEUE]
        plan, rows = plans.fetch_chunk(service, self.chunk, scratch)
        self.stopwatch.enter("render")
        output = FolderOutput(scratch / "documents")
        output.folder.mkdir()
        record = render_chunk(plan, rows, output, pool, cancelled=self.stop.is_set)
        if signer := service.signing.pdf:
            self.stopwatch.enter("sign")
            record = sign_chunk(record, output, signer, pool, cancelled=self.stop.is_set)
        self.stopwatch.enter("store")
        size, details = parts.pack(record, output, scratch / "part")
        if self.stop.is_set():
            raise Cancelled
        service.region(self.job.region).store.put(self.prefix, scratch / "part")
        place = artifacts.Place(self.turn.name, "part", self.job.region, self.prefix)
        counts = {"completed": len(record.files), "failed": len(record.failed)}
        with changing(service, self.job.tenant_id, live=False) as change:
            job = read_job(change, self.job.id)
            if job is None or not chunks.current_chunk(change.connection, self.turn, "running"):
                raise Cancelled
            artifacts.record(change, place, job.actor, size, details)
            artifacts.pin(change, job.id, [place.id])
            chunks.close_try(change, self.turn, stage="store")
            self._record_timings(change, "ok")
            if not chunks.finish(
                change, job, self.turn, self.worker.id, part_id=place.id, **counts
            ):
                return None
        return Attempt(service, job, change.tenant.name, job.attempt, pool, stage="check")

    def end(self, error: OutladeError) -> None:
        with changing(self.service, self.job.tenant_id, live=False) as change:
            if chunks.current_chunk(change.connection, self.turn, "running"):
                self._record_timings(change, error_class(error))
            chunks.fail_try(change, self.turn, error, self.stopwatch.stage)

    def _record_timings(self, change: Change, outcome: str) -> None:
        timings = self.stopwatch.read(outcome)
        record_timings(change.connection, self.job.id, self.turn.attempt, timings)


class ChunkWatch:
    """The chunks that one worker is running."""

    def __init__(self, service: Service, worker_id: str) -> None:
        self._service = service
        self._worker_id = worker_id
        self._tries: dict[Turn, _Try] = {}
        self._unknown: set[Turn] = set()

    def __len__(self) -> int:
        return len(self._tries)

    @contextmanager
    def watching(self, running: _Try) -> Iterator[None]:
        self._tries[running.turn] = running
        try:
            yield
        finally:
            del self._tries[running.turn]

    def watch(self) -> None:
        """Stop each try that has lost its chunk, and report the others' stages."""
        database = self._service.database
        for turn, running in list(self._tries.items()):
            with database.read() as connection:
                if not chunks.current_chunk(connection, turn, "running"):
                    running.stop.set()
                    continue
            stage, since = running.stopwatch.stage, running.stopwatch.since
            if stage != running.shown_stage:
                own = chunk_attempts.update().where(
                    turn.row_in(chunk_attempts), chunk_attempts.c.ended_at.is_(None)
                )
                with database.write(durable=False) as connection:
                    connection.execute(own.values(stage=stage, stage_since=since))
                running.shown_stage = stage

    def interrupt(self) -> None:
        for running in list(self._tries.values()):
            running.stop.set()

    def give_up_unknown(self) -> None:
        """A try can be in our name and unknown to us, if the answer to its commit was lost."""
        running = chunks.running_chunks(self._service)
        own = {Turn.of(row): row for row in running if row.worker_id == self._worker_id}
        suspects, self._unknown = self._unknown, set(own) - set(self._tries)
        for turn in suspects & self._unknown:
            leases.give_up_chunk(self._service, own[turn])


def run_chunk(worker: Worker, job_id: str, attempt: int, chunk: int, turn: int) -> None:
    running = insisting(worker, lambda: _begin(worker, Turn(job_id, attempt, chunk, turn)))
    if running is None:
        return
    service, job, closing = worker.service, running.job, None
    with worker.chunks.watching(running):
        try:
            with (
                file_errors(),
                scratch_folder(service, job.tenant_id, running.turn.name) as scratch,
            ):
                closing = running.run(scratch)
        except Exception as raised:
            error = as_ours(raised, job_id)
            insisting(worker, lambda: running.end(error))
            with suppress(OutladeError):  # The sweep removes what is left.
                artifacts.remove_orphans(service, job.region, [running.prefix])
    if closing:
        carry_out(worker, closing, "close")


def _begin(worker: Worker, turn: Turn) -> _Try | None:
    service = worker.service
    with service.database.read() as connection:
        tenant_id = connection.scalar(sa.select(jobs.c.tenant_id).where(jobs.c.id == turn.job_id))
    if tenant_id is None:
        return None
    with changing(service, tenant_id, live=False) as change:
        job = read_job(change, turn.job_id)
        chunk = chunks.current_chunk(change.connection, turn, "queued")
        if job is None or chunk is None:
            return None
        if worker.draining.is_set():
            chunks.queue_chunk(change, job, turn)
            return None
        _check_running_limit(change)
        chunks.begin(change, turn, worker.id)
    return _Try(worker, job, chunk)


def _check_running_limit(change: Change) -> None:
    if limit := change.tenant.running_limit:
        running = sa.select(sa.func.count()).select_from(chunk_attempts.join(jobs))
        own = running.where(
            chunk_attempts.c.ended_at.is_(None), jobs.c.tenant_id == change.tenant.id
        )
        if change.execute(own).scalar_one() >= limit:
            raise TenantAtLimit
