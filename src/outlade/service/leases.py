"""Workers' heartbeats, and what happens to the attempts of those that fall silent."""

from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from outlade.service.batches.chunks import Turn, fail_try, running_chunks
from outlade.service.frozen_writers import end_frozen_writers
from outlade.service.ledger import changing
from outlade.service.loops import log
from outlade.service.runtime import Service
from outlade.service.schema import Row, attempts, jobs, workers
from outlade.service.timings import Timing, record_timings
from outlade.service.transitions import WorkerLostError, close_attempt, fail_attempt, owns, read_job

CHECKS_PER_LEASE = 5


def live_workers(service: Service) -> Sequence[Row]:
    heard = workers.c.seen_at > service.database.now - service.settings.lease_seconds
    with service.database.read() as connection:
        return connection.execute(sa.select(workers).where(heard)).all()


def running_attempts(service: Service) -> Sequence[Row]:
    """Those that a worker holds, so not a batch's while its chunks are out."""
    held = sa.and_(attempts.c.ended_at.is_(None), attempts.c.worker_id.is_not(None))
    query = sa.select(attempts, jobs.c.tenant_id).join(jobs).where(held)
    with service.database.read() as connection:
        return connection.execute(query).all()


def give_up_attempt(service: Service, attempt: Row) -> None:
    """Fence an attempt whose worker is gone, and queue its job again."""
    with changing(service, attempt.tenant_id, live=False) as change:
        job = read_job(change, attempt.job_id)
        if job is None or not owns(job, attempt.number):
            close_attempt(change, attempt.job_id, attempt.number, error_class="worker_lost")
            return
        lost = Timing(job.stage, job.stage_since, change.now - job.stage_since, "worker_lost")
        record_timings(change.connection, job.id, attempt.number, [lost])
        fail_attempt(change, job, _worker_lost(), job.stage)
    log.warning("job %s: worker %s is silent, so its attempt ends", job.id, attempt.worker_id)


def give_up_chunk(service: Service, running: Row) -> None:
    """The same for one try at a chunk. The batch's other chunks go on."""
    with changing(service, running.tenant_id, live=False) as change:
        fail_try(change, Turn.of(running), _worker_lost(), running.stage)
    log.warning("job %s: worker %s is silent, so its chunk ends", running.job_id, running.worker_id)


def _worker_lost() -> WorkerLostError:
    return WorkerLostError(
        "worker_lost",
        "The worker that ran the job died or froze.",
        "Check the workers' memory and logs, then retry the job.",
    )


class Lookout:
    """Servers and workers each keep one. Any number may act at once."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._suspects: set[str] = set()

    def check(self, also: Iterable[str] = ()) -> set[str]:
        """End silent workers' attempts. Returns the silent ones among those and `also`."""
        end_frozen_writers(self._service)
        # Silent twice in a row: after the database's own outage, everyone looks silent once.
        suspects, self._suspects = self._suspects, set()
        running, tries = running_attempts(self._service), running_chunks(self._service)
        busy = {each.worker_id for each in (*running, *tries)}.union(also)
        self._suspects = busy - {worker.id for worker in live_workers(self._service)}
        silent = suspects & self._suspects
        for attempt in running:
            if attempt.worker_id in silent:
                give_up_attempt(self._service, attempt)
        for each in tries:
            if each.worker_id in silent:
                give_up_chunk(self._service, each)
        return silent
