"""The operator's say over regions: a tenant's policy, and sending its work to another region."""

from collections.abc import Sequence

import sqlalchemy as sa
from pydantic import BaseModel

from outlade.service.callers import Caller
from outlade.service.ledger import Change, changing
from outlade.service.refusals import ConflictError
from outlade.service.regions import allowed_regions, require_allowed
from outlade.service.runtime import Service
from outlade.service.schema import Row, jobs, pins
from outlade.service.tenants import checked_fallbacks, get_tenant
from outlade.service.transitions import (
    InterruptedWorkError,
    fail_attempt,
    read_job,
    requeue,
    update_job,
)


class Failover(BaseModel):
    tenant: str
    earlier_region: str
    region: str
    moved_jobs: list[str]
    waiting_jobs: list[str]
    """Their snapshot or inputs lie in another region, so they wait for it."""


def set_policy(service: Service, caller: Caller, name: str, fallbacks: Sequence[str]) -> Row:
    """Replace the regions, besides its home, in which the tenant's work may run."""
    caller.require_operator()
    with changing(service, get_tenant(service, name).id) as change:
        tenant = change.tenant
        kept = checked_fallbacks(service, tenant.home_region, fallbacks)
        dropped = set(tenant.fallback_regions) - set(kept)
        if used := dropped & {tenant.region, *(job.region for job in _unfinished(change))}:
            raise ConflictError(
                "region_in_use",
                f"The tenant's work runs in the region {min(used)}.",
                "Fail over to its home first, and let its jobs there finish or cancel them.",
            )
        former = sorted({*tenant.former_regions, *dropped})
        change.update_tenant(fallback_regions=kept, former_regions=former)
        change.audit("region_policy_changed", None, caller.key_id, None, fallback_regions=kept)
    return get_tenant(service, name)


def fail_over(
    service: Service, caller: Caller, name: str, region: str, reason: str | None = None
) -> Failover:
    """New work goes to this region, and so does each job that has no stored bytes yet."""
    caller.require_operator()
    service.region(region)
    with changing(service, get_tenant(service, name).id) as change:
        require_allowed(allowed_regions(change.tenant), region)
        change.update_tenant(region=region)
        elsewhere = [job for job in _unfinished(change) if job.region != region]
        done = Failover(
            tenant=name,
            earlier_region=change.tenant.region,
            region=region,
            moved_jobs=[job.id for job in elsewhere if not job.has_bytes],
            waiting_jobs=[job.id for job in elsewhere if job.has_bytes],
        )
        facts = {"earlier_region": done.earlier_region, "region": region, "reason": reason}
        counts = {"moved_jobs": len(done.moved_jobs), "waiting_jobs": len(done.waiting_jobs)}
        change.audit("failed_over", None, caller.key_id, None, **facts, **counts)
        for job in elsewhere:
            if not job.has_bytes:
                _move(change, job.id, region)
                where = {"earlier_region": job.region, "region": region}
                change.audit("moved", job.id, caller.key_id, job.actor, **where)
    return done


def _unfinished(change: Change) -> Sequence[Row]:
    has_bytes = sa.exists().where(pins.c.job_id == jobs.c.id).label("has_bytes")
    query = sa.select(jobs.c.id, jobs.c.region, jobs.c.actor, has_bytes).where(
        jobs.c.tenant_id == change.tenant.id, jobs.c.finished_at.is_(None)
    )
    return change.execute(query.order_by(jobs.c.created_at)).all()


def _move(change: Change, job_id: str, region: str) -> None:
    """A new turn, so that the task in the old region's queue does nothing when it is taken."""
    update_job(change, job_id, region=region)
    job = read_job(change, job_id)
    assert job
    if job.state == "accepted":
        requeue(change, job)
        return
    error = InterruptedWorkError(
        "interrupted", "The job was moved to another region.", "Retry the job."
    )
    fail_attempt(change, job, error, job.stage)
