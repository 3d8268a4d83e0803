"""How work reports on itself: its progress, and its counts in words."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called with the stage, the units done and their total, if known. Raising stops the work."""


def no_progress(stage: str, done: int, total: int | None) -> None:
    """Report to nobody."""


def counted(number: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
