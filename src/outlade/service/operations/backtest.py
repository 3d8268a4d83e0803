"""Replaying finished jobs through the rules, which at each moment see only what was known then."""

import statistics
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple

from outlade.config.alerts import AlertSettings
from outlade.service.operations.forecast import forecast
from outlade.service.operations.risk import Patience, Risk, find_risks
from outlade.service.operations.scene import (
    COMPLETIONS_SEEN,
    Completion,
    Lane,
    Mark,
    Pending,
    Scene,
)

IN_TIME_SHARE = 0.25
"""A warning counts if this much of the job's time is still left."""
_LOOKS_PER_JOB = 60


class Run(NamedTuple):
    """One attempt."""

    started_at: float
    ended_at: float
    stages: Sequence[tuple[float, str]]
    """When each began."""
    handed_back: bool = False
    """By a worker that was told to stop, which is no failure."""


@dataclass(frozen=True)
class Record:
    job: Pending
    """As it was accepted."""
    finished_at: float
    state: str
    runs: Sequence[Run] = ()
    marks: Sequence[Mark] = ()


@dataclass(frozen=True)
class History:
    records: Sequence[Record]
    """In the order of acceptance."""
    capacities: Sequence[tuple[float, str, int]]
    """Each change of a region's slots, in order."""
    ceiling: int
    own_ceilings: Mapping[str, int] = field(default_factory=dict)


@dataclass
class Score:
    late: int = 0
    punctual: int = 0
    in_time: int = 0
    """Late jobs that were flagged with a quarter of their time left."""
    misses: int = 0
    """Late jobs that were not flagged before their deadline."""
    false_flags: int = 0
    pages: int = 0
    """Unbroken spells in which some job was flagged."""
    false_pages: int = 0
    """Those in which no flagged job turned out late."""
    leads: list[float] = field(default_factory=list)

    @property
    def median_lead(self) -> float | None:
        """From the flag to the deadline, among the late jobs that were flagged before it."""
        return statistics.median(self.leads) if self.leads else None

    def to_json(self) -> dict[str, float | None]:
        counts = {name: value for name, value in vars(self).items() if name != "leads"}
        return {**counts, "median_lead_seconds": self.median_lead}

    def __add__(self, other: Score) -> Score:
        return Score(**{name: own + getattr(other, name) for name, own in vars(self).items()})


def backtest(
    history: History, settings: AlertSettings, depths: Sequence[int] = ()
) -> tuple[Score, dict[int, Score]]:
    """The score of deadline risk, and of a page at each of these numbers of unfinished jobs."""
    ours, theirs = _Pager(settings), {depth: _Pager(settings) for depth in depths}
    for scene in replay(history):
        ours.see(
            scene.now, [*find_risks(scene, forecast(scene, settings.window_seconds), settings)]
        )
        everything = [Risk(job, "queue_age") for job in scene.pending] if depths else []
        for depth, pager in theirs.items():
            pager.see(scene.now, everything if len(everything) >= depth else [])
    return ours.score(history), {depth: pager.score(history) for depth, pager in theirs.items()}


def replay(history: History) -> Iterator[Scene]:
    coming, changes = deque(history.records), deque(history.capacities)
    present: list[Record] = []
    completions: dict[Lane, list[Completion]] = defaultdict(list)
    slots: dict[str, int] = {}
    now = 0.0
    while coming or present:
        if not present:
            now = max(now, coming[0].job.accepted_at)
        while coming and coming[0].job.accepted_at <= now:
            present.append(coming.popleft())
        while changes and changes[0][0] <= now:
            _, region, slots[region] = changes.popleft()
        ended = [record for record in present if record.finished_at <= now]
        present = [record for record in present if record.finished_at > now]
        for record in sorted(ended, key=attrgetter("finished_at")):
            if record.state == "succeeded" and record.runs:
                seen = completions[record.job.lane]
                seen[:] = [_completion(record), *seen[: COMPLETIONS_SEEN - 1]]
        pending = [_as_known(record, now) for record in present]
        yield Scene(now, pending, completions, slots, history.ceiling, history.own_ceilings)
        # The server looks every second. Fewer looks at long jobs can only make a flag later.
        step = min((job.allowed for job in pending), default=0) / _LOOKS_PER_JOB
        now += max(1, _without_skipping(coming, now, step))


def _without_skipping(coming: Iterable[Record], now: float, step: float) -> float:
    """A job with little time must not come and go between two looks at one that has an hour."""
    arriving = takewhile(lambda record: record.job.accepted_at < now + step, coming)
    seen = (max(r.job.accepted_at - now, r.job.allowed / _LOOKS_PER_JOB) for r in arriving)
    return min([step, *seen])


def _completion(record: Record) -> Completion:
    seconds = record.finished_at - record.runs[-1].started_at
    return Completion(record.finished_at, seconds, record.job.size, record.job.tenant_id)


def _as_known(record: Record, now: float) -> Pending:
    if not record.runs or record.runs[0].started_at > now:
        return record.job
    *earlier, run = (run for run in record.runs if run.started_at <= now)
    failures = sum(not each.handed_back for each in earlier)
    if run.ended_at <= now:
        failures += not run.handed_back
        return record.job._replace(stage_since=run.ended_at, failures=failures)
    since, stage = max(((at, s) for at, s in run.stages if at <= now), default=(run[0], "capture"))
    first, last = (bisect_right(record.marks, at, key=attrgetter("at")) for at in (run[0], now))
    return record.job._replace(
        running_since=run.started_at,
        stage=stage,
        stage_since=since,
        marks=record.marks[first:last],
        failures=failures,
    )


class _Pager:
    def __init__(self, settings: AlertSettings) -> None:
        self._patience = Patience(settings)
        self._quiet_seconds = settings.resolve_seconds
        self._flagged: dict[str, float] = {}
        self._spells: list[set[str]] = []
        self._calm_since: float | None = float("-inf")

    def see(self, now: float, risks: Sequence[Risk]) -> None:
        flagged = [risk.job.id for risk in self._patience.sustained(risks, now)]
        if not flagged:
            self._calm_since = now if self._calm_since is None else self._calm_since
            return
        if self._calm_since is not None and now - self._calm_since >= self._quiet_seconds:
            self._spells.append(set())
        self._calm_since = None
        self._spells[-1].update(flagged)
        for job_id in flagged:
            self._flagged.setdefault(job_id, now)

    def score(self, history: History) -> Score:
        score, late = Score(pages=len(self._spells)), set()
        for record in history.records:
            job, flagged = record.job, self._flagged.get(record.job.id)
            if record.finished_at > job.deadline:
                late.add(job.id)
                if flagged is None or flagged >= job.deadline:
                    score.misses += 1
                    continue
                score.leads.append(job.deadline - flagged)
                score.in_time += job.deadline - flagged >= job.allowed * IN_TIME_SHARE
            elif record.state == "succeeded":  # One that failed or was cancelled early is neither.
                score.punctual += 1
                score.false_flags += flagged is not None
        score.late = len(late)
        score.false_pages = sum(not spell & late for spell in self._spells)
        return score
