"""Warm child processes that contain a crash, a hang or runaway memory. This is no sandbox."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import psutil

from outlade.errors import LimitError, OutladeError, PassingError
from outlade.isolate.channel import Channel, ChannelClosed
from outlade.progress import Progress

_WATCH_INTERVAL = 0.05
_TASKS_PER_CHILD = 500
_MEGABYTE = 1 << 20
# Enough to start Python and find a temporary folder; any other variable may hold a secret.
_PASSED_VARIABLES = ("SYSTEMROOT", "TEMP", "TMP", "TMPDIR", "LD_LIBRARY_PATH")


class Cancelled(Exception):
    """The caller asked for the work to stop, and its child was killed."""


class _Child:
    def __init__(self, preload: Sequence[str]) -> None:
        environment = {name: os.environ[name] for name in _PASSED_VARIABLES if name in os.environ}
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-X", "utf8", "-m", "outlade.isolate.child", *preload],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Libraries quote their input in warnings, and logs may hold none of it.
            stderr=subprocess.DEVNULL,
            env=environment,
            # Ctrl-C is for the parent, which decides whether work drains or stops.
            start_new_session=True,
        )
        assert self._process.stdin
        assert self._process.stdout
        self.channel = Channel(self._process.stdout, self._process.stdin)
        self.tasks = 0

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def resident_bytes(self) -> int:
        # Watched from outside: an address-space limit would crash Arrow, which reserves far more.
        try:
            return int(psutil.Process(self._process.pid).memory_info().rss)
        except psutil.Error:
            return 0

    def kill(self) -> int:
        self._process.kill()
        status = self._process.wait()
        self.channel.close()
        return status


class Pool:
    """At most `size` children, each running one function at a time. Threads may share it."""

    def __init__(self, size: int, *, memory_mb: int = 2048, preload: Sequence[str] = ()) -> None:
        self.size = size
        self.peak_bytes = 0
        self._memory_mb = memory_mb
        self._preload = tuple(preload)
        self._slots = threading.Semaphore(size)
        self._lock = threading.Lock()
        self._children: set[_Child] = set()
        self._idle: list[_Child] = []
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def warm(self, count: int | None = None) -> None:
        """Start children now, so that their imports overlap other work."""
        with self._lock:
            while len(self._children) < min(count or self.size, self.size):
                self._idle.append(self._start())

    def close(self) -> None:
        """Kill every child. Calls that are running raise Cancelled."""
        with self._lock:
            self._closed = True
            children, self._children, self._idle = self._children, set(), []
        for child in children:
            child.kill()

    def run[T](
        self,
        function: Callable[..., T],
        *arguments: object,
        seconds: float | None = None,
        progress: Progress | None = None,
        cancelled: Callable[[], bool] | None = None,
        callbacks: Mapping[str, Callable[..., object]] | None = None,
    ) -> T:
        """Call an importable function in a child, and return or raise what it does.

        The function gets `progress`, if given, and each of `callbacks` as keyword arguments. They
        run here in the parent, and one that raises kills the child. `seconds` counts from the
        moment that a child is free.
        """
        while not self._slots.acquire(timeout=_WATCH_INTERVAL):
            self._stop_if(cancelled)
        try:
            child = self._take()
            try:
                child.channel.send(function, arguments, progress is not None, [*(callbacks or ())])
                kind, value = self._attend(child, seconds, progress, cancelled, callbacks or {})
            except ChannelClosed:
                status = self._discard(child)
                self._stop_if(cancelled)
                raise _crashed(status) from None
            except BaseException:
                self._discard(child)
                raise
            # After a fault that we did not foresee, a library's state cannot be trusted.
            self._give_back(child, sound=kind == "return" or isinstance(value, OutladeError))
        finally:
            self._slots.release()
        if kind == "raise":
            raise value
        result: T = value
        return result

    def _attend(
        self,
        child: _Child,
        seconds: float | None,
        progress: Progress | None,
        cancelled: Callable[[], bool] | None,
        callbacks: Mapping[str, Callable[..., object]],
    ) -> tuple[str, Any]:
        """Serve the child's messages and hold it to its limits, until it has an outcome."""
        started = watched = time.monotonic()
        while True:
            match child.channel.receive(_WATCH_INTERVAL):
                case ("progress", report) if progress:
                    progress(*report)
                case ("ask", (name, arguments)):
                    child.channel.send(callbacks[name](*arguments))
                case ("return" | "raise" as kind, value):
                    return kind, value
            if time.monotonic() - watched >= _WATCH_INTERVAL:
                watched = time.monotonic()
                self._stop_if(cancelled)
                if seconds is not None and watched - started > seconds:
                    raise _past_limit("time_limit", f"{seconds:g} seconds")
                if self._measure(child) > self._memory_mb * _MEGABYTE:
                    raise _past_limit("memory_limit", f"{self._memory_mb:,} MB of memory")

    def _stop_if(self, cancelled: Callable[[], bool] | None) -> None:
        if self._closed or (cancelled and cancelled()):
            raise Cancelled

    def _measure(self, child: _Child) -> int:
        resident = child.resident_bytes()
        self.peak_bytes = max(self.peak_bytes, resident)
        return resident

    def _start(self) -> _Child:
        if self._closed:
            raise Cancelled
        child = _Child(self._preload)
        self._children.add(child)
        return child

    def _take(self) -> _Child:
        while True:
            with self._lock:
                if not self._idle:
                    return self._start()
                child = self._idle.pop()
            if child.is_alive():
                return child
            self._discard(child)

    def _give_back(self, child: _Child, *, sound: bool) -> None:
        child.tasks += 1
        # What one task leaves resident would count against the next one's limit.
        bloated = self._measure(child) > self._memory_mb * _MEGABYTE / 2
        if not sound or bloated or child.tasks >= _TASKS_PER_CHILD:
            self._discard(child)
            return
        with self._lock:
            self._idle.append(child)

    def _discard(self, child: _Child) -> int:
        with self._lock:
            self._children.discard(child)
        return child.kill()


def _past_limit(code: str, limit: str) -> LimitError:
    return LimitError(
        code,
        f"The work needed more than its limit of {limit}.",
        "Send it in smaller parts, or have the operator raise the limit.",
    )


def _crashed(status: int) -> PassingError:
    return PassingError(
        "child_crashed",
        f"The process that did the work ended unexpectedly (status {status}).",
        "Try again. If it happens again, an input may be damaged or the machine short of memory.",
    )
