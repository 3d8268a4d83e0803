"""Background work that repeats, and faults that are logged without their text."""

import json
import logging
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from outlade.errors import OutladeError
from outlade.service.identifiers import time_text

log = logging.getLogger("outlade")


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": time_text(record.created), "level": record.levelname, "pid": record.process}
        line |= {
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "ids", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # A library's own entry. As in `log_fault`, the error's text is left out.
            where = "".join(traceback.format_tb(error.__traceback__))
            line |= {"error": type(error).__name__, "traceback": f"Traceback:\n{where}"}
        return json.dumps(line)


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    log.setLevel(logging.INFO)
    # DBOS adds a handler with a format of its own to a logger that has none.
    engine = logging.getLogger("dbos")
    engine.handlers, engine.propagate = [handler], False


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
