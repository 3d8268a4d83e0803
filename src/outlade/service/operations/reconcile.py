"""Whether the counts that a finished job left behind add up."""

from collections.abc import Iterator
from itertools import batched

import sqlalchemy as sa

from outlade.service.operations.observe import as_accepted
from outlade.service.operations.scene import Pending
from outlade.service.runtime import Service
from outlade.service.schema import QUEUED_AND_ENDED, Row, files, jobs, manifests

_BATCH = 500
# A job's end is committed a little after the time that it records, and clocks differ.
_OVERLAP_SECONDS = 60

_LISTED = sa.and_(files.c.job_id == jobs.c.id, files.c.listed)
WITH_COUNTS = sa.select(
    jobs,
    sa.select(sa.func.count()).where(_LISTED).scalar_subquery().label("listed_files"),
    sa.select(sa.func.sum(files.c.size)).where(_LISTED).scalar_subquery().label("listed_bytes"),
    sa.exists().where(manifests.c.job_id == jobs.c.id).label("has_manifest"),
)


def discrepancies(job: Row) -> Iterator[str]:
    """For a row of `WITH_COUNTS`."""
    counts = (job.summary or {}).get("counts", {})
    if job.kind == "batch" and counts and job.finished_at is not None:
        ended = sum(counts.get(name, 0) for name in ("completed", "failed", "cancelled"))
        if counts["accepted"] != ended:
            yield f"{counts['accepted']:,} rows were accepted, but {ended:,} have ended."
        if job.state == "succeeded" and counts["accepted"] != counts["completed"]:
            yield "It succeeded with rows that were not completed."
    if job.state == "succeeded" or job.manifest_sha256:
        if not job.has_manifest:
            yield "It has a result, but no manifest."
        if (job.file_count, job.bytes) != (job.listed_files, job.listed_bytes):
            yield "The number or size of its files differs from what it published."


class Reconciler:
    """Looks once at each job that ends, and again at those that did not add up."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._since = service.clock() - service.config.alerts.failure_seconds
        self._seen: dict[str, float] = {}
        self.unreconciled: list[Pending] = []

    def check(self) -> None:
        fresh = self._newly_ended()
        wrong = []
        ids = [*(job.id for job in self.unreconciled[:_BATCH]), *fresh]
        for some in batched(ids, _BATCH):
            query = WITH_COUNTS.where(jobs.c.id.in_(some))
            with self._service.database.read() as connection:
                wrong += [job for job in connection.execute(query) if any(discrepancies(job))]
        oldest = self._service.clock() - self._service.config.alerts.failure_seconds
        self.unreconciled = [as_accepted(job) for job in wrong if (job.finished_at or 0) > oldest]
        self._since = max([self._since, *(at - _OVERLAP_SECONDS for at in fresh.values())])
        self._seen = {job: at for job, at in (self._seen | fresh).items() if at > self._since}

    def _newly_ended(self) -> dict[str, float]:
        query = sa.select(jobs.c.id, jobs.c.finished_at).where(
            sa.text(QUEUED_AND_ENDED), jobs.c.finished_at > self._since
        )
        query = query.order_by(jobs.c.finished_at).limit(len(self._seen) + 4 * _BATCH)
        with self._service.database.read() as connection:
            ended = connection.execute(query).all()
        return {job_id: at for job_id, at in ended if self._seen.get(job_id) != at}
