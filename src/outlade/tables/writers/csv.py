"""RFC 4180 CSV, built a column at a time."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from outlade.evidence.manifest import FileRecord, Notice
from outlade.evidence.output import Output
from outlade.progress import Progress
from outlade.tables.guard import guard
from outlade.tables.parallel import map_ahead
from outlade.tables.table import RenderOptions, Table, Written
from outlade.tables.text import column_text, holds_any, joined_bytes
from outlade.tables.types import FRACTIONAL, Column, ColumnType
from outlade.tables.writers.datapackage import (
    DATAPACKAGE,
    allowing_blank_rows,
    datapackage,
    fits_standard_type,
    resource,
)
from outlade.tables.writers.markup import join_parts

_BOM = "\ufeff"
_FREE_TEXT = frozenset(
    {ColumnType.TEXT, ColumnType.MIXED, ColumnType.JSON, ColumnType.ARRAY, ColumnType.BINARY}
)
_NULL_AS_NOTHING = pc.JoinOptions(null_handling="replace")


@dataclass(frozen=True)
class _Lines:
    data: NDArray[Any]
    rows: int
    guarded: dict[str, int]
    nonstandard: set[str]
    blank_rows: int


@dataclass
class _Found:
    """What was met as a table was written."""

    guarded: Counter[str] = field(default_factory=Counter)
    nonstandard: set[str] = field(default_factory=set)
    blank_rows: int = 0


def write_csv(
    tables: Sequence[Table], options: RenderOptions, output: Output, progress: Progress
) -> Written:
    files, resources, notices = [], [], []
    for table in tables:
        header, guarded_headers = _header(table.snapshot.columns, options)
        record, found = _write_table(table, header, options, output, progress)
        files.append(record)
        described = resource(table, record, header.to_pylist(), found.nonstandard, options)
        resources.append(allowing_blank_rows(described) if found.blank_rows else described)
        notices += _guard_notices(record.name, guarded_headers, found.guarded)
        notices += _blank_notices(record.name, found.blank_rows)
    files.append(output.write(DATAPACKAGE, datapackage(resources)))
    return Written(tuple(files), tuple(notices))


def csv_lines(texts: Sequence[pa.Array], delimiter: str = ",") -> bytes:
    """Columns of text as lines of CSV. Null is an empty field and the empty string is `""`."""
    return _join([_quote(text, delimiter) for text in texts], delimiter).tobytes()


def _header(columns: tuple[Column, ...], options: RenderOptions) -> tuple[pa.Array, int]:
    names = pa.array([column.name for column in columns], pa.string())
    return guard(names) if options.csv_profile == "spreadsheet" else (names, 0)


def _write_table(
    table: Table, header: pa.Array, options: RenderOptions, output: Output, progress: Progress
) -> tuple[FileRecord, _Found]:
    snapshot = table.snapshot
    rows, found = 0, _Found()
    with output.create(f"{table.name}.csv") as file:
        file.write(_header_line(header, options))
        for lines in map_ahead(partial(_encode, snapshot.columns, options), snapshot.batches()):
            file.write(lines.data)
            rows += lines.rows
            found.guarded.update(lines.guarded)
            found.nonstandard |= lines.nonstandard
            found.blank_rows += lines.blank_rows
            progress("render", rows, snapshot.rows)
    # In the columns' order, whichever batch showed each first.
    found.guarded = +Counter({c.name: found.guarded[c.name] for c in snapshot.columns})
    return file.record(rows=rows, datasets={table.name: rows}), found


def _header_line(header: pa.Array, options: RenderOptions) -> bytes:
    names = _quote(header, options.delimiter).to_pylist()
    if names[0].startswith(_BOM):  # Readers would drop it.
        names[0] = f'"{names[0]}"'
    start = _BOM if options.csv_profile == "spreadsheet" else ""
    return f"{start}{options.delimiter.join(names)}\r\n".encode()


def _encode(columns: tuple[Column, ...], options: RenderOptions, batch: pa.RecordBatch) -> _Lines:
    fields, guarded, nonstandard = [], {}, set()
    for column, array in zip(columns, batch.columns, strict=True):
        text = column_text(array, column, options.timezone)
        if column.type in _FREE_TEXT:
            if options.csv_profile == "spreadsheet":
                text, guarded[column.name] = guard(text, column.type)
            text = _quote(text, options.delimiter)
        elif column.type in FRACTIONAL and options.decimal_comma:
            text = _quote(pc.replace_substring(text, ".", ","), options.delimiter)
        elif not fits_standard_type(array, column):
            nonstandard.add(column.name)
        fields.append(text)
    data = _join(fields, options.delimiter)
    return _Lines(data, batch.num_rows, guarded, nonstandard, _count_blank(fields))


def _count_blank(fields: list[pa.Array]) -> int:
    """The rows in which every cell is null or the empty string."""
    blank = None
    # A column with no nulls, such as a key, comes first and usually settles it.
    for text in sorted(fields, key=lambda text: text.null_count):
        empty = pc.equal(text, _text('""')).fill_null(True)
        blank = empty if blank is None else pc.and_(blank, empty)
        if not blank.true_count:
            break
    return 0 if blank is None else int(blank.true_count)


def _quote(text: pa.Array, delimiter: str) -> pa.Array:
    """Quote the cells that need it, each kernel running only if the column gives it work."""
    breaking = f'"\r\n{delimiter}'
    if holds_any(text, breaking.encode()):
        needed = pc.match_substring_regex(text, f"^$|[{breaking}]")
    elif pc.min(pc.binary_length(text)).as_py() == 0:
        needed = pc.equal(text, "")
    else:
        return text
    doubled = pc.replace_substring(text, '"', '""') if holds_any(text, b'"') else text
    return pc.if_else(needed, join_parts(['"', doubled, '"']), text)


def _join(fields: list[pa.Array], delimiter: str) -> NDArray[Any]:
    # Arrow's writer is twice as fast, but it quotes every cell or none, and refuses ours.
    with suppress(pa.ArrowInvalid):
        sink = pa.BufferOutputStream()
        plain = pyarrow.csv.WriteOptions(
            include_header=False,
            batch_size=len(fields[0]) or 1,
            delimiter=delimiter,
            eol="\r\n",
            quoting_style="none",
        )
        pyarrow.csv.write_csv(pa.record_batch(fields, names=[""] * len(fields)), sink, plain)
        return np.frombuffer(sink.getvalue(), np.uint8)
    last = join_parts([fields[-1].fill_null(_text("")), "\r\n"])
    lines = pc.binary_join_element_wise(
        *fields[:-1], last, _text(delimiter), options=_NULL_AS_NOTHING
    )
    return joined_bytes(lines)


def _text(value: str) -> pa.Scalar:
    return pa.scalar(value, pa.string())


def _guard_notices(file: str, headers: int, cells: Counter[str]) -> list[Notice]:
    places = [f"{count:,} in {name!r}" for name, count in cells.items()]
    places += [f"{headers:,} in the header"] if headers else []
    message = (
        f"{file}: text that a spreadsheet would run as a formula has an apostrophe before it"
        f" ({', '.join(places)}). The exact profile adds none."
    )
    return [Notice("cells_guarded", message)] if places else []


def _blank_notices(file: str, rows: int) -> list[Notice]:
    counted = "1 row holds" if rows == 1 else f"{rows:,} rows hold"
    message = (
        f"{file}: {counted} only nulls or empty text. Some programs skip such rows as blank,"
        " Frictionless among them."
    )
    return [Notice("csv_blank_rows", message)] if rows else []
