"""Artifacts: results, snapshots and uploads. Each is a row that owns one prefix of a store."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa

from outlade.errors import OutladeError, PassingError
from outlade.evidence.canonical import JsonObject
from outlade.service.batches.chunks import Turn
from outlade.service.callers import Caller
from outlade.service.ledger import Change, changing
from outlade.service.refusals import expired, not_found
from outlade.service.runtime import Service
from outlade.service.schema import Row, artifacts, attempts, chunk_attempts, jobs, pins

Kind = Literal["result", "snapshot", "upload", "spreadsheet", "plan", "part", "differences"]
"""A plan holds a batch's rows and template. A part holds what one of its chunks made."""

_WRITING_SECONDS = 6 * 3600
_BATCH = 500

_STATE = sa.select(artifacts.c.state).where(artifacts.c.id == sa.bindparam("id"))
_PINNING = sa.exists().where(pins.c.artifact_id == artifacts.c.id, jobs.c.id == pins.c.job_id)
IS_HELD = _PINNING.where(jobs.c.held)
_PART_OF_A_RESULT = sa.and_(
    artifacts.c.kind == "part", jobs.c.manifest_sha256.is_not(None), jobs.c.state != "expired"
)
IS_PINNED = _PINNING.where(sa.or_(jobs.c.held, jobs.c.finished_at.is_(None), _PART_OF_A_RESULT))


@dataclass(frozen=True)
class Place:
    """Where an artifact's files were put."""

    id: str
    kind: Kind
    region: str
    prefix: str


def attempt_prefix(tenant_id: str, job_id: str, attempt: int, kind: str) -> str:
    return f"{tenant_id}/{job_id}.{attempt}.{kind}"


def retention_seconds(service: Service, kind: Kind) -> float:
    settings = service.settings
    own = {
        "snapshot": settings.snapshot_retention_seconds,
        "upload": settings.upload_retention_seconds,
        "spreadsheet": settings.upload_retention_seconds,
    }
    return own.get(kind) or settings.retention_seconds


def record(
    change: Change,
    place: Place,
    actor: str | None,
    size: int,
    details: JsonObject,
    expires_at: float | None = None,
) -> float:
    """Make stored files reachable. Returns when they expire."""
    expires_at = expires_at or change.now + retention_seconds(change.service, place.kind)
    row = _row(change, place, actor, "stored", expires_at)
    change.execute(artifacts.insert(), {**row, "size": size, "details": details})
    return expires_at


@contextmanager
def storing(
    service: Service, caller: Caller, artifact_id: str, kind: Kind, folder: Path
) -> Iterator[Place]:
    """Put files that no attempt answers for. They stay only if the block calls `keep`.

    The row that is written first keeps the sweep away, and lets it clean up after a crash. If a
    power cut undoes that row, the files are orphans, which the sweep finds too.
    """
    tenant = caller.own_tenant()
    place = Place(artifact_id, kind, tenant.region, attempt_prefix(tenant.id, artifact_id, 0, kind))
    with changing(service, tenant.id, durable=False) as change:
        row = _row(change, place, caller.actor, "writing", change.now + _WRITING_SECONDS)
        change.execute(artifacts.insert(), {**row, "size": 0, "details": {}})
    try:
        service.region(place.region).store.put(place.prefix, folder)
        yield place
    finally:
        with suppress(OutladeError):  # The sweep does what cannot be done now.
            if not _is_kept(service, place):
                with service.database.write(durable=False) as connection:
                    connection.execute(_drop_writing(place))
                remove_orphans(service, place.region, [place.prefix])


def keep(change: Change, place: Place, actor: str | None, size: int, details: JsonObject) -> float:
    """`record`, for files put by `storing`."""
    if not change.execute(_drop_writing(place)).rowcount:
        raise PassingError("store_failed", "Storing the files took too long.", "Try again.")
    return record(change, place, actor, size, details)


def find(service: Service, caller: Caller, kind: Kind, ids: Sequence[str], noun: str) -> list[Row]:
    """The caller's artifacts in the order named, all of them still within their retention."""
    caller.own_tenant()
    query = sa.select(artifacts, IS_HELD.label("held")).where(
        caller.reaches(artifacts), artifacts.c.kind == kind, artifacts.c.state != "writing"
    )
    found = {row.id: row for row in by_id(service, ids, query)}
    for artifact_id in ids:
        if (row := found.get(artifact_id)) is None:
            raise not_found(f"{noun} as {artifact_id}")
        if row.state != "stored" or (row.expires_at <= service.clock() and not row.held):
            raise expired(f"{noun} {artifact_id}")
    return [found[artifact_id] for artifact_id in ids]


def by_id(
    service: Service, ids: Sequence[str], query: sa.Select[Any] | None = None
) -> Iterator[Row]:
    query = sa.select(artifacts) if query is None else query
    for batch in batched(ids, _BATCH):
        with service.database.read() as connection:
            rows = connection.execute(query.where(artifacts.c.id.in_(batch))).all()
        yield from rows


def pin(change: Change, job_id: str, artifact_ids: Collection[str]) -> None:
    """Keep these from the sweep while the job is unfinished or held."""
    if artifact_ids:
        rows = [{"job_id": job_id, "artifact_id": each} for each in set(artifact_ids)]
        change.execute(pins.insert(), rows)


def pinned_by(service: Service, job_id: str) -> list[Row]:
    query = sa.select(artifacts).where(
        pins.c.job_id == job_id, artifacts.c.id == pins.c.artifact_id
    )
    with service.database.read() as connection:
        return list(connection.execute(query))


def require_pinned(change: Change, job_id: str) -> None:
    """Refuse if the sweep has claimed something that the job needs."""
    lost = sa.select(artifacts.c.kind, artifacts.c.id).where(
        pins.c.job_id == job_id, artifacts.c.id == pins.c.artifact_id, artifacts.c.state != "stored"
    )
    if row := change.execute(lost.limit(1)).first():
        raise expired(f"{row.kind} {row.id}")


def remove_orphans(service: Service, region: str, prefixes: Sequence[str]) -> int:
    """Delete those of these prefixes that no row owns and no attempt can still publish."""
    # Attempts first: one that ends between the two reads has by then written its rows.
    writing = open_attempts(service)
    candidates = [p for p in prefixes if p.partition("/")[2].rpartition(".")[0] not in writing]
    removed = 0
    for batch in batched(candidates, _BATCH):
        query = sa.select(artifacts.c.prefix).where(
            artifacts.c.prefix.in_(batch), artifacts.c.deleted_at.is_(None)
        )
        with service.database.read() as connection:
            owned = set(connection.scalars(query))
        for prefix in set(batch) - owned:
            removed += service.region(region).store.delete(prefix)
    return removed


def open_attempts(service: Service) -> set[str]:
    """`JOB.ATTEMPT` for each attempt that has not ended, and the name of each such chunk's try."""
    query = sa.select(attempts.c.job_id, attempts.c.number).where(attempts.c.ended_at.is_(None))
    tries = sa.select(chunk_attempts).where(chunk_attempts.c.ended_at.is_(None))
    with service.database.read() as connection:
        names = {f"{job_id}.{number}" for job_id, number in connection.execute(query)}
        return names | {Turn.of(row).name for row in connection.execute(tries)}


def _row(
    change: Change, place: Place, actor: str | None, state: str, expires_at: float
) -> JsonObject:
    owner = {"tenant_id": change.tenant.id, "actor": actor}
    return {
        **vars(place),
        **owner,
        "state": state,
        "created_at": change.now,
        "expires_at": expires_at,
    }


def _is_kept(service: Service, place: Place) -> bool:
    with service.database.read() as connection:
        return bool(connection.scalar(_STATE, {"id": place.id}) == "stored")


def _drop_writing(place: Place) -> sa.Delete:
    return artifacts.delete().where(artifacts.c.id == place.id, artifacts.c.state == "writing")
