"""A worker: takes one region's tasks, keeps its lease, and drains when told to stop."""

import math
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from outlade import __version__
from outlade.isolate.pool import Pool
from outlade.service import bell, leases
from outlade.service.attempt import Attempt
from outlade.service.batches.chunks import QUEUE as CHUNKS
from outlade.service.batches.runner import BackgroundPool, ChunkWatch, run_chunk
from outlade.service.engine import WORKLOADS, Executor
from outlade.service.identifiers import new_id
from outlade.service.kinds import PRELOAD
from outlade.service.loops import Loops, log, log_fault, logging_faults
from outlade.service.runner import run_job
from outlade.service.runtime import Service
from outlade.service.schema import attempts, jobs, workers
from outlade.service.scratch import clear_scratch
from outlade.service.transitions import owns
from outlade.templates.compiler import LIBRARIES

TASKS: dict[str, Callable[..., None]] = {"job": run_job, "chunk": run_chunk}
"""What `Engine.enqueue` can name. Each is called with the worker and the task's arguments."""

_WATCH_SECONDS = 0.25
_HAND_BACK_SECONDS = 4


class Worker:
    def __init__(self, service: Service, region: str) -> None:
        settings = service.settings
        self.service = service
        self.region = service.region(region).name
        self.id = new_id()
        self.loops = Loops()
        self.draining = threading.Event()
        # A pool for each workload, so that small work never waits for a renderer.
        self.pools = {
            workload: Pool(
                settings.worker_slots, memory_mb=settings.render_memory_mb, preload=PRELOAD
            )
            for workload in WORKLOADS
        }
        self.pools[CHUNKS] = BackgroundPool(
            settings.worker_slots, memory_mb=settings.render_memory_mb, preload=LIBRARIES
        )
        self.chunks = ChunkWatch(service, self.id)
        self._started_at = service.clock()
        self._attempts: set[Attempt] = set()
        self._unknown: set[tuple[str, int]] = set()
        self._lookout = leases.Lookout(service)

    def run(self, stop: threading.Event) -> None:
        """Work until `stop` is set, then drain."""
        service, settings = self.service, self.service.settings
        beat = settings.lease_seconds / leases.CHECKS_PER_LEASE
        self._beat()
        self.loops.every(beat, "heartbeat", self._beat)
        self.pools["small"].warm(1)
        executor = Executor(service.engine, settings, self.region, self.id, self._run_task)
        self.loops.every(_WATCH_SECONDS, "watch", self._watch)
        self.loops.every(beat, "takeover", lambda: self._take_over(executor))
        self.loops.every(min(settings.sweep_seconds, 30), "scratch", lambda: clear_scratch(service))
        hearing = (service.database, executor.queues, executor.wake, self.loops.stopped)
        self.loops.every(1, "bell", lambda: bell.listen(*hearing))
        log.info("worker %s serves the region %s", self.id, self.region)
        try:
            while not stop.wait(1):
                pass
        finally:
            self._drain(executor)

    def close(self) -> None:
        for pool in self.pools.values():
            pool.close()

    @contextmanager
    def watching(self, attempt: Attempt) -> Iterator[None]:
        """Report an attempt's progress, and stop it once it has lost its job."""
        self._attempts.add(attempt)
        try:
            yield
        finally:
            self._attempts.remove(attempt)

    def _run_task(self, task: str, arguments: list[Any]) -> None:
        try:
            TASKS[task](self, *arguments)
        except Exception as error:
            # DBOS stores and logs an error's text, which may quote a row.
            log_fault(f"task {task}", error)
            raise RuntimeError(type(error).__name__) from None

    def _beat(self) -> None:
        database = self.service.database
        changing = {
            "state": "draining" if self.draining.is_set() else "working",
            "busy": len(self._attempts) + len(self.chunks),
            "peak_bytes": max(pool.peak_bytes for pool in self.pools.values()),
            "seen_at": database.now,
        }
        insert = database.insert(workers).values(
            id=self.id,
            region=self.region,
            host=socket.gethostname(),
            pid=os.getpid(),
            version=__version__,
            slots=self.service.settings.worker_slots,
            started_at=self._started_at,
            **changing,
        )
        with database.write(durable=False) as connection:
            connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_=changing))

    def _watch(self) -> None:
        self.chunks.watch()
        for attempt in list(self._attempts):
            with self.service.database.read() as connection:
                job = connection.execute(sa.select(jobs).where(jobs.c.id == attempt.job.id)).first()
            if job is None or not owns(job, attempt.number):
                attempt.stop.set()
                continue
            stopwatch, (done, total) = attempt.stopwatch, attempt.counts
            if (job.stage, job.progress_done or 0) == (stopwatch.stage, done):
                continue
            unchanged = jobs.update().where(
                jobs.c.id == job.id,
                jobs.c.attempt == attempt.number,
                jobs.c.state == job.state,
                # Once it is handed out, a batch's chunks report for it.
                sa.exists().where(
                    attempts.c.job_id == job.id,
                    attempts.c.number == attempt.number,
                    attempts.c.worker_id == self.id,
                ),
            )
            stage = {"stage": stopwatch.stage, "stage_since": stopwatch.since}
            with self.service.database.write(durable=False) as connection:
                connection.execute(
                    unchanged.values(progress_done=done, progress_total=total, **stage)
                )

    def _take_over(self, executor: Executor) -> None:
        if self.draining.is_set():
            return
        engine = self.service.engine
        if silent := self._lookout.check(engine.executors_with_tasks()) - {self.id}:
            executor.take_over(silent)
        engine.restart_abandoned()
        self._give_up_unknown()
        self.chunks.give_up_unknown()

    def _give_up_unknown(self) -> None:
        """An attempt can be in our name and unknown to us, if the answer to its commit was lost."""
        running = leases.running_attempts(self.service)
        own = {(row.job_id, row.number): row for row in running if row.worker_id == self.id}
        known = {(attempt.job.id, attempt.number) for attempt in list(self._attempts)}
        suspects, self._unknown = self._unknown, set(own) - known
        for key in suspects & self._unknown:
            leases.give_up_attempt(self.service, own[key])

    def _drain(self, executor: Executor) -> None:
        """Let running attempts finish, and hand back those that take too long."""
        self.draining.set()
        seconds = self.service.settings.drain_seconds
        log.info(
            "worker %s is draining %d attempts", self.id, len(self._attempts) + len(self.chunks)
        )
        timer = threading.Timer(seconds, self._interrupt)
        timer.start()
        executor.stop(math.ceil(seconds) + _HAND_BACK_SECONDS)
        timer.cancel()
        self.loops.stop()
        self.close()
        # Without its row, whatever it could not hand back is taken over at once.
        with logging_faults("sign-off"), self.service.database.write() as connection:
            connection.execute(workers.delete().where(workers.c.id == self.id))

    def _interrupt(self) -> None:
        self.chunks.interrupt()
        for attempt in list(self._attempts):
            attempt.stop.set()
