"""What a job went through, and what its manifest says, for people to read."""

from collections.abc import Sequence

import sqlalchemy as sa

from outlade.evidence.manifest import PREDICATE_TYPE
from outlade.evidence.statement import Statement
from outlade.service.callers import Caller
from outlade.service.jobs import find_job, read_envelope
from outlade.service.runtime import Service
from outlade.service.schema import Row, timings


def stage_times(service: Service, caller: Caller, job_id: str) -> Sequence[Row]:
    """Each attempt's stages in order. One that was entered often, as by chunks, is summed."""
    same = timings.c["attempt", "stage", "outcome"]
    query = (
        sa.select(*same, sa.func.sum(timings.c.seconds).label("seconds"))
        .where(timings.c.job_id == find_job(service, caller, job_id).id)
        .group_by(*same)
        .order_by(timings.c.attempt, sa.func.max(timings.c.started_at))
    )
    with service.database.read() as connection:
        return [*connection.execute(query)]


def read_manifest(service: Service, caller: Caller, job_id: str) -> tuple[Statement, str | None]:
    """The stored manifest, and the fingerprint of whichever of our keys did sign it."""
    manifest = Statement.parse(read_envelope(service, caller, job_id), PREDICATE_TYPE, "The job")
    signed = manifest.envelope.signer
    signer = signed(service.public_keys) or signed(service.reload_keys())
    return manifest, signer.fingerprint if signer else None
