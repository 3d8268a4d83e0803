"""The table of sources, and the connections that are open to one."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module

from outlade.config.sql import Dialect, dialect_of
from outlade.errors import PassingError
from outlade.tables.sources.base import PULSE_SECONDS, Pulse, Session

# A driver is imported only when its source is used.
_SESSIONS: dict[Dialect, tuple[str, str]] = {
    "postgresql": ("outlade.tables.sources.postgres", "PostgresSession"),
    "mysql": ("outlade.tables.sources.mysql", "MysqlSession"),
    "sqlite": ("outlade.tables.sources.sqlite", "SqliteSession"),
}


class Source:
    """Keeps connections for reuse, never more than `max_connections`. Threads may share it."""

    def __init__(
        self,
        connect: Callable[[], Session],
        *,
        max_connections: int = 1,
        timeout_seconds: float | None = None,
        repeatable: bool = True,
    ) -> None:
        self.timeout_seconds = timeout_seconds
        self.repeatable = repeatable
        """Whether its rows can be read a second time, after a failure."""
        self._connect = connect
        self._free = threading.Semaphore(max_connections)
        self._idle: list[Session] = []

    @contextmanager
    def transaction(self, timeout_seconds: float | None, pulse: Pulse) -> Iterator[Session]:
        while not self._free.acquire(timeout=PULSE_SECONDS):
            pulse()
        try:
            session = self._begin(timeout_seconds, pulse)
            with _closed_on_error(session):
                yield session
                session.end()
            self._idle.append(session)
        finally:
            self._free.release()

    def close(self) -> None:
        """Disconnect what is idle. The source can still be used afterwards."""
        while session := self._take_idle():
            session.close()

    def _begin(self, timeout_seconds: float | None, pulse: Pulse) -> Session:
        while True:
            idle = self._take_idle()
            session = idle or self._connect()
            try:
                with _closed_on_error(session):
                    session.begin(timeout_seconds, pulse)
                return session
            except PassingError:
                # The server may have dropped a connection while it lay idle.
                if idle is None:
                    raise

    def _take_idle(self) -> Session | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None


def database(url: str, *, max_connections: int = 1, timeout_seconds: float | None = None) -> Source:
    """Nothing is opened until the first capture."""
    module, name = _SESSIONS[dialect_of(url)]
    return Source(
        lambda: getattr(import_module(module), name)(url),
        max_connections=max_connections,
        timeout_seconds=timeout_seconds,
    )


def arrow_stream(data: object) -> Source:
    from outlade.tables.sources.arrow import ArrowSession

    return Source(lambda: ArrowSession(data), repeatable=False)


@contextmanager
def _closed_on_error(session: Session) -> Iterator[None]:
    try:
        yield
    except BaseException:
        session.close()
        raise
