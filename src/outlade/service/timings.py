"""How long each stage took. Every timing is stored through `record_timings`."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from outlade.service.schema import timings

STAGES = ("admission", "queue", "capture", "render", "check", "sign", "store", "delivery")
COMPLETION = "completion"
"""Stored like a stage: all the time from a queued job's acceptance to its end."""
_INSERT = timings.insert()


@dataclass(frozen=True)
class Timing:
    stage: str
    started_at: float
    seconds: float
    outcome: str = "ok"
    """Or the class of the error that ended the stage."""


class Stopwatch:
    """Times stages that follow one another."""

    def __init__(self, clock: Callable[[], float], stage: str) -> None:
        self._clock = clock
        self._ended: list[Timing] = []
        self._start(stage)

    def enter(self, stage: str) -> None:
        if stage != self.stage:
            self._ended.append(self._current("ok"))
            self._start(stage)

    def read(self, outcome: str = "ok") -> list[Timing]:
        """Every stage, the current one as if it ended now."""
        return [*self._ended, self._current(outcome)]

    def total(self, stage: str) -> Timing:
        """All the time so far, counted as one stage."""
        stages = self.read()
        return Timing(stage, stages[0].started_at, sum(timing.seconds for timing in stages))

    def _start(self, stage: str) -> None:
        self.stage, self.since, self._mark = stage, self._clock(), time.perf_counter()

    def _current(self, outcome: str) -> Timing:
        return Timing(self.stage, self.since, time.perf_counter() - self._mark, outcome)


def record_timings(
    connection: sa.Connection, job_id: str, attempt: int, measured: Iterable[Timing]
) -> None:
    connection.execute(
        _INSERT, [{"job_id": job_id, "attempt": attempt, **vars(t)} for t in measured]
    )
