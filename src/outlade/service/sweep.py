"""The sweep: claim what is past its retention, delete its bytes, and only then mark it expired."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter

import sqlalchemy as sa

from outlade.errors import OutladeError
from outlade.service.artifacts import IS_PINNED, remove_orphans
from outlade.service.erasure import finish_erasures
from outlade.service.identifiers import new_id
from outlade.service.ledger import INSTALLATION, changing
from outlade.service.runtime import Service
from outlade.service.schema import (
    Row,
    artifacts,
    idempotency_keys,
    jobs,
    outbox,
    pins,
    sweeps,
    tenants,
    workers,
)
from outlade.service.scratch import clear_scratch

_BATCH = 200
_DAY = 86_400
_TASK_HISTORY_SECONDS = 3600
_SWEEPS_KEPT = 100


class _Tally:
    """What a sweep did. One step's fault does not keep the others from running."""

    def __init__(self) -> None:
        self.counts = Counter(dict.fromkeys(("expired", "orphans", "scratch", "erasures"), 0))
        self.error: OutladeError | None = None

    def run(self, name: str, step: Callable[..., int], *arguments: object) -> None:
        try:
            self.counts[name] += step(*arguments)
        except OutladeError as error:
            self.error = self.error or error


def sweep_if_due(service: Service) -> None:
    """Sweeps may overlap without harm; this only spares several servers the same work."""
    with service.database.read() as connection:
        last = connection.scalar(sa.select(sa.func.max(sweeps.c.started_at)))
    if last is None or abs(service.clock() - last) >= service.settings.sweep_seconds:
        sweep(service)


def sweep(service: Service) -> dict[str, int]:
    """Counts of what was removed. Raises the first fault, once all else is done and recorded."""
    sweep_id, tally = new_id(), _Tally()
    with service.database.write(durable=False) as connection:
        connection.execute(sweeps.insert().values(id=sweep_id, started_at=service.clock()))
    _expire_due(service, tally)
    tally.run("erasures", finish_erasures, service)
    with service.database.read() as connection:
        everyone = connection.execute(sa.select(tenants).where(tenants.c.id != INSTALLATION)).all()
    for region in service.region_names:
        tally.run("orphans", _remove_orphans, service, region, everyone)
    tally.run("scratch", clear_scratch, service)
    tally.run("history", _forget_history, service)
    outcome = {"counts": tally.counts, "error_code": tally.error and tally.error.code}
    with service.database.write(durable=False) as connection:
        ended = sweeps.update().where(sweeps.c.id == sweep_id)
        connection.execute(ended.values(ended_at=service.clock(), **outcome))
    if tally.error:
        raise tally.error
    return dict(tally.counts)


def _expire_due(service: Service, tally: _Tally) -> None:
    due = sa.and_(
        artifacts.c.deleted_at.is_(None),
        artifacts.c.expires_at <= service.clock(),
        sa.or_(artifacts.c.state == "expiring", ~IS_PINNED),
    )
    order = sa.tuple_(artifacts.c.expires_at, artifacts.c.id)
    query = sa.select(artifacts).where(due).order_by(*order.clauses).limit(_BATCH)
    page, tenant_of = query, attrgetter("tenant_id")
    while True:
        with service.database.read() as connection:
            rows = connection.execute(page).all()
        if not rows:
            return
        for tenant_id, own in groupby(sorted(rows, key=tenant_of), tenant_of):
            claimed = _claim(service, tenant_id, [row.id for row in own], due)
            deleted = [row for row in claimed if _delete(service, row, tally)]
            tally.run("expired", _mark, service, tenant_id, deleted)
        page = query.where(order > sa.tuple_(rows[-1].expires_at, rows[-1].id))


def _claim(
    service: Service, tenant_id: str, ids: list[str], due: sa.ColumnElement[bool]
) -> Sequence[Row]:
    """From here on downloads answer 410, and holds are refused."""
    with changing(service, tenant_id, live=False) as change:
        if change.tenant.state != "live":
            return []
        claim = artifacts.update().where(artifacts.c.id.in_(ids), due).values(state="expiring")
        claimed = change.execute(claim.returning(artifacts)).all()
        results = [row.id for row in claimed if row.kind == "result"]
        change.execute(jobs.update().where(jobs.c.id.in_(results)).values(state="expired"))
        # A batch's parts go with its result.
        theirs = sa.select(pins.c.artifact_id).where(pins.c.job_id.in_(results))
        parts = artifacts.update().where(
            artifacts.c.id.in_(theirs), artifacts.c.kind == "part", artifacts.c.state == "stored"
        )
        parts = parts.values(state="expiring", expires_at=change.now)
        return [*claimed, *change.execute(parts.returning(artifacts))]


def _delete(service: Service, artifact: Row, tally: _Tally) -> bool:
    try:
        service.region(artifact.region).store.delete(artifact.prefix)
    except OutladeError as error:
        tally.error = tally.error or error
        return False
    return True


def _mark(service: Service, tenant_id: str, deleted: list[Row]) -> int:
    if not deleted:
        return 0
    with changing(service, tenant_id, live=False) as change:
        mark = artifacts.update().where(
            artifacts.c.id.in_([row.id for row in deleted]), artifacts.c.state == "expiring"
        )
        mark = mark.values(state="expired", deleted_at=change.now, details={})
        marked = change.execute(mark.returning(artifacts)).all()
        marked = [row for row in marked if row.kind not in ("plan", "part")]
        for row in marked if change.tenant.state == "live" else ():
            change.audit("expired", row.id, None, row.actor, kind=row.kind, bytes=row.size)
    return len(marked)


def _remove_orphans(service: Service, region: str, everyone: Sequence[Row]) -> int:
    # Only under tenants that this database knows: a wrong database must not empty the store.
    store = service.region(region).store
    prefixes = [prefix for tenant in everyone for prefix in store.prefixes(tenant.id)]
    return remove_orphans(service, region, prefixes)


def _forget_history(service: Service) -> int:
    now = service.clock()
    oldest_kept = sa.select(sweeps.c.id).order_by(sweeps.c.id.desc()).offset(_SWEEPS_KEPT).limit(1)
    unowned = idempotency_keys.c.subject.is_(None)
    stale = [
        sweeps.delete().where(sweeps.c.id <= oldest_kept.scalar_subquery()),
        workers.delete().where(workers.c.seen_at < service.database.now - _DAY),
        idempotency_keys.delete().where(unowned, idempotency_keys.c.created_at < now - _DAY),
        outbox.delete().where(outbox.c.job_id.is_(None), outbox.c.ended_at < now - 30 * _DAY),
    ]
    with service.database.write(durable=False) as connection:
        forgotten = sum(connection.execute(statement).rowcount for statement in stale)
    return forgotten + service.engine.forget_finished(now - _TASK_HISTORY_SECONDS)
