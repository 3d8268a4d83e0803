"""What the service knows at one moment: all that estimates and rules may use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

COMPLETIONS_SEEN = 500
"""For each lane."""
_MARK_SECONDS = 2
_MARKS_TO_DOUBLE = 20

Queue = tuple[str, str]
"""A region and a workload class. Each has slots of its own."""


class Lane(NamedTuple):
    """Work that is alike, and so has one pace."""

    region: str
    workload: str
    kind: str
    format: str

    @property
    def queue(self) -> Queue:
        return self.region, self.workload


class Mark(NamedTuple):
    """A sample of a running job's progress."""

    at: float
    stage: str
    done: int
    total: int | None


class Pending(NamedTuple):
    id: str
    tenant_id: str
    lane: Lane
    size: int | None
    """Rows, pages or bytes, as estimated at admission."""
    accepted_at: float
    deadline: float
    running_since: float | None = None
    stage: str = "queue"
    stage_since: float = 0
    marks: Sequence[Mark] = ()
    """Of the current attempt, oldest first."""
    failures: int = 0
    not_before: float = 0
    """The end of its back-off."""

    @property
    def in_chunks(self) -> bool:
        """Its work runs on a queue of its own, so it holds no slot of its class."""
        return self.lane.kind == "batch"

    @property
    def allowed(self) -> float:
        return max(self.deadline - self.accepted_at, 0)


class Completion(NamedTuple):
    finished_at: float
    seconds: float
    """How long the attempt that succeeded held its slot."""
    size: int | None
    tenant_id: str


@dataclass(frozen=True)
class Scene:
    now: float
    pending: Sequence[Pending]
    """Oldest first."""
    completions: Mapping[Lane, Sequence[Completion]]
    """Newest first."""
    slots: Mapping[str, int]
    """For each region: how many jobs of one workload class its live workers run at once."""
    ceiling: int
    own_ceilings: Mapping[str, int]

    def ceiling_of(self, tenant_id: str) -> int:
        return self.own_ceilings.get(tenant_id, self.ceiling)


def next_mark_at(running_since: float, last: float) -> float:
    """Ever further apart, so that an hour's job leaves about a hundred marks."""
    return last + max(_MARK_SECONDS, (last - running_since) / _MARKS_TO_DOUBLE)
