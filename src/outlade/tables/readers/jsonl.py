"""JSON Lines back into stored values.

A JSON parser would respell the json columns, whose very text the digest covers. So lines are cut
into members by their punctuation, and each value keeps its text.
"""

import json
from collections.abc import Iterator
from functools import partial
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from outlade.tables.parallel import map_ahead
from outlade.tables.readers.cells import require, stored_values
from outlade.tables.text import JSON_NUMBER, holds_any, joined_bytes
from outlade.tables.types import Column, ColumnType, storage_schema
from outlade.tables.writers.jsonl import JSON_NULL, SPACING_CODES, member_start

_BLOCK_BYTES = 1 << 20
_IS_MARK = bytes(byte in b'"{}[],\n' for byte in range(256))
_NESTING = np.array([(byte in b"{[") - (byte in b"}]") for byte in range(256)], np.int32)
_FLOAT = JSON_NUMBER + '|^"(NaN|-?Infinity)"$'


def read_jsonl(file: IO[bytes], columns: tuple[Column, ...]) -> Iterator[pa.RecordBatch]:
    blocks = iter(lambda: file.read(_BLOCK_BYTES) + file.readline(), b"")
    return map_ahead(partial(_batch, columns), blocks)


def _batch(columns: tuple[Column, ...], block: bytes) -> pa.RecordBatch:
    ends = _member_ends(block, len(columns))
    offsets = pa.py_buffer(np.concatenate([[0], ends]).astype(np.int32))
    members = pa.StringArray.from_buffers(len(ends), offsets, pa.py_buffer(block))
    members.validate(full=True)
    arrays = []
    for index, column in enumerate(columns):
        own = members.take(np.arange(index, len(members), len(columns)))
        start = ("" if index else "{") + member_start(column)
        end = "}\n" if index == len(columns) - 1 else ","
        arrays.append(_values(_between(own, start, end, column), column))
    return pa.RecordBatch.from_arrays(arrays, schema=storage_schema(columns))


def _member_ends(block: bytes, width: int) -> NDArray[np.intp]:
    """The position after each comma between members, and after each line."""
    plain = block.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in block else block
    places = np.flatnonzero(np.frombuffer(plain.translate(_IS_MARK), np.bool_))
    marks = np.frombuffer(plain, np.uint8)[places]
    outside = ~np.logical_xor.accumulate(marks == ord('"'))
    places, marks = places[outside], marks[outside]
    depth = np.cumsum(_NESTING[marks], dtype=np.int32)
    last = ((marks == ord(",")) & (depth == 1)) | (marks == ord("\n"))
    ends: NDArray[np.intp] = places[last] + 1
    if len(ends) != block.count(b"\n") * width or not len(ends) or ends[-1] != len(block):
        raise ValueError("a line is not an object with one member for each column")
    return ends


def _between(text: pa.Array, start: str, end: str, column: Column) -> pa.Array:
    """Cells without the start and the end that they must all have."""
    framed = pc.and_(pc.starts_with(text, start), pc.ends_with(text, end))
    require(not framed.false_count, column)
    inner = pc.binary_slice(text.view(pa.binary()), len(start.encode()), -len(end))
    return inner.view(pa.string())


def _values(tokens: pa.Array, column: Column) -> pa.Array:
    nulls = pc.equal(tokens, "null")
    if nulls.true_count:
        tokens = pc.if_else(nulls, None, tokens)
    if column.type in (ColumnType.JSON, ColumnType.ARRAY):
        return _source_json(tokens)
    if column.type is ColumnType.MIXED:
        numbers = pc.match_substring_regex(tokens, JSON_NUMBER)
        words = _strings(pc.if_else(numbers, None, tokens), column)
        require(not pc.match_substring_regex(words, JSON_NUMBER).true_count, column)
        return pc.coalesce(words, tokens)
    if column.type is ColumnType.FLOAT:
        require(not pc.match_substring_regex(tokens, _FLOAT).false_count, column)
        tokens = pc.ascii_trim(tokens, '"')
    elif column.storage == pa.string():
        tokens = _strings(tokens, column)
    return stored_values(tokens, column)


def _strings(tokens: pa.Array, column: Column) -> pa.Array:
    require(not pc.less(pc.binary_length(tokens), 2).true_count, column)
    inner = _between(tokens, '"', '"', column)
    if not holds_any(inner, b'"\\') and joined_bytes(inner).min(initial=0x20) >= 0x20:
        return inner
    # No token has a comma outside its strings, so each is one item of this list.
    cells = json.loads(f"[{','.join(tokens.fill_null('null').to_pylist())}]")
    return pa.array(cells, pa.string())


def _source_json(tokens: pa.Array) -> pa.Array:
    if not holds_any(tokens, b"\t"):
        return tokens
    text = pc.if_else(pc.equal(tokens, JSON_NULL), "null", tokens)
    # Tabs wait as NUL, which no JSON holds, so that they are not read again as part of a code.
    for character, code in SPACING_CODES.items():
        text = pc.replace_substring(text, code, character.replace("\t", "\0"))
    if holds_any(tokens, b"\0"):
        raise ValueError("a line holds a NUL, which JSON does not allow")
    return pc.replace_substring(text, "\0", "\t")
