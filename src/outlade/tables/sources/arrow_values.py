"""Arrow's types, turned into a snapshot's."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from outlade.errors import InputError
from outlade.tables.readers.arrow import stored_text
from outlade.tables.sources.spelling import (
    is_json,
    json_float,
    json_text,
    plain_decimals,
    spell_binary,
    spell_duration,
    spell_year,
    widened,
)
from outlade.tables.types import Column, ColumnType

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_FIRST_DAY, _DAY_AFTER_LAST = -719_162, 2_932_897
"""0001-01-01 and 10000-01-01, counted from 1970."""


def _is_list(kind: pa.DataType) -> bool:
    return hasattr(kind, "value_field") and not types.is_map(kind)


_KINDS: tuple[tuple[Callable[[pa.DataType], bool], ColumnType], ...] = (
    (lambda kind: kind in (pa.string(), pa.large_string(), pa.string_view()), ColumnType.TEXT),
    (types.is_null, ColumnType.TEXT),
    (types.is_boolean, ColumnType.BOOLEAN),
    # A stream is read once, so the type must have room for any value before one is seen.
    (types.is_uint64, ColumnType.DECIMAL),
    (types.is_integer, ColumnType.INTEGER),
    (types.is_floating, ColumnType.FLOAT),
    (types.is_decimal, ColumnType.DECIMAL),
    (types.is_date, ColumnType.DATE),
    (types.is_time, ColumnType.TIME),
    (lambda kind: types.is_timestamp(kind) and bool(kind.tz), ColumnType.TIMESTAMP),
    (types.is_timestamp, ColumnType.DATETIME),
    (lambda kind: types.is_duration(kind) or types.is_interval(kind), ColumnType.INTERVAL),
    (lambda kind: isinstance(kind, pa.UuidType), ColumnType.UUID),
    (lambda kind: isinstance(kind, pa.JsonType | pa.StructType | pa.MapType), ColumnType.JSON),
    (lambda kind: kind in (pa.binary(), pa.large_binary(), pa.binary_view()), ColumnType.BINARY),
    (types.is_fixed_size_binary, ColumnType.BINARY),
    (_is_list, ColumnType.ARRAY),
)


def column_for(name: str, kind: pa.DataType) -> Column:
    kind = _decoded_type(kind)
    found = next((ours for matches, ours in _KINDS if matches(kind)), None)
    if found is None:
        raise InputError(
            "unsupported_type",
            f"The column {name!r} holds the Arrow type {kind}, which no format has.",
            "Cast it to text or another plain type, or leave it out.",
        )
    inner = [column_for(name, kind.field(number).type) for number in range(kind.num_fields)]
    if found is ColumnType.ARRAY:
        return Column(name, found, item=inner[0].item or inner[0].type)
    if types.is_uint64(kind):
        return Column(name, found, 20, 0)
    if found is ColumnType.DECIMAL and 0 <= kind.scale <= kind.precision:
        return Column(name, found, kind.precision, kind.scale)
    return Column(name, found)


def stored(array: pa.Array) -> pa.Array:
    """In its stored form, except that text has 64-bit offsets, so that it cannot overflow."""
    array = _decoded(array)
    column = column_for("", array.type)
    if types.is_float32(array.type):
        return widened(array)
    if column.storage != pa.string():
        return array.cast(column.storage)
    text = _AS_TEXT.get(column.type, stored_text)(array).cast(pa.large_string())
    text.validate(full=True)
    return text


def _decoded_type(kind: pa.DataType) -> pa.DataType:
    encoded = types.is_dictionary(kind) or types.is_run_end_encoded(kind)
    return _decoded_type(kind.value_type) if encoded else kind


def _decoded(array: pa.Array) -> pa.Array:
    if types.is_run_end_encoded(array.type):
        return pc.run_end_decode(array)
    if not types.is_dictionary(array.type):
        return array
    values = array.dictionary
    is_text = values.type in (pa.string(), pa.string_view())
    return (values.cast(pa.large_string()) if is_text else values).take(array.indices)


def _each(array: pa.Array, spell: Callable[[Any], str]) -> pa.Array:
    return pa.array([None if v is None else spell(v) for v in array.to_pylist()], pa.large_string())


def _decimals(array: pa.Array) -> pa.Array:
    kind = array.type
    if types.is_uint64(kind):
        return array
    if kind.scale < 0:
        return _each(array, lambda value: f"{value:f}")
    whole = getattr(pa, f"decimal{kind.bit_width}")(kind.precision, 0)
    return plain_decimals(array.view(whole).cast(pa.string()), kind.scale)


def _dated(array: pa.Array) -> pa.Array:
    if types.is_date(array.type):
        array = array.cast(pa.date32())
    is_date = types.is_date(array.type)
    ticks = array.view(pa.int32() if is_date else pa.int64())
    per_day = 1 if is_date else 86_400 * _TICKS_PER_SECOND[array.type.unit]
    days = ticks.fill_null(0).to_numpy() // per_day
    far = (days < _FIRST_DAY) | (days >= _DAY_AFTER_LAST)
    if not far.any():
        return stored_text(array)
    spelled = [_spell_far(tick, array.type) for tick in ticks.filter(far).to_pylist()]
    return pc.replace_with_mask(stored_text(pc.if_else(far, None, array)), far, pa.array(spelled))


def _spell_far(tick: int, kind: pa.DataType) -> str:
    # DuckDB, as PostgreSQL does, uses the largest value for infinity.
    if abs(tick) >= 2 ** (kind.bit_width - 1) - 1:
        return "infinity" if tick > 0 else "-infinity"
    text = str(np.datetime64(tick, "D" if types.is_date(kind) else kind.unit))
    year, _, rest = text[1:].partition("-")
    rest = rest.rstrip("0").rstrip(".") if "." in rest else rest
    return f"{spell_year(int(text[0] + year))}-{rest}{'Z' if getattr(kind, 'tz', None) else ''}"


def _intervals(array: pa.Array) -> pa.Array:
    if types.is_interval(array.type):
        return _each(array, _spell_interval)
    factor = 10**9 // _TICKS_PER_SECOND[array.type.unit]
    return _each(array.view(pa.int64()), lambda ticks: spell_duration(ticks * factor))


def _spell_interval(value: Any) -> str:
    years = int(value.months / 12)
    parts = {"Y": years, "M": value.months - years * 12, "D": value.days}
    calendar = "".join(f"{number}{unit}" for unit, number in parts.items() if number)
    clock = spell_duration(value.nanoseconds)[1:] if value.nanoseconds or not calendar else ""
    return f"P{calendar}{clock}"


def _json(array: pa.Array) -> pa.Array:
    kind = array.type
    if isinstance(kind, pa.JsonType):
        if not all(cell is None or is_json(cell) for cell in array.storage.to_pylist()):
            raise ValueError("a column that is marked as JSON holds other text")
        return array.storage
    if types.is_struct(kind):
        keys = [json_text(field.name) for field in kind]
        fields = [_items(field).to_pylist() for field in array.flatten()]
        members = zip(*fields, strict=True) if fields else [()] * len(array)
        cells = [f"{{{','.join(map('{}:{}'.format, keys, row, strict=True))}}}" for row in members]
        return pc.if_else(array.is_valid(), pa.array(cells, pa.large_string()), None)
    if not types.is_map(kind):
        return _gathered(array, _items(array.flatten()), "[", "]")
    entries = array.view(pa.list_(kind.field(0)))
    names, values = entries.flatten().flatten()
    names = _each(stored(names).cast(pa.large_string()), json_text)
    return _gathered(entries, _joined(names, ":", _items(values)), "{", "}")


def _items(array: pa.Array) -> pa.Array:
    """Each value as JSON, with `null` for a null."""
    kind, values = column_for("", array.type).type, stored(array)
    if kind is ColumnType.FLOAT:
        values = _each(values, json_float)
    elif kind not in (ColumnType.INTEGER, ColumnType.BOOLEAN, ColumnType.JSON, ColumnType.ARRAY):
        values = _each(values, json_text)
    return values.cast(pa.large_string()).fill_null("null")


def _gathered(lists: pa.Array, items: pa.Array, opening: str, closing: str) -> pa.Array:
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    grouped = pa.LargeListArray.from_arrays(offsets, items, mask=lists.is_null())
    return _joined(opening, pc.binary_join(grouped, pa.scalar(",", pa.large_string())), closing)


def _joined(*parts: str | pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(
        *(pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in (*parts, ""))
    )


_AS_TEXT: dict[ColumnType, Callable[[pa.Array], pa.Array]] = {
    ColumnType.TEXT: lambda array: array,
    ColumnType.DECIMAL: _decimals,
    ColumnType.DATE: _dated,
    ColumnType.DATETIME: _dated,
    ColumnType.TIMESTAMP: _dated,
    ColumnType.INTERVAL: _intervals,
    ColumnType.BINARY: lambda array: _each(array, spell_binary),
    ColumnType.JSON: _json,
    ColumnType.ARRAY: _json,
}
