"""What callers do with jobs: find, cancel, retry and hold them."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

import sqlalchemy as sa

from outlade.service import artifacts, scopes
from outlade.service.admission import check_room, objective_seconds
from outlade.service.batches import chunks
from outlade.service.callers import Caller
from outlade.service.idempotency import idempotency_of
from outlade.service.ledger import Change, changing
from outlade.service.paging import PAGE_SIZE, cut
from outlade.service.refusals import ConflictError, ForbiddenError, expired, not_found
from outlade.service.regions import allowed_regions, require_allowed
from outlade.service.runtime import Service
from outlade.service.schema import Row, audit_events, jobs, manifests, superseded_manifests, tenants
from outlade.service.transitions import UNFINISHED, end_job, read_job, requeue, update_job

State = Literal["accepted", "running", "publishing", "succeeded", "failed", "cancelled", "expired"]

_UNFINISHED = sa.select(jobs.c.id).where(
    jobs.c.id == sa.bindparam("id"), jobs.c.finished_at.is_(None)
)
WITH_TENANT = sa.select(jobs, tenants.c.name.label("tenant")).join_from(
    jobs, tenants, sa.and_(tenants.c.id == jobs.c.tenant_id, tenants.c.state == "live")
)


def find_job(service: Service, caller: Caller, job_id: str) -> Row:
    query = WITH_TENANT.where(jobs.c.id == job_id, caller.reaches(jobs))
    with service.database.read() as connection:
        if (job := connection.execute(query).first()) and in_scope(service, caller, job):
            return job
    raise not_found("job")


def is_unfinished(service: Service, job_id: str) -> bool:
    """Cheap enough to ask again and again, once `find_job` has found it within reach."""
    with service.database.read() as connection:
        return connection.scalar(_UNFINISHED, {"id": job_id}) is not None


def find_by_manifest(service: Service, caller: Caller, sha256: str) -> Row:
    query = WITH_TENANT.where(jobs.c.manifest_sha256 == sha256.lower(), caller.reaches(jobs))
    with service.database.read() as connection:
        if (job := connection.execute(query).first()) and in_scope(service, caller, job):
            return job
    raise not_found("manifest")


def in_scope(service: Service, caller: Caller, job: Row) -> bool:
    """A person's own job is still hidden if it holds more than their present link allows."""
    return scopes.covers(service.config, caller.scope, job.kind, job.request)


def list_jobs(
    service: Service,
    caller: Caller,
    *,
    state: str | None = None,
    kind: str | None = None,
    cursor: str | None = None,
    limit: int = PAGE_SIZE,
) -> tuple[Sequence[Row], str | None]:
    """Newest first, and the cursor of the next page."""
    query = WITH_TENANT.where(caller.reaches(jobs))
    if state:
        query = query.where(_in_state(state, service.clock()))
    if kind:
        # Spelt out, since a database uses a partial index only if it can see its condition.
        indexed = sa.true() if kind == "export" else sa.text("jobs.kind <> 'export'")
        query = query.where(jobs.c.kind == kind, indexed)
    if cursor:
        query = query.where(jobs.c.id < cursor)
    with service.database.read() as connection:
        rows = connection.execute(query.order_by(jobs.c.id.desc()).limit(limit + 1)).all()
    page, following = cut(rows, limit, "id")
    return [job for job in page if in_scope(service, caller, job)], following


def state_of(job: Row, now: float) -> State:
    """A result expires on time, however late the sweep comes for its bytes."""
    overdue = job.finished_at and job.manifest_sha256 and job.expires_at <= now and not job.held
    return "expired" if overdue else job.state


def _in_state(state: str, now: float) -> sa.ColumnElement[bool]:
    overdue = sa.and_(
        jobs.c.finished_at.is_not(None),
        jobs.c.expires_at.is_not(None),
        jobs.c.expires_at <= now,
        ~jobs.c.held,
    )
    if state == "expired":
        return sa.or_(jobs.c.state == state, overdue)
    if state in UNFINISHED:
        return sa.and_(jobs.c.state == state, jobs.c.finished_at.is_(None))
    return sa.and_(jobs.c.state == state, ~overdue)


def require_result(job: Row) -> None:
    if job.manifest_sha256 is None:
        raise ConflictError(
            "no_result",
            f"The job has no result; its state is {job.state}.",
            "Read the job until it has succeeded, or see its error.",
        )


def read_envelope(
    service: Service, caller: Caller, job_id: str, sha256: str | None = None
) -> bytes:
    """With `sha256`, that manifest of the job's, which may be one that a retry superseded."""
    caller.own_tenant()
    job = find_job(service, caller, job_id)
    require_result(job)
    query = sa.select(manifests.c.envelope).where(manifests.c.job_id == job_id)
    if sha256 and sha256.lower() != job.manifest_sha256:
        earlier = superseded_manifests.c
        query = sa.select(earlier.envelope).where(
            earlier.job_id == job_id, earlier.sha256 == sha256.lower()
        )
    with service.database.read() as connection:
        if envelope := connection.scalar(query):
            return bytes(envelope)
    raise not_found("manifest")


def cancel_job(
    service: Service, caller: Caller, job_id: str, idempotency_key: str | None = None
) -> None:
    """Its worker sees this within a moment, and kills the child that renders."""
    with _acting(service, caller, job_id, idempotency_key, "cancel") as (change, job):
        if job is None or job.state == "cancelled":
            return
        if job.state not in UNFINISHED:
            raise ConflictError(
                "job_finished",
                f"The job cannot be cancelled; its state is {job.state}.",
                "Only a job that has not finished can be.",
            )
        chunks.release_attempt(change, job)
        end_job(change, job.id, "cancelled")
        change.audit("cancelled", job.id, caller.key_id, caller.actor)


def retry_job(
    service: Service, caller: Caller, job_id: str, idempotency_key: str | None = None
) -> None:
    """Run a failed or cancelled job again under its id, from its snapshot if it has one."""
    with _acting(service, caller, job_id, idempotency_key, "retry") as (change, job):
        if job is None:
            return
        if job.state not in ("failed", "cancelled"):
            raise ConflictError(
                "not_retryable",
                f"The job cannot be retried; its state is {job.state}.",
                "Only a failed or cancelled job can be. Otherwise send a new request.",
            )
        check_room(change)
        require_allowed(allowed_regions(change.tenant), job.region)
        artifacts.require_pinned(change, job.id)
        objective = change.now + objective_seconds(service, job.workload)
        deadline = job.deadline if job.own_deadline else objective
        chunks.forget_failed_rows(change, job)
        requeue(change, job, failures=0, error=None, finished_at=None, deadline=deadline)
        change.audit("retried", job.id, caller.key_id, caller.actor)


def hold_job(
    service: Service,
    caller: Caller,
    job_id: str,
    *,
    hold: bool = True,
    reason: str | None = None,
    idempotency_key: str | None = None,
) -> None:
    """Place or lift a legal hold, which keeps the result and all that it was made from."""
    if caller.scope and not caller.scope.holds:
        raise scopes.outside_scope("placing or lifting holds")
    with _acting(service, caller, job_id, idempotency_key, "hold", hold, reason) as (change, job):
        if job is None or not (hold or job.held):
            return
        by_operator = caller.role == "operator"
        operators_own = job.held and _held_by_operator(change, job.id)
        if hold and job.held and (operators_own or not by_operator):
            return
        if operators_own and not by_operator:
            raise ForbiddenError(
                "wrong_key_role",
                "The operator placed this hold, and nobody else can lift it.",
                "Ask them to, with an operator key or `outlade jobs hold --lift`.",
            )
        if hold and job.state == "expired":
            raise expired("result")
        update_job(change, job.id, held=hold)
        event_type = "held" if hold else "released"
        details = {"reason": reason, "by_operator": by_operator}
        change.audit(event_type, job.id, caller.key_id, caller.actor, **details)


def _held_by_operator(change: Change, job_id: str) -> bool:
    events = audit_events.c
    placed = sa.select(events.details).where(events.subject == job_id, events.type == "held")
    details = change.execute(placed.order_by(events.sequence.desc()).limit(1)).scalar_one()
    return bool(json.loads(details).get("by_operator"))


@contextmanager
def _acting(
    service: Service, caller: Caller, job_id: str, idempotency_key: str | None, *action: object
) -> Iterator[tuple[Change, Row | None]]:
    """The job as it is under its tenant's lock, or None if this call repeats an earlier one."""
    idempotency = idempotency_of(caller, idempotency_key, job_id, *action)
    with changing(service, find_job(service, caller, job_id).tenant_id) as change:
        repeated = idempotency and idempotency.claim(change, job_id)
        yield change, None if repeated else read_job(change, job_id)
