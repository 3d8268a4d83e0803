"""20,000 statements in one batch, and their memory beside that of a tenth as many."""

from bench.harness import OUTLADE, Figure, time_process
from bench.suites.batch import batch_command, write_statements

DOCUMENTS = 20_000
# Only the manifest's entries may accumulate.
GROWTH = 1.5


def measure(folder, count):
    database = write_statements(folder / f"{count}.db", count)
    timing = time_process(batch_command(database, folder / str(count)))
    time_process([OUTLADE, "verify", folder / str(count) / "package"])
    return timing


def run(folder):
    small, large = measure(folder, DOCUMENTS // 10), measure(folder, DOCUMENTS)
    growth = large.peak_mb / small.peak_mb
    yield Figure(
        f"{DOCUMENTS:,} three-page statements",
        f"{large.seconds:.0f} s, {DOCUMENTS / large.seconds:.0f} a second, {large.peak_mb:.0f} MB",
        f"a tenth as many {small.peak_mb:.0f} MB",
        f"{growth:.2f}× its memory",
        f"at most {GROWTH:g}×",
        growth <= GROWTH,
    )
