"""Connections and transactions on the job database, and its migration."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from outlade.errors import InputError, PassingError

MIGRATIONS = Path(__file__).with_name("migrations")
_WAIT_SECONDS = 30
# The queues try for SQLite's lock less often than a request, which therefore tends to get it first.
_QUEUES_PAUSE = 0.001
_MIGRATION_LOCK = 0x6F75746C61646501
_MOVED = 1
# A machine that vanishes closes no connection, and the system's own patience is hours.
_KEEPALIVE = {
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": _WAIT_SECONDS * 1000,
}
_EPOCH_SQL = {
    "sqlite": "((julianday('now') - 2440587.5) * 86400.0)",
    "postgresql": "cast(extract(epoch from clock_timestamp()) as double precision)",
}


class Database:
    def __init__(self, url: sa.URL, *, idle_seconds: float) -> None:
        """PostgreSQL ends a transaction idle for `idle_seconds`, as a frozen worker's would be."""
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.url = url if self.is_sqlite else url.set(drivername="postgresql+psycopg")
        self._idle_seconds = idle_seconds
        self.now = sa.literal_column(_EPOCH_SQL[self.url.get_backend_name()], sa.Double)
        """The database's own clock, on which all machines agree."""
        if self.is_sqlite:
            self._readers = self._sqlite_engine(None, _WAIT_SECONDS, pool_size=8, max_overflow=-1)
            # One connection: this process's writers wait in line, not in SQLite's busy handler.
            self._writers = self._sqlite_engine(None, 0, pool_size=1, max_overflow=0)
        else:
            self._readers = self._postgres_engine(isolation_level="AUTOCOMMIT")
            self._writers = self._postgres_engine(isolation_level="READ COMMITTED")

    def queue_engine(self) -> sa.Engine:
        """For DBOS, whose own writes need no sync: losing one only repeats a fenced step."""
        if self.is_sqlite:
            engine = self._sqlite_engine("IMMEDIATE", 0, pool_size=4, max_overflow=-1)
            sa.event.listen(engine, "do_execute", _execute_when_free)
            sa.event.listen(engine, "do_executemany", _execute_many_when_free)
            return engine
        return self._postgres_engine()

    def close(self) -> None:
        self._readers.dispose()
        self._writers.dispose()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Each statement sees what was committed before it."""
        with database_errors(), self._readers.connect() as connection:
            yield connection

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[sa.Connection]:
        """One transaction. Do no other I/O inside it: on SQLite it holds the only write lock."""
        with database_errors(), self._writers.begin() as connection:
            if self.is_sqlite:
                _begin_immediate(connection.connection.driver_connection, durable)
            elif not durable:
                connection.exec_driver_sql("set local synchronous_commit = off")
            yield connection

    def insert(self, table: sa.Table) -> Any:
        """An INSERT with `on_conflict_do_nothing` and `on_conflict_do_update`."""
        from sqlalchemy.dialects import postgresql, sqlite

        return (sqlite if self.is_sqlite else postgresql).insert(table)

    def scrub(self) -> None:
        """Rewrite SQLite's files, in whose log and half-empty pages deleted text lingers."""
        if not self.is_sqlite:
            return
        with self.read() as connection:
            connection.exec_driver_sql("vacuum")
            # It gives up at once while another checkpoint runs, as one does after so large a write.
            deadline = time.monotonic() + _WAIT_SECONDS
            while connection.exec_driver_sql("pragma wal_checkpoint(truncate)").one()[0]:
                if time.monotonic() > deadline:
                    raise _unavailable()
                time.sleep(0.01)

    def stays_locked(self, seconds: float) -> bool:
        """Whether SQLite's write lock is not to be had within this time."""
        path = str(self.url.database)
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as own:
            try:
                _when_free(own.execute, "begin immediate", seconds=seconds)
            except sqlite3.OperationalError as error:
                return _is_busy(error)
        return False

    def close_for_move(self) -> bool:
        """Keep every other process out of a SQLite database. True if an earlier move did."""
        self.close()
        with database_errors(), closing(sqlite3.connect(str(self.url.database), timeout=1)) as own:
            try:
                # SQLite leaves its write-ahead log only if no other connection is open.
                own.executescript("pragma locking_mode = exclusive; pragma journal_mode = delete")
            except sqlite3.OperationalError:
                raise InputError(
                    "cannot_move",
                    "A server, worker or command still has the job database open.",
                    "Stop it, then run the move again.",
                ) from None
            earlier = own.execute("pragma user_version").fetchone()[0]
            own.execute(f"pragma user_version = {_MOVED}")
        return bool(earlier == _MOVED)

    def reopen_after_move(self) -> None:
        with self.write() as connection:
            connection.exec_driver_sql("pragma user_version = 0")

    def migrate(self, *, moving: bool = False) -> None:
        """Bring the schema up to date. Of several servers that start together, one does it."""
        latest = max(path.name[:4] for path in MIGRATIONS.glob("versions/[0-9]*.py"))
        with self.read() as connection:
            current = _revision(connection)
            if self.is_sqlite and not moving:
                _refuse_moved(connection)
        if current > latest:
            raise InputError(
                "database_too_new",
                "A later version of Outlade has changed the job database.",
                "Upgrade this installation too.",
            )
        if current < latest:
            self._upgrade()

    def _upgrade(self) -> None:
        from alembic import command
        from alembic.config import Config

        settings = Config()
        settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        with self._without_cascades(), self.write() as connection:
            if not self.is_sqlite:
                connection.exec_driver_sql("set local idle_in_transaction_session_timeout = '5min'")
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            settings.attributes["connection"] = connection
            command.upgrade(settings, "head")

    @contextmanager
    def _without_cascades(self) -> Iterator[None]:
        """SQLite alters a table by dropping it, which would empty those that refer to it."""
        if self.is_sqlite:
            with database_errors(), self._writers.connect() as only_writer:
                only_writer.exec_driver_sql("pragma foreign_keys = off")
        try:
            yield
        finally:
            self._writers.dispose()

    def _sqlite_engine(self, isolation: str | None, busy_seconds: int, **pool: int) -> sa.Engine:
        engine = sa.create_engine(
            self.url,
            connect_args={"isolation_level": isolation, "timeout": _WAIT_SECONDS},
            hide_parameters=True,
            pool_timeout=_WAIT_SECONDS,
            pool_use_lifo=True,
            **pool,
        )

        @sa.event.listens_for(engine, "connect")
        def prepare(connection: sqlite3.Connection, record: object) -> None:
            _when_free(connection.execute, "pragma journal_mode = wal").fetchall()
            connection.executescript(
                "pragma foreign_keys = on; pragma secure_delete = on; pragma synchronous = normal;"
                f"pragma busy_timeout = {busy_seconds * 1000}"
            )

        return engine

    def _postgres_engine(self, **options: Any) -> sa.Engine:
        engine = sa.create_engine(
            self.url,
            connect_args={"connect_timeout": 10, "application_name": "outlade", **_KEEPALIVE},
            hide_parameters=True,
            pool_size=5,
            max_overflow=10,
            pool_timeout=_WAIT_SECONDS,
            pool_use_lifo=True,
            pool_pre_ping=True,
            **options,
        )

        @sa.event.listens_for(engine, "connect")
        def prepare(connection: Any, record: object) -> None:
            milliseconds = int(self._idle_seconds * 1000)
            connection.execute(f"set idle_in_transaction_session_timeout = {milliseconds}")
            connection.commit()

        return engine


@contextmanager
def database_errors() -> Iterator[None]:
    """Turn an outage into our own error, whose text holds no address."""
    try:
        yield
    except (sa.exc.OperationalError, sa.exc.TimeoutError, sqlite3.OperationalError) as error:
        raise _unavailable() from error
    except sa.exc.DBAPIError as error:
        if error.connection_invalidated:
            raise _unavailable() from error
        raise


def _unavailable() -> PassingError:
    return PassingError(
        "database_unavailable",
        "The job database is out of reach, busy or full.",
        "Try again shortly. If it lasts, check the database and its disk.",
    )


def _refuse_moved(connection: sa.Connection) -> None:
    if connection.exec_driver_sql("pragma user_version").scalar() == _MOVED:
        raise InputError(
            "installation_moved",
            "This embedded installation is being moved to PostgreSQL, or has been.",
            "Use the new settings. If the move broke off, run `outlade move` again.",
        )


def _revision(connection: sa.Connection) -> str:
    if not sa.inspect(connection).has_table("alembic_version"):
        return ""
    return str(connection.exec_driver_sql("select version_num from alembic_version").scalar() or "")


def _begin_immediate(connection: Any, durable: bool) -> None:
    connection.execute(f"pragma synchronous = {'full' if durable else 'normal'}")
    _when_free(connection.execute, "begin immediate")


def _execute_when_free(cursor: Any, statement: str, parameters: Any, context: object) -> bool:
    return bool(_when_free(cursor.execute, statement, parameters, pause=_QUEUES_PAUSE))


def _execute_many_when_free(cursor: Any, statement: str, parameters: Any, context: object) -> bool:
    return bool(_when_free(cursor.executemany, statement, parameters, pause=_QUEUES_PAUSE))


def _when_free(
    execute: Callable[..., sqlite3.Cursor],
    *statement: object,
    seconds: float = _WAIT_SECONDS,
    pause: float = 0.0001,
) -> sqlite3.Cursor:
    """SQLite's own handler sleeps for up to 100 ms between tries, and not at all for some locks."""
    started = time.monotonic()
    while True:
        try:
            return execute(*statement)
        except sqlite3.OperationalError as error:
            waited = time.monotonic() - started
            if not _is_busy(error) or waited > seconds:
                raise
            time.sleep(pause + min(waited / 10, 0.02))


def _is_busy(error: sqlite3.OperationalError) -> bool:
    return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
