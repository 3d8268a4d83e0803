"""JSON Lines: one object a row, with the columns in order and no value changed."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from outlade.evidence.manifest import Notice
from outlade.evidence.output import Output
from outlade.progress import Progress
from outlade.tables.parallel import map_ahead
from outlade.tables.table import RenderOptions, Table, Written
from outlade.tables.text import JSON_NUMBER, column_text, float_text, holds_any, joined_bytes
from outlade.tables.types import Column, ColumnType
from outlade.tables.writers.markup import Part, escape, join_parts

# A line break between JSON tokens would end the row. Outside strings, where alone they can stand,
# other white space means the same, so these codes keep the source's text recoverable.
SPACING_CODES = {"\t": "\t\t\t", "\r": "\t\t ", "\n": "\t "}
JSON_NULL = "null\t"
"""The json value null, as against a null cell. No spacing code ends in a lone tab."""

_REQUIRED_ESCAPES = {"\\": "\\\\", '"': '\\"'}
# JSON allows these three as they are, but many programs split lines at them.
_ESCAPES = _REQUIRED_ESCAPES | {mark: f"\\u{ord(mark):04x}" for mark in "\x85\u2028\u2029"}
_CONTROLS = {code: json.dumps(chr(code))[1:-1] for code in range(0x20)}
_FREE_TEXT = {ColumnType.TEXT, ColumnType.MIXED}

_NOTICES = {
    ColumnType.FLOAT: (
        "jsonl_not_a_number",
        "holds NaN or infinity, which JSON lacks; they are written as strings",
    ),
    ColumnType.JSON: (
        "jsonl_json_null",
        "holds the json value null, which a JSON parser cannot tell from a null cell",
    ),
}


@dataclass(frozen=True)
class _Lines:
    text: pa.Array
    noteworthy: set[Column]


def write_jsonl(
    tables: Sequence[Table], options: RenderOptions, output: Output, progress: Progress
) -> Written:
    files, notices = [], []
    done, total = 0, sum(table.snapshot.rows for table in tables)
    for table in tables:
        name, columns = f"{table.name}.jsonl", table.snapshot.columns
        rows, noteworthy = 0, set()
        render = partial(_lines, columns, options.timezone)
        with output.create(name) as file:
            for lines in map_ahead(render, table.snapshot.batches()):
                file.write(joined_bytes(lines.text).data)
                rows += len(lines.text)
                noteworthy |= lines.noteworthy
                progress("render", done + rows, total)
        done += rows
        files.append(file.record(rows=rows, datasets={table.name: rows}))
        notices += [_notice(name, column) for column in columns if column in noteworthy]
    return Written(tuple(files), tuple(notices))


def json_lines(columns: tuple[Column, ...], batch: pa.RecordBatch) -> memoryview:
    """Rows as lines of JSON, with times in UTC."""
    return joined_bytes(_lines(columns, "UTC", batch).text).data


def member_start(column: Column) -> str:
    """What stands before a column's value."""
    return json.dumps(column.name, ensure_ascii=False) + ":"


def json_strings(array: pa.Array) -> pa.Array:
    """Text as JSON strings, with no more escapes than JSON requires."""
    return join_parts(['"', escape(array, _REQUIRED_ESCAPES, _CONTROLS), '"'])


def _lines(columns: tuple[Column, ...], timezone: str, batch: pa.RecordBatch) -> _Lines:
    parts: list[Part] = []
    pairs = list(zip(batch.columns, columns, strict=True))
    for array, column in pairs:
        parts += ["," if parts else "{", member_start(column), *_values(array, column, timezone)]
    noteworthy = {column for array, column in pairs if _is_noteworthy(array, column)}
    return _Lines(join_parts([*parts, "}\n"], null="null"), noteworthy)


def _values(array: pa.Array, column: Column, timezone: str) -> Iterator[Part]:
    if column.type is ColumnType.FLOAT:
        yield _floats(array)
        return
    text = column_text(array, column, timezone)
    if column.type in (ColumnType.INTEGER, ColumnType.BOOLEAN):
        yield text
    elif column.type in (ColumnType.JSON, ColumnType.ARRAY):
        yield _on_one_line(text)
    else:
        escaped = escape(text, _ESCAPES, _CONTROLS) if column.type in _FREE_TEXT else text
        quoted = ['"', escaped, '"']
        if column.type is ColumnType.MIXED:
            yield pc.if_else(pc.match_substring_regex(text, JSON_NUMBER), text, join_parts(quoted))
        elif text.null_count:
            yield join_parts(quoted)
        else:
            yield from quoted


def _floats(array: pa.Array) -> pa.Array:
    text = float_text(array)
    # Without its point, a reader takes 2.0 for an integer and -0.0 for 0.
    whole = pc.and_(pc.equal(pc.floor(array), array), pc.less(pc.abs(array), 1e16))
    if whole.true_count:
        text = pc.if_else(whole, join_parts([text, ".0"]), text)
    finite = pc.is_finite(array)
    return pc.if_else(finite, text, join_parts(['"', text, '"'])) if finite.false_count else text


def _on_one_line(text: pa.Array) -> pa.Array:
    if holds_any(text, b"\t\r\n"):
        for character, code in SPACING_CODES.items():
            text = pc.replace_substring(text, character, code)
    nulls = pc.equal(text, "null")
    return pc.if_else(nulls, JSON_NULL, text) if nulls.true_count else text


def _is_noteworthy(array: pa.Array, column: Column) -> bool:
    if column.type is ColumnType.FLOAT:
        return bool(pc.is_finite(array).false_count)
    if column.type is ColumnType.JSON:
        return bool(pc.equal(pc.ascii_trim_whitespace(array), "null").true_count)
    return False


def _notice(name: str, column: Column) -> Notice:
    code, fact = _NOTICES[column.type]
    return Notice(code, f"In {name}, the column {column.name!r} {fact}.")
