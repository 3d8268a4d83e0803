"""How long a job takes, from the completions of its lane and the progress of what runs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter

from outlade.service.operations.scene import Completion, Pending

_FITTED = 60
_RECENT = 12
# A tenant counts as ordinary until this many jobs' worth of its own work say otherwise.
_BENEFIT_OF_DOUBT = 2
# A job this many times the largest that was seen says nothing about the next one's time.
_FURTHEST_REACH = 10


@dataclass(frozen=True)
class Pace:
    fixed: float
    per_unit: float
    typical: float
    """For a job whose size is unknown."""
    largest: int
    evidence: float
    """The seconds of work that it was fitted to."""
    weights: Mapping[str, float] = field(default_factory=dict)
    """How many times longer each tenant's jobs take, as some have far wider rows."""
    level: float = 1
    """How many times longer than usual the latest work took."""

    def usual(self, job: Pending | Completion) -> float:
        seconds = self.typical if job.size is None else self.fixed + self.per_unit * job.size
        return seconds * self.weights.get(job.tenant_id, 1)

    def covers(self, size: int | None) -> bool:
        return size is None or size <= self.largest * _FURTHEST_REACH


def fit_pace(
    completions: Sequence[Completion], running: Sequence[Pending], now: float, window: float
) -> Pace | None:
    """The shape comes from many completions, and the level from the latest and what still runs."""
    sample = _newest(completions, _FITTED, window)
    own = [(whole, job.size) for job in running if (whole := _whole_by_progress(job, now, window))]
    points = [(done.seconds, done.size) for done in sample] or own
    if not points:
        return None
    pace = _through(points)
    pace = replace(pace, weights=_weights(pace, sample))
    latest = [(done.seconds, pace.usual(done)) for done in _newest(sample, _RECENT, window)]
    for job in running:
        assert job.running_since is not None
        whole = _whole_by_progress(job, now, window)
        if whole or now - job.running_since > pace.usual(job):
            latest.append((whole or now - job.running_since, pace.usual(job)))
    taken, usual = map(sum, zip(*latest, strict=True))
    return replace(pace, level=taken / usual if usual else 1)


def seconds_left(job: Pending, pace: Pace | None, now: float, window: float) -> float:
    """Of the time that the job holds its slot. With no pace, only a lower bound."""
    expected = pace.usual(job) * pace.level if pace else 0
    if job.running_since is None:
        return expected
    elapsed = now - job.running_since
    if whole := _whole_by_progress(job, now, window):
        return max(whole - elapsed, 0)
    # The longer a job overruns, the longer it is likely to go on.
    return max(expected - elapsed, elapsed / 4)


def progress_rate(job: Pending, window: float) -> float | None:
    """Units a second in the current stage, once its count has been watched for a window."""
    if not job.marks or (last := job.marks[-1]).stage != job.stage or not last.done:
        return None
    # Over the latest third of the stage, so that a slowdown shows however well it began.
    reach = last.at - max(window, (last.at - job.stage_since) / 3)
    later = last
    for mark in reversed(job.marks):
        if mark.stage != job.stage or mark.done > later.done:
            return None
        if mark.at <= reach:
            return (last.done - mark.done) / (last.at - mark.at)
        later = mark
    return last.done / (last.at - job.stage_since) if job.stage_since <= reach else None


def last_moved(job: Pending) -> float:
    """When a running job last changed its stage or its count."""
    since = job.stage_since
    marks = [mark for mark in job.marks if mark.at >= since]
    if marks and marks[-1].done:
        since = next(mark.at for mark in marks if mark.done == marks[-1].done)
    return since


def _whole_by_progress(job: Pending, now: float, window: float) -> float | None:
    if job.stage != "render" or job.running_since is None:
        return None
    if not (rate := progress_rate(job, window)) or not (last := job.marks[-1]).total:
        return None
    return max(last.at + (last.total - last.done) / rate, now) - job.running_since


def _newest(completions: Sequence[Completion], count: int, window: float) -> Sequence[Completion]:
    """At least `count`, and as many more as it takes to fill the window."""
    seconds = 0.0
    for taken, done in enumerate(completions, 1):
        seconds += done.seconds
        if taken >= count and seconds >= window:
            return completions[:taken]
    return completions


def _through(points: Sequence[tuple[float, int | None]]) -> Pace:
    """A line through the means of the smaller and the larger half, which one stray cannot tilt."""
    evidence = sum(seconds for seconds, _ in points)
    typical = evidence / len(points)
    sized = sorted(((seconds, size) for seconds, size in points if size), key=itemgetter(1))
    if not sized:
        return Pace(typical, 0, typical, 0, evidence)
    half = len(sized) // 2
    (seconds, size), low, high = map(_mean, (sized, sized[:half] or sized, sized[half:]))
    if high[1] > 1.5 * low[1]:
        per_unit = min(max((high[0] - low[0]) / (high[1] - low[1]), 0), seconds / size)
    else:
        per_unit = seconds / size * 0.75  # Alike in size, they cannot show which part is fixed.
    return Pace(seconds - per_unit * size, per_unit, typical, sized[-1][1], evidence)


def _weights(pace: Pace, completions: Sequence[Completion]) -> dict[str, float]:
    doubt = pace.typical * _BENEFIT_OF_DOUBT or 1
    taken: dict[str, float] = defaultdict(lambda: doubt)
    usual: dict[str, float] = defaultdict(lambda: doubt)
    for done in completions:
        taken[done.tenant_id] += done.seconds
        usual[done.tenant_id] += pace.usual(done)
    return {tenant: seconds / usual[tenant] for tenant, seconds in taken.items()}


def _mean(points: Sequence[tuple[float, int]]) -> tuple[float, float]:
    seconds, sizes = zip(*points, strict=True)
    return sum(seconds) / len(points), sum(sizes) / len(points)
