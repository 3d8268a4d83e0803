"""How a job goes back to its queue, and how it ends. Each runs inside a change."""

import sqlalchemy as sa

from outlade.config.service import ServiceSettings
from outlade.errors import CheckError, InputError, OutladeError, PassingError
from outlade.evidence.canonical import JsonObject
from outlade.service.ledger import Change
from outlade.service.loops import log
from outlade.service.outbox import announce_end
from outlade.service.remedies import remedy_of, with_fields
from outlade.service.schema import Row, attempts, jobs
from outlade.service.timings import COMPLETION, Timing, record_timings

UNFINISHED = ("accepted", "running", "publishing")
_LONGEST_WAIT_SECONDS = 600


class WorkerLostError(PassingError):
    """A worker stopped answering in the middle of an attempt."""


class InterruptedWorkError(PassingError):
    """A worker that was told to stop handed its attempt back. That is no fault of the job's."""


class InternalError(OutladeError):
    """A fault in Outlade itself."""


_CLASSES: dict[type[OutladeError], str] = {
    WorkerLostError: "worker_lost",
    InterruptedWorkError: "interrupted",
    InternalError: "internal",
    PassingError: "passing",
    InputError: "input",
    CheckError: "check",
}


def error_class(error: OutladeError) -> str:
    return next((name for kind, name in _CLASSES.items() if isinstance(error, kind)), "outside")


def internal_error() -> InternalError:
    return InternalError(
        "internal_error",
        "Outlade met a fault of its own.",
        "Try again, and have the operator report the entry in the service's log.",
    )


def read_job(change: Change, job_id: str) -> Row | None:
    return change.execute(sa.select(jobs).where(jobs.c.id == job_id)).first()


def update_job(change: Change, job_id: str, **values: object) -> None:
    change.execute(jobs.update().where(jobs.c.id == sa.bindparam("job")), {"job": job_id, **values})


def owns(job: Row | None, attempt: int) -> bool:
    """The fence: whether this attempt may still change the job."""
    return job is not None and job.attempt == attempt and job.state in ("running", "publishing")


def requeue(change: Change, job: Row, *, delay: float = 0, **values: object) -> None:
    waiting = {"state": "accepted", "stage": "queue", "stage_since": change.now}
    unstarted = {"progress_done": None, "progress_total": None}
    update_job(change, job.id, turn=job.turn + 1, **waiting, **unstarted, **values)
    change.service.engine.enqueue(
        change, job.region, job.workload, "job", job.id, job.turn + 1, delay=delay, ahead=True
    )


def end_job(change: Change, job_id: str, state: str, **values: object) -> None:
    ended = {"stage": None, "stage_since": None, "finished_at": change.now}
    update_job(change, job_id, state=state, **ended, **values)
    job = read_job(change, job_id)
    assert job is not None
    outcome = {"succeeded": "ok", "cancelled": "cancelled"}.get(state) or job.error["error_class"]
    whole = Timing(COMPLETION, job.created_at, max(change.now - job.created_at, 0), outcome)
    record_timings(change.connection, job_id, job.attempt, [whole])
    cause = {"stage": job.error["stage"], "code": job.error["code"]} if job.error else {}
    log_job(change, job_id, f"job {state}", seconds=round(whole.seconds, 3), **cause)
    announce_end(change, job_id)


def log_job(change: Change, job_id: str, message: str, **facts: object) -> None:
    """Once the change has committed."""
    ids = {"job": job_id, "tenant_id": change.tenant.id, **facts}
    change.after_commit.append(lambda: log.info(message, extra={"ids": ids}))


def close_attempt(change: Change, job_id: str, number: int, **outcome: str | None) -> bool:
    """Record that an attempt will write no more. False if that was known already."""
    still_open = attempts.update().where(
        attempts.c.job_id == job_id, attempts.c.number == number, attempts.c.ended_at.is_(None)
    )
    return bool(change.execute(still_open.values(ended_at=change.now, **outcome)).rowcount)


def retry_delay(settings: ServiceSettings, error: OutladeError, failures: int) -> float | None:
    """How long to wait before the next try; None if it cannot help or no tries are left."""
    if not error.retryable or failures >= settings.max_attempts:
        return None
    return back_off(settings, failures) if error_class(error) == "passing" else 0


def back_off(settings: ServiceSettings, failures: int) -> float:
    return min(settings.retry_seconds * 4.0 ** (failures - 1), _LONGEST_WAIT_SECONDS)


def fail_attempt(
    change: Change, job: Row, error: OutladeError, stage: str, *, final: bool = False
) -> None:
    """End the job's current attempt, and retry the job unless this is `final` or that cannot be."""
    kind = error_class(error)
    outcome = {"error_class": kind, "error_code": error.code, "failed_stage": stage}
    close_attempt(change, job.id, job.attempt, **outcome)
    failures = job.failures + (kind != "interrupted")
    details: JsonObject = {"attempt": job.attempt, **outcome}
    if not final and (delay := retry_delay(change.service.settings, error, failures)) is not None:
        requeue(change, job, delay=delay, failures=failures)
        change.audit("attempt_failed", job.id, None, job.actor, **details)
        log_job(change, job.id, "attempt failed", attempt=job.attempt, stage=stage, code=error.code)
        return
    reported = {
        "code": error.code,
        "message": with_fields(error.message),
        "remedy": remedy_of(error),
    }
    reported |= {"error_class": kind, "stage": stage}
    end_job(change, job.id, "failed", failures=failures, error=reported)
    change.audit("failed", job.id, None, job.actor, **details)
