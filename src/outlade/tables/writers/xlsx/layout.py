"""A first look at every row, which settles each column's kind of cell, format and width."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlade.errors import LimitError
from outlade.tables.chunks import cell_lengths
from outlade.tables.digits import decimal_digits, finite_decimals, second_digits
from outlade.tables.table import Table
from outlade.tables.text import is_ordinary
from outlade.tables.types import Column, ColumnType
from outlade.tables.writers.xlsx.strings import excel_length

MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767
MAX_DIGITS = 15
TEXT_FORMAT = "@"

TIMES = (ColumnType.DATE, ColumnType.TIME, ColumnType.DATETIME, ColumnType.TIMESTAMP)
_NUMBERS = (ColumnType.INTEGER, ColumnType.DECIMAL)
_SECOND_DIGITS = 3
_TIME_FORMATS = {ColumnType.DATE: "yyyy\\-mm\\-dd", ColumnType.TIME: "hh:mm:ss"}
_FIXED_FORMATS = {
    ColumnType.FLOAT: ("General", 13),
    ColumnType.MIXED: ("General", 0),
    # Without a format of their own, LibreOffice may show 1 and 0.
    ColumnType.BOOLEAN: ('"TRUE";"TRUE";"FALSE"', 5),
}
_NARROWEST, _WIDEST = 8, 60
_FILTER_BUTTON = 3
_OTHER_FORMAT = "Export as CSV, which has no such limit"


@dataclass(frozen=True)
class Layout:
    column: Column
    number_format: str
    width: int
    too_precise: bool
    """Excel would round some value. All are then text, since a sum would skip a few unseen."""


@dataclass
class _Extent:
    column: Column
    width: int = 0
    whole: int = 0
    decimals: int = 0
    too_precise: bool = False


def plan_layout(table: Table, timezone: str) -> list[Layout]:
    """Raises LimitError, before anything is written, if a sheet cannot hold the table."""
    _check_header(table)
    extents = [_Extent(column) for column in table.snapshot.columns]
    rows_before = 0
    for batch in table.snapshot.batches():
        for extent, array in zip(extents, batch.columns, strict=True):
            if array.null_count == len(array):
                continue
            if extent.column.type is ColumnType.INTEGER:
                _measure_integers(extent, array)
            elif array.type == pa.string():
                _measure_text(extent, array, table, rows_before)
        rows_before += batch.num_rows
    return [_layout(extent, timezone) for extent in extents]


def _measure_integers(extent: _Extent, array: pa.Array) -> None:
    for value in pc.min_max(array).as_py().values():
        extent.width = max(extent.width, len(str(value)))
        extent.too_precise |= abs(value) >= 10**MAX_DIGITS


def _measure_text(extent: _Extent, array: pa.Array, table: Table, rows_before: int) -> None:
    lengths = cell_lengths(array)
    longest = int(lengths.max())
    if longest > MAX_CELL_LENGTH:
        for row in np.flatnonzero(lengths > MAX_CELL_LENGTH).tolist():
            place = f"Row {rows_before + row + 1}, column {extent.column.name!r},"
            _check_length(array[row].as_py(), place, table)
    kind = extent.column.type
    if kind is ColumnType.DECIMAL:
        _measure_decimals(extent, finite_decimals(array).drop_null())
    elif kind in TIMES:
        ordinary = is_ordinary(array)
        digits = second_digits(array.filter(ordinary) if ordinary.false_count else array, kind)
        extent.decimals = max(extent.decimals, digits)
        extent.too_precise |= digits > _SECOND_DIGITS
    if extent.width < min(longest, _WIDEST):
        # Halfway between letters and bytes, which gives CJK its double width.
        doubled = pc.max(pc.add(pc.utf8_length(array), pc.binary_length(array))).as_py()
        extent.width = min(max(extent.width, doubled // 2), _WIDEST)


def _measure_decimals(extent: _Extent, array: pa.Array) -> None:
    if not len(array):
        return
    whole, decimals = decimal_digits(array)
    extent.whole = max(extent.whole, int(whole.max()))
    extent.decimals = max(extent.decimals, int(decimals.max()))
    if not extent.too_precise and (whole + decimals).max() > MAX_DIGITS:
        # Zeros that only pad a fraction are no digits to lose.
        padding = cell_lengths(array) - cell_lengths(pc.ascii_rtrim(array, "0"))
        extent.too_precise = bool((whole + np.maximum(decimals - padding, 0)).max() > MAX_DIGITS)


def _layout(extent: _Extent, timezone: str) -> Layout:
    column = extent.column
    number_format, shown = (TEXT_FORMAT, 0) if extent.too_precise else _format(extent, timezone)
    header = (len(column.name) + len(column.name.encode())) // 2 + _FILTER_BUTTON
    as_text = extent.width + (len("+01:00") if column.type is ColumnType.TIMESTAMP else 0)
    width = min(max(_NARROWEST, header, shown, as_text), _WIDEST) + 2
    return Layout(column, number_format, width, extent.too_precise)


def _format(extent: _Extent, timezone: str) -> tuple[str, int]:
    """The column's number format, and how many characters it may show."""
    kind = extent.column.type
    if kind in _NUMBERS:
        decimals = min(max(extent.decimals, extent.column.scale or 0), MAX_DIGITS)
        return f"0.{'0' * decimals}".rstrip("."), len("-.") + extent.whole + decimals
    if kind in TIMES:
        code = _TIME_FORMATS.get(kind) or "\\ ".join(_TIME_FORMATS.values())
        code += ".000" if extent.decimals else ""
        code += f'" {timezone}"' if kind is ColumnType.TIMESTAMP else ""
        return code, sum(character not in '\\"' for character in code)
    return _FIXED_FORMATS.get(kind, (TEXT_FORMAT, 0))


def _check_header(table: Table) -> None:
    columns = table.snapshot.columns
    if len(columns) > MAX_COLUMNS:
        raise LimitError(
            "xlsx_too_many_columns",
            f"{table.name} has {len(columns):,} columns, and a sheet holds {MAX_COLUMNS:,}.",
            f"{_OTHER_FORMAT}, or choose fewer columns.",
        )
    for number, column in enumerate(columns, 1):
        _check_length(column.name, f"The name of column {number}", table)


def _check_length(text: str, place: str, table: Table) -> None:
    if (length := excel_length(text)) > MAX_CELL_LENGTH:
        raise LimitError(
            "xlsx_cell_too_long",
            f"{place} of {table.name} has {length:,} characters, "
            f"and an XLSX cell holds {MAX_CELL_LENGTH:,}.",
            f"{_OTHER_FORMAT}, or leave that column out.",
        )
