"""Reading the scene from the job database. No query here grows with the finished jobs."""

import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from outlade.service.operations.forecast import forecast
from outlade.service.operations.outlook import Outlook
from outlade.service.operations.pace import fit_pace
from outlade.service.operations.scene import (
    COMPLETIONS_SEEN,
    Completion,
    Lane,
    Mark,
    Pending,
    Scene,
)
from outlade.service.runtime import Service
from outlade.service.schema import (
    QUEUED_AND_PUBLISHED,
    Row,
    attempts,
    jobs,
    progress_marks,
    tenants,
    workers,
)
from outlade.service.transitions import back_off

UNFINISHED = jobs.c.finished_at.is_(None)
_FRESH_SECONDS = 1
_REST_FOR_WORK = 20
_REQUEST_GRACE_SECONDS = 2
_IDLE_COMPLETIONS = 60

_SIZE = sa.func.coalesce(jobs.c.estimated_rows, jobs.c.estimated_pages, jobs.c.estimated_bytes)
_CURRENT = sa.and_(attempts.c.job_id == jobs.c.id, attempts.c.number == jobs.c.attempt)
_LANE = jobs.c["region", "workload", "kind", "formats"]
_IN_LANE = [column == sa.bindparam(name) for column, name in zip(_LANE, Lane._fields, strict=True)]
_PENDING = (
    sa.select(
        *_LANE,
        *jobs.c["id", "tenant_id", "state", "stage", "stage_since", "failures"],
        *jobs.c["created_at", "deadline", "progress_done", "progress_total"],
        *jobs.c["estimated_rows", "estimated_pages", "estimated_bytes"],
        attempts.c.started_at.label("attempt_since"),
        attempts.c.error_class,
    )
    .outerjoin_from(jobs, attempts, _CURRENT)
    .where(UNFINISHED)
)
LATEST_IN_LANE = (
    sa.select(jobs.c.id)
    .where(sa.text(QUEUED_AND_PUBLISHED), *_IN_LANE)
    .order_by(jobs.c.finished_at.desc())
)
_COMPLETIONS = (
    LATEST_IN_LANE.with_only_columns(
        jobs.c.finished_at, jobs.c.finished_at - attempts.c.started_at, _SIZE, jobs.c.tenant_id
    )
    .join_from(jobs, attempts, _CURRENT)
    .where(jobs.c.finished_at.is_not(None), attempts.c.error_class.is_(None))
    .limit(sa.bindparam("most"))
)
_OPEN_ATTEMPTS = sa.select(attempts.c.job_id).where(attempts.c.ended_at.is_(None))
_MARKS = (
    sa.select(*progress_marks.c["job_id", "at", "stage", "done", "total"])
    .where(progress_marks.c.job_id.in_(_OPEN_ATTEMPTS))
    .order_by(progress_marks.c.job_id, progress_marks.c.at)
)
_OWN_CEILINGS = sa.select(tenants.c.id, tenants.c.running_limit).where(
    tenants.c.running_limit.is_not(None),
    tenants.c.id.in_(sa.select(jobs.c.tenant_id).where(UNFINISHED)),
)


def read_outlook(service: Service) -> Outlook:
    window = service.config.alerts.window_seconds
    scene = _read_scene(service)
    return Outlook(scene, forecast(scene, window), window)


def heard_workers(service: Service) -> Sequence[Row]:
    """Stricter than the lease: two missed heartbeats are worth a page, though no takeover yet."""
    heard = workers.c.seen_at > service.database.now - service.settings.lease_seconds / 2
    with service.database.read() as connection:
        return connection.execute(sa.select(workers).where(heard)).all()


def as_accepted(job: Row) -> Pending:
    sizes = (job.estimated_rows, job.estimated_pages, job.estimated_bytes)
    size = next((size for size in sizes if size is not None), None)
    lane = Lane(job.region, job.workload, job.kind, job.formats)
    since = job.created_at
    return Pending(job.id, job.tenant_id, lane, size, since, job.deadline, stage_since=since)


class Lookahead:
    """A process's latest outlook, which its requests share. A long backlog is read less often."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._lock = threading.Lock()
        self._latest: Outlook | None = None
        self._stale_at = float("-inf")

    def current(self, grace: float) -> Outlook:
        latest = self._latest
        # While one thread reads a new outlook, the others make do with the last.
        if time.monotonic() >= self._stale_at + grace and self._lock.acquire(latest is None):
            try:
                started, used = time.monotonic(), time.thread_time()
                self._latest = latest = read_outlook(self._service)
                rest = (time.thread_time() - used) * _REST_FOR_WORK
                self._stale_at = started + max(_FRESH_SECONDS, rest)
            finally:
                self._lock.release()
        return latest or self.current(grace)


def current_outlook(service: Service, grace: float = _REQUEST_GRACE_SECONDS) -> Outlook:
    """A server's watch asks with no grace, and so spares its requests the reading."""
    return service.once("lookahead", lambda: Lookahead(service)).current(grace)


def eta_of(service: Service, job: Row) -> float | None:
    """None once it has ended, while no worker is alive, and until its pace is known."""
    if job.finished_at is not None:
        return None
    outlook, pending, now = current_outlook(service), as_accepted(job), service.clock()
    pace = outlook.ahead.paces.get(pending.lane)
    if pending.lane not in outlook.ahead.paces:
        with service.database.read() as connection:
            seen = _completions(connection, pending.lane, _IDLE_COMPLETIONS)
        pace = fit_pace(seen, (), now, outlook.window)
    return outlook.eta(pending, pace, now)


def _read_scene(service: Service) -> Scene:
    marks: dict[str, list[Mark]] = defaultdict(list)
    with service.database.read() as connection:
        rows: Sequence[Any] = connection.execute(_PENDING).all()
        now = service.clock()
        for job_id, *mark in connection.execute(_MARKS) if rows else ():
            marks[job_id].append(Mark(*mark))
        pending = [_pending(service, row, marks.get(row.id, ()), now) for row in rows]
        lanes = {job.lane for job in pending}
        completions = {lane: _completions(connection, lane, COMPLETIONS_SEEN) for lane in lanes}
        ceilings = dict(connection.execute(_OWN_CEILINGS).all()) if rows else {}
    pending.sort(key=lambda job: job.accepted_at)
    slots = _slots(service, {job.lane.region for job in pending if job.running_since is None})
    return Scene(now, pending, completions, slots, service.settings.tenant_running, ceilings)


def _completions(connection: sa.Connection, lane: Lane, most: int) -> list[Completion]:
    rows = connection.execute(_COMPLETIONS, {**lane._asdict(), "most": most})
    return [*map(Completion._make, rows)]


def _pending(service: Service, row: Row, marks: Sequence[Mark], now: float) -> Pending:
    job, since = as_accepted(row), row.stage_since or row.created_at
    if row.state == "accepted":
        if not row.attempt_since:
            return job
        backs_off = row.failures and row.error_class == "passing"
        not_before = since + back_off(service.settings, row.failures) if backs_off else 0
        # One that was retried by hand has its whole time again.
        accepted_at = row.created_at if row.failures else since
        waiting = {"stage_since": since, "failures": row.failures, "not_before": not_before}
        return job._replace(accepted_at=accepted_at, **waiting)
    started = row.attempt_since or since
    live = Mark(now, row.stage, row.progress_done or 0, row.progress_total)
    return job._replace(
        running_since=started,
        stage=row.stage,
        stage_since=since,
        marks=[*(mark for mark in marks if started <= mark.at < now), live],
        failures=row.failures,
    )


def _slots(service: Service, with_waiting_jobs: set[str]) -> dict[str, int]:
    slots = dict.fromkeys(service.region_names, 0)
    for worker in heard_workers(service):
        # A worker that drains finishes what it has, but takes nothing more.
        if worker.state == "working" or worker.region not in with_waiting_jobs:
            slots[worker.region] = slots.get(worker.region, 0) + worker.slots
    return {region: min(count, service.settings.total_running) for region, count in slots.items()}
