"""Times contenders in turn on the same data, and reports their ratios."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

OUTLADE = str(Path(sys.executable).with_name("outlade"))
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "5"))
# One run of a slow peer is precise enough.
SLOW_SECONDS = 4

Command = Callable[[Path], Sequence[str | Path]]
"""The command line of a contender, given an empty folder for its output."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    """The largest process's resident memory."""


@dataclass(frozen=True)
class Figure:
    """One line of the table in docs/performance.md."""

    work: str
    ours: str
    peer: str
    measured: str
    target: str
    met: bool


def time_process(command: Sequence[str | Path]) -> Timing:
    """Wall time, processor time and peak memory of a whole process and its children."""
    with tempfile.NamedTemporaryFile("r") as usage:
        # GNU time forks from a small process; a child of ours would inherit our peak memory.
        timed = ["/usr/bin/time", "-f", "%U %S %M", "-o", usage.name, *map(str, command)]
        start = time.perf_counter()
        done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        seconds = time.perf_counter() - start
        if done.returncode:
            raise RuntimeError(f"{command[0]} failed:\n{done.stderr}")
        user, system, kilobytes = map(float, usage.read().split())
    return Timing(seconds, user + system, kilobytes / 1024)


def race(
    contenders: Mapping[str, Command], folder: Path, rounds: int = ROUNDS
) -> dict[str, Timing]:
    """Each contender's median run. They take turns, so that noise falls on all alike."""
    runs: dict[str, list[Timing]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, command in contenders.items():
            if runs[name] and runs[name][0].seconds > SLOW_SECONDS:
                continue
            out = Path(tempfile.mkdtemp(dir=folder))
            runs[name].append(time_process(command(out)))
            shutil.rmtree(out)
    return {name: _median(timings) for name, timings in runs.items()}


def _median(timings: list[Timing]) -> Timing:
    return Timing(
        statistics.median(timing.seconds for timing in timings),
        statistics.median(timing.cpu_seconds for timing in timings),
        max(timing.peak_mb for timing in timings),
    )


def faster(work: str, ours: float, peer_name: str, peer: float, *, at_least: float) -> Figure:
    ratio = peer / ours
    shown = (_duration(ours), f"{peer_name} {_duration(peer)}", f"{ratio:.2f}× as fast")
    return Figure(work, *shown, f"at least {at_least:g}×", ratio >= at_least)


def within(work: str, ours: float, peer_name: str, peer: float, *, at_most: float) -> Figure:
    ratio = ours / peer
    shown = (_duration(ours), f"{peer_name} {_duration(peer)}", f"{ratio:.2f}× its time")
    return Figure(work, *shown, f"at most {at_most:g}×", ratio <= at_most)


def memory(work: str, ours: Timing, *, at_most_mb: int) -> Figure:
    shown = (_duration(ours.seconds), "", f"{ours.peak_mb:.0f} MB")
    return Figure(work, *shown, f"at most {at_most_mb} MB", ours.peak_mb <= at_most_mb)


def busy_cores() -> float:
    """How much else is running, which would spoil the figures."""
    return psutil.cpu_percent(interval=0.5) / 100 * (os.cpu_count() or 1)


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s"
