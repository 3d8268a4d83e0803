"""The state of the service on one page, for `outlade status`, the API and the console."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence

import sqlalchemy as sa
from pydantic import BaseModel

from outlade.service.admission import objective_seconds
from outlade.service.callers import Caller
from outlade.service.identifiers import optional_time_text, time_text
from outlade.service.operations import measures
from outlade.service.operations.alerts import Alert, list_alerts
from outlade.service.operations.histogram import Histogram
from outlade.service.operations.observe import UNFINISHED, heard_workers, read_outlook
from outlade.service.operations.outlook import Outlook
from outlade.service.operations.risk import find_risks
from outlade.service.operations.scene import Lane, Pending
from outlade.service.operations.watch import is_watched
from outlade.service.runtime import Service
from outlade.service.schema import Row, jobs, tenants
from outlade.service.timings import COMPLETION, STAGES

MOST_HOURS = measures.KEPT_DAYS * 24
_JOBS_SHOWN = 20


class Latency(BaseModel):
    count: int
    mean: float
    p50: float
    p95: float
    p99: float
    budget: float | None
    over: bool


class Bucket(BaseModel):
    kind: str
    format: str
    workload: str
    rows: str
    pages: str
    bytes: str
    admission: Latency | None
    completion: Latency | None
    stages: dict[str, Latency]


class Line(BaseModel):
    jobs: int
    running: int
    at_risk: int
    drain_seconds: float | None


class Queue(Line):
    region: str
    workload: str
    kind: str
    format: str
    jobs_per_minute: float
    deadline: str
    slack_seconds: float | None


class Backlog(Line):
    tenant: str
    oldest_seconds: float
    paused: bool


class WaitingJob(BaseModel):
    id: str
    tenant: str
    kind: str
    format: str
    workload: str
    stage: str
    age_seconds: float
    deadline: str
    eta: str | None
    at_risk: bool


class Region(BaseModel):
    name: str
    workers: int
    slots: int
    busy: int
    peak_bytes: int
    waiting: int


class Status(BaseModel):
    at: str
    watched: bool
    """Whether a server is working out alerts. If none is, those shown may be stale."""
    alerts: list[Alert]
    queues: list[Queue]
    oldest: WaitingJob | None
    jobs: list[WaitingJob]
    tenants: list[Backlog]
    buckets: list[Bucket]
    regions: list[Region]


def read_status(service: Service, caller: Caller, hours: float = 1) -> Status:
    """The percentiles are of the last `hours`."""
    caller.require_operator()
    outlook = read_outlook(service)
    busy = sa.select(*tenants.c["id", "name", "paused"]).where(
        tenants.c.id.in_(sa.select(jobs.c.tenant_id).where(UNFINISHED)),
        tenants.c.state == "live",
    )
    with service.database.read() as connection:
        named = {row.id: row for row in connection.execute(busy)}
    risks = find_risks(outlook.scene, outlook.ahead, service.config.alerts)
    view = _Backlog(outlook, named, {risk.job.id for risk in risks})
    urgent = sorted(view.jobs, key=lambda job: (job.id not in view.at_risk, job.deadline))
    return Status(
        at=time_text(outlook.scene.now),
        watched=is_watched(service),
        alerts=list_alerts(service, caller).items,
        queues=[view.queue(*own) for own in sorted(view.by(lambda job: job.lane).items())],
        oldest=view.job(view.jobs[0]) if view.jobs else None,
        jobs=[view.job(job) for job in urgent[:_JOBS_SHOWN]],
        tenants=sorted(
            map(view.tenant, view.by(lambda job: job.tenant_id).values()), key=lambda t: -t.jobs
        ),
        buckets=_buckets(service, hours),
        regions=_regions(service, view.jobs),
    )


class _Backlog:
    def __init__(self, outlook: Outlook, tenants: Mapping[str, Row], at_risk: set[str]) -> None:
        self._outlook, self._tenants, self.at_risk = outlook, tenants, at_risk
        self.jobs = [job for job in outlook.scene.pending if job.tenant_id in tenants]

    def by[K: Hashable](self, key: Callable[[Pending], K]) -> dict[K, list[Pending]]:
        groups = defaultdict(list)
        for job in self.jobs:
            groups[key(job)].append(job)
        return groups

    def queue(self, lane: Lane, own: Sequence[Pending]) -> Queue:
        etas = self._outlook.ahead.etas
        return Queue(
            **lane._asdict(),
            **vars(self._line(own)),
            jobs_per_minute=self._outlook.jobs_per_minute(lane),
            deadline=time_text(min(job.deadline for job in own)),
            slack_seconds=min((j.deadline - etas[j.id] for j in own if j.id in etas), default=None),
        )

    def tenant(self, own: Sequence[Pending]) -> Backlog:
        tenant, age = self._tenants[own[0].tenant_id], self._outlook.scene.now - own[0].accepted_at
        line = vars(self._line(own))
        return Backlog(tenant=tenant.name, paused=tenant.paused, oldest_seconds=age, **line)

    def job(self, job: Pending) -> WaitingJob:
        return WaitingJob(
            id=job.id,
            tenant=self._tenants[job.tenant_id].name,
            kind=job.lane.kind,
            format=job.lane.format,
            workload=job.lane.workload,
            stage=job.stage,
            age_seconds=self._outlook.scene.now - job.accepted_at,
            deadline=time_text(job.deadline),
            eta=optional_time_text(self._outlook.ahead.etas.get(job.id)),
            at_risk=job.id in self.at_risk,
        )

    def _line(self, own: Sequence[Pending]) -> Line:
        return Line(
            jobs=len(own),
            running=sum(job.running_since is not None for job in own),
            at_risk=sum(job.id in self.at_risk for job in own),
            drain_seconds=self._outlook.drain_seconds(own),
        )


def _regions(service: Service, pending: Sequence[Pending]) -> list[Region]:
    alive = heard_workers(service)
    regions = []
    for name in service.region_names:
        own = [worker for worker in alive if worker.region == name]
        started = [job.running_since is not None for job in pending if job.lane.region == name]
        regions.append(
            Region(
                name=name,
                workers=len(own),
                slots=sum(worker.slots for worker in own),
                busy=started.count(True),
                peak_bytes=max((worker.peak_bytes for worker in own), default=0),
                waiting=started.count(False),
            )
        )
    return regions


def _buckets(service: Service, hours: float) -> list[Bucket]:
    grouped: dict[measures.Bucket, dict[str, Histogram]] = defaultdict(dict)
    for series, histogram in measures.read_measures(service, hours * 3600).items():
        # A job that fails fast must not flatter the time to completion.
        if series.outcome == "ok" and series.stage != measures.RETRY:
            grouped[series.bucket][series.stage] = histogram
    settings, buckets = service.config.alerts, []
    for bucket, stages in sorted(grouped.items()):
        inline = bucket.workload == "inline"
        whole = objective_seconds(service, bucket.workload)
        budgets = {
            "admission": settings.admission_budget_seconds,
            COMPLETION: settings.inline_budget_seconds if inline else whole,
        }
        shown = {stage: _latency(own, budgets.get(stage)) for stage, own in stages.items()}
        buckets.append(
            Bucket(
                **bucket._asdict(),
                admission=shown.get("admission"),
                completion=shown.get(COMPLETION),
                stages={stage: shown[stage] for stage in STAGES if stage in shown},
            )
        )
    return buckets


def _latency(histogram: Histogram, budget: float | None) -> Latency:
    p50, p95, p99 = map(histogram.percentile, (0.5, 0.95, 0.99))
    return Latency(
        count=histogram.count,
        mean=histogram.seconds / histogram.count,
        p50=p50,
        p95=p95,
        p99=p99,
        budget=budget,
        over=budget is not None and p99 > budget,
    )
