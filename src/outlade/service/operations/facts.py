"""Reading what the rules need besides the scene: faults, stage times, counts and sweeps."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from outlade.service.batches.chunks import running_chunks
from outlade.service.operations.findings import Facts, Fault
from outlade.service.operations.observe import (
    LATEST_IN_LANE,
    UNFINISHED,
    as_accepted,
    heard_workers,
)
from outlade.service.operations.scene import Lane, Pending
from outlade.service.runtime import Service
from outlade.service.schema import (
    FAILED,
    Row,
    alerts,
    attempts,
    chunk_attempts,
    chunks,
    jobs,
    sweeps,
    timings,
)

WORK_STAGES = ("capture", "render", "check", "sign", "store")
MOST_FAULTS = 1000
_STAGES_OF_JOBS = 10
# Errors of the input class that are the operator's to mend, not the caller's.
_OPERATORS_CODES = (
    "bad_certificate",
    "bad_config",
    "bad_query",
    "bad_template",
    "certificate_expired",
    "certificate_not_yet_valid",
    "memory_limit",
    "no_database",
    "query_timeout",
    "time_limit",
)

_JOB = sa.select(
    *jobs.c["id", "tenant_id", "region", "workload", "kind", "formats", "created_at", "deadline"],
    *jobs.c["estimated_rows", "estimated_pages", "estimated_bytes", "finished_at"],
    *jobs.c["attempt", "failures"],
)
# As a subquery, so that SQLite starts from the few unfinished jobs and not from all attempts.
_AMONG_UNFINISHED = jobs.c.id.in_(sa.select(jobs.c.id).where(UNFINISHED).correlate(None))
_CHUNKS_LAST_TRY = sa.and_(
    *(chunk_attempts.c[name] == chunks.c[name] for name in ("job_id", "attempt", "chunk")),
    chunk_attempts.c.turn == chunks.c.turn - 1,
)
_FAILING_CHUNKS = (
    _JOB.add_columns(
        chunk_attempts.c.stage.label("failed_stage"), *chunk_attempts.c["error_class", "error_code"]
    )
    .join_from(
        jobs, chunks, sa.and_(chunks.c.job_id == jobs.c.id, chunks.c.attempt == jobs.c.attempt)
    )
    .join(chunk_attempts, _CHUNKS_LAST_TRY)
    .where(_AMONG_UNFINISHED, chunks.c.state != "done", chunk_attempts.c.error_class == "passing")
    .distinct()
)
_EARLIER = attempts.alias("earlier")
_ALL_FAILURES = (
    sa.select(sa.func.count())
    .where(_EARLIER.c.job_id == jobs.c.id, _EARLIER.c.error_class == attempts.c.error_class)
    .scalar_subquery()
)


def read_facts(service: Service, troubled: Iterable[Lane], unreconciled: list[Pending]) -> Facts:
    lanes = set(troubled)
    return Facts(
        faults=read_faults(service, retrying=bool(lanes)),
        stage_seconds={lane: _stage_seconds(service, lane) for lane in lanes},
        chunk_stages=_chunk_stages(service) if lanes else {},
        workers=Counter(worker.region for worker in (heard_workers(service) if lanes else ())),
        most_slots=service.settings.total_running,
        unreconciled=unreconciled,
        sweep_error=_sweep_error(service),
    )


def read_faults(service: Service, *, retrying: bool = True, given_up: bool = False) -> list[Fault]:
    """Recent failures that are no fault of the caller's, and that nobody has given up on."""
    since = service.clock() - service.config.alerts.failure_seconds
    dismissed = sa.exists().where(
        alerts.c.dismissed_at.is_not(None),
        alerts.c.dismissed_at >= jobs.c.finished_at,
        alerts.c.region == jobs.c.region,
        alerts.c.stage == attempts.c.failed_stage,
    )
    pages = sa.or_(attempts.c.error_class != "input", attempts.c.error_code.in_(_OPERATORS_CODES))
    failed = _with_attempt(jobs.c.attempt).where(sa.text(FAILED), jobs.c.finished_at > since)
    failed = failed.where(pages, sa.true() if given_up else ~dismissed)
    queries = [failed.order_by(jobs.c.finished_at.desc())]
    if retrying:
        last_ended = jobs.c.attempt - sa.case((jobs.c.state == "accepted", 0), else_=1)
        passing = sa.and_(jobs.c.failures > 0, attempts.c.error_class == "passing")
        queries += [_with_attempt(last_ended).where(_AMONG_UNFINISHED, passing), _FAILING_CHUNKS]
    with service.database.read() as connection:
        return [_fault(row) for q in queries for row in connection.execute(q.limit(MOST_FAULTS))]


def _with_attempt(number: sa.ColumnElement[int]) -> sa.Select[Any]:
    own = sa.and_(attempts.c.job_id == jobs.c.id, attempts.c.number == number)
    cause = attempts.c["failed_stage", "error_class", "error_code"]
    return _JOB.add_columns(*cause, _ALL_FAILURES.label("alike")).join_from(jobs, attempts, own)


def _fault(row: Row) -> Fault:
    final = row.finished_at is not None
    again = final and row.alike > row.failures
    return Fault(as_accepted(row), row.failed_stage, row.error_class, row.error_code, final, again)


def _stage_seconds(service: Service, lane: Lane) -> dict[str, float]:
    with service.database.read() as connection:
        latest = connection.scalars(LATEST_IN_LANE.limit(_STAGES_OF_JOBS), lane._asdict()).all()
        query = sa.select(timings.c.stage, sa.func.sum(timings.c.seconds)).where(
            timings.c.job_id.in_(latest), timings.c.stage.in_(WORK_STAGES)
        )
        sums = connection.execute(query.group_by(timings.c.stage))
        return {stage: seconds / len(latest) for stage, seconds in sums}


def _chunk_stages(service: Service) -> dict[str, str]:
    running = sorted(running_chunks(service), key=lambda chunk: -chunk.stage_since)
    return {chunk.job_id: chunk.stage for chunk in running}


def _sweep_error(service: Service) -> str | None:
    """The latest error, if so many sweeps in a row have failed or broken off."""
    needed = service.config.alerts.sweep_failures
    query = sa.select(sweeps).order_by(sweeps.c.id.desc()).limit(needed + 1)
    with service.database.read() as connection:
        latest = connection.execute(query).all()
    if latest and latest[0].ended_at is None:
        latest = latest[1:]  # It may still be running.
    errors = [s.error_code if s.ended_at else "sweep_broke_off" for s in latest[:needed]]
    return str(errors[0]) if len(errors) == needed and all(errors) else None
