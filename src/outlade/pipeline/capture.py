"""The capture stage for rows: one transaction on one source becomes a snapshot of each query."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from time import monotonic, sleep

import pyarrow as pa

from outlade.config.parameters import parameter_text
from outlade.errors import InputError, LimitError, PassingError
from outlade.evidence.canonical import JsonObject, now
from outlade.evidence.manifest import Notice
from outlade.pipeline.sources import Source
from outlade.progress import Progress, no_progress
from outlade.tables.snapshot import Snapshot, write_snapshot
from outlade.tables.sources.base import (
    Choice,
    Query,
    Session,
    choose_columns,
    timed_out,
    unknown_column,
)
from outlade.tables.table import ColumnStyle, Table
from outlade.tables.types import ColumnType

_RETRY_SECONDS = 0.25
_SUMMABLE = (ColumnType.INTEGER, ColumnType.DECIMAL, ColumnType.FLOAT)


class OverCeilingError(LimitError):
    """A capture has more rows or bytes than its `Limits` allow."""


@dataclass(frozen=True)
class Limits:
    first_rows: int | None = None
    """Keep only this many rows of each query, as a preview does."""
    max_rows: int | None = None
    max_bytes: int | None = None
    """With `max_rows`, over all queries together. Bytes are the snapshot's, before compression."""
    seconds: float | None = None
    """The source's own time limit holds as well."""
    attempts: int = 3
    """How often to start, if the source breaks off."""


NO_LIMITS = Limits()


@dataclass(frozen=True)
class Presentation:
    """How a table is titled and worded."""

    title: str | None = None
    key: str | None = None
    styles: Mapping[str, ColumnStyle] = field(default_factory=dict)
    artifact: str | None = None
    note: str | None = None
    policy_version: str | None = None


@dataclass(frozen=True)
class Selection:
    """One table, before it is captured."""

    name: str
    query: Query
    presentation: Presentation = field(default_factory=Presentation)
    shown_params: Mapping[str, object] = field(default_factory=dict)
    definition_version: str | None = None
    count_query: str | None = None


@dataclass(frozen=True)
class Captured:
    tables: tuple[Table, ...]
    failures: tuple[str, ...] = ()
    """The error code of each attempt before the one that succeeded."""


@dataclass(frozen=True)
class Rows:
    """A validated request for rows. Nothing has touched the source yet."""

    source: Source
    selections: tuple[Selection, ...]
    request: JsonObject
    """What was asked, for the manifest."""
    defaults: Mapping[str, object] = field(default_factory=dict)
    """The render options that the first named dataset sets."""
    formats: tuple[str, ...] | None = None
    """The only formats that every named dataset allows."""

    def capture(
        self,
        scratch: Path | None,
        progress: Progress = no_progress,
        limits: Limits = NO_LIMITS,
        *,
        compress: bool = True,
    ) -> Captured:
        """Snapshots in `scratch`, or in memory without it.

        `progress` is called several times a second, also while the source is silent. If it
        raises, the query is cancelled on the server.
        """
        failures: list[str] = []
        while True:
            try:
                attempt = _Attempt(self.source, scratch, progress, limits, compress)
                return Captured(attempt.run(self.selections), tuple(failures))
            except PassingError as error:
                failures.append(error.code)
                # A first connection that fails is a mistake in the URL more often than not.
                hopeful = failures[0] == "source_interrupted" and self.source.repeatable
                if not hopeful or len(failures) >= limits.attempts:
                    raise
            sleep(_RETRY_SECONDS * len(failures))

    def count(
        self, at_most: int, progress: Progress = no_progress, seconds: float | None = None
    ) -> dict[str, int]:
        """Each table's rows, counted no further than `at_most` unless it has a `count_query`."""
        counting = tuple(Selection(s.name, _counting(s, at_most)) for s in self.selections)
        limits = Limits(first_rows=2, seconds=seconds, attempts=1)
        tables = _Attempt(self.source, None, progress, limits, compress=False).run(counting)
        return {table.name: _only_number(table) for table in tables}


class _Attempt:
    def __init__(
        self,
        source: Source,
        scratch: Path | None,
        progress: Progress,
        limits: Limits,
        compress: bool,
    ) -> None:
        self._source, self._scratch, self._progress = source, scratch, progress
        self._limits, self._compress = limits, compress
        self._seconds = min(filter(None, (limits.seconds, source.timeout_seconds)), default=None)
        self._deadline = monotonic() + (self._seconds or float("inf"))
        self._rows = self._bytes = 0

    def run(self, selections: tuple[Selection, ...]) -> tuple[Table, ...]:
        tables = []
        with self._source.transaction(self._seconds, self._pulse) as session:
            captured_at = now()
            for number, selection in enumerate(selections, 1):
                path = self._scratch and self._scratch / f"snapshot-{number}.arrows"
                tables.append(self._table(session, selection, path, captured_at))
                if self._over_rows():
                    break
        # Outside the transaction, which ended cleanly, so that its connection is kept.
        if self._over_rows():
            raise _over_ceiling(f"{self._limits.max_rows:,} rows")
        return tuple(tables)

    def _table(
        self, session: Session, selection: Selection, path: Path | None, captured_at: str
    ) -> Table:
        before = self._rows, self._bytes
        for reading in session.read(replace(selection.query, limit=self._row_limit())):
            self._rows, self._bytes = before
            presentation = _fitted(selection.presentation, reading.choice)
            snapshot = write_snapshot(
                reading.columns,
                self._counted(reading.batches),
                path,
                captured_at=captured_at,
                compress=self._compress,
            )
        _check_totals(presentation, snapshot)
        notices = [*reading.choice.notices, *reading.notices]
        named = tuple(Notice(n.code, f"{selection.name}: {n.message}") for n in notices)
        return Table(
            selection.name,
            replace(snapshot, notices=named),
            params={name: parameter_text(value) for name, value in selection.shown_params.items()},
            schema_version=_schema_version(
                selection.definition_version or selection.query.sql, snapshot
            ),
            definition_version=selection.definition_version,
            **vars(presentation),
        )

    def _row_limit(self) -> int | None:
        most = self._limits.max_rows
        bounds = [self._limits.first_rows, None if most is None else most - self._rows + 1]
        return min((bound for bound in bounds if bound is not None), default=None)

    def _over_rows(self) -> bool:
        return self._limits.max_rows is not None and self._rows > self._limits.max_rows

    def _counted(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            self._rows += batch.num_rows
            if self._limits.max_bytes is not None:
                self._bytes += batch.nbytes
                if self._bytes > self._limits.max_bytes:
                    raise _over_ceiling(f"{self._limits.max_bytes:,} bytes")
            self._pulse()
            yield batch

    def _pulse(self) -> None:
        if monotonic() > self._deadline:
            raise timed_out()
        self._progress("capture", self._rows, None)


def with_columns(table: Table, columns: Sequence[str], path: Path | None = None) -> Table:
    """Some columns of a stored table, as a new snapshot of the same instant."""
    whole = table.snapshot
    choice = choose_columns([column.name for column in whole.columns], columns)
    snapshot = write_snapshot(
        tuple(whole.columns[position] for position in choice.positions),
        (batch.select(choice.positions) for batch in whole.batches()),
        path,
        captured_at=whole.captured_at,
    )
    presentation = Presentation(**{f.name: getattr(table, f.name) for f in fields(Presentation)})
    return replace(
        table,
        snapshot=replace(snapshot, notices=whole.notices),
        schema_version=_schema_version(table.definition_version or table.schema_version, snapshot),
        **vars(_fitted(presentation, choice)),
    )


def _fitted(presentation: Presentation, choice: Choice) -> Presentation:
    """Refuse a name that the query lacks, and forget those of columns that were left out."""
    available, kept = choice.available, choice.names
    for name in (presentation.key, presentation.artifact, *presentation.styles):
        if name is not None and name not in available:
            raise unknown_column(name, available)
    return replace(
        presentation,
        key=presentation.key if presentation.key in kept else None,
        artifact=presentation.artifact if presentation.artifact in kept else None,
        styles={name: style for name, style in presentation.styles.items() if name in kept},
    )


def _check_totals(presentation: Presentation, snapshot: Snapshot) -> None:
    for position, column in enumerate(snapshot.columns):
        style = presentation.styles.get(column.name)
        if not style or not style.total or column.type in _SUMMABLE:
            continue
        # In SQLite, a computed column that holds only nulls has no type to go by.
        if any(batch[0].null_count < batch.num_rows for batch in snapshot.batches([position])):
            raise InputError(
                "bad_total",
                f"The column {column.name!r} is {column.type}, so it has no total.",
                "Total a column of numbers, or cast this one in the query.",
            )


def _schema_version(definition: str | None, snapshot: Snapshot) -> str:
    names = [column.name for column in snapshot.columns]
    return hashlib.sha256(json.dumps([definition, names]).encode()).hexdigest()[:12]


def _counting(selection: Selection, at_most: int) -> Query:
    query = selection.query
    if selection.count_query:
        return Query(selection.count_query, query.values)
    return Query(query.sql, query.values, count_up_to=at_most)


def _only_number(table: Table) -> int:
    values = [value for batch in table.snapshot.batches() for value in batch[0].to_pylist()]
    try:
        (value,) = values
        return max(0, round(float(value or 0)))
    except ValueError, OverflowError:
        raise InputError(
            "bad_config",
            f"The count_query of {table.name} did not give one number.",
            "Make it return one row, such as select count(*) does.",
        ) from None


def _over_ceiling(ceiling: str) -> OverCeilingError:
    message = f"The result is larger than {ceiling}."
    return OverCeilingError("over_ceiling", message, "Ask for less, or run it as a job.")
