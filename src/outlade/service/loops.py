"""Background work that repeats, and faults that are logged without their text."""

import logging
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from outlade.errors import OutladeError

log = logging.getLogger("outlade")


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    log.setLevel(logging.INFO)


def log_fault(doing: str, error: BaseException) -> None:
    """Only the kind of error and where it arose: its text may quote a row or a parameter."""
    if isinstance(error, OutladeError):
        log.warning("%s failed: %s", doing, error.code)
        return
    where = "".join(traceback.format_tb(error.__traceback__))
    log.error("%s failed: %s\n%s", doing, type(error).__name__, where)


@contextmanager
def logging_faults(doing: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log_fault(doing, error)


class Loops:
    """Threads that each repeat one action, and go on after it fails."""

    def __init__(self) -> None:
        self.stopped = threading.Event()
        self._threads: list[threading.Thread] = []

    def every(self, seconds: float, name: str, action: Callable[[], object]) -> None:
        def repeat() -> None:
            while not self.stopped.is_set():
                with logging_faults(name):
                    action()
                self.stopped.wait(seconds)

        thread = threading.Thread(target=repeat, name=name, daemon=True)
        thread.start()
        self._threads.append(thread)

    def stop(self) -> None:
        self.stopped.set()
        for thread in self._threads:
            thread.join(timeout=5)
