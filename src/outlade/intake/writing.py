"""Accepted rows in the format that was asked for, and rejected rows in a file to fix and resend."""

import codecs
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from outlade.intake.validation import Checked
from outlade.tables.guard import guard
from outlade.tables.parallel import map_ahead
from outlade.tables.text import column_text, joined_bytes
from outlade.tables.types import Column, ColumnType, storage_schema
from outlade.tables.writers.csv import csv_lines
from outlade.tables.writers.jsonl import json_lines

Write = Callable[[Any], object]

CUT_MARK = "\n[cut]\n"
_ONE_LINE = r"[\p{Cc}\x{2028}\x{2029}]+"


def write_jsonl(columns: tuple[Column, ...], batches: Iterable[Checked], write: Write) -> None:
    accepted = (checked.accepted for checked in batches if checked.accepted.num_rows)
    for lines in map_ahead(partial(json_lines, columns), accepted):
        write(lines)


def write_csv(
    columns: tuple[Column, ...], batches: Iterable[Checked], write: Write, *, guarded: bool
) -> int:
    """Returns how many cells were guarded."""

    def lines(texts: list[pa.Array], kinds: list[ColumnType]) -> tuple[bytes, int]:
        if not guarded:
            return csv_lines(texts), 0
        safe = list(map(guard, texts, kinds, strict=True))
        return csv_lines([text for text, _ in safe]), sum(count for _, count in safe)

    def encode(checked: Checked) -> tuple[bytes, int]:
        return lines(list(map(column_text, checked.accepted.columns, columns, strict=True)), kinds)

    kinds = [_guarded_as(column) for column in columns]
    header, count = lines(_header([c.name for c in columns]), [ColumnType.TEXT] * len(columns))
    write(codecs.BOM_UTF8 + header if guarded else header)
    for data, changed in map_ahead(encode, (c for c in batches if c.accepted.num_rows)):
        write(data)
        count += changed
    return count


def _guarded_as(column: Column) -> ColumnType:
    """An import's text may be a number that nobody has typed yet, and -8.25 is no formula."""
    return ColumnType.MIXED if column.type is ColumnType.TEXT else column.type


def write_arrow(columns: tuple[Column, ...], batches: Iterable[Checked], file: Any) -> None:
    """For `read_table`: the accepted rows, each with its number in one more column."""
    schema = storage_schema(columns).append(pa.field("row", pa.int64()))
    with pa.ipc.new_stream(file, schema) as stream:
        for checked in batches:
            stream.write(pa.record_batch([*checked.accepted, checked.accepted_rows], schema))


def text_rendering(
    columns: tuple[Column, ...], batches: Iterable[Checked], max_bytes: int
) -> tuple[bytes, bool]:
    """A line for each row, with tabs between cells, and whether it had to be cut."""
    text = bytearray(_text_lines(_header([column.name for column in columns])))
    for checked in batches:
        text += _text_lines(list(map(column_text, checked.accepted.columns, columns, strict=True)))
        if len(text) > max_bytes:
            break
    if len(text) <= max_bytes:
        return bytes(text), False
    return (_cut(text, max_bytes - len(CUT_MARK)) + CUT_MARK).encode(), True


def _text_lines(texts: list[pa.Array]) -> bytes:
    cells = [pc.replace_substring_regex(text.fill_null(""), _ONE_LINE, " ") for text in texts]
    lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*cells, "\t"), "\n", "")
    return joined_bytes(lines).tobytes()


def _cut(text: bytearray, size: int) -> str:
    """Between characters as a reader sees them: a vowel sign stays with its consonant."""
    import icu

    kept = text[:size].decode(errors="ignore")
    ahead = icu.UnicodeString(text[: size + 8].decode(errors="ignore"))
    breaks = icu.BreakIterator.createCharacterInstance(icu.Locale.getRoot())
    breaks.setText(ahead)
    end = len(icu.UnicodeString(kept))
    return str(ahead[: end if breaks.isBoundary(end) else breaks.preceding(end)])


def _header(names: list[str]) -> list[pa.Array]:
    return [pa.array([name], pa.string()) for name in names]
