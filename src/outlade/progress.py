"""How long work reports on itself."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called with the stage, the units done and their total, if known. Raising stops the work."""


def no_progress(stage: str, done: int, total: int | None) -> None:
    """Report to nobody."""
