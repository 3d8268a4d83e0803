"""Seeded workloads, run through a model of the engine that shares no code with the estimator.

A history holds what the service would have recorded. Each job's true cost, each tenant's row
width and the time and depth of each fault stay in here.
"""

import math
import random
from collections import deque
from dataclasses import dataclass, field

from outlade.service.operations.backtest import History, Record, Run
from outlade.service.operations.scene import Lane, Mark, Pending, next_mark_at

CEILING, SLOTS_A_WORKER, LEASE = 2, 3, 15
# Seconds for a job, and for a thousand rows. The estimator has to find these out.
COSTS = {"csv": (0.3, 0.05), "xlsx": (0.5, 0.25), "pdf": (1.0, 1.2)}
STAGES = (("capture", 0.2), ("render", 0.7), ("store", 0.1))
KINDS = (
    "steady",
    "cheap flood",
    "burst",
    "two bursts",
    "rush hour",
    "slow renderer",
    "slow source",
    "worker lost",
    "no workers",
    "large jobs",
)


@dataclass
class Job:
    known: Pending
    rows: int
    work: float
    stage: int = 0
    done: float = 0
    """Of the current stage's work."""
    runs: list = field(default_factory=list)
    marks: list = field(default_factory=list)
    mark_at: float = 0
    finished_at: float = 0

    @property
    def stage_work(self):
        return self.work * STAGES[self.stage][1]


class Workload:
    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        self.kind = KINDS[seed % len(KINDS)]
        self.workload = "large" if self.kind == "large jobs" else "small"
        self.scale = 12 if self.workload == "large" else 1
        self.allowed = 3600 if self.workload == "large" else rng.choice([120, 300, 300])
        self.length = 3 * self.allowed
        self.workers = rng.choice([1, 2]) if self.kind != "worker lost" else 2
        self.widths = {f"t{n}": rng.uniform(0.6, 1.6) for n in range(rng.randint(3, 8))}
        self.jobs, self.faults = [], []
        getattr(self, "_" + self.kind.replace(" ", "_"))(rng.uniform(0.2, 0.5) * self.length)
        self.jobs.sort(key=lambda job: job.known.accepted_at)
        self.faults.sort()

    def _steady(self, at):
        self._trickle(self.random.uniform(0.3, 0.75))

    def _cheap_flood(self, at):
        self._trickle(0.2)
        self._flood(at, "csv", self.random.uniform(0.15, 0.5), rows=10_000)

    def _burst(self, at):
        self._trickle(0.25)
        self._flood(at, "pdf", self.random.uniform(0.4, 2.2))

    def _two_bursts(self, at):
        self._trickle(0.15)
        self._flood(at, "pdf", self.random.uniform(0.4, 1.5))
        later = at + self.random.uniform(0, 0.7) * self.allowed
        self._flood(later, "xlsx", self.random.uniform(0.3, 1), tenant="t1", rows=30_000)

    def _rush_hour(self, at):
        self._trickle(0.3)
        self._trickle(self.random.uniform(1, 2.2), at, at + 1.2 * self.allowed)

    def _slow_renderer(self, at):
        self._trickle(0.4)
        self._slow(at, "render", self.random.uniform(3, 10))

    def _slow_source(self, at):
        self._trickle(0.4)
        self._slow(at, "capture", self.random.uniform(8, 40))

    def _worker_lost(self, at):
        self._trickle(self.random.uniform(0.6, 0.95))
        self.faults += [(at, "workers", 1), (at + 2 * self.allowed, "workers", 2)]

    def _no_workers(self, at):
        self._trickle(0.3)
        back = at + self.random.uniform(0.3, 2) * self.allowed
        self.faults += [(at, "workers", 0), (back, "workers", self.workers)]

    def _large_jobs(self, at):
        self._trickle(0.3)
        self._flood(at, "pdf", self.random.uniform(0.5, 1.8))

    def _slow(self, at, stage, times):
        mended = at + self.random.uniform(0.7, 2) * self.allowed
        self.faults += [(at, stage, 1 / times), (mended, stage, 1)]

    def _trickle(self, load, start=0, end=None):
        """Arrivals at random, from all tenants, that keep this share of the slots busy."""
        rng, at = self.random, start
        mean_work = 8.6 * self.scale
        rate = load * self.workers * SLOTS_A_WORKER / mean_work
        while (at := at + rng.expovariate(rate)) < (end or self.length):
            self._add(at, rng.choice(list(self.widths)), rng.choice(["csv", "xlsx", "pdf", "pdf"]))

    def _flood(self, at, format, deadlines, tenant="t0", rows=8000):
        """One tenant asks, within seconds, for work that takes so many times what is allowed."""
        work = deadlines * self.allowed * CEILING
        while work > 0:
            at += self.random.expovariate(10)
            work -= self._add(at, tenant, format, rows).work

    def _add(self, at, tenant, format, rows=8000):
        rng = self.random
        rows = int(min(rng.lognormvariate(math.log(rows), 0.8), 50_000) * self.scale) + 1
        fixed, per_thousand = COSTS[format]
        work = (fixed + per_thousand * rows / 1000 * self.widths[tenant]) * rng.lognormvariate(
            0, 0.25
        )
        # One count in twenty times out, and leaves the size unknown.
        size = None if rng.random() < 0.05 else rows
        lane = Lane("default", self.workload, "export", format)
        name = f"job-{len(self.jobs):05}"
        known = Pending(name, tenant, lane, size, at, at + self.allowed, stage_since=at)
        self.jobs.append(Job(known, rows, work))
        return self.jobs[-1]


class Engine:
    """Like DBOS, it gives a free slot to a random tenant among those under the ceiling."""

    def __init__(self, workload):
        self.random = workload.random
        self.coming, self.faults = deque(workload.jobs), deque(workload.faults)
        self.slots = workload.workers * SLOTS_A_WORKER
        self.capacities = [(0, "default", self.slots)]
        self.speeds = {stage: 1 for stage, _ in STAGES}
        self.waiting = {tenant: deque() for tenant in workload.widths}
        self.running, self.lost, self.now = [], deque(), 0

    def run(self):
        while self.coming or self.running or self.lost or any(self.waiting.values()):
            self._advance()
            while self.coming and self.coming[0].known.accepted_at <= self.now:
                job = self.coming.popleft()
                self.waiting[job.known.tenant_id].append(job)
            while self.faults and self.faults[0][0] <= self.now:
                self._inject(*self.faults.popleft()[1:])
            while self.lost and self.lost[0][0] <= self.now:
                job = self.lost.popleft()[1]
                self.waiting[job.known.tenant_id].appendleft(job)
            self._start()

    def _advance(self):
        events = [self.now + (j.stage_work - j.done) / self._speed(j) for j in self.running]
        events += [job.mark_at for job in self.running]
        events += [queue[0][0] for queue in (self.faults, self.lost) if queue]
        events += [self.coming[0].known.accepted_at] if self.coming else []
        passed, self.now = min(events) - self.now, min(events)
        for job in list(self.running):
            job.done += passed * self._speed(job)
            if job.done >= job.stage_work - 1e-9:
                self._next_stage(job)
            elif job.mark_at <= self.now:
                stage = STAGES[job.stage][0]
                rows = int(job.rows * job.done / job.stage_work) if stage == "render" else 0
                job.marks.append(Mark(self.now, stage, rows, job.rows if rows else None))
                job.mark_at = next_mark_at(job.runs[-1].started_at, self.now)

    def _speed(self, job):
        return self.speeds[STAGES[job.stage][0]]

    def _next_stage(self, job):
        job.stage, job.done = job.stage + 1, 0
        if job.stage < len(STAGES):
            job.runs[-1].stages.append((self.now, STAGES[job.stage][0]))
            return
        job.finished_at = self.now
        job.runs[-1] = job.runs[-1]._replace(ended_at=self.now)
        self.running.remove(job)

    def _inject(self, what, value):
        if what != "workers":
            self.speeds[what] = value
            return
        slots = value * SLOTS_A_WORKER
        # The service hears of a death only from the heartbeats that stay away.
        noticed = self.now + (LEASE / 2 if slots < self.slots else 0)
        self.capacities.append((noticed, "default", slots))
        self.slots = slots
        while len(self.running) > slots:
            job = self.running.pop(self.random.randrange(len(self.running)))
            job.runs[-1] = job.runs[-1]._replace(ended_at=self.now + LEASE)
            self.lost.append((self.now + LEASE, job))

    def _start(self):
        while len(self.running) < self.slots:
            busy = [job.known.tenant_id for job in self.running]
            ready = [t for t, jobs in self.waiting.items() if jobs and busy.count(t) < CEILING]
            if not ready:
                return
            job = self.waiting[self.random.choice(ready)].popleft()
            job.stage, job.done, job.mark_at = 0, 0, next_mark_at(self.now, self.now)
            job.runs.append(Run(self.now, math.inf, [(self.now, "capture")]))
            self.running.append(job)


def simulate(seed):
    workload = Workload(seed)
    engine = Engine(workload)
    engine.run()
    records = [Record(j.known, j.finished_at, "succeeded", j.runs, j.marks) for j in workload.jobs]
    return History(records, engine.capacities, CEILING)
