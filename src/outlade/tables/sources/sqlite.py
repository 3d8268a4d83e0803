"""SQLite, opened read-only, with an authorizer that lets a query do nothing but read."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

from outlade.config.parameters import Untyped, parameter_json, parameter_text
from outlade.config.sql import Placeholder, bad_url, not_a_query, split_query
from outlade.errors import InputError, OutladeError
from outlade.tables.sources import base
from outlade.tables.sources.base import Pulse, Query, Reading
from outlade.tables.sources.loose import DATE, Fetch, Rows, read_loosely
from outlade.tables.sources.sqlite_values import candidates
from outlade.tables.text import JSON_NUMBER

_READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
    # A query can reach only pragmas that change nothing. Full-text tables use one.
    sqlite3.SQLITE_PRAGMA,
}
_STEPS_PER_PULSE = 200_000
_PASSING = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL)
_BROKEN = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
_ORDERING = ("<", "<=", ">", ">=")


class SqliteSession:
    def __init__(self, url: str) -> None:
        self._path = _path_of(url)
        self._identity = _identity(self._path)
        self._pulse: Pulse = lambda: None
        self._stopped: BaseException | None = None
        self._schema_version = -1
        self._declared: dict[tuple[str, int | None], dict[int, str]] = {}
        with self._errors():
            self._connection = sqlite3.connect(
                f"{self._path.absolute().as_uri()}?mode=ro",
                uri=True,
                isolation_level=None,
                check_same_thread=False,
            )
        self._connection.set_progress_handler(self._must_stop, _STEPS_PER_PULSE)
        self._connection.create_collation("outlade_instant", _compare_instants)

    def begin(self, timeout_seconds: float | None, pulse: Pulse) -> None:
        self._pulse = pulse
        if _identity(self._path) != self._identity:
            raise base.interrupted("its file was replaced")
        with self._errors():
            self._connection.execute("begin")
            # The first read fixes the instant that the transaction sees.
            ((version,),) = self._connection.execute("pragma main.schema_version")
        if version != self._schema_version:
            self._schema_version = version
            self._declared.clear()

    def read(self, query: Query) -> Iterator[Reading]:
        values: list[object] = []
        statement = query.bound("sqlite", lambda place, value: _mark(place, value, values))
        shape = query.sql, query.count_up_to
        if shape not in self._declared:
            self._declared[shape] = self._declared_types(query)
        declared = self._declared[shape]
        cursor = self._connection.cursor()

        def fetch(count: int) -> Rows:
            self._pulse()
            with self._errors():
                return cursor.fetchmany(count)

        def run() -> Fetch:
            with self._errors():
                cursor.execute(statement, values)
            return fetch

        self._connection.set_authorizer(_authorize)
        self._refuse_days_beside_numbers(query)
        running = run()
        choice = base.choose_columns([field[0] for field in cursor.description], query.columns)
        options = [
            candidates(name, declared.get(position, ""))
            for name, position in zip(choice.names, choice.positions, strict=True)
        ]
        yield from read_loosely(choice, options, running, run, query.limit)
        cursor.close()
        self._connection.set_authorizer(None)

    def end(self) -> None:
        with self._errors():
            self._connection.execute("rollback")

    def close(self) -> None:
        self._connection.close()

    def _declared_types(self, query: Query) -> dict[int, str]:
        """Python's driver hides them, but a temporary view shows them."""
        blank = query.bound("sqlite", lambda p, _: f"{p.membership} ()" if p.membership else "null")
        try:
            self._connection.execute(f"create temp view outlade_query as {blank}")
            fields = self._connection.execute("pragma temp.table_info(outlade_query)").fetchall()
        except sqlite3.Error, UnicodeError:
            fields = []  # Running the query itself gives the better message.
        with self._errors():
            self._connection.execute("drop view if exists temp.outlade_query")
        return {field[0]: field[2] for field in fields}

    def _refuse_days_beside_numbers(self, query: Query) -> None:
        """SQLite puts every number before every text, so the comparison would filter nothing."""
        for piece in split_query(query.sql, "sqlite"):
            if isinstance(piece, str) or not _is_day(query.values[piece.name]):
                continue
            met = piece.comparison and self._first_compared(query, piece, piece.comparison.operand)
            if isinstance(met, int | float):
                raise InputError(
                    "bad_parameter",
                    f"The query compares :{piece.name}, a date or time, with numbers.",
                    f"If they are Unix times in seconds, write unixepoch(:{piece.name}).",
                )

    def _first_compared(self, query: Query, placeholder: Placeholder, operand: str) -> object:
        """A trial of the query, which stops at the first value that meets this placeholder."""
        values: list[object] = []
        met: list[object] = []

        def meet(value: object) -> None:
            met.append(value)
            raise StopIteration

        def write(place: Placeholder, value: object) -> str:
            if place != placeholder:
                return _mark(place, value, values)
            # Zero says as little as null: `coalesce(day, 0)` puts it among days that are text.
            return f"iif({operand}, outlade_meet({operand}), null)"

        self._connection.create_function("outlade_meet", 1, meet)
        with self._errors():
            try:
                self._connection.execute(query.bound("sqlite", write), values).fetchone()
            except sqlite3.Error as error:  # Otherwise the query itself gives the better message.
                if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_INTERRUPT:
                    raise
        return met[0] if met else None

    def _must_stop(self) -> bool:
        try:
            self._pulse()
        except BaseException as reason:  # SQLite would swallow it.
            self._stopped = reason
            return True
        return False

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_INTERRUPT:
                # With no reason of ours, a signal arrived just as the handler was entered.
                raise self._stopped or KeyboardInterrupt from None
            raise _explain(error, code, self._path) from None


def _path_of(url: str) -> Path:
    if "://" not in url:
        return Path(url).expanduser()
    if ":///" not in url:
        raise bad_url("Write sqlite:///relative.db or sqlite:////absolute/path.db")
    return Path(url.split(":///", 1)[1]).expanduser()


def _identity(path: Path) -> int:
    if not path.is_file():
        raise InputError(
            "no_database",
            f"There is no SQLite file at {path}.",
            "Check the path. For a server, give a postgresql:// or mysql:// URL.",
        )
    return path.stat().st_ino


def _authorize(action: int, table: str | None, *_: str | None) -> int:
    # The first use of a table-valued function, such as json_each, asks to update the schema.
    registers = action == sqlite3.SQLITE_UPDATE and table == "sqlite_master"
    return sqlite3.SQLITE_OK if action in _READING or registers else sqlite3.SQLITE_DENY


def _mark(placeholder: Placeholder, value: object, values: list[object]) -> str:
    """The `?` marks for a value, which is added to `values`."""
    if placeholder.membership:
        items = base.listed(value)
        values += map(_bindable, items)
        return f"{placeholder.membership} ({', '.join('?' * len(items))})"
    values.append(_bindable(value))
    if isinstance(value, datetime):
        return "? collate outlade_instant"
    return "cast(? as numeric)" if _must_be_cast(placeholder, value) else "?"


def _is_day(value: object) -> bool:
    return isinstance(value, date) or (isinstance(value, str) and bool(re.match(DATE, value)))


def _compare_instants(left: str, right: str) -> int:
    """As text, `2026-03-01 23:00:00` would come before `2026-03-01T12:00:00Z`."""
    try:
        first, second = _instant(left), _instant(right)
    except ValueError:
        return (left > right) - (left < right)
    return (first > second) - (first < second)


def _instant(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _must_be_cast(placeholder: Placeholder, value: object) -> bool:
    """A column converts what it is compared with, but `sum(x) > '5'` is never true."""
    if not isinstance(value, Untyped) or not re.match(JSON_NUMBER, value):
        return isinstance(value, Decimal)
    operand, operator = ("", "", *placeholder.follows)[-2:]
    if operand == ")" and operator in (*_ORDERING, "=", "==", "<>", "!=", "between"):
        return True
    return operator in _ORDERING and isinstance(_bindable(value), str)


def _bindable(value: object) -> object:
    if isinstance(value, Untyped):
        # A number only if a text column would turn it back into what was typed: not 007 or 1.10.
        if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value):
            return int(value)
        is_float = re.fullmatch(r"-?[0-9.]{3,15}", value) and re.match(JSON_NUMBER, value)
        return float(value) if is_float and repr(float(value)) == value else str.__str__(value)
    if isinstance(value, list):
        return json.dumps(parameter_json(value))
    return parameter_text(value) if isinstance(value, date | Decimal) else value


def _explain(error: sqlite3.Error, code: int, path: Path) -> OutladeError:
    if code == sqlite3.SQLITE_AUTH:
        return not_a_query("The query tries to write.")
    if code == sqlite3.SQLITE_NOTADB:
        return InputError("no_database", f"{path} is not a SQLite database.", "Check the path.")
    if code in _PASSING:
        return base.interrupted(str(error))
    if code in _BROKEN:
        return base.source_failed(f"{path}: {error}")
    # The driver gives this error no code, and its text goes on to quote the value.
    if undecodable := re.match(r"Could not decode to UTF-8 column '(.*?)' with", str(error)):
        return base.not_unicode(undecodable[1])
    return base.bad_query(str(error))
