"""The table of the kinds of job. Each module admits requests of its kind, and runs an attempt."""

from collections.abc import Callable

from outlade.service.attempt import Attempt
from outlade.service.kinds import batch, export, imports, merge, split

KINDS: dict[str, Callable[[Attempt], None]] = {
    "export": export.run,
    "batch": batch.run,
    "import": imports.run,
    "merge": merge.run,
    "split": split.run,
}

PRELOAD = ("outlade.service.children", "outlade.pipeline.export", "outlade.tables.writers.csv")
"""What a child imports while it waits for its first task."""
