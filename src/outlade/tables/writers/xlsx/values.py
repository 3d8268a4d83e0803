"""Stored values as the numbers in Excel's cells, and null where it has no such number."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from outlade.tables.digits import finite_decimals
from outlade.tables.types import ColumnType
from outlade.tables.writers.markup import join_parts
from outlade.tables.writers.xlsx.layout import MAX_DIGITS, TIMES
from outlade.tables.zones import offsets_at

_DAY_SECONDS = 86_400
_DAY_MS = _DAY_SECONDS * 1000
_UNIX_EPOCH_MS = 25_569 * _DAY_MS
# Excel believes in 29 February 1900, so programs disagree about the days before March.
_FIRST_MS, _END_MS = 61 * _DAY_MS, 2_958_466 * _DAY_MS
# Spellings that a number in a cell gives back: not 1.50, 1e3 or -0.
_PLAIN_NUMBER = r"^(0|-?[1-9][0-9]*(\.0)?|0\.0|-?(0|[1-9][0-9]*)\.[0-9]*[1-9])$"


def cell_numbers(array: pa.Array, kind: ColumnType, timezone: str) -> pa.Array | None:
    """The text for each `<v>`, or None for a type that is always text."""
    if kind is ColumnType.INTEGER:
        return array.cast(pa.string())
    if kind is ColumnType.BOOLEAN:
        return array.cast(pa.int8()).cast(pa.string())
    if kind is ColumnType.DECIMAL:
        return finite_decimals(array)
    if kind is ColumnType.FLOAT:
        return _normal_floats(array).cast(pa.string())
    if kind is ColumnType.MIXED:
        short = pc.less_equal(pc.binary_length(pc.ascii_ltrim(array, "-")), MAX_DIGITS)
        return _only(array, pc.and_(short, pc.match_substring_regex(array, _PLAIN_NUMBER)))
    if kind in TIMES:
        return _serials(array, kind, timezone).cast(pa.string())
    return None


def _normal_floats(array: pa.Array) -> pa.Array:
    """Excel has no NaN or infinity, and reads a subnormal number as 0."""
    size = np.abs(array.to_numpy(zero_copy_only=False))
    normal = (size == 0) | ((size >= sys.float_info.min) & (size <= sys.float_info.max))
    return _only(array, pa.array(normal))


def _serials(array: pa.Array, kind: ColumnType, timezone: str) -> pa.Array:
    """Days since 30 December 1899, with the time of day as their fraction."""
    if kind is ColumnType.TIME:
        clock = join_parts(["1970-01-01T", _only(array, pc.less(array, "24"))])
        return pc.divide(clock.cast(pa.timestamp("ms")).cast(pa.int64()), float(_DAY_MS))
    # In the order of text, signed years come before this range and infinity after it.
    in_range = pc.and_(pc.greater(array, "1900"), pc.less(array, "9999-13")).fill_null(False)
    held = in_range.to_numpy(zero_copy_only=False)
    unit = pa.timestamp("ms", "UTC" if kind is ColumnType.TIMESTAMP else None)
    ms = _only(array, in_range).cast(unit).cast(pa.int64()).fill_null(0).to_numpy()
    if kind is ColumnType.TIMESTAMP and timezone != "UTC":
        offsets, unique = _local_offsets(ms // 1000, timezone)
        ms, held = ms + offsets * 1000, held & unique
    ms = ms + _UNIX_EPOCH_MS
    held &= (ms >= _FIRST_MS) & (ms < _END_MS)
    return pa.array(ms // _DAY_MS if kind is ColumnType.DATE else ms / _DAY_MS, mask=~held)


def _local_offsets(
    seconds: NDArray[np.int64], timezone: str
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Each instant's offset, and whether no other instant shows the same time on the clock."""
    # Python's calendar ends with 9999, and the offsets of nearby days are needed.
    last = (_END_MS - _UNIX_EPOCH_MS) // 1000 - 4 * _DAY_SECONDS
    unique, seconds = seconds < last, np.minimum(seconds, last)
    offsets = offsets_at(seconds, timezone)
    for step in (-_DAY_SECONDS, _DAY_SECONDS):
        nearby = offsets_at(seconds + step, timezone)
        rows = np.flatnonzero(nearby != offsets)
        twins = seconds[rows] + offsets[rows] - nearby[rows]
        unique[rows] &= offsets_at(twins, timezone) != nearby[rows]
    return offsets, unique


def _only(array: pa.Array, kept: pa.Array) -> pa.Array:
    """The column with null wherever `kept` is false."""
    if kept.true_count == len(array) - array.null_count:
        return array
    return pc.if_else(kept, array, pa.scalar(None, array.type))
