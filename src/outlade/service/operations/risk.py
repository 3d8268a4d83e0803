"""Which jobs are in trouble at one moment, and which have been for long enough to say so."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from outlade.config.alerts import AlertSettings
from outlade.service.operations.forecast import Forecast
from outlade.service.operations.pace import last_moved
from outlade.service.operations.scene import Pending, Queue, Scene

Trouble = Literal["no_capacity", "deadline_risk", "stalled", "queue_age"]

# A job with an hour to go can bear a longer silence, and a longer doubt, than one with a minute.
_SILENCE_SHARE = 1 / 5
_SUSTAIN_SHARE = 1 / 3
_LONGEST_DOUBT_SECONDS = 300
_USUAL_SILENCES = 3


class Risk(NamedTuple):
    job: Pending
    trouble: Trouble


def find_risks(scene: Scene, ahead: Forecast, settings: AlertSettings) -> Iterator[Risk]:
    now, reserve = scene.now, settings.reserve_seconds
    silences = _Silences(scene, ahead, settings.window_seconds)
    for job in scene.pending:
        if (end := ahead.earliest.get(job.id)) is None:
            yield Risk(job, "no_capacity")
            continue
        silence = silences.of(job)
        if end + reserve > job.deadline or silence > window_of(job, settings):
            yield Risk(job, "deadline_risk")
        elif silence > settings.stall_seconds:
            yield Risk(job, "stalled")
        elif job.running_since is None and now - job.stage_since > settings.queue_age_seconds:
            yield Risk(job, "queue_age")


def window_of(job: Pending, settings: AlertSettings) -> float:
    """How long a job's work may show no completions."""
    return max(settings.window_seconds, job.allowed * _SILENCE_SHARE)


def _keeps_failing(job: Pending, now: float, window: float) -> bool:
    """The start of yet another attempt is no completion."""
    if job.running_since is None:
        return job.failures > 0
    return job.failures > 1 and now - job.running_since < window


class Patience:
    """Remembers since when each job has been in trouble without a break."""

    def __init__(self, settings: AlertSettings) -> None:
        self._seconds = settings.sustain_seconds
        self._since: Mapping[str, float] = {}

    def sustained(self, risks: Sequence[Risk], now: float) -> list[Risk]:
        self._since = {job.id: self._since.get(job.id, now) for job, _ in risks}
        return [risk for risk in risks if now - self._since[risk.job.id] >= self._needed(risk, now)]

    def _needed(self, risk: Risk, now: float) -> float:
        if risk.trouble != "deadline_risk":
            return self._seconds
        return max(
            self._seconds, min((risk.job.deadline - now) * _SUSTAIN_SHARE, _LONGEST_DOUBT_SECONDS)
        )


class _Silences:
    """For how long nothing has been completed of a job's own work, or of the work ahead of it."""

    def __init__(self, scene: Scene, ahead: Forecast, window: float) -> None:
        self._scene = scene
        self._window = window
        self._own: dict[str, float] = {}
        self._of_tenant: dict[tuple[Queue, str], list[float]] = defaultdict(list)
        self._of_queue: dict[Queue, list[float]] = defaultdict(list)
        for job in scene.pending:
            if job.running_since is not None:
                pace, silence = ahead.paces[job.lane], scene.now - last_moved(job)
                # A query that always takes a minute to give its first row has not stalled.
                if pace and silence <= pace.usual(job) * _USUAL_SILENCES:
                    silence = 0
                self._own[job.id] = silence
                if not job.in_chunks:
                    self._of_tenant[job.lane.queue, job.tenant_id].append(silence)
                    self._of_queue[job.lane.queue].append(silence)
        self._last_completion: dict[Queue, float] = defaultdict(float)
        for lane, completions in scene.completions.items():
            latest = completions[0].finished_at if completions else 0
            self._last_completion[lane.queue] = max(self._last_completion[lane.queue], latest)

    def of(self, job: Pending) -> float:
        scene, queue = self._scene, job.lane.queue
        if _keeps_failing(job, scene.now, self._window):
            return scene.now - job.accepted_at
        if job.running_since is not None:
            return self._own[job.id]
        waited = scene.now - job.stage_since
        own = self._of_tenant.get((queue, job.tenant_id), ())
        if len(own) >= scene.ceiling_of(job.tenant_id):
            return min(waited, *own)
        return min(waited, scene.now - self._last_completion[queue], *self._of_queue.get(queue, ()))
