"""Throwaway MariaDB and MySQL servers on loopback."""

import os
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pymysql

from tests.support.tools import ROOT, free_port, run_tool, tool

PASSWORD = "s3cret-of-the-test-mysql"
SERVERS = ("mariadb", "mysqld")
"""The names of their fixtures."""

_SMALL = ("--innodb-buffer-pool-size=32M", "--skip-innodb-doublewrite")


class Server:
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
    with _data_folder() as (folder, options):
        options += ["--innodb-log-file-size=4M"]
        run_tool("mariadb-install-db", *options, "--skip-test-db")
        yield from _serve(tool("mariadbd"), folder, options)


@contextmanager
def running_mysql():
    # Not from the search path, where MariaDB also answers to this name.
    program = tool(ROOT / ".tools" / "bin" / "mysqld")
    with _data_folder() as (folder, options):
        options += ["--innodb-redo-log-capacity=8M", "--skip-log-bin", "--mysqlx=off"]
        options += ["--skip-performance-schema", "--innodb-flush-method=nosync"]
        run_tool(program, *options, "--initialize-insecure")
        yield from _serve(program, folder, options)


@contextmanager
def _data_folder():
    with tempfile.TemporaryDirectory(prefix="outlade-mysql-") as name:
        options = ["--no-defaults", f"--datadir={name}/data", *_SMALL]
        # Either server runs as root only when told to.
        yield Path(name), options + ["--user=root"] * (os.geteuid() == 0)


def _serve(program, folder, options):
    (folder / "init.sql").write_text(
        f"create user outlade@'127.0.0.1' identified by '{PASSWORD}';\n"
        "grant all on *.* to outlade@'127.0.0.1';\n"
    )
    server = Server(free_port())
    options += [
        *("--bind-address=127.0.0.1", f"--port={server.port}", "--skip-name-resolve"),
        *(f"--socket={folder / 'socket'}", f"--init-file={folder / 'init.sql'}"),
        *(f"--log-error={folder / 'log'}", "--innodb-flush-log-at-trx-commit=0"),
    ]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([program, *options], **quiet) as process:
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
    raise RuntimeError(f"The server did not start:\n{log.read_text()}")
