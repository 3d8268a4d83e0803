"""Runs one of the service's actions in a process that is killed just before its Nth write.

A write is a commit that changes a row, a change to a folder or file, or one to a bucket.
"""

import itertools
import os
import signal
import sys
from importlib import import_module

import sqlalchemy as sa

from outlade.isolate.pool import Pool
from outlade.isolate.startup import start_quickly
from outlade.service.callers import COMMAND_LINE
from outlade.service.erasure import erase_tenant
from outlade.service.runner import run_job
from outlade.service.startup import open_service
from outlade.service.sweep import sweep
from outlade.service.worker import Worker

_FILE_EVENTS = {"os.mkdir", "os.rename", "os.link", "os.remove", "os.rmdir"}
_ACTIONS = {
    "publish": lambda service, job_id: run_job(Worker(service, "default"), job_id, 1),
    "sweep": lambda service, _: sweep(service, thorough=False),
    "erase": lambda service, tenant: erase_tenant(service, COMMAND_LINE, tenant),
}


def serve():
    """Loads everything once, then forks for each line read, and prints how that child ended."""
    start_quickly()
    sys.dont_write_bytecode = True
    for module in ("service.stores.s3", "service.stores.s3_uploads", "tables.writers.csv"):
        import_module(f"outlade.{module}")
    # What a renderer's own process writes then counts too.
    Pool.run = lambda pool, function, *arguments, progress, **_: function(
        *arguments, progress=progress
    )
    for line in sys.stdin:
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        else:
            _act(*line.rstrip("\n").split("\t"))
            os._exit(0)


def _act(home, config, action, subject, fatal):
    os.environ["OUTLADE_HOME"] = home
    writes = itertools.count(1)

    def write():
        if next(writes) == int(fatal):
            os.kill(os.getpid(), signal.SIGKILL)

    def on_event(event, arguments):
        if event in _FILE_EVENTS or (event == "open" and arguments[2] & os.O_CREAT):
            write()

    with open_service(config) as service:
        store = service.region("default").store
        if hasattr(store, "_bucket"):
            store._bucket = _CountingBucket(store._bucket, write)
        _count_commits(service.database._writers, write)
        sys.addaudithook(on_event)
        _ACTIONS[action](service, subject)


def _count_commits(engine, write):
    @sa.event.listens_for(engine, "after_cursor_execute")
    def note(connection, cursor, statement, *_):
        changes = statement.startswith(("INSERT", "UPDATE", "DELETE"))
        if changes and (cursor.rowcount or "RETURNING" in statement):
            connection.info["changed"] = True

    @sa.event.listens_for(engine, "commit")
    def count(connection):
        if connection.info.pop("changed", False):
            write()


class _CountingBucket:
    def __init__(self, bucket, write):
        self._bucket, self._write = bucket, write

    def __getattr__(self, name):
        if name in ("put", "delete"):
            self._write()
        return getattr(self._bucket, name)


if __name__ == "__main__":
    serve()
