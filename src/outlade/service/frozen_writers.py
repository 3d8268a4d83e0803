"""On SQLite, a worker that is stopped inside a transaction holds the only write lock.

PostgreSQL ends such a transaction after one lease. Here only the end of the process does, which
loses nothing: its transaction is rolled back, and its jobs are taken over.
"""

import socket
from contextlib import suppress

import psutil
import sqlalchemy as sa

from outlade.service.loops import log
from outlade.service.runtime import Service
from outlade.service.schema import Row, workers

_STOPPED = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
# Far longer than any transaction that is getting on.
_LOCKED_SECONDS = 1


def end_frozen_writers(service: Service) -> None:
    """A worker that was stopped between transactions harms nobody, and is left alone."""
    database = service.database
    if not database.is_sqlite:
        return
    silent = sa.select(workers).where(
        workers.c.host == socket.gethostname(),
        workers.c.seen_at < database.now - service.settings.lease_seconds,
    )
    with database.read() as connection:
        rows = connection.execute(silent.order_by(workers.c.seen_at.desc())).all()
    # The last to be heard first: whoever wrote after the others had stopped holds the lock.
    for worker in rows:
        with suppress(psutil.Error):
            process = psutil.Process(worker.pid)
            if not _is_frozen(process, worker):
                continue
            if not database.stays_locked(_LOCKED_SECONDS):
                return
            if _is_frozen(process, worker):
                process.kill()
                log.warning("worker %s was stopped inside a transaction; killed it", worker.id)


def _is_frozen(process: psutil.Process, worker: Row) -> bool:
    """A process that began after the worker fell silent has only inherited its number."""
    return bool(process.status() in _STOPPED and process.create_time() <= worker.seen_at)
