"""Tells workers at once that there is work. Only a hint: they also poll."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from outlade.service.database import Database
from outlade.service.ledger import Change

_CHANNEL = "outlade_work"
_STAT_SECONDS = 0.01


def ring(change: Change) -> None:
    """Workers hear it when the change commits."""
    database = change.service.database
    if database.is_sqlite:
        change.after_commit.append(lambda: _touch(_bell_file(database)))
    else:
        change.execute(sa.select(sa.func.pg_notify(_CHANNEL, "")))


def listen(database: Database, heard: Callable[[], None], stop: threading.Event) -> None:
    """Call `heard` after each ring, until `stop` is set."""
    if database.is_sqlite:
        _watch_file(_bell_file(database), heard, stop)
    else:
        _watch_channel(database.url, heard, stop)


def _bell_file(database: Database) -> Path:
    return Path(f"{database.url.database}-bell")


def _touch(path: Path) -> None:
    with suppress(OSError):
        path.touch()


def _watch_file(path: Path, heard: Callable[[], None], stop: threading.Event) -> None:
    last = 0
    while not stop.wait(_STAT_SECONDS):
        with suppress(OSError):
            if (rung := path.stat().st_mtime_ns) != last:
                last = rung
                heard()


def _watch_channel(url: sa.URL, heard: Callable[[], None], stop: threading.Event) -> None:
    import psycopg

    address = url.set(drivername="postgresql").render_as_string(hide_password=False)
    while not stop.is_set():
        try:
            with psycopg.connect(address, autocommit=True, connect_timeout=10) as connection:
                connection.execute(f"listen {_CHANNEL}")
                while not stop.is_set():
                    for _ in connection.notifies(timeout=0.25):
                        heard()
        except psycopg.Error:
            stop.wait(1)
