"""The task that runs a job: begin an attempt, hand it to its kind, and record how it ended."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import sqlalchemy as sa

from outlade.errors import OutladeError, PassingError, file_errors
from outlade.isolate.pool import Cancelled
from outlade.service.artifacts import remove_orphans
from outlade.service.attempt import Attempt
from outlade.service.kinds import KINDS
from outlade.service.ledger import Change, changing
from outlade.service.loops import log_fault
from outlade.service.schema import Row, attempts, jobs
from outlade.service.scratch import scratch_folder
from outlade.service.timings import Timing, record_timings
from outlade.service.transitions import (
    InterruptedWorkError,
    close_attempt,
    error_class,
    fail_attempt,
    internal_error,
    owns,
    read_job,
    requeue,
    update_job,
)

if TYPE_CHECKING:
    from outlade.service.worker import Worker

_PAUSE_SECONDS = 0.25


class TenantAtLimit(Exception):
    pass


def run_job(worker: Worker, job_id: str, turn: int) -> None:
    if attempt := insisting(worker, lambda: _begin(worker, job_id, turn)):
        carry_out(worker, attempt, "start")


def carry_out(worker: Worker, attempt: Attempt, step: str) -> None:
    """A batch's attempt has two steps, and the first may still be tidying up as the next begins."""
    job_id = attempt.job.id
    with worker.watching(attempt):
        try:
            name = f"{job_id}.{attempt.number}.{step}"
            scratch = scratch_folder(worker.service, attempt.job.tenant_id, name)
            with file_errors(), scratch as attempt.scratch:
                KINDS[attempt.job.kind](attempt)
        except Exception as raised:
            error = as_ours(raised, job_id)
            insisting(worker, lambda: _end(attempt, error))
            with suppress(OutladeError):  # The sweep removes what is left.
                remove_orphans(worker.service, attempt.job.region, attempt.prefixes)


def _begin(worker: Worker, job_id: str, turn: int) -> Attempt | None:
    service = worker.service
    with service.database.read() as connection:
        tenant_id = connection.scalar(sa.select(jobs.c.tenant_id).where(jobs.c.id == job_id))
    if tenant_id is None:
        return None
    with changing(service, tenant_id, live=False) as change:
        job = read_job(change, job_id)
        if job is None or (job.state, job.turn) != ("accepted", turn):
            return None
        if worker.draining.is_set():
            requeue(change, job)
            return None
        _check_running_limit(change, job)
        number = job.attempt + 1
        started = {"attempt": number, "started_at": job.started_at or change.now}
        update_job(
            change, job_id, state="running", stage="capture", stage_since=change.now, **started
        )
        row = {"job_id": job_id, "number": number, "worker_id": worker.id, "started_at": change.now}
        change.execute(attempts.insert(), row)
        waited = Timing("queue", job.stage_since, max(change.now - job.stage_since, 0))
        record_timings(change.connection, job_id, number, [waited])
        job = read_job(change, job_id)
        assert job is not None
    return Attempt(service, job, change.tenant.name, number, worker.pools[job.workload])


def _check_running_limit(change: Change, job: Row) -> None:
    """DBOS has one ceiling for all tenants. Under a lower one, a job waits in its slot."""
    if limit := change.tenant.running_limit:
        running = sa.select(sa.func.count()).where(
            jobs.c.tenant_id == job.tenant_id,
            jobs.c.state.in_(["running", "publishing"]),
            jobs.c.workload == job.workload,
        )
        if change.execute(running).scalar_one() >= limit:
            raise TenantAtLimit


def _end(attempt: Attempt, error: OutladeError) -> None:
    job_id, stage = attempt.job.id, attempt.stopwatch.stage
    with changing(attempt.service, attempt.job.tenant_id, live=False) as change:
        job = read_job(change, job_id)
        if job and owns(job, attempt.number):
            outcome = error_class(error)
            fail_attempt(change, job, error, stage)
        else:
            outcome = "cancelled"
            if not close_attempt(change, job_id, attempt.number, error_class=outcome):
                return
        record_timings(change.connection, job_id, attempt.number, attempt.stopwatch.read(outcome))


def as_ours(error: Exception, job_id: str) -> OutladeError:
    if isinstance(error, Cancelled):
        return InterruptedWorkError(
            "interrupted", "The worker was stopped during the attempt.", "Retry the job."
        )
    log_fault(f"job {job_id}", error)
    return error if isinstance(error, OutladeError) else internal_error()


def insisting[T](worker: Worker, change: Callable[[], T]) -> T:
    """Wait out the job database's outage: nobody else would record this."""
    while True:
        try:
            return change()
        except PassingError, TenantAtLimit:
            if worker.loops.stopped.wait(_PAUSE_SECONDS):
                raise
