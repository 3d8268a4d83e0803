"""A batch before any rendering: its snapshot, its pinned template and each row's file name."""

import json
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from outlade.errors import InputError, LimitError
from outlade.evidence.canonical import JsonObject
from outlade.evidence.names import UniqueNames, safe_stem
from outlade.pipeline.capture import Limits, Rows
from outlade.progress import Progress, no_progress
from outlade.tables.snapshot import Snapshot
from outlade.tables.sources.base import unknown_column
from outlade.tables.table import Table
from outlade.tables.text import column_text
from outlade.templates.document import Layout
from outlade.templates.pinning import Template
from outlade.typeset.faces import font_files

if TYPE_CHECKING:
    from outlade.config.templates import TemplateSettings


MAX_ROWS = 250_000
"""Signed and stamped, this many still fit in a manifest that `verify` will read."""
MAX_KEY_LENGTH = 500
ROW_SECONDS = 60.0
_ABOUT = b"outlade.excerpt"


@dataclass(frozen=True)
class BatchOptions:
    key: str | None = None
    """The column that names the files. By default, the dataset's key."""
    nested: tuple[str, ...] = ()
    """Text columns that hold JSON, which is how SQLite gives line items."""
    accessible: bool = False
    row_seconds: float = ROW_SECONDS

    @classmethod
    def from_settings(cls, settings: TemplateSettings) -> BatchOptions:
        seconds = settings.row_seconds or ROW_SECONDS
        return cls(settings.key, settings.nested, settings.accessible, seconds)

    @classmethod
    def from_json(cls, fields: JsonObject) -> BatchOptions:
        return cls(**{**fields, "nested": tuple(fields["nested"])})


@dataclass(frozen=True)
class Row:
    number: int
    """From 1, in the snapshot's order."""
    key: str
    file_name: str
    values: dict[str, Any]


@dataclass(frozen=True)
class Plan:
    table: Table
    template: Template
    options: BatchOptions
    key: str
    renamed: Mapping[str, str]
    """The file name for each key that cannot be its own."""
    capture_failures: tuple[str, ...] = ()
    """The error code of each capture that broke off before this one. It is not stored."""

    @property
    def rows(self) -> int:
        return self.table.snapshot.rows

    @property
    def layout(self) -> Layout:
        table, snapshot = self.table, self.table.snapshot
        facts = {
            "dataset": table.name,
            "title": table.title,
            "params": dict(sorted(table.params.items())),
            "policy_version": table.policy_version,
            "rows": snapshot.rows,
            "snapshot_id": snapshot.id,
            "snapshot_digest": snapshot.digest,
            "captured_at": snapshot.captured_at,
        }
        folders = tuple(sorted({path.parent for path in font_files()}))
        return Layout(self.template, facts, self.options.accessible, folders)

    def read(self, numbers: Sequence[int]) -> Iterator[Row]:
        """These rows, whose numbers must ascend, in one pass over the snapshot."""
        for piece, batch in self._taken(numbers, 256):
            yield from self._rows(piece, batch, self.renamed)

    def excerpts(self, numbers: Sequence[int], size: int) -> Iterator[tuple[int, bytes]]:
        """These rows, `size` or fewer at a time, for a reader that lacks the snapshot.

        Each excerpt comes with its count of rows. It is Arrow IPC, and names its rows' files.
        """
        options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
        for piece, batch in self._taken(numbers, size):
            keys = _keys_in(batch, self.table.snapshot, self.key)
            renamed = {key: self.renamed[key] for key in keys if key in self.renamed}
            about = json.dumps({"version": 1, "numbers": piece, "renamed": renamed})
            batch, sink = batch.replace_schema_metadata({_ABOUT: about}), pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
                writer.write_batch(batch)
            yield len(piece), sink.getvalue().to_pybytes()

    def read_excerpt(self, data: bytes) -> list[Row]:
        (batch,) = pa.ipc.open_stream(data)
        about = json.loads(batch.schema.metadata[_ABOUT])
        return list(self._rows(about["numbers"], batch, about["renamed"]))

    def to_json(self) -> JsonObject:
        """All but the snapshot's data and the template's files."""
        return {
            "version": 1,
            "table": self.table.to_json(),
            "template": self.template.to_json(),
            "options": asdict(self.options),
            "key": self.key,
            "renamed": dict(self.renamed),
        }

    @classmethod
    def from_json(cls, fields: JsonObject, data: Path | bytes, template_folder: Path) -> Plan:
        return cls(
            Table.from_json(fields["table"], data),
            Template.from_json(fields["template"], template_folder),
            BatchOptions.from_json(fields["options"]),
            fields["key"],
            fields["renamed"],
        )

    def _taken(
        self, numbers: Sequence[int], size: int
    ) -> Iterator[tuple[Sequence[int], pa.RecordBatch]]:
        done = passed = 0
        for batch in self.table.snapshot.batches():
            end = bisect_right(numbers, passed + batch.num_rows)
            for piece in batched(numbers[done:end], size):
                yield piece, batch.take([number - passed - 1 for number in piece])
            done, passed = end, passed + batch.num_rows
            if done == len(numbers):
                return

    def _rows(
        self, numbers: Sequence[int], batch: pa.RecordBatch, renamed: Mapping[str, str]
    ) -> Iterator[Row]:
        keys = _keys_in(batch, self.table.snapshot, self.key)
        for number, key, values in zip(numbers, keys, batch.to_pylist(), strict=True):
            yield Row(number, key, renamed.get(key, f"{key}.pdf"), values)


def capture_plan(
    rows: Rows,
    template: Template,
    options: BatchOptions,
    scratch: Path,
    progress: Progress = no_progress,
) -> Plan:
    if len(rows.selections) != 1:
        raise InputError("bad_usage", "A batch reads one dataset.", "Name one, or join them.")
    # One row too many is enough to refuse the batch.
    captured = rows.capture(scratch, progress, Limits(first_rows=MAX_ROWS + 1))
    plan = plan_batch(captured.tables[0], template, options)
    return replace(plan, capture_failures=captured.failures)


def plan_batch(table: Table, template: Template, options: BatchOptions) -> Plan:
    """Refuses a batch in which some row has no key of its own."""
    snapshot, key = table.snapshot, options.key or table.key
    if key is None:
        raise InputError(
            "key_required",
            "A batch names each PDF after a column, and none was chosen.",
            "Give --key COLUMN, or set `key` in the dataset.",
        )
    names = [column.name for column in snapshot.columns]
    if unknown := [name for name in (key, *options.nested) if name not in names]:
        raise unknown_column(unknown[0], names)
    if snapshot.rows > MAX_ROWS:
        raise too_many_rows(table.name)
    return Plan(table, template, options, key, _renamed(_distinct_keys(snapshot, key)))


def too_many_rows(name: str) -> LimitError:
    return LimitError(
        "batch_too_large",
        f"{name} has more than the {MAX_ROWS:,} rows that a batch can hold.",
        "Run it in parts, with a parameter that selects each.",
    )


def _keys_in(batch: pa.RecordBatch, snapshot: Snapshot, key: str) -> list[str]:
    """As a CSV export would spell them."""
    column = next(column for column in snapshot.columns if column.name == key)
    keys: list[str] = column_text(batch.column(key), column, "UTC").to_pylist()
    return keys


def _distinct_keys(snapshot: Snapshot, column: str) -> list[str]:
    rows: dict[str, int] = {}
    keys = (key for batch in snapshot.batches() for key in _keys_in(batch, snapshot, column))
    for number, key in enumerate(keys, 1):
        if not key or len(key) > MAX_KEY_LENGTH:
            problem = f"is longer than {MAX_KEY_LENGTH} characters" if key else "is empty"
            raise InputError(
                "bad_key",
                f"In row {number:,} the key column {column!r} {problem}.",
                "Choose a column that identifies every row, or leave that row out.",
            )
        if rows.setdefault(key, number) != number:
            raise InputError(
                "repeated_key",
                f"Rows {rows[key]:,} and {number:,} both have the key {key!r} in {column!r}.",
                "Choose a column that differs in every row, or group the rows in the query.",
            )
    return list(rows)


def _renamed(keys: list[str]) -> dict[str, str]:
    # Keys that are names already go first, so that a_b.pdf is the file of `a_b` and not of `a/b`.
    names = UniqueNames()
    claimed = ((key, names.claim(key, "pdf")) for key in sorted(keys, key=_needs_changing))
    return {key: name for key, name in claimed if name != f"{key}.pdf"}


def _needs_changing(key: str) -> bool:
    return safe_stem(key) != key
