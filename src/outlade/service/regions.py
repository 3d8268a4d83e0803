"""Where a tenant's work may run: its home region, and the fallbacks that its policy allows."""

from collections.abc import Collection

import sqlalchemy as sa

from outlade.service.ledger import Change
from outlade.service.refusals import ConflictError, ForbiddenError
from outlade.service.schema import Row, artifacts, pins


def allowed_regions(tenant: Row) -> list[str]:
    return [tenant.home_region, *tenant.fallback_regions]


def regions_ever_allowed(tenant: Row) -> list[str]:
    """Every region whose store may hold bytes of this tenant's."""
    return sorted({*allowed_regions(tenant), *tenant.former_regions})


def require_allowed(allowed: Collection[str], region: str) -> None:
    if region not in allowed:
        raise ForbiddenError(
            "region_forbidden",
            f"The tenant's policy does not allow the region {region!r}.",
            f"It allows: {', '.join(allowed)}. An operator can add to that with"
            " `outlade tenants policy`.",
        )


def require_inputs_in(change: Change, job_id: str, region: str) -> None:
    """A worker reads no other region's bytes, so a job must run where its inputs are."""
    elsewhere = sa.select(artifacts.c.kind, artifacts.c.id, artifacts.c.region).where(
        pins.c.job_id == job_id, artifacts.c.id == pins.c.artifact_id, artifacts.c.region != region
    )
    if found := change.execute(elsewhere.limit(1)).first():
        raise ConflictError(
            "input_in_other_region",
            f"The {found.kind} {found.id} is stored in the region {found.region}, and this request"
            f" is for {region}.",
            f"Send the header `Outlade-Region: {found.region}`, or make the input anew.",
        )
