"""When each unfinished job will end: the queues, played forward at the observed pace."""

import heapq
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from outlade.service.operations.pace import Pace, fit_pace, seconds_left
from outlade.service.operations.scene import Lane, Pending, Queue, Scene


@dataclass(frozen=True)
class Forecast:
    paces: Mapping[Lane, Pace | None]
    earliest: Mapping[str, float]
    """Each job's end, if work of an unknown pace took no time. Absent if no worker will run it."""
    etas: Mapping[str, float]
    """Those of the ends that enough completions bear out."""


def forecast(scene: Scene, window: float) -> Forecast:
    queues: dict[Queue, list[Pending]] = defaultdict(list)
    running: dict[Lane, list[Pending]] = defaultdict(list)
    for job in scene.pending:
        queues[job.lane.queue].append(job)
        if job.running_since is not None:
            running[job.lane].append(job)
    paces = {
        lane: fit_pace(scene.completions.get(lane, ()), running[lane], scene.now, window)
        for lane in {job.lane for job in scene.pending}
    }
    earliest, etas = {}, {}
    for queue, jobs in queues.items():
        for job, seconds in _play(scene, queue, jobs, paces, window):
            earliest[job.id] = scene.now + seconds
            if is_borne_out(paces[job.lane], job.size, seconds, window):
                etas[job.id] = scene.now + seconds
    return Forecast(paces, earliest, etas)


def is_borne_out(pace: Pace | None, size: int | None, seconds: float, window: float) -> bool:
    """One fast burst predicts the next few seconds, but no long queue and no far larger job."""
    return pace is not None and pace.covers(size) and (pace.evidence >= window or seconds <= window)


def _play(
    scene: Scene,
    queue: Queue,
    jobs: Sequence[Pending],
    paces: Mapping[Lane, Pace | None],
    window: float,
) -> Iterator[tuple[Pending, float]]:
    """As the engine does it: tenants take turns, each up to its ceiling, its oldest job first."""
    slots = scene.slots.get(queue[0], 0)
    if not slots:
        return
    waiting: dict[str, deque[Pending]] = defaultdict(deque)
    held: dict[str, int] = defaultdict(int)
    ends: list[tuple[float, str]] = []

    def start(job: Pending, at: float) -> tuple[Pending, float]:
        end = at + seconds_left(job, paces[job.lane], scene.now, window)
        heapq.heappush(ends, (at if job.in_chunks else end, job.tenant_id))
        held[job.tenant_id] += 1
        return job, end

    def may_start(tenant: str) -> bool:
        return bool(waiting[tenant]) and held[tenant] < scene.ceiling_of(tenant)

    for job in jobs:
        if job.running_since is not None:
            yield start(job, 0)
        elif (back_off := job.not_before - scene.now) > 0:
            yield job, back_off + seconds_left(job, paces[job.lane], scene.now, window)
        else:
            waiting[job.tenant_id].append(job)
    turns, clock = deque(filter(may_start, list(waiting))), 0.0
    in_turn = set(turns)
    while True:
        while turns and len(ends) < slots:
            tenant = turns.popleft()
            yield start(waiting[tenant].popleft(), clock)
            turns.append(tenant) if may_start(tenant) else in_turn.remove(tenant)
        if not ends:
            return
        clock, tenant = heapq.heappop(ends)
        held[tenant] -= 1
        if tenant not in in_turn and may_start(tenant):
            turns.append(tenant)
            in_turn.add(tenant)
