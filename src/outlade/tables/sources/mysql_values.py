"""MySQL's spelling of each type, turned into a snapshot's."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pymysql.constants import FIELD_TYPE, FLAG

from outlade.evidence.manifest import Notice
from outlade.tables.sources import base, loose
from outlade.tables.sources.loose import Candidate, Cells
from outlade.tables.sources.spelling import spell_binary, spell_duration, widened
from outlade.tables.text import rewrite
from outlade.tables.types import Column, ColumnType

_BINARY_CHARSET = 63
_LONGTEXT_BYTES = 2**32 - 1
_INTEGERS = {
    FIELD_TYPE.TINY,
    FIELD_TYPE.SHORT,
    FIELD_TYPE.INT24,
    FIELD_TYPE.LONG,
    FIELD_TYPE.LONGLONG,
    FIELD_TYPE.YEAR,
    FIELD_TYPE.BIT,
}
_DATED: dict[int, tuple[ColumnType, Callable[[pa.Array], pa.Array | None]]] = {
    FIELD_TYPE.DATE: (ColumnType.DATE, loose.as_dates),
    FIELD_TYPE.DATETIME: (ColumnType.DATETIME, loose.as_datetimes),
    FIELD_TYPE.TIMESTAMP: (ColumnType.TIMESTAMP, partial(loose.as_datetimes, suffix="Z")),
}


def candidates(name: str, field: Any, *, is_declared_json: bool) -> list[Candidate]:
    code = field.type_code
    text = _bits if code == FIELD_TYPE.BIT else partial(_text, name)

    def candidate(
        kind: ColumnType,
        convert: Callable[[pa.Array], pa.Array | None] = lambda array: array,
        notice: Notice | None = None,
        **declared: int,
    ) -> Candidate:
        column = Column(name, kind, declared.get("precision"), declared.get("scale"))
        return Candidate(column, lambda cells: convert(text(cells)), notice)

    if code in _INTEGERS:
        # The top half of BIGINT UNSIGNED does not fit in 64 signed bits.
        huge = candidate(ColumnType.DECIMAL, _unpadded, precision=20, scale=0)
        return [candidate(ColumnType.INTEGER, _integers), huge]
    if code in (FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL):
        tidy = _unpadded if field.flags & FLAG.ZEROFILL else lambda array: array
        precision = field.length - bool(field.scale) - (not field.flags & FLAG.UNSIGNED)
        # What the server says of an expression is an estimate, not a declaration.
        declared = {"precision": precision, "scale": field.scale} if field.org_table else {}
        return [candidate(ColumnType.DECIMAL, tidy, None, **declared)]
    if code == FIELD_TYPE.DOUBLE:
        return [candidate(ColumnType.FLOAT, lambda array: array.cast(pa.float64()))]
    if is_single_float(field):
        return [candidate(ColumnType.FLOAT, lambda array: widened(array.cast(pa.float32())))]
    if code in _DATED:
        kind, convert = _DATED[code]
        # 0000-00-00 and 2026-02-00 are on no calendar.
        as_stored = candidate(ColumnType.TEXT, notice=base.kept_as_stored(name, kind, "text"))
        return [candidate(kind, convert), as_stored]
    if code == FIELD_TYPE.TIME:
        # TIME is also MySQL's duration, from -838:59:59 to 838:59:59.
        durations = candidate(ColumnType.INTERVAL, lambda a: rewrite(a, a.is_valid(), _duration))
        return [candidate(ColumnType.TIME, loose.as_times), durations]
    if code == FIELD_TYPE.JSON:
        return [candidate(ColumnType.JSON)]
    if is_declared_json:
        as_stored = candidate(ColumnType.TEXT, notice=base.kept_as_stored(name, "json", "text"))
        return [candidate(ColumnType.JSON, loose.as_json), as_stored]
    if field.charsetnr == _BINARY_CHARSET and code != FIELD_TYPE.NULL:
        return [Candidate(Column(name, ColumnType.BINARY), _binaries)]
    return [candidate(ColumnType.TEXT)]


def is_single_float(field: Any) -> bool:
    return bool(field.type_code == FIELD_TYPE.FLOAT)


def may_be_json(field: Any) -> bool:
    """Whether it is a table's LONGTEXT."""
    is_text = field.type_code == FIELD_TYPE.BLOB and field.charsetnr != _BINARY_CHARSET
    return bool(is_text and field.org_table and field.length == _LONGTEXT_BYTES)


def _text(name: str, cells: Cells) -> pa.Array:
    try:
        return pa.array(cells.values, pa.binary()).cast(pa.string())
    except pa.ArrowInvalid:
        raise base.not_unicode(name) from None


def _bits(cells: Cells) -> pa.Array:
    numbers = [None if value is None else int.from_bytes(value) for value in cells.values]
    return pa.array(numbers, pa.uint64()).cast(pa.string())


def _binaries(cells: Cells) -> pa.Array:
    return pa.array([None if v is None else spell_binary(v) for v in cells.values], pa.string())


def _integers(text: pa.Array) -> pa.Array | None:
    try:
        return text.cast(pa.int64())
    except pa.ArrowInvalid:
        return None


def _unpadded(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, "^0+([0-9])", r"\1")


def _duration(text: str) -> str:
    hours, minutes, seconds = text.lstrip("-").split(":")
    length = (int(hours) * 60 + int(minutes)) * 60 * 10**9 + int(Decimal(seconds).scaleb(9))
    return spell_duration(-length if text.startswith("-") else length)
