"""A stored column as the text that every format shows. Null stays null."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from outlade.tables.types import Column, ColumnType

JSON_NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$"
"""Which cells of a `mixed` column are numbers."""

_FLOAT_WORDS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def column_text(array: pa.Array, column: Column, timezone: str = "UTC") -> pa.Array:
    """Times keep their offset, so two instants never look alike."""
    if column.type is ColumnType.FLOAT:
        return float_text(array)
    if column.type is ColumnType.TIMESTAMP and timezone != "UTC":
        from outlade.tables.zones import in_zone

        return in_zone(array, timezone)
    return array if array.type == pa.string() else array.cast(pa.string())


def float_text(array: pa.Array) -> pa.Array:
    """The fewest digits that read back as the same float: 2, 0.1, 1e+16, NaN, -Infinity."""
    text = array.cast(pa.string())
    if not holds_any(text, b"en"):
        return text
    # Arrow turns to exponents at ten digits, which is an ordinary amount of money.
    unusual = pc.match_substring_regex(text, "[en]")
    return rewrite(text, unusual, lambda cell: spell_float(float(cell)))


def spell_float(value: float) -> str:
    text = repr(value).removesuffix(".0")
    return _FLOAT_WORDS.get(text, text)


def is_ordinary(array: pa.Array) -> pa.Array:
    """Which dates, datetimes or timestamps are finite and in the years 0001 to 9999."""
    return pc.ascii_is_decimal(pc.utf8_slice_codeunits(array, 0, 1))


def rewrite(array: pa.Array, chosen: pa.Array, change: Callable[[str], str]) -> pa.Array:
    """Pass the chosen cells of a text column, which should be few, through a Python function."""
    chosen = chosen.fill_null(False)
    changed = [change(cell) for cell in array.filter(chosen).to_pylist()]
    return pc.replace_with_mask(array, chosen, pa.array(changed, pa.string())) if changed else array


def text_buffers(array: pa.Array) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Where each cell starts and the last one ends, and the bytes that those positions index."""
    _, offsets, data = array.buffers()
    return (
        np.frombuffer(offsets, np.int32, len(array) + 1, array.offset * 4),
        np.frombuffer(data or b"", np.uint8),
    )


def joined_bytes(array: pa.Array) -> NDArray[Any]:
    """All cells of a text column, end to end, without a copy."""
    offsets, data = text_buffers(array)
    return data[offsets[0] : offsets[-1]]


def holds_any(array: pa.Array, characters: bytes) -> bool:
    """Whether any cell may hold one of these bytes: many times quicker than asking each cell."""
    return any(map(joined_bytes(array).tobytes().__contains__, characters))


def may_start_with(array: pa.Array, characters: str) -> bool:
    """False only if no cell starts with one of these: as quick, since it reads first bytes."""
    offsets, data = text_buffers(array)
    # An empty cell shows its neighbour's first byte, which only costs the closer look.
    firsts = data.take(offsets[:-1], mode="clip").tobytes() if len(data) else b""
    return any(map(firsts.__contains__, _first_bytes(characters)))


@cache
def _first_bytes(characters: str) -> bytes:
    return bytes({character.encode()[0] for character in characters})
