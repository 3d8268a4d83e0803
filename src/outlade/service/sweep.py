"""The sweep: claim what is past its retention, delete its bytes, and only then mark it expired."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import compress, groupby
from operator import attrgetter, methodcaller

import sqlalchemy as sa

from outlade.errors import OutladeError
from outlade.service.artifacts import IS_PINNED, remove_orphans
from outlade.service.erasure import finish_erasures
from outlade.service.identifiers import new_id
from outlade.service.ledger import INSTALLATION, changing
from outlade.service.regions import regions_ever_allowed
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
from outlade.service.stores import Store

_BATCH = 200
_DAY = 86_400
_TASK_HISTORY_SECONDS = 3600
_SWEEPS_KEPT = 100
_DELETES_AT_ONCE = 8
# A scheduled sweep searches this much for orphans, and the next goes on from there.
_SEARCHED_TENANTS = 200
_SEARCHED_PREFIXES = 20_000


class _Tally:
    """What a sweep did. One step's fault does not keep the others from running."""

    def __init__(self) -> None:
        self.counts = Counter(dict.fromkeys(("expired", "orphans", "scratch", "erasures"), 0))
        self.error: OutladeError | None = None
        self.lost_regions: set[str] = set()

    def run(self, name: str, step: Callable[..., int], *arguments: object) -> None:
        try:
            self.counts[name] += step(*arguments)
        except OutladeError as error:
            self.error = self.error or error

    def in_store[T](self, service: Service, region: str, action: Callable[[Store], T]) -> T | None:
        """None if it failed. A store that is down is left alone, so that it delays no other."""
        if region in self.lost_regions:
            return None
        try:
            return action(service.region(region).store)
        except OutladeError as error:
            self.error = self.error or error
        try:
            service.region(region).store.check()
        except OutladeError:
            self.lost_regions.add(region)
        return None


def sweep_if_due(service: Service) -> None:
    """Sweeps may overlap without harm; this only spares several servers the same work."""
    with service.database.read() as connection:
        last = connection.scalar(sa.select(sa.func.max(sweeps.c.started_at)))
    if last is None or abs(service.clock() - last) >= service.settings.sweep_seconds:
        sweep(service, thorough=False)


def sweep(service: Service, *, thorough: bool = True) -> dict[str, int]:
    """Counts of what was removed. Raises the first fault, once all else is done and recorded."""
    sweep_id, tally = new_id(), _Tally()
    with service.database.write(durable=False) as connection:
        connection.execute(sweeps.insert().values(id=sweep_id, started_at=service.clock()))
    _expire_due(service, tally)
    tally.run("erasures", finish_erasures, service)
    searched_to = _remove_orphans(service, tally, thorough)
    tally.run("scratch", clear_scratch, service)
    tally.run("history", _forget_history, service)
    outcome = {"counts": tally.counts, "error_code": tally.error and tally.error.code}
    with service.database.write(durable=False) as connection:
        ended = sweeps.update().where(sweeps.c.id == sweep_id)
        connection.execute(
            ended.values(ended_at=service.clock(), searched_to=searched_to, **outcome)
        )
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
        claimed = [
            artifact
            for tenant_id, own in groupby(sorted(rows, key=tenant_of), tenant_of)
            for artifact in _claim(service, tenant_id, [row.id for row in own], due)
        ]
        with ThreadPoolExecutor(_DELETES_AT_ONCE) as pool:
            gone = list(pool.map(partial(_delete, service, tally), claimed))
        for tenant_id, own in groupby(compress(claimed, gone), tenant_of):
            tally.run("expired", _mark, service, tenant_id, list(own))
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


def _delete(service: Service, tally: _Tally, artifact: Row) -> bool:
    found = tally.in_store(service, artifact.region, lambda store: store.delete(artifact.prefix))
    return found is not None


def _mark(service: Service, tenant_id: str, deleted: list[Row]) -> int:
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


def _remove_orphans(service: Service, tally: _Tally, thorough: bool) -> str | None:
    """The tenant after whom the next sweep should go on, unless this one reached the end."""
    # Only under tenants that this database knows: a wrong database must not empty the store.
    query = sa.select(tenants).where(tenants.c.id != INSTALLATION).order_by(tenants.c.id)
    last = sa.select(sweeps.c.searched_to).where(sweeps.c.ended_at.is_not(None))
    with service.database.read() as connection:
        after = None if thorough else connection.scalar(last.order_by(sweeps.c.id.desc()).limit(1))
        ahead = connection.execute(query.where(tenants.c.id > (after or ""))).all()
    seen = 0
    for number, tenant in enumerate(ahead, 1):
        for region in set(regions_ever_allowed(tenant)).intersection(service.region_names):
            prefixes = tally.in_store(service, region, methodcaller("prefixes", tenant.id))
            if prefixes:
                tally.run("orphans", remove_orphans, service, region, prefixes)
                seen += len(prefixes)
        enough = number >= _SEARCHED_TENANTS or seen >= _SEARCHED_PREFIXES
        if enough and not thorough and number < len(ahead):
            return str(tenant.id)
    return None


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
