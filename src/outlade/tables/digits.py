"""How many digits stored decimals and times have, which decides what a format can hold."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from outlade.tables.text import holds_any, text_buffers
from outlade.tables.types import ColumnType

_LENGTH_WITHOUT_FRACTION = {
    ColumnType.DATE: len("2026-10-25"),
    ColumnType.TIME: len("00:30:00"),
    ColumnType.DATETIME: len("2026-10-25T00:30:00"),
    ColumnType.TIMESTAMP: len("2026-10-25T00:30:00Z"),
}


def finite_decimals(array: pa.Array) -> pa.Array:
    """The column with null in place of NaN and infinity."""
    if not holds_any(array, b"NI"):
        return array
    return pc.if_else(pc.match_substring_regex(array, "[NI]"), None, array)


def decimal_digits(array: pa.Array) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The digits before and after the point of finite decimals, none null. 0.5 has 0 and 1."""
    offsets, data = text_buffers(array)
    starts, lengths = offsets[:-1], np.diff(offsets)
    points = pc.find_substring(array, ".").to_numpy()
    signs = data[starts] == ord("-")
    zeros = data[starts + signs] == ord("0")
    whole = np.where(points < 0, lengths, points)
    return whole - signs - zeros, np.maximum(lengths - whole - 1, 0)


def second_digits(array: pa.Array, kind: ColumnType) -> int:
    """The most decimals of a second in a column of times in the years 0001 to 9999."""
    longest = pc.max(pc.binary_length(array)).as_py() or 0
    return max(longest - _LENGTH_WITHOUT_FRACTION[kind] - len("."), 0)
