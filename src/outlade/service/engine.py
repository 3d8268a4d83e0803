"""The queues, which DBOS keeps. It is told ids only, and each task is fenced by our own rows."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from dbos import (
    DBOS,
    DBOSClient,
    DBOSPortableJSONSerializer,
    EnqueueOptions,
    WorkflowSerializationFormat,
    WorkflowStatusString,
)

from outlade.config.service import ServiceSettings
from outlade.errors import OutladeError
from outlade.service.batches.chunks import QUEUE as CHUNKS
from outlade.service.bell import ring
from outlade.service.database import Database, database_errors
from outlade.service.ledger import Change

WORKLOADS = ("small", "large")

_APPLICATION = "outlade"
_WORKFLOW = "task"
# Fixed, not Outlade's own version: DBOS gives a workflow only to the version that began it.
_WORKFLOW_VERSION = "1"
_JSON = WorkflowSerializationFormat.PORTABLE
_POLL_SECONDS = 0.5
_END_PAUSES = (0.002, 0.004, 0.01, 0.02, 0.05, 0.1, 0.2)
_HISTORY_BATCH = 500

RunTask = Callable[[str, list[Any]], None]


class Engine:
    """What any process may do with the queues."""

    def __init__(self, database: Database) -> None:
        logging.getLogger("dbos").setLevel(logging.WARNING)
        self.url = database.url.render_as_string(hide_password=False)
        self.connections = database.queue_engine()
        with database_errors():
            DBOS.migrate(self.url)
        self._client = DBOSClient(
            system_database_engine=self.connections,
            serializer=DBOSPortableJSONSerializer(),
            application_name=_APPLICATION,
            retry_connection_errors=False,
            lazy=True,
        )

    def close(self) -> None:
        self._client.destroy()
        self.connections.dispose()

    def enqueue(
        self,
        change: Change,
        region: str,
        workload: str,
        task: str,
        *arguments: str | int,
        delay: float = 0,
        ahead: bool = False,
    ) -> None:
        """Queue a task as part of a change. Its name and arguments must never have been queued.

        With `ahead` it passes the tenant's other waiting work, as it has waited once already.
        """
        task_id = ".".join(map(str, (task, *arguments)))
        options = _options(task_id, _queue(region, workload), change.tenant.id)
        options["priority"] = 1 if ahead else 2
        if delay:
            options["delay_seconds"] = delay
        self._client.enqueue_in_transaction(change.connection, options, task, list(arguments))
        ring(change, options["queue_name"])

    def unfinished_tasks(self) -> list[Any]:
        """Oldest first."""
        ended = ("SUCCESS", "CANCELLED")
        states = [state.value for state in WorkflowStatusString if state.value not in ended]
        with database_errors():
            return self._client.list_workflows(status=states, load_output=False)

    def enqueue_copies(self, connection: sa.Connection, tasks: list[Any]) -> None:
        """Queue another database's `unfinished_tasks`, due at once."""
        for task in tasks:
            options = _options(task.workflow_id, task.queue_name, task.queue_partition_key)
            options["priority"] = task.priority
            self._client.enqueue_in_transaction(connection, options, *task.input["args"])

    def forget_finished(self, before: float) -> int:
        """Delete DBOS's record of tasks that ended before this time."""
        cutoff = datetime.fromtimestamp(before, UTC).isoformat()
        forgotten = 0
        while done := self._list(status="SUCCESS", completed_before=cutoff, limit=_HISTORY_BATCH):
            with database_errors():
                self._client.delete_workflows([task.workflow_id for task in done])
            forgotten += len(done)
        return forgotten

    def executors_with_tasks(self) -> set[str]:
        return {task.executor_id for task in self._list(status="PENDING") if task.executor_id}

    def find_task(self, workflow_id: str) -> Any:
        return next(iter(self._list(workflow_ids=[workflow_id])), None)

    def restart_abandoned(self) -> None:
        """Queue again the tasks that DBOS gave up on, which would leave their jobs waiting."""
        for task in self._list(status=["ERROR", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]):
            with database_errors():
                self._client.rewind_workflow(task.workflow_id)

    def _list(self, **filters: Any) -> list[Any]:
        with database_errors():
            return self._client.list_workflows(load_input=False, load_output=False, **filters)


class Executor:
    """Takes tasks from one region's queues. DBOS allows one in a process."""

    def __init__(
        self,
        engine: Engine,
        settings: ServiceSettings,
        region: str,
        executor_id: str,
        run_task: RunTask,
    ) -> None:
        self.queues = [_queue(region, workload) for workload in (*WORKLOADS, CHUNKS)]
        self._engine = engine
        self._lock = threading.Lock()
        DBOS(
            config={
                "name": _APPLICATION,
                "system_database_url": engine.url,
                "system_database_engine": engine.connections,
                "application_version": _WORKFLOW_VERSION,
                "executor_id": executor_id,
                "serializer": DBOSPortableJSONSerializer(),
                "log_level": "WARNING",
            }
        )
        # A task queues further tasks, which fails in a workflow's own body.
        step = DBOS.step(name="run")(lambda task, arguments: run_task(task, arguments))

        @DBOS.workflow(name=_WORKFLOW, max_recovery_attempts=10, serialization_type=_JSON)
        def workflow(task: str, arguments: list[Any]) -> None:
            step(task, arguments)
            threading.Thread(target=self._wake_after, args=[DBOS.workflow_id], daemon=True).start()

        DBOS.listen_queues(self.queues)
        DBOS.launch()
        # A tenant's ceiling on chunks is for each worker, so that more workers speed up one batch.
        # With that ceiling DBOS also passes over a busy tenant without a transaction.
        on_each = min(settings.tenant_running, settings.worker_slots)
        for name in self.queues:
            is_chunks = name == _queue(region, CHUNKS)
            DBOS.register_queue(
                name,
                worker_concurrency=settings.worker_slots,
                global_concurrency=settings.total_running,
                partition_concurrency=None if is_chunks else settings.tenant_running,
                partition_worker_concurrency=on_each,
                polling_interval_sec=_POLL_SECONDS,
                on_conflict="always_update",
            )

    def wake(self, queue: str) -> None:
        with self._lock:
            if queue in self.queues:
                DBOS.wake_queue(queue)

    def _wake_after(self, workflow_id: str) -> None:
        """A slot is free only once DBOS has recorded the task's end, and it tells nobody when."""
        with suppress(OutladeError):
            for pause in _END_PAUSES:
                time.sleep(pause)
                task = self._engine.find_task(workflow_id)
                if task and task.status != "PENDING":
                    self.wake(task.queue_name)
                    return

    def take_over(self, executor_ids: Collection[str]) -> None:
        """Put dead workers' tasks back in their queues."""
        with database_errors():
            DBOS.recover_workflows(list(executor_ids))
        for queue in self.queues:
            self.wake(queue)

    def stop(self, wait_seconds: int) -> None:
        """Take no more tasks, and wait for those that run."""
        with self._lock:
            self.queues = []
        DBOS.destroy(workflow_completion_timeout_sec=wait_seconds, destroy_registry=True)


def _options(task_id: str, queue: str, tenant_id: str) -> EnqueueOptions:
    return {
        "workflow_name": _WORKFLOW,
        "workflow_id": task_id,
        "queue_name": queue,
        "queue_partition_key": tenant_id,
        "app_version": _WORKFLOW_VERSION,
        "serialization_type": _JSON,
    }


def _queue(region: str, workload: str) -> str:
    return f"{region}.{workload}"
