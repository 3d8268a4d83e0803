"""A throwaway MariaDB server on loopback."""

import os
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pymysql

from tests.support.tools import free_port, run_tool, tool

PASSWORD = "s3cret-of-the-test-mariadb"

_SMALL = ("--innodb-log-file-size=4M", "--innodb-buffer-pool-size=32M", "--skip-innodb-doublewrite")


class MariaDb:
    def __init__(self, port):
        self.port = port

    def connect(self, url=None):
        """A connection that commits each statement, to the database that `url` names."""
        return pymysql.connect(
            host="127.0.0.1",
            port=self.port,
            user="outlade",
            password=PASSWORD,
            database=url and url.rpartition("/")[2],
            autocommit=True,
            ssl_disabled=True,
        )

    def create_database(self):
        """The URL of a new, empty database."""
        name = f"db_{uuid.uuid4().hex}"
        with self.connect() as connection:
            connection.query(f"create database {name} character set utf8mb4 collate utf8mb4_bin")
        return f"mysql://outlade:{PASSWORD}@127.0.0.1:{self.port}/{name}"


@contextmanager
def running_mariadb():
    with tempfile.TemporaryDirectory(prefix="outlade-mariadb-") as name:
        folder = Path(name)
        # MariaDB runs as root only when told to.
        options = ["--no-defaults", f"--datadir={folder / 'data'}", *_SMALL]
        options += ["--user=root"] if os.geteuid() == 0 else []
        run_tool("mariadb-install-db", *options, "--skip-test-db")
        (folder / "init.sql").write_text(
            f"grant all on *.* to outlade@'127.0.0.1' identified by '{PASSWORD}';\n"
        )
        server = MariaDb(free_port())
        options += [
            *("--bind-address=127.0.0.1", f"--port={server.port}", "--skip-name-resolve"),
            *(f"--socket={folder / 'socket'}", f"--init-file={folder / 'init.sql'}"),
            *(f"--log-error={folder / 'log'}", "--innodb-flush-log-at-trx-commit=0"),
        ]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([tool("mariadbd"), *options], **quiet) as process:
            try:
                _wait_for(server, process, folder / "log")
                yield server
            finally:
                process.kill()


def _wait_for(server, process, log):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return server.connect().close()
        except pymysql.OperationalError:
            time.sleep(0.05)
    raise RuntimeError(f"MariaDB did not start:\n{log.read_text()}")
