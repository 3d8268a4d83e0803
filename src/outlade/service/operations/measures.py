"""Timings, summed into histograms in the job database, where every process sees the same."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from outlade.service.operations.histogram import Histogram
from outlade.service.operations.tail import Stretch, next_stretch
from outlade.service.runtime import Service
from outlade.service.schema import alerts, capacities, jobs, measures, progress_marks, timings
from outlade.service.timings import COMPLETION

PERIOD_SECONDS = 600
KEPT_DAYS = 30
RETRY = "retry"
"""Counted like a stage: the wait before each attempt but the first."""
_EVER = 0
_DAY = 86_400
_EDGES = {
    "rows": {"1k": 1000, "10k": 10_000, "100k": 100_000, "1M": 1_000_000},
    "pages": {"10": 10, "100": 100, "1k": 1000, "10k": 10_000},
    "bytes": {"1MB": 10**6, "10MB": 10**7, "100MB": 10**8, "1GB": 10**9},
}


class Bucket(NamedTuple):
    kind: str
    format: str
    workload: str
    rows: str
    pages: str
    bytes: str


class Series(NamedTuple):
    bucket: Bucket
    stage: str
    outcome: str

    @property
    def name(self) -> str:
        return " ".join((*self.bucket, self.stage, self.outcome))

    @classmethod
    def parse(cls, name: str) -> Series:
        *bucket, stage, outcome = name.split(" ")
        return cls(Bucket(*bucket), stage, outcome)


def catch_up(service: Service) -> None:
    """Count the timings that are new. Any number of processes may do so at once."""
    while stretch := next_stretch(service, "measures"):
        found: dict[tuple[int, str], Histogram] = defaultdict(Histogram)
        for period, series, milliseconds, count, seconds in _grouped(service, stretch):
            for own in (_EVER, period):
                found[own, series.name].observe(milliseconds, count, seconds)
        with service.database.write(durable=False) as connection:
            if not stretch.claim(connection):
                return
            _store(service, connection, found)
        if not stretch.is_full:
            return


def read_measures(service: Service, seconds: float | None = None) -> dict[Series, Histogram]:
    """Of about so many seconds, up to now; or since the installation began."""
    catch_up(service)
    period = measures.c.period
    wanted = period >= max((service.clock() - seconds) // PERIOD_SECONDS, 1) if seconds else None
    query = sa.select(measures).where(period == _EVER if wanted is None else wanted)
    summed: dict[Series, Histogram] = defaultdict(Histogram)
    with service.database.read() as connection:
        for row in connection.execute(query):
            summed[Series.parse(row.series)].add(Histogram.from_stored(row.bins, row.seconds))
    return summed


def forget_old(service: Service) -> None:
    before = service.clock() - KEPT_DAYS * _DAY
    later = capacities.alias()
    replaced = sa.exists().where(
        later.c.region == capacities.c.region, later.c.at > capacities.c.at, later.c.at < before
    )
    with service.database.write(durable=False) as connection:
        for statement in (
            measures.delete().where(measures.c.period.between(1, int(before // PERIOD_SECONDS))),
            progress_marks.delete().where(progress_marks.c.at < before),
            capacities.delete().where(capacities.c.at < before, replaced),
            alerts.delete().where(alerts.c.resolved_at < before),
        ):
            connection.execute(statement)


def _size_label(name: str) -> sa.ColumnElement[str]:
    size, edges = sa.func.coalesce(jobs.c[name], jobs.c[f"estimated_{name}"]), _EDGES[name]
    steps = [(size <= edge, f"<={label}") for label, edge in edges.items()]
    return sa.case((size.is_(None), "none"), *steps, else_=f">{[*edges][-1]}")


def _observations(stage: Any, seconds: Any, outcome: Any) -> sa.Select[Any]:
    # Rounding is the one way to a whole number on which SQLite and PostgreSQL agree.
    period = sa.func.round((timings.c.started_at + seconds) / PERIOD_SECONDS - 0.5)
    columns = [
        sa.cast(period, sa.BigInteger),
        *jobs.c["kind", "formats", "workload"],
        *map(_size_label, _EDGES),
        stage,
        outcome,
        sa.cast(sa.func.round(seconds * 1000 + 0.499999), sa.BigInteger),
        seconds,
    ]
    return sa.select(*(c.label(f"c{n}") for n, c in enumerate(columns))).join_from(timings, jobs)


def _grouping() -> sa.Select[Any]:
    """Summed by the database, so that the server's threads are not kept from its requests."""
    new = sa.and_(timings.c.id > sa.bindparam("after"), timings.c.id <= sa.bindparam("last"))
    stage, seconds, outcome = timings.c["stage", "seconds", "outcome"]
    # An inline export writes no row for its completion: its job's row says as much.
    whole = jobs.c.finished_at - jobs.c.created_at
    every = sa.union_all(
        _observations(stage, seconds, outcome).where(new),
        _observations(sa.literal(RETRY), seconds, outcome).where(
            new, stage == "queue", timings.c.attempt > 1
        ),
        _observations(sa.literal(COMPLETION), whole, sa.literal("ok")).where(
            new, stage == "admission", jobs.c.workload == "inline"
        ),
    ).subquery()
    *keys, total = every.c
    return sa.select(*keys, sa.func.count(), sa.func.sum(total)).group_by(*keys)


_GROUPED = _grouping()


def _grouped(service: Service, stretch: Stretch) -> Iterator[tuple[int, Series, int, int, float]]:
    with service.database.read() as connection:
        rows: Sequence[Any] = connection.execute(
            _GROUPED, {"after": stretch.after, "last": stretch.last}
        ).all()
    for period, *bucket, stage, outcome, milliseconds, count, seconds in rows:
        yield period, Series(Bucket(*bucket), stage, outcome), max(milliseconds, 0), count, seconds


def _store(
    service: Service, connection: sa.Connection, found: dict[tuple[int, str], Histogram]
) -> None:
    if not found:
        return
    periods, names = (set(part) for part in zip(*found, strict=True))
    query = sa.select(measures).where(measures.c.period.in_(periods), measures.c.series.in_(names))
    for row in connection.execute(query):
        if histogram := found.get((row.period, row.series)):
            histogram.add(Histogram.from_stored(row.bins, row.seconds))
    insert = service.database.insert(measures)
    newer = {name: insert.excluded[name] for name in ("bins", "seconds")}
    connection.execute(
        insert.on_conflict_do_update(index_elements=["period", "series"], set_=newer),
        [
            {"period": period, "series": name, "bins": dict(own.bins), "seconds": own.seconds}
            for (period, name), own in found.items()
        ],
    )
