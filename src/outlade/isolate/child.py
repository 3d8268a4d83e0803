"""A child process: runs the functions that its parent sends, until the parent's pipe closes."""

import os
import pickle
import sys
import threading
import time
import traceback
from functools import partial
from importlib import import_module
from typing import Any

from outlade.isolate.channel import Channel
from outlade.isolate.startup import start_quickly

_PROGRESS_INTERVAL = 0.1


class _Parent:
    """The callbacks that a function in the child is given."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._asking = threading.Lock()
        self._stage = ""
        self._due = 0.0

    def progress(self, stage: str, done: int, total: int | None) -> None:
        if stage != self._stage or done == total or time.monotonic() >= self._due:
            self._stage, self._due = stage, time.monotonic() + _PROGRESS_INTERVAL
            self._channel.send("progress", (stage, done, total))

    def ask(self, name: str, *arguments: object) -> Any:
        with self._asking:
            self._channel.send("ask", (name, arguments))
            return self._channel.receive()[0]


def serve(preload: list[str]) -> None:
    outgoing = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not land among the messages.
    channel = Channel(os.fdopen(os.dup(0), "rb"), outgoing, on_close=lambda: os._exit(0))
    start_quickly()
    for module in preload:
        import_module(module)
    while True:
        _run_next(channel)


def _run_next(channel: Channel) -> None:
    try:
        function, arguments, wants_progress, callback_names = channel.receive()
        parent = _Parent(channel)
        callbacks: dict[str, object] = {name: partial(parent.ask, name) for name in callback_names}
        if wants_progress:
            callbacks["progress"] = parent.progress
        channel.send("return", function(*arguments, **callbacks))
    except Exception as error:
        channel.send("raise", _portable(error))


def _portable(error: Exception) -> Exception:
    """The error in a form that survives pickling, with where it came from."""
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.add_note("In a child process:\n" + "".join(traceback.format_tb(error.__traceback__)))
    return copy


if __name__ == "__main__":
    serve(sys.argv[1:])
