"""PostgreSQL's spelling of each type, turned into a snapshot's."""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from outlade.evidence.manifest import Notice
from outlade.tables.sources.spelling import json_float, json_text, spell_binary, spell_year
from outlade.tables.text import rewrite, text_buffers
from outlade.tables.types import DATED, Column, ColumnType, storage_schema

CHUNK_START = b"-\n"
"""A line to skip. Arrow would drop a byte order mark that starts a chunk's first value."""


class TypeInfo(NamedTuple):
    type: ColumnType = ColumnType.TEXT
    is_array: bool = False


BUILT_IN = {
    oid: TypeInfo(kind)
    for kind, oids in {
        ColumnType.BOOLEAN: (16,),
        ColumnType.BINARY: (17,),
        ColumnType.INTEGER: (20, 21, 23, 26),
        ColumnType.TEXT: (19, 25, 1042, 1043),
        ColumnType.JSON: (114, 3802),
        ColumnType.FLOAT: (700, 701),
        ColumnType.DATE: (1082,),
        ColumnType.TIME: (1083,),
        ColumnType.DATETIME: (1114,),
        ColumnType.TIMESTAMP: (1184,),
        ColumnType.INTERVAL: (1186,),
        ColumnType.DECIMAL: (1700,),
        ColumnType.UUID: (2950,),
    }.items()
    for oid in oids
}

_ARRAY_ITEM = re.compile(r'"((?:[^"\\]+|\\.)*+)"|[^,{}]+|[{}]', re.DOTALL)
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)
_BRACKETS = {"{": "[", "}": "]", "NULL": "null"}
_PARSE = pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)


class Decoder:
    """Turns chunks of COPY's CSV into batches."""

    def __init__(self, fields: Sequence[tuple[str, TypeInfo, int]]) -> None:
        self.columns = tuple(_column(*field) for field in fields)
        self._schema = storage_schema(self.columns)
        self._rebased: set[str] = set()
        self._convert = pyarrow.csv.ConvertOptions(
            column_types=self._schema,
            check_utf8=False,  # The server has checked it.
            null_values=[""],
            true_values=["t"],
            false_values=["f"],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )

    def decode(self, chunk: bytearray) -> pa.RecordBatch:
        options = pyarrow.csv.ReadOptions(
            column_names=self._schema.names,
            skip_rows=1,
            block_size=len(chunk) + 1,
            use_threads=False,
        )
        table = pyarrow.csv.read_csv(pa.BufferReader(chunk), options, _PARSE, self._convert)
        (batch,) = table.combine_chunks().to_batches()
        arrays = list(map(self._stored, self.columns, batch.columns, strict=True))
        return pa.RecordBatch.from_arrays(arrays, schema=self._schema)

    def notices(self) -> list[Notice]:
        message = "Arrays in {!r} have indexes that do not start at 1, which JSON cannot show."
        return [Notice("array_rebased", message.format(name)) for name in sorted(self._rebased)]

    def _stored(self, column: Column, array: pa.Array) -> pa.Array:
        if column.type in DATED:
            return _dated(array, column.type)
        if column.type is ColumnType.BINARY:
            return rewrite(array, array.is_valid(), _base64)
        if column.item is None:
            return array
        if pc.starts_with(array, "[").true_count:
            self._rebased.add(column.name)
            array = pc.replace_substring_regex(array, r"^\[[^=]*=", "")
        return _json_arrays(array, column.item)


def _column(name: str, info: TypeInfo, modifier: int) -> Column:
    if info.is_array:
        return Column(name, ColumnType.ARRAY, item=info.type)
    if info.type is ColumnType.DECIMAL and modifier >= 4:
        precision, scale = divmod(modifier - 4, 2**16)
        # A negative scale, which shows as a large one, has no match in other systems.
        if scale <= precision:
            return Column(name, info.type, precision, scale)
    return Column(name, info.type)


def _dated(array: pa.Array, kind: ColumnType) -> pa.Array:
    offsets, data = text_buffers(array)
    filled = offsets[1:] > offsets[:-1]
    starts, ends = offsets[:-1][filled], offsets[1:][filled]
    # A longer year has no hyphen in fifth place, and `infinity` and `BC` end in a letter.
    if (data.take(starts + 4) != ord("-")).any() or (data.take(ends - 1) > ord("9")).any():
        usual = pc.match_substring_regex(array, "^[0-9]{4}-.*[0-9]$").fill_null(False)
        far = pc.match_substring_regex(array, "^[0-9]{5}|BC$")
        spelled = _dated(array.filter(usual), kind)
        return pc.replace_with_mask(rewrite(array, far, _spell_dated), usual, spelled)
    if kind is ColumnType.DATE or not len(starts):
        return array
    # The reader's buffer is ours alone, so the space can become a T where it stands.
    data[starts + len("2026-10-25")] = ord("T")
    if kind is ColumnType.DATETIME:
        return array
    return pc.binary_replace_slice(array, -len("+00"), 2**31, "Z")


def _spell_dated(text: str) -> str:
    if text.endswith("infinity"):
        return text
    year, _, rest = text.removesuffix(" BC").partition("-")
    # ISO 8601 has a year 0, which is 1 BC.
    number = 1 - int(year) if text.endswith(" BC") else int(year)
    return f"{spell_year(number)}-{rest.replace(' ', 'T').replace('+00', 'Z')}"


def _base64(text: str) -> str:
    return spell_binary(bytes.fromhex(text.removeprefix("\\x")))


_ITEM_AS_JSON: dict[ColumnType, Callable[[str], str]] = {
    ColumnType.INTEGER: str,
    ColumnType.JSON: str,
    ColumnType.FLOAT: lambda text: json_float(float(text)),
    ColumnType.BOOLEAN: lambda text: json.dumps(text == "t"),
    ColumnType.BINARY: lambda text: json_text(_base64(text)),
    **dict.fromkeys(DATED, lambda text: json_text(_spell_dated(text))),
}


def _json_arrays(array: pa.Array, item: ColumnType) -> pa.Array:
    as_json = _ITEM_AS_JSON.get(item, json_text)
    if item is ColumnType.INTEGER:
        for theirs, ours in _BRACKETS.items():
            array = pc.replace_substring(array, theirs, ours)
        return array

    def convert(token: re.Match[str]) -> str:
        if token[1] is not None:
            return as_json(_ESCAPED.sub(r"\1", token[1]))
        return _BRACKETS.get(token[0]) or as_json(token[0])

    if item in _ITEM_AS_JSON:
        return rewrite(array, array.is_valid(), partial(_ARRAY_ITEM.sub, convert))
    # Most arrays of strings are a row of bare words, which only need their quotes.
    bare = pc.match_substring_regex(array, r'^\{[^"{}\x00-\x1f]+\}$')
    bare = pc.and_not(bare, pc.match_substring(array, "NULL"))
    words = pc.replace_substring(pc.ascii_trim(array, "{}"), ",", '","')
    others = rewrite(array, pc.invert(bare), partial(_ARRAY_ITEM.sub, convert))
    return pc.if_else(bare, pc.binary_join_element_wise('["', words, '"]', ""), others)
