"""A scene with its forecast, and the figures that alerts, status and ETAs all take from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from outlade.service.operations.forecast import Forecast, is_borne_out
from outlade.service.operations.pace import Pace, progress_rate
from outlade.service.operations.scene import COMPLETIONS_SEEN, Lane, Pending, Queue, Scene

_RATE_SECONDS = 60
_UNITS = {"merge": "page", "split": "page", "import": "byte"}


@dataclass(frozen=True)
class Outlook:
    scene: Scene
    ahead: Forecast
    window: float

    def eta(self, job: Pending, pace: Pace | None, now: float) -> float | None:
        """Also of a job that was accepted after the scene, which joins its tenant's line."""
        if job.id in self.ahead.earliest:
            end = self.ahead.etas.get(job.id)
            return None if end is None else max(end, now)
        if pace is None or not self.scene.slots.get(job.lane.region):
            return None
        line = self._line_ends.get((job.lane.queue, job.tenant_id), now)
        seconds = max(line - now, 0) + pace.usual(job) * pace.level
        return now + seconds if is_borne_out(pace, job.size, seconds, self.window) else None

    def drain_seconds(self, jobs: Sequence[Pending]) -> float | None:
        """Until the last of these ends, unless some cannot be foretold."""
        ends = [self.ahead.etas[job.id] for job in jobs if job.id in self.ahead.etas]
        return max(ends) - self.scene.now if jobs and len(ends) == len(jobs) else None

    def jobs_per_minute(self, lane: Lane) -> float:
        span = max(_RATE_SECONDS, self.window)
        seen = self.scene.completions.get(lane, ())
        recent = [done for done in seen if done.finished_at > self.scene.now - span]
        if len(recent) == COMPLETIONS_SEEN:
            span = max(self.scene.now - recent[-1].finished_at, 1)
        return len(recent) * 60 / span

    def units_per_second(self, job: Pending) -> float | None:
        return progress_rate(job, self.window) if job.stage == "render" else None

    @cached_property
    def _line_ends(self) -> dict[tuple[Queue, str], float]:
        ends: dict[tuple[Queue, str], float] = {}
        for job in self.scene.pending:
            line = job.lane.queue, job.tenant_id
            ends[line] = max(ends.get(line, 0), self.ahead.earliest.get(job.id, 0))
        return ends


def unit_of(lane: Lane) -> str:
    return _UNITS.get(lane.kind, "row")


def units_left(job: Pending) -> int:
    mark = job.marks[-1] if job.marks else None
    if job.size and mark and mark.stage == "render" and mark.total:
        return round(job.size * max(1 - mark.done / mark.total, 0))
    return job.size or 0
