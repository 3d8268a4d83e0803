"""The admit stage: a validated, sized request becomes a durable job."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import sqlalchemy as sa

from outlade.errors import InputError
from outlade.evidence.canonical import JsonObject
from outlade.service import artifacts, scopes
from outlade.service.callers import Caller, Tenant
from outlade.service.idempotency import Idempotency, idempotency_of
from outlade.service.identifiers import new_id
from outlade.service.ledger import Change, changing
from outlade.service.refusals import OverloadedError
from outlade.service.regions import allowed_regions, require_allowed, require_inputs_in
from outlade.service.requests import JobRequest
from outlade.service.runtime import Service
from outlade.service.schema import Row, jobs
from outlade.service.timings import Stopwatch, record_timings
from outlade.service.transitions import log_job


@dataclass(frozen=True)
class Size:
    """What a job is expected to make."""

    rows: int | None = None
    pages: int | None = None
    bytes: int | None = None
    at_least: bool = False
    """The count was given up at its bound or its time limit."""

    def workload(self, service: Service) -> Literal["small", "large"]:
        settings = service.settings
        small = (
            not self.at_least
            and (self.rows or 0) <= settings.small_rows
            and (self.pages or 0) <= settings.small_pages
            and (self.bytes or 0) <= settings.small_bytes
        )
        return "small" if small else "large"


@dataclass(frozen=True)
class Order:
    """One request for a job, from the moment that it arrives."""

    kind: str
    caller: Caller
    tenant: Tenant
    request: JobRequest
    idempotency: Idempotency | None
    stopwatch: Stopwatch
    id: str = field(default_factory=new_id)

    @property
    def asked(self) -> JsonObject:
        """What the job's row and the audit trail keep of the request."""
        return self.request.model_dump(mode="json", exclude_defaults=True)


def open_order(
    service: Service, caller: Caller, kind: str, request: JobRequest, idempotency_key: str | None
) -> Order:
    request = scopes.confine(service.config, caller.scope, request)
    if request.notify and service.config.smtp is None:
        raise InputError(
            "email_not_configured",
            "The request asks for an email, but the service has no mail server.",
            "Leave out `notify`, or have the operator add [smtp] to the settings.",
        )
    idempotency = None
    if idempotency_key is not None:
        asked = request.model_dump(mode="json", exclude_defaults=True)
        idempotency = idempotency_of(caller, idempotency_key, kind, asked)
    stopwatch = Stopwatch(service.clock, "admission")
    return Order(kind, caller, caller.own_tenant(), request, idempotency, stopwatch)


def earlier_job(service: Service, order: Order) -> str | None:
    """The job that this order repeats. Ask before validating: its inputs may have expired since."""
    if order.idempotency is None:
        return None
    with service.database.read() as connection:
        used = order.idempotency.earlier(connection, order.tenant.id)
    return used.subject if used else None


def admit(
    service: Service,
    order: Order,
    formats: list[str],
    size: Size,
    *,
    inputs: Sequence[str] = (),
    snapshot_id: str | None = None,
    first: Callable[[Change], None] | None = None,
) -> str:
    """Record and queue the job, and pin the artifacts that it reads. Returns its id.

    `first` runs in the same transaction, once the job is known to be new and to have room.
    """
    workload = size.workload(service)
    with changing(service, order.tenant.id) as change:
        if order.idempotency and (used := order.idempotency.claim(change, order.id)):
            return str(used.subject)
        check_room(change)
        if first:
            first(change)
        row = new_job(change, order, formats, size, workload)
        # Read under the tenant's lock, so that no failover or change of policy is missed.
        region = order.tenant.region if order.tenant.region_asked else change.tenant.region
        require_allowed(allowed_regions(change.tenant), region)
        change.execute(jobs.insert(), {**row, "region": region, "snapshot_id": snapshot_id})
        artifacts.pin(change, order.id, [*inputs, *filter(None, [snapshot_id])])
        artifacts.require_pinned(change, order.id)
        if inputs or snapshot_id:
            require_inputs_in(change, order.id, region)
        service.engine.enqueue(change, region, workload, "job", order.id, 1)
        record_timings(change.connection, order.id, 0, [order.stopwatch.total("admission")])
        caller = order.caller
        details = {"kind": order.kind, "request": row["request"], "workload": workload}
        change.audit("requested", order.id, caller.key_id, caller.actor, **details)
        log_job(change, order.id, "job accepted", kind=order.kind, workload=workload, region=region)
    return order.id


def new_job(
    change: Change, order: Order, formats: list[str], size: Size, workload: str
) -> JsonObject:
    request = order.request
    own = request.deadline.timestamp() if request.deadline else None
    return {
        "id": order.id,
        "tenant_id": order.tenant.id,
        "actor": order.caller.actor,
        "key_id": order.caller.key_id,
        "kind": order.kind,
        "request": order.asked,
        "formats": ",".join(sorted(set(formats))),
        "workload": workload,
        "region": order.tenant.region,
        "state": "accepted",
        "stage": "queue",
        "stage_since": change.now,
        "turn": 1,
        "attempt": 0,
        "failures": 0,
        "deadline": own or change.now + objective_seconds(change.service, workload),
        "own_deadline": own is not None,
        "estimated_rows": size.rows,
        "estimated_pages": size.pages,
        "estimated_bytes": size.bytes,
        "notify_email": request.notify.email if request.notify else None,
        "held": False,
        "created_at": change.now,
    }


def objective_seconds(service: Service, workload: str) -> float:
    settings = service.settings
    large = workload == "large"
    return settings.large_objective_seconds if large else settings.small_objective_seconds


def check_not_paused(tenant: Tenant | Row) -> None:
    if tenant.paused:
        raise OverloadedError(
            "tenant_paused",
            "The operator has paused new work for this tenant.",
            "Try again later. Jobs that were accepted still run.",
        )


def check_room(change: Change) -> None:
    check_not_paused(change.tenant)
    settings, tenant = change.service.settings, change.tenant
    unfinished = sa.select(sa.func.count()).select_from(jobs).where(jobs.c.finished_at.is_(None))
    own = unfinished.where(jobs.c.tenant_id == tenant.id)
    counts = change.execute(sa.select(own.scalar_subquery(), unfinished.scalar_subquery())).one()
    limits = (tenant.backlog_limit or settings.tenant_backlog, settings.total_backlog)
    for whose, count, limit in zip(("This tenant", "The service"), counts, limits, strict=True):
        if count >= limit:
            raise OverloadedError(
                "backlog_full",
                f"{whose} has reached its limit of {limit:,} unfinished jobs.",
                "Wait for some to finish, then send the request again.",
            )
