"""PostgreSQL: COPY as CSV, parsed by Arrow, so that every value arrives as the server spells it."""

import re
import selectors
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg
import pyarrow as pa
from psycopg import pq, sql
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq.abc import PGresult

from outlade.config.sql import Placeholder, bad_url, not_a_query
from outlade.errors import OutladeError
from outlade.evidence.manifest import Notice
from outlade.tables.parallel import map_ahead
from outlade.tables.sources import base
from outlade.tables.sources.base import Pulse, Query, Reading
from outlade.tables.sources.postgres_values import BUILT_IN, CHUNK_START, Decoder, TypeInfo

# A role or database can change each of these, and with it the values. They are set for the
# transaction alone, which is all that a pooler such as PgBouncer keeps together.
_BEGIN = """
begin isolation level repeatable read read only;
select pg_catalog.set_config('timezone', 'UTC', true),
       pg_catalog.set_config('datestyle', 'ISO, YMD', true),
       pg_catalog.set_config('intervalstyle', 'iso_8601', true),
       pg_catalog.set_config('extra_float_digits', '3', true),
       pg_catalog.set_config('bytea_output', 'hex', true),
       pg_catalog.set_config('client_encoding', 'UTF8', true),
       pg_catalog.set_config('standard_conforming_strings', 'on', true),
       pg_catalog.set_config('synchronize_seqscans', 'off', true)
"""
# A domain is its base type. `box` is the one type whose arrays are not separated by commas.
_RESOLVE_TYPE = """
with recursive chain(oid, is_array, depth) as (
    select {}::oid, false, 0
    union all
    select coalesce(nullif(typbasetype, 0), typelem), is_array or typbasetype = 0, depth + 1
    from chain join pg_catalog.pg_type using (oid)
    where typbasetype <> 0
       or (typoutput = 'pg_catalog.array_out'::regproc and typdelim = ',' and not is_array)
)
select oid, is_array from chain order by depth desc limit 1
"""
# The server sends 8 KiB at a time. Waking for each packet costs both sides more than reading it.
_GATHER_SECONDS = 0.002
_PASSING_CLASSES = ("08", "40", "53", "55P03", "57", "72")
_SERVER_FAULT_CLASSES = ("58", "F0", "XX")


class PostgresSession:
    def __init__(self, url: str) -> None:
        self._connection = _connect(url)
        self._wire = self._connection.pgconn
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._wire.socket, selectors.EVENT_READ)
        self._types = dict(BUILT_IN)
        self._pulse: Pulse = lambda: None
        self._ending = False

    def begin(self, timeout_seconds: float | None, pulse: Pulse) -> None:
        self._pulse = pulse
        if self._ending:
            self._ending = False
            with _errors():
                self._results()
        script = _BEGIN
        if timeout_seconds:
            # The pulse stops the query first. This is for a client that died.
            script += f"; set local statement_timeout = {round(timeout_seconds * 1000) + 1000}"
        self._run(script)

    def read(self, query: Query) -> Iterator[Reading]:
        statement = query.bound("postgresql", self._literal)
        shape = self._describe(statement)
        fields = range(shape.nfields)
        choice = base.choose_columns(
            [(shape.fname(field) or b"").decode() for field in fields], query.columns
        )
        decoder = Decoder(
            [
                (name, self._type(shape.ftype(position)), shape.fmod(position))
                for name, position in zip(choice.names, choice.positions, strict=True)
            ]
        )
        if query.columns or query.limit is not None:
            kept = ", ".join(f"c{position}" for position in choice.positions)
            aliases = ", ".join(f"c{field}" for field in fields)
            limit = "all" if query.limit is None else query.limit
            statement = f"select {kept} from ({statement}\n) as q({aliases}) limit {limit}"
        notices: list[Notice] = []
        yield Reading(choice, decoder.columns, self._batches(statement, decoder, notices), notices)

    def end(self) -> None:
        # Nothing depends on the answer, so it is left for the next transaction to collect.
        self._ending = True
        with suppress(psycopg.OperationalError):
            self._wire.send_query(b"rollback")

    def close(self) -> None:
        if self._wire.transaction_status == pq.TransactionStatus.ACTIVE and not self._ending:
            with suppress(psycopg.Error):
                self._connection.cancel_safe(timeout=2)
        self._selector.close()
        self._connection.close()

    def _literal(self, placeholder: Placeholder, value: object) -> str:
        if not placeholder.membership:
            # The brackets keep `:n::text` from casting the 5 of -5.
            return f"({self._quoted(value)})"
        if items := base.listed(value):
            return f"{placeholder.membership} ({', '.join(map(self._quoted, items))})"
        return "= any('{}')" if placeholder.membership == "in" else "<> all('{}')"

    def _quoted(self, value: object) -> str:
        # psycopg has no adapter for a subclass of str that keeps its type open.
        plain = str.__str__(value) if isinstance(value, str) else value
        return sql.Literal(plain).as_string(self._connection)

    def _describe(self, statement: str) -> PGresult:
        """The server parses the query alone, so no text in it can close COPY's bracket."""
        with _errors():
            self._wire.enter_pipeline_mode()
            self._wire.send_prepare(b"", statement.encode())
            self._wire.send_describe_prepared(b"")
            self._wire.pipeline_sync()
            _, shape, _ = self._results(), self._results(), self._results()
            self._wire.exit_pipeline_mode()
        if not shape.nfields:
            raise not_a_query("The statement returns no columns.")
        return shape

    def _type(self, oid: int) -> TypeInfo:
        if oid not in self._types:
            found = self._run(_RESOLVE_TYPE.format(oid))
            base_type = BUILT_IN.get(int(found.get_value(0, 0) or 0), TypeInfo())
            self._types[oid] = base_type._replace(is_array=found.get_value(0, 1) == b"t")
        return self._types[oid]

    def _batches(
        self, statement: str, decoder: Decoder, notices: list[Notice]
    ) -> Iterator[pa.RecordBatch]:
        with _errors():
            self._wire.send_query(f"copy ({statement}\n) to stdout (format csv)".encode())
            self._results()
            rows = 0
            for batch in map_ahead(decoder.decode, self._chunks(len(decoder.columns)), threads=1):
                rows += batch.num_rows
                yield batch
            sent = self._results().command_tuples
        if rows != sent:
            raise base.source_failed(f"it counted {sent} rows, but {rows} arrived")
        notices += decoder.notices()

    def _chunks(self, columns: int) -> Iterator[bytearray]:
        """Whole rows, about a batch at a time. The loop runs for each row, so it does little."""
        # Each column of each batch has a fixed cost, so a wide table gets larger batches.
        enough = base.BATCH_BYTES * min(1 + columns // 64, 3)
        next_row = self._wire.get_copy_data
        chunk, is_long = bytearray(CHUNK_START), False
        while True:
            before = len(chunk)
            while True:
                size, row = next_row(1)
                if size <= 0:
                    break
                chunk += row
            starved = len(chunk) == before
            if len(chunk) >= enough or size < 0:
                if len(chunk) > base.MAX_ROW_BYTES + enough:
                    raise base.row_too_large()
                if len(chunk) > len(CHUNK_START):
                    yield chunk
                chunk, is_long = bytearray(CHUNK_START), True
            if size < 0:
                return
            if starved:
                if is_long:
                    time.sleep(_GATHER_SECONDS)
                self._receive()
            else:
                self._wire.consume_input()

    def _run(self, script: str) -> PGresult:
        with _errors():
            self._wire.send_query(script.encode())
            return self._results()

    def _results(self) -> PGresult:
        """Wait for the last result of what was sent, or for the start of a COPY."""
        while self._wire.flush():
            self._selector.modify(self._wire.socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
            self._receive()
            self._selector.modify(self._wire.socket, selectors.EVENT_READ)
        last = None
        while True:
            while self._wire.is_busy():
                self._receive()
            result = self._wire.get_result()
            if result is None:
                assert last is not None
                return last
            if result.status == pq.ExecStatus.FATAL_ERROR:
                raise _explain(result)
            if result.status in (pq.ExecStatus.COPY_OUT, pq.ExecStatus.PIPELINE_SYNC):
                return result
            last = result

    def _receive(self) -> None:
        # It reads even if the socket stays silent: the last bytes may be waiting in TLS's buffer.
        self._selector.select(base.PULSE_SECONDS)
        self._pulse()
        self._wire.consume_input()


def _connect(url: str) -> psycopg.Connection[tuple[object, ...]]:
    address = url.partition("://")[2]
    # libpq would take part of such a password for the host or port, and name it in its error.
    if re.match(r"[^/]*@[^?]*@|[^?]*/[^?]*@", address):
        raise bad_url("Its user name or password holds an @ or a /")
    try:
        given = conninfo_to_dict(f"postgresql://{address}")
    except psycopg.Error, UnicodeError:
        raise bad_url("PostgreSQL's client cannot read it") from None
    defaults = {"connect_timeout": base.CONNECT_SECONDS, "application_name": "outlade"}
    settings = {**defaults, **given, "client_encoding": "UTF8"}
    try:
        return psycopg.connect(autocommit=True, **settings)  # type: ignore[arg-type]
    except psycopg.ProgrammingError:
        raise bad_url("One of its settings has a value that PostgreSQL's client refuses") from None
    except psycopg.Error as error:
        raise base.unreachable(str(error).splitlines()[0]) from None


@contextmanager
def _errors() -> Iterator[None]:
    try:
        yield
    except psycopg.OperationalError as error:
        raise base.interrupted(str(error)) from None


def _explain(result: PGresult) -> OutladeError:
    def field(name: pq.DiagnosticField) -> str:
        return (result.error_field(name) or b"").decode(errors="replace")

    state = field(pq.DiagnosticField.SQLSTATE)
    reason = field(pq.DiagnosticField.MESSAGE_PRIMARY) or result.get_error_message()
    if state == "57014":  # Cancelled by a person, or by the role's own statement_timeout.
        return base.source_failed(reason)
    if not state or state.startswith(_PASSING_CLASSES):
        return base.interrupted(f"{reason} ({state})" if state else reason)
    if state.startswith(_SERVER_FAULT_CLASSES):
        return base.source_failed(reason)
    if state == "25006":
        return not_a_query(f"The query tries to write: {reason}.")
    if state.startswith("22"):  # Data exceptions.
        return base.bad_query(base.without_values(reason))
    return base.bad_query(reason, field(pq.DiagnosticField.MESSAGE_HINT))
