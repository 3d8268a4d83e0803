"""Tells workers at once that a queue has work. Only a hint: they also poll."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from outlade.service.database import Database
from outlade.service.ledger import Change

_CHANNEL = "outlade_work"
_STAT_SECONDS = 0.005


def ring(change: Change, queue: str) -> None:
    """Workers hear it when the change commits."""
    database = change.service.database
    if database.is_sqlite:
        change.after_commit.append(lambda: _touch(_bell_file(database, queue)))
    else:
        change.execute(sa.select(sa.func.pg_notify(_CHANNEL, queue)))


def listen(
    database: Database, queues: Sequence[str], heard: Callable[[str], None], stop: threading.Event
) -> None:
    """Call `heard` with the queue of each ring, of these at least, until `stop` is set."""
    if database.is_sqlite:
        _watch_files({queue: _bell_file(database, queue) for queue in queues}, heard, stop)
    else:
        _watch_channel(database.url, heard, stop)


def _bell_file(database: Database, queue: str) -> Path:
    return Path(f"{database.url.database}-bell.{queue}")


def _touch(path: Path) -> None:
    with suppress(OSError):
        path.touch()
        # The system's own stamp moves in ticks, so a second ring within one would go unheard.
        os.utime(path, ns=(time.time_ns(),) * 2)


def _watch_files(
    paths: dict[str, Path], heard: Callable[[str], None], stop: threading.Event
) -> None:
    last = dict.fromkeys(paths, 0)
    for path in paths.values():
        _touch(path)
    while not stop.is_set():
        time.sleep(_STAT_SECONDS)
        for queue, path in paths.items():
            with suppress(OSError):
                if (rung := path.stat().st_mtime_ns) != last[queue]:
                    last[queue] = rung
                    heard(queue)


def _watch_channel(url: sa.URL, heard: Callable[[str], None], stop: threading.Event) -> None:
    import psycopg

    address = url.set(drivername="postgresql").render_as_string(hide_password=False)
    while not stop.is_set():
        try:
            with psycopg.connect(address, autocommit=True, connect_timeout=10) as connection:
                connection.execute(f"listen {_CHANNEL}")
                while not stop.is_set():
                    for notice in connection.notifies(timeout=0.25):
                        heard(notice.payload)
        except psycopg.Error:
            stop.wait(1)
