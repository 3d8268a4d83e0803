"""Whether a job's audit record, manifest, stored bytes and timings tell the same story."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from outlade.errors import OutladeError
from outlade.evidence.manifest import PREDICATE_TYPE
from outlade.evidence.statement import Statement
from outlade.service import ledger
from outlade.service.downloads import read_stored
from outlade.service.operations.reconcile import WITH_COUNTS, discrepancies
from outlade.service.runtime import Service
from outlade.service.schema import (
    QUEUED_AND_ENDED,
    Row,
    artifacts,
    audit_events,
    files,
    jobs,
    manifests,
    timings,
)

_PUBLISHING_EVENTS = ("answered", "imported", "signature_verified")
_TIMED_STAGES = {"admission", "capture", "render", "check", "sign"}
_STAGES_OF_INLINE_IMPORT = {"admission", "render", "sign"}
# Stages are timed on one machine's steady clock, and jobs by several machines' calendars.
_CLOCK_SLACK_SECONDS = 5


def latest_results(service: Service, count: int) -> list[str]:
    """So many of any kind, and as many queued ones, which inline exports would crowd out."""
    latest = sa.select(jobs.c.id).where(jobs.c.manifest_sha256.is_not(None))
    latest = latest.order_by(jobs.c.finished_at.desc()).limit(count)
    conditions = (sa.text(QUEUED_AND_ENDED), jobs.c.finished_at.is_not(None))
    with service.database.read() as connection:
        return [*{job: None for c in conditions for job in connection.scalars(latest.where(c))}]


def disagreements(service: Service, job_id: str) -> list[str] | None:
    """None if there is no such job. A store that cannot be read proves nothing, and raises."""
    with service.database.read() as connection:

        def own(table: sa.Table) -> Sequence[Row]:
            return connection.execute(sa.select(table).where(table.c.job_id == job_id)).all()

        job = connection.execute(WITH_COUNTS.where(jobs.c.id == job_id)).first()
        envelopes, stored, timed = own(manifests), own(files), own(timings)
    if job is None:
        return None
    found = list(discrepancies(job))
    if envelopes and job.finished_at is not None:
        found += _of_manifest(service, job, bytes(envelopes[0].envelope), stored)
        found += [*_of_audit(service, job), *_of_bytes(service, job, stored)]
        found += _of_timings(job, timed)
    return found


def _of_manifest(
    service: Service, job: Row, envelope: bytes, stored: Sequence[Row]
) -> Iterator[str]:
    try:
        manifest = Statement.parse(envelope, PREDICATE_TYPE, "The job")
    except OutladeError:
        yield "Its manifest cannot be read."
        return
    if not manifest.envelope.signer(service.public_keys):
        yield "Its manifest is not signed by a key of this installation."
    if manifest.sha256 != job.manifest_sha256:
        yield "Its manifest is not the one that it published."
    if dict(manifest.subject) != {file.name: file.sha256 for file in stored if file.listed}:
        yield "Its files are not those that the manifest lists."
    datasets = manifest.predicate.get("datasets")
    if datasets and sum(dataset["rows"] for dataset in datasets) != job.rows:
        yield "Its count of rows is not the manifest's."


def _of_audit(service: Service, job: Row) -> Iterator[str]:
    """Only this job's links of the chain. `outlade audit verify` checks all of it."""
    before = audit_events.alias()
    previous = sa.select(before.c.hash).where(
        before.c.tenant_id == audit_events.c.tenant_id,
        before.c.sequence == audit_events.c.sequence - 1,
    )
    query = sa.select(audit_events, previous.scalar_subquery().label("previous"))
    with service.database.read() as connection:
        events = connection.execute(query.where(audit_events.c.subject == job.id)).all()
    for event in events:
        digest = ledger.details_digest(event.salt, event.actor, event.details)
        chained = ledger.event_hash(event.previous or "", event._mapping)
        if (digest, chained) != (event.details_digest, event.hash):
            yield f"Its audit event {event.sequence} was edited, or the one before it removed."
    published = [
        event
        for event in events
        if event.type in _PUBLISHING_EVENTS and job.manifest_sha256 in (event.details or "")
    ]
    if not published:
        yield "No audit event names its manifest."
    elif job.state != "cancelled" and not job.error:
        apart = min(abs(event.milliseconds / 1000 - job.finished_at) for event in published)
        if apart > _CLOCK_SLACK_SECONDS:
            yield "The audit trail has it published at another time."


def _of_bytes(service: Service, job: Row, stored: Sequence[Row]) -> Iterator[str]:
    query = sa.select(artifacts).where(artifacts.c.id == job.id, artifacts.c.state == "stored")

    def kept() -> Row | None:
        with service.database.read() as connection:
            return connection.execute(query).first()

    if (artifact := kept()) is None:
        if job.state == "succeeded" and job.expires_at > service.clock():
            yield "Its files have no record in the store."
        return
    try:
        for _ in read_stored(service, artifact, sorted(stored, key=lambda file: file.position)):
            pass
    except OutladeError as error:
        if error.code not in ("stored_file_missing", "stored_file_damaged"):
            raise
        if kept():  # Or else the sweep took them meanwhile.
            yield f"Its stored bytes are not as published ({error.code})."


def _of_timings(job: Row, timed: Sequence[Row]) -> Iterator[str]:
    done = [timing for timing in timed if timing.stage in _TIMED_STAGES]
    inline_import = (job.kind, job.workload) == ("import", "inline")
    expected = _STAGES_OF_INLINE_IMPORT if inline_import else _TIMED_STAGES
    if missing := expected - {timing.stage for timing in done}:
        yield f"It has no timing for: {', '.join(sorted(missing))}."
    first, last = job.created_at - _CLOCK_SLACK_SECONDS, job.finished_at + _CLOCK_SLACK_SECONDS
    worked = (t for t in done if t.outcome == "ok" and t.stage != "admission")
    if any(t.started_at < first or t.started_at + t.seconds > last for t in worked):
        yield "Its timings lie outside the time from its acceptance to its end."
