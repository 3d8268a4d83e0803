"""python -m tests.operations.simulation: the backtest of 200 seeded workloads, as two tables."""

from collections import defaultdict

from outlade.config.alerts import AlertSettings
from outlade.service.operations.backtest import Score, backtest
from tests.operations.workloads import KINDS, simulate

# The rules' constants were chosen on the seeds 1000 to 1099, not on these.
SEEDS = range(200)
DEPTHS = (10, 25, 50, 100)


def scores(seeds=SEEDS):
    """Deadline risk for each kind of workload, and each queue depth over all of them."""
    by_kind, by_depth = defaultdict(Score), defaultdict(Score)
    for seed in seeds:
        ours, theirs = backtest(simulate(seed), AlertSettings(), DEPTHS)
        by_kind[KINDS[seed % len(KINDS)]] += ours
        for depth, score in theirs.items():
            by_depth[depth] += score
    return by_kind, by_depth


def _table(title, rows):
    heads = "Late | Flagged in time | Missed | Punctual | Flagged | Pages | False pages"
    print(f"\n| {title} | {heads} |\n" + "| --- " * 8 + "|")
    for name, s in rows.items():
        in_time = f"{s.in_time / s.late:.1%}" if s.late else ""
        late = f"{s.late:,} | {in_time} | {s.misses:,}"
        punctual = f"{s.punctual:,} | {s.false_flags / s.punctual:.1%}"
        print(f"| {name} | {late} | {punctual} | {s.pages} | {s.false_pages} |")


if __name__ == "__main__":
    by_kind, by_depth = scores()
    depths = {f"Queue depth {depth}": score for depth, score in by_depth.items()}
    _table("Rule", {"Deadline risk": sum(by_kind.values(), Score()), **depths})
    _table("Workload", by_kind)
