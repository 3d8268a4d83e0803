"""Durations, counted in bins of two significant digits: a percentile is at most 10% high."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass
class Histogram:
    bins: Counter[int] = field(default_factory=Counter)
    """By their upper edge, in milliseconds."""
    seconds: float = 0

    @classmethod
    def from_stored(cls, bins: Mapping[str, int], seconds: float) -> Histogram:
        return cls(Counter({int(edge): count for edge, count in bins.items()}), seconds)

    @property
    def count(self) -> int:
        return self.bins.total()

    def observe(self, milliseconds: int, count: int, seconds: float) -> None:
        step = 10 ** max(len(str(milliseconds)) - 2, 0)
        self.bins[max(-(-milliseconds // step) * step, 1)] += count
        self.seconds += seconds

    def add(self, other: Histogram) -> None:
        self.bins.update(other.bins)
        self.seconds += other.seconds

    def up_to(self, seconds: float) -> int:
        return sum(count for edge, count in self.bins.items() if edge <= round(seconds * 1000))

    def percentile(self, share: float) -> float:
        """By nearest rank, so the p99 of fewer than 100 is their largest."""
        rank = math.ceil(round(share * self.count, 6))
        for edge in sorted(self.bins):
            if (rank := rank - self.bins[edge]) <= 0:
                return edge / 1000
        return 0
