"""A throwaway PostgreSQL server on loopback."""

import os
import shutil
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support.tools import free_port, run_tool

PASSWORD = "s3cret-of-the-test-server"


class Postgres:
    def __init__(self, folder, *, durable):
        self.folder = folder
        self.port = free_port()
        self._durable = durable
        # PostgreSQL refuses to run as root.
        self._run_as = {"user": "nobody"} if os.geteuid() == 0 else {}

    def initialise(self):
        if self._run_as:
            shutil.chown(self.folder, "nobody")
        secret = self.folder / "password"
        secret.write_text(PASSWORD)
        secret.chmod(0o644)
        self._run(
            "initdb",
            *("--username=outlade", f"--pwfile={secret}", "--auth=password"),
            *("--encoding=UTF8", "--no-locale", "--no-sync"),
        )

    def start(self):
        settings = (
            f"-c listen_addresses=127.0.0.1 -c port={self.port} -c unix_socket_directories="
            f" -c max_connections=300 -c fsync={'on' if self._durable else 'off'}"
        )
        self._run("pg_ctl", "start", "--wait", f"--log={self.folder / 'log'}", "-o", settings)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def url(self, database="postgres"):
        return f"postgresql://outlade:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def create_database(self):
        """The URL of a new, empty database."""
        name = f"db_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"create database {name}")
        return self.url(name)

    def _run(self, program, *arguments):
        data = f"--pgdata={self.folder / 'data'}"
        run_tool(program, data, *arguments, cwd=self.folder, **self._run_as)


@contextmanager
def running_postgres(*, durable=False):
    with tempfile.TemporaryDirectory(prefix="outlade-postgres-") as folder:
        server = Postgres(Path(folder), durable=durable)
        server.initialise()
        server.start()
        try:
            yield server
        finally:
            server.stop()
