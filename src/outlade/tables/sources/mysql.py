"""MySQL and MariaDB: an unbuffered cursor that converts nothing."""

import re
import socket
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, unquote, unquote_to_bytes, urlsplit

import pymysql
from pymysql.constants import CLIENT
from pymysql.converters import encoders
from pymysql.cursors import SSCursor

from outlade.config.sql import bad_url, has_own_limit, not_a_query
from outlade.errors import InputError, OutladeError, OutsideError
from outlade.evidence.manifest import Notice
from outlade.tables.sources import base
from outlade.tables.sources.base import Pulse, Query, Reading
from outlade.tables.sources.loose import Fetch, Rows, read_loosely
from outlade.tables.sources.mysql_parameters import bound, refuse_misread
from outlade.tables.sources.mysql_values import candidates, is_single_float, may_be_json

_WARNINGS_KEPT = 65_535
# The server's own values for these can shift times, cut text or drop rows without an error.
_SETTINGS = (
    "set names utf8mb4, time_zone = '+00:00', group_concat_max_len = 1073741824,"
    " net_write_timeout = 600, sql_mode = replace(@@sql_mode, 'NO_BACKSLASH_ESCAPES', '')",
    # With these, the answer to any SET says what kinds of table the transaction has read.
    "set session_track_transaction_info = 'STATE', session_track_state_change = on,"
    f" max_error_count = {_WARNINGS_KEPT}",
    "set session transaction isolation level repeatable read, read only",
)
_ALL_ROWS = 2**64 - 1
_URL_SETTINGS = {"unix_socket", "ssl_ca", "ssl_cert", "ssl_key", "charset", "snapshot"}
# From SESSION_TRACK_TRANSACTION_STATE: R once a transactional table was read, r for any other.
_TRANSACTION_STATE = re.compile(rb"\x05\t\x08([\w]{8})")

# Error numbers, from the servers' "Error Reference" pages.
_PASSING = {1040, 1053, 1158, 1159, 1160, 1161, 1205, 1213, 1317, 1412, 1927, 2006, 2013, 4031}
_SERVER_FAULTS = {1021, 1030, 1037, 1038, 1041, 1114, 1194}
_TIMEOUTS = {1969, 3024}
_READ_ONLY = 1792
_ABOUT_THE_QUERY = {1044, 1052, 1054, 1055, 1060, 1064, 1142, 1143, 1146, 1305, 1356}
_CUT_SHORT = {1256, 1260, 1301, 1931, 4186}


class MysqlSession:
    def __init__(self, url: str) -> None:
        self._settings = _settings(url)
        self._may_be_partial = self._settings.pop("snapshot", None) == "partial"
        self._connection, self._socket = _connect(self._settings)
        self._is_mariadb = "mariadb" in self._connection.get_server_info().lower()
        # The default collations would give acme the rows of Acme, and of acme with a space added.
        self._collation = "utf8mb4_nopad_bin" if self._is_mariadb else "utf8mb4_0900_bin"
        self._cursor = self._connection.cursor(SSCursor)
        # The driver blocks, so it runs beside the thread that keeps the pulse.
        self._driver = ThreadPoolExecutor(1)
        self._pulse: Pulse = lambda: None
        self._prepared = self._querying = False
        self._queries, self._state = 0, b""

    def begin(self, timeout_seconds: float | None, pulse: Pulse) -> None:
        self._pulse, self._queries = pulse, 0
        statements = [] if self._prepared else list(_SETTINGS)
        # The pulse stops the query first. This is for a client that died.
        seconds = round(timeout_seconds + 1) if timeout_seconds else 0
        if self._is_mariadb:
            statements.append(f"set max_statement_time = {seconds}")
        else:
            statements.append(f"set max_execution_time = {seconds * 1000}")
        self._run(*statements, "start transaction with consistent snapshot, read only")
        self._prepared = True

    def read(self, query: Query) -> Iterator[Reading]:
        self._queries += 1
        statement = bound(query, self._collation, self._warnings_of)
        # A query's own LIMIT outranks ours, so only one without it can be tried for its columns.
        limited = has_own_limit(query.sql, "mysql")
        self._start(statement, query.limit if limited else 0)
        # The public description lacks the character set, which tells text from binary.
        fields = self._cursor._result.fields
        choice = base.choose_columns([field.name for field in fields], query.columns)
        kept = [fields[position] for position in choice.positions]
        if rounds := any(map(is_single_float, kept)):
            statement = _with_whole_floats(statement, fields, limited)
        suspects = [field for field in kept if self._is_mariadb and may_be_json(field)]
        if rounds or suspects or not limited:
            self._finish()
            self._check_instant(statement, query)
            suspects = list(filter(self._is_declared_json, suspects))
            self._start(statement, query.limit)
        options = [
            candidates(name, field, is_declared_json=field in suspects)
            for name, field in zip(choice.names, kept, strict=True)
        ]
        again = partial(self._start, statement, query.limit)
        for reading in read_loosely(choice, options, self._fetch, again, query.limit):
            yield reading
            self._finish()
            warnings = self._warnings()
            refuse_misread(query, (text for _, text in warnings))
            reading.notices.extend([*_notices(warnings), *self._check_instant(statement, query)])

    def end(self) -> None:
        self._run("rollback")

    def close(self) -> None:
        if self._querying:
            self._kill()
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RD)  # Wakes the driver's thread.
        self._driver.shutdown()
        if self._cursor._result is not None:
            # Otherwise the driver reads every remaining row before it lets go.
            self._cursor._result.unbuffered_active = False
        self._connection.close()
        self._socket.close()

    def _is_declared_json(self, field: Any) -> bool:
        """MariaDB's JSON is a LONGTEXT with a check, which only its table's definition shows."""
        table = f"{_name(field.db.decode())}.{_name(field.org_table)}"
        try:
            self._start(f"show create table {table}", None)
        except InputError:  # It is a derived table, or the user may read only some of its columns.
            return False
        definition = self._fetch(1)[0][1].decode(errors="replace")
        self._finish()
        return f"json_valid({_name(field.org_name)})" in definition

    def _start(self, statement: str, limit: int | None) -> Fetch:
        self._run(f"set sql_select_limit = {_ALL_ROWS if limit is None else limit}")
        self._querying = True
        self._call(self._cursor.execute, statement)
        if not self._cursor.description:
            raise not_a_query("The statement returns no columns.")
        return self._fetch

    def _fetch(self, count: int) -> Rows:
        rows: Rows = self._call(self._cursor.fetchmany, count)
        return rows

    def _finish(self) -> None:
        while self._fetch(1024):
            pass
        self._querying = False

    def _kill(self) -> None:
        with suppress(OutladeError, pymysql.Error):
            other, its_socket = _connect(self._settings, seconds=2)
            with closing(its_socket), closing(other):
                other.query(f"kill {self._connection.thread_id()}")

    def _warnings(self) -> list[tuple[int, str]]:
        """Those of the statement just finished, which MySQL forgets at the next one."""
        if not self._cursor.warning_count:
            return []
        self._call(self._cursor.execute, f"show warnings limit {_WARNINGS_KEPT}")
        rows = self._call(self._cursor.fetchall)
        return [(int(number), text.decode(errors="replace")) for _, number, text in rows]

    def _warnings_of(self, statement: str, limit: int | None) -> list[str]:
        try:
            self._start(statement, limit)
            self._finish()
        except InputError:  # A function such as uuid_to_bin() refuses a value that is on trial.
            return []
        return [text for _, text in self._warnings()]

    def _check_instant(self, statement: str, query: Query) -> list[Notice]:
        """No snapshot covers a table such as MyISAM's. One statement locks all that it reads."""
        self._run("set sql_select_limit = default")
        if b"r" not in self._state or query.limit == 0:
            return []
        if self._queries == 1 and b"R" in self._state and not self._may_be_partial:
            # Taking the snapshot counts as a read, so see what the statement does without it.
            self._run("start transaction read only")
            self._warnings_of(statement, 0)
            self._run("set sql_select_limit = default")
        if self._queries == 1 and b"R" not in self._state:
            return []
        message = (
            "A table that has no transactions (MyISAM, Aria, MEMORY) is read with other tables,"
            " so the rows may not all be of one instant."
        )
        if self._may_be_partial:
            return [Notice("not_one_instant", message)]
        raise InputError(
            "not_one_instant",
            message,
            "Convert it to InnoDB. If nothing writes to it, add ?snapshot=partial to the URL.",
        )

    def _run(self, *statements: str) -> None:
        def run() -> None:
            for statement in statements:
                self._connection.query(statement)
                if state := _TRANSACTION_STATE.search(self._connection._result.message):
                    self._state = state[1]

        self._call(run)

    def _call[Outcome](self, function: Callable[..., Outcome], *arguments: object) -> Outcome:
        future = self._driver.submit(function, *arguments)
        while wait([future], base.PULSE_SECONDS).not_done:
            self._pulse()
        self._pulse()
        try:
            return future.result()
        except pymysql.Error as error:
            raise _explain(error) from None


def _notices(warnings: list[tuple[int, str]]) -> Iterator[Notice]:
    """The server only warns when it cuts a value short or puts NULL in its place."""
    for number, text in sorted(dict(reversed(warnings)).items()):
        reason = base.without_values(text).rstrip(".")
        if number in _CUT_SHORT:
            raise OutsideError(
                "value_cut",
                f"The database cut the result short: {reason}.",
                "Raise the server's limit that it names, or ask for smaller values.",
            )
        yield Notice("source_warning", f"The database warned: {reason} ({number}).")


def _settings(url: str) -> dict[str, Any]:
    try:
        parts = urlsplit(url)
        port = parts.port or 3306
    except ValueError:
        raise bad_url("Its host or port cannot be read") from None
    extra: dict[str, Any] = dict(parse_qsl(parts.query))
    if "@" in parts.path + parts.fragment or not extra.keys() <= _URL_SETTINGS:
        raise bad_url(f"After the database, it may only set {', '.join(sorted(_URL_SETTINGS))}")
    return {
        **extra,
        "host": parts.hostname or "localhost",
        "port": port,
        "user": unquote(parts.username or "") or None,
        "password": unquote_to_bytes(parts.password or ""),
        "database": unquote(parts.path.lstrip("/")) or None,
        "charset": "utf8mb4",
        "ssl_verify_identity": "ssl_ca" in extra,
    }


def _connect(
    settings: dict[str, Any], seconds: float = base.CONNECT_SECONDS
) -> tuple[Any, socket.socket]:
    """The connection, and a second handle on its socket."""
    try:
        connection = pymysql.connect(
            **settings,
            client_flag=CLIENT.SESSION_TRACK,
            conv=encoders,
            use_unicode=False,
            autocommit=None,
            program_name="outlade",
            connect_timeout=seconds,
            read_timeout=seconds,
        )
    except (pymysql.Error, OSError) as error:
        raise base.unreachable(str(error.args[-1])) from None
    # That limit was for a server that never says hello. A query may be silent for long.
    connection._read_timeout = None
    own = connection._sock
    return connection, socket.fromfd(own.fileno(), own.family, own.type)


def _with_whole_floats(statement: str, fields: Sequence[Any], limited: bool) -> str:
    """The server prints six digits of a FLOAT, and all of a DOUBLE."""
    names = [f"c{position}" for position in range(len(fields))]
    shown = [f"{n} * 1e0" if is_single_float(f) else n for n, f in zip(names, fields, strict=True)]
    # Without a LIMIT the server would ignore the inner query's ORDER BY.
    inner = statement if limited else f"{statement} limit {_ALL_ROWS}"
    table = f"outlade_query({', '.join(names)})"
    return f"with {table} as ({inner}) select {', '.join(shown)} from outlade_query"


def _name(text: str) -> str:
    return f"`{text.replace('`', '``')}`"


def _explain(error: Any) -> OutladeError:
    number, reason = error.args[0], str(error.args[-1])
    if number in _PASSING or not isinstance(number, int) or not number:
        return base.interrupted(reason or "the connection is closed")
    if number in _TIMEOUTS:
        return base.timed_out()
    if number in _SERVER_FAULTS:
        return base.source_failed(reason)
    if number == _READ_ONLY:
        return not_a_query("The query tries to write.")
    return base.bad_query(reason if number in _ABOUT_THE_QUERY else base.without_values(reason))
