"""The worker processes that `outlade serve` starts beside itself, and replaces when they fail."""

import socket
import subprocess
import sys
from pathlib import Path

import sqlalchemy as sa

from outlade.service.loops import log
from outlade.service.runtime import Service
from outlade.service.schema import workers

_SILENT_LEASES = 2
_EXIT_SECONDS = 10


class Supervisor:
    def __init__(self, service: Service, config: Path | None, regions: list[str]) -> None:
        self._service = service
        self._command = [sys.executable, "-P", "-m", "outlade", "worker", "--supervised"]
        self._command += ["--config", str(config.resolve())] if config else []
        self._regions = regions
        self._since = service.clock()
        self._processes = [self._start(region) for region in regions]
        self._suspects: set[int] = set()

    def check(self) -> None:
        for index, process in enumerate(self._processes):
            if (status := process.poll()) is not None:
                log.warning("a local worker ended with status %d; starting another", status)
                _release(process)
                self._processes[index] = self._start(self._regions[index])
        self._kill_frozen()

    def stop(self) -> None:
        for process in self._processes:
            _release(process)
        for process in self._processes:
            try:
                process.wait(self._service.settings.drain_seconds + _EXIT_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def _start(self, region: str) -> subprocess.Popen[bytes]:
        command = [*self._command, "--region", region]
        # It drains when this pipe closes, so also if the server is killed.
        return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)

    def _kill_frozen(self) -> None:
        """On SQLite, a worker frozen inside a transaction would hold up everything."""
        database, lease = self._service.database, self._service.settings.lease_seconds
        query = sa.select(workers.c.pid).where(
            workers.c.host == socket.gethostname(), workers.c.started_at >= self._since
        )
        last_seen = sa.func.max(workers.c.seen_at)
        query = query.group_by(workers.c.pid).having(
            last_seen < database.now - _SILENT_LEASES * lease
        )
        suspects, self._suspects = self._suspects, set()
        with database.read() as connection:
            self._suspects = set(connection.scalars(query))
        for process in self._processes:
            if process.pid in suspects & self._suspects:
                log.warning("a local worker is frozen; killing it")
                process.kill()


def _release(process: subprocess.Popen[bytes]) -> None:
    if process.stdin:
        process.stdin.close()
