"""The page that Prometheus reads. Each server shows the whole installation, and no id."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from prometheus_client import generate_latest
from prometheus_client.metrics_core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from outlade.service.batches import chunks
from outlade.service.operations.alerts import IS_OPEN
from outlade.service.operations.histogram import Histogram
from outlade.service.operations.measures import RETRY, Bucket, Series, read_measures
from outlade.service.operations.observe import current_outlook, heard_workers
from outlade.service.operations.scene import Lane, Pending
from outlade.service.operations.watch import is_watched
from outlade.service.runtime import Service
from outlade.service.schema import alerts, outbox
from outlade.service.timings import COMPLETION

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_EDGES = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 900, 3600)
_COUNTED_BY = ("kind", "format", "workload")
_ENDS = {"ok": "completed", "cancelled": "cancelled"}
_COUNTERS = {
    "accepted": "Jobs accepted, inline exports included.",
    "completed": "Jobs that succeeded.",
    "retried": "Attempts after a job's first.",
    "failed": "Jobs that failed with no retry left.",
    "cancelled": "Jobs that were cancelled.",
}

Samples = Mapping[tuple[str, ...], float]


@dataclass
class _Page:
    families: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


def render_metrics(service: Service) -> bytes:
    measured = read_measures(service)
    families = [*_histograms(measured), *_counters(measured)]
    families += [*_backlog(service), *_workers(service), *_alerting(service)]
    return generate_latest(_Page(families))


def _histograms(measured: Mapping[Series, Histogram]) -> Iterator[Metric]:
    labels = (*Bucket._fields, "outcome")
    stages = HistogramMetricFamily(
        "outlade_stage_seconds", "Time in each stage of a job.", labels=("stage", *labels)
    )
    wholes = HistogramMetricFamily(
        "outlade_completion_seconds", "Time from a job's acceptance to its end.", labels=labels
    )
    for (bucket, stage, outcome), histogram in sorted(measured.items()):
        counts = [(str(float(edge)), histogram.up_to(edge)) for edge in _EDGES]
        counts.append(("+Inf", histogram.count))
        if stage == COMPLETION:
            wholes.add_metric((*bucket, outcome), counts, histogram.seconds)
        elif stage != RETRY:
            stages.add_metric((stage, *bucket, outcome), counts, histogram.seconds)
    yield from (stages, wholes)


def _counters(measured: Mapping[Series, Histogram]) -> Iterator[Metric]:
    counts: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for (bucket, stage, outcome), histogram in measured.items():
        names = {
            "admission": "accepted",
            RETRY: "retried",
            COMPLETION: _ENDS.get(outcome, "failed"),
        }
        if name := names.get(stage):
            counts[bucket[: len(_COUNTED_BY)]][name] += histogram.count
    for name, meaning in _COUNTERS.items():
        family = CounterMetricFamily(f"outlade_jobs_{name}", meaning, labels=_COUNTED_BY)
        for labels in sorted(counts):
            family.add_metric(labels, counts[labels][name])
        yield family


def _backlog(service: Service) -> Iterator[Metric]:
    outlook, now = current_outlook(service), service.clock()
    lanes: dict[Lane, list[Pending]] = defaultdict(list)
    oldest = {(region, w): 0.0 for region in service.region_names for w in ("small", "large")}
    unpublished = {(region,): 0.0 for region in service.region_names}
    for job in outlook.scene.pending:
        lanes[job.lane].append(job)
        queue = job.lane.queue
        oldest[queue] = max(oldest.get(queue, 0), now - job.accepted_at)
        rendered = [mark.at for mark in job.marks if mark.stage == "sign"]
        if job.stage in ("sign", "store"):
            delay = now - min([job.stage_since, *rendered])
            unpublished[queue[:1]] = max(unpublished.get(queue[:1], 0), delay)
    unfinished: Samples = {lane: len(jobs) for lane, jobs in lanes.items()}
    drains = {lane: outlook.drain_seconds(jobs) for lane, jobs in lanes.items()}
    known: Samples = {lane: seconds for lane, seconds in drains.items() if seconds is not None}
    yield _gauge("jobs_unfinished", "Jobs that wait or run.", Lane._fields, unfinished)
    yield _gauge("drain_seconds", "Estimated time until they have all ended.", Lane._fields, known)
    meaning = "Age of the oldest unfinished job."
    yield _gauge("oldest_job_age_seconds", meaning, ("region", "workload"), dict(oldest.items()))
    meaning = "The longest that finished bytes have been waiting to be signed and stored."
    yield _gauge("publication_delay_seconds", meaning, ("region",), dict(unpublished.items()))


def _workers(service: Service) -> Iterator[Metric]:
    alive = heard_workers(service)
    own = {(name,): [w for w in alive if w.region == name] for name in service.region_names}

    def by_region(name: str, meaning: str, values: Iterable[float]) -> Metric:
        return _gauge(name, meaning, ("region",), dict(zip(own, values, strict=True)))

    yield by_region("workers", "Live workers.", map(len, own.values()))
    peaks = (max((w.peak_bytes for w in each), default=0) for each in own.values())
    yield by_region("worker_peak_memory_bytes", "The most that a child process has held.", peaks)
    scene = current_outlook(service).scene
    busy = Counter(
        job.lane.queue for job in scene.pending if job.running_since and not job.in_chunks
    )
    running = Counter(chunk.job_id for chunk in chunks.running_chunks(service))
    for job in scene.pending:
        busy[job.lane.region, chunks.QUEUE] += running[job.id]
    use: Samples = {
        (region, workload): min(busy[region, workload] / slots, 1) if slots else 0
        for region, slots in scene.slots.items()
        for workload in ("small", "large", chunks.QUEUE)
    }
    yield _gauge("worker_use_ratio", "Share of the slots in use.", ("region", "workload"), use)


def _alerting(service: Service) -> Iterator[Metric]:
    database = service.database
    first_pending = sa.select(sa.func.min(outbox.c.created_at)).where(outbox.c.due_at.is_not(None))
    with database.read() as connection:
        standing = connection.execute(sa.select(alerts).where(IS_OPEN)).all()
        undelivered = connection.scalar(first_pending)
    firing: Samples = {
        (a.reason, a.region, a.stage, a.remedy, str(a.shadow).lower()): 1 for a in standing
    }
    labels = ("reason", "region", "stage", "action", "shadow")
    yield _gauge("alert", "1 for each open alert.", labels, firing)
    yield _gauge("watching", "1 while some server works out alerts.", (), {(): is_watched(service)})
    delay = service.clock() - undelivered if undelivered else 0
    meaning = "Age of the oldest webhook or email that is still being tried."
    yield _gauge("delivery_delay_seconds", meaning, (), {(): delay})


def _gauge(name: str, meaning: str, labels: Sequence[str], samples: Samples) -> Metric:
    family = GaugeMetricFamily(f"outlade_{name}", meaning, labels=labels)
    for values in sorted(samples):
        family.add_metric(values, samples[values])
    return family
