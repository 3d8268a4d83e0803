"""From jobs in trouble to findings: one for each region and stage, each with one remedy."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from outlade.config.alerts import AlertSettings
from outlade.service.operations.pace import last_moved
from outlade.service.operations.risk import Risk, Trouble
from outlade.service.operations.scene import Lane, Pending, Queue, Scene

Reason = Literal[Trouble, "failures", "unreconciled", "sweep_failing"]
Remedy = Literal[
    "add-worker",
    "lift-limit",
    "throttle",
    "pause",
    "retry",
    "restart",
    "stop-retrying",
    "reconcile",
    "sweep",
]

# Where no stage takes this long, the jobs are quick and there are merely too many.
_NOTABLE_SECONDS = 1
_PASSING_CLASSES = ("passing", "worker_lost")
_GRAVEST_FIRST = get_args(Trouble)


class Fault(NamedTuple):
    """The error that ended a job's latest attempt."""

    job: Pending
    stage: str
    error_class: str
    error_code: str
    final: bool
    again: bool = False
    """Somebody has retried the job, and it has failed once more."""

    @property
    def is_passing(self) -> bool:
        return self.error_class in _PASSING_CLASSES and not self.again


@dataclass(frozen=True)
class Facts:
    """What is read besides the scene."""

    faults: Sequence[Fault] = ()
    stage_seconds: Mapping[Lane, Mapping[str, float]] = field(default_factory=dict)
    """The mean of the latest completions."""
    chunk_stages: Mapping[str, str] = field(default_factory=dict)
    """For each running batch, the stage that one of its chunks has been in longest."""
    workers: Mapping[str, int] = field(default_factory=dict)
    most_slots: int = 64
    unreconciled: Sequence[Pending] = ()
    sweep_error: str | None = None


@dataclass(frozen=True)
class Finding:
    region: str
    stage: str
    reason: Reason
    remedy: Remedy
    jobs: Sequence[Pending] = ()
    """The one that the alert names comes first."""
    error_code: str | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.region, self.stage


def find_findings(
    scene: Scene, risks: Sequence[Risk], facts: Facts, settings: AlertSettings
) -> Iterator[Finding]:
    blame = _Blame(scene, facts, settings)
    troubled: dict[tuple[str, str], list[Risk]] = defaultdict(list)
    faults: dict[tuple[str, str], list[Fault]] = defaultdict(list)
    for risk in sorted(risks, key=_urgency):
        key = risk.job.lane.region, blame.stage_of(risk)
        troubled[key].append(risk)
        if risk.trouble != "no_capacity" and (fault := blame.fault_of(risk.job)):
            faults[key].append(fault)
    for fault in facts.faults:
        if fault.final:
            faults[fault.job.lane.region, fault.stage].append(fault)
    for key in {**troubled, **faults}:
        if faults[key]:
            yield _of_faults(key, faults[key], troubled[key])
        else:
            yield _of_risks(key, troubled[key], scene, facts, settings)
    for region in {job.lane.region for job in facts.unreconciled}:
        jobs = [job for job in facts.unreconciled if job.lane.region == region]
        yield Finding(region, "reconcile", "unreconciled", "reconcile", jobs)
    if facts.sweep_error:
        yield Finding("", "sweep", "sweep_failing", "sweep", error_code=facts.sweep_error)


def _urgency(risk: Risk) -> tuple[int, float]:
    return _GRAVEST_FIRST.index(risk.trouble), risk.job.deadline


def _of_faults(key: tuple[str, str], faults: Sequence[Fault], risks: Sequence[Risk]) -> Finding:
    # One that a retry can mend comes first, so that no certain fault beside it hides it.
    lead = min(faults, key=lambda fault: (not fault.is_passing, fault.final, fault.job.deadline))
    jobs = {job.id: job for job in (lead.job, *(f.job for f in faults), *(r.job for r in risks))}
    remedy: Remedy = "retry" if lead.is_passing else "stop-retrying"
    reason: Reason = "failures" if lead.final else "deadline_risk"
    return Finding(*key, reason, remedy, [*jobs.values()], lead.error_code)


def _of_risks(
    key: tuple[str, str], risks: Sequence[Risk], scene: Scene, facts: Facts, settings: AlertSettings
) -> Finding:
    region, stage = key
    lead, trouble = next((risk for risk in risks if risk.job.stage == stage), risks[0])
    jobs = [lead, *(risk.job for risk in risks if risk.job is not lead)]
    queue = [job for job in scene.pending if job.lane.queue == lead.lane.queue]
    running = Counter(j.tenant_id for j in queue if j.running_since is not None and not j.in_chunks)
    waiting = {job.tenant_id for job in queue if job.running_since is None}
    lacks_a_slot = lead.in_chunks or any(running[t] < scene.ceiling_of(t) for t in waiting)
    may_grow = (
        facts.workers.get(region, 0) < settings.max_workers
        and scene.slots.get(region, 0) < facts.most_slots
    )
    silent = scene.now - last_moved(lead) > settings.window_seconds
    remedy: Remedy = "throttle"
    if trouble == "no_capacity":
        remedy = "add-worker"
    elif stage == "capture":
        remedy = "pause"  # More workers would only send the source more queries.
    elif lacks_a_slot and may_grow:
        remedy = "add-worker"
    elif lead.stage == stage != "queue" and silent and not lead.in_chunks:
        remedy = "restart"
    elif lead.tenant_id in waiting and scene.ceiling_of(lead.tenant_id) < scene.ceiling:
        remedy = "lift-limit"
    return Finding(region, stage, trouble, remedy, jobs)


class _Blame:
    """Which stage is taking a job's time. For one that waits, that of the work ahead of it."""

    def __init__(self, scene: Scene, facts: Facts, settings: AlertSettings) -> None:
        self._scene, self._facts, self._long = scene, facts, settings.window_seconds / 2
        self._faults = {fault.job.id: fault for fault in facts.faults}
        self._running: dict[Queue, list[Pending]] = defaultdict(list)
        self._known: dict[tuple[Lane, str], str] = {}
        for job in scene.pending:
            if job.running_since is not None:
                self._running[job.lane.queue].append(job)

    def fault_of(self, job: Pending) -> Fault | None:
        if self._is_long_in_stage(job) and not job.in_chunks:
            return None  # It has got past its last fault.
        return self._faults.get(job.id)

    def stage_of(self, risk: Risk) -> str:
        job = risk.job
        if risk.trouble == "no_capacity":
            return "queue"
        if fault := self.fault_of(job):
            return fault.stage
        if self._is_long_in_stage(job):
            return self._facts.chunk_stages.get(job.id, job.stage)
        line = job.lane, job.tenant_id
        if line not in self._known:
            self._known[line] = self._slowest_ahead(job)
        return self._known[line]

    def _is_long_in_stage(self, job: Pending) -> bool:
        return job.running_since is not None and self._scene.now - job.stage_since >= self._long

    def _slowest_ahead(self, job: Pending) -> str:
        running = self._running[job.lane.queue]
        own = [other for other in running if other.tenant_id == job.tenant_id]
        ahead = own if len(own) >= self._scene.ceiling_of(job.tenant_id) else running
        seconds = defaultdict(float, self._facts.stage_seconds.get(job.lane, {}) if ahead else {})
        for other in ahead:
            seconds[other.stage] += (self._scene.now - other.stage_since) / len(ahead)
        stage = max(seconds, key=seconds.__getitem__, default="queue")
        return stage if seconds[stage] >= _NOTABLE_SECONDS else "queue"
