"""A first look at every row, which settles each column's type in the file."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from outlade.tables.digits import decimal_digits, finite_decimals, second_digits
from outlade.tables.snapshot import Snapshot
from outlade.tables.text import holds_any, is_ordinary
from outlade.tables.types import Column, ColumnType
from outlade.tables.writers.parquet.lists import item_column, parse_lists, spell_lists

# Parquet allows more, but DuckDB rounds such a column to floats and polars cannot read it.
MAX_PRECISION = 38
_MOMENTS = (ColumnType.DATE, ColumnType.DATETIME, ColumnType.TIMESTAMP)
_SURVEYED = (*_MOMENTS, ColumnType.TIME, ColumnType.DECIMAL, ColumnType.ARRAY)
_NANOSECOND_YEARS = ("1678", "2262")
_FIXED = {ColumnType.UUID: pa.uuid(), ColumnType.JSON: pa.json_(), ColumnType.BINARY: pa.binary()}
_TEXT_ITEMS = (ColumnType.JSON, ColumnType.MIXED, None)


@dataclass(frozen=True)
class Form:
    column: Column
    type: pa.DataType
    pads: bool = False
    """Some decimals have fewer places than the type, so each row's own count is recorded."""
    untyped: str | None = None
    """Why the column is text, although Parquet has a type for its kind."""


class _Survey:
    def __init__(self, column: Column) -> None:
        self.column = column
        self.untyped: str | None = None
        self.whole = self.most_decimals = 0
        self.least_decimals = MAX_PRECISION
        self.far_from_now = False
        self.items = _Survey(item_column(column)) if column.type is ColumnType.ARRAY else None

    def see(self, array: pa.Array) -> None:
        kind = self.column.type
        if self.untyped or array.null_count == len(array):
            return
        if kind is ColumnType.DECIMAL:
            self._see_decimals(array.drop_null())
        elif kind in _MOMENTS or kind is ColumnType.TIME:
            self._see_times(array)
        elif self.items:
            self._see_lists(array, self.items)

    def _see_decimals(self, array: pa.Array) -> None:
        if finite_decimals(array).null_count or _has_negative_zero(array):
            self.untyped = "a decimal cannot be NaN, infinite or minus zero"
            return
        whole, decimals = decimal_digits(array)
        self.whole = max(self.whole, int(whole.max()))
        self.most_decimals = max(self.most_decimals, int(decimals.max()))
        self.least_decimals = min(self.least_decimals, int(decimals.min()))

    def _see_times(self, array: pa.Array) -> None:
        kind, ends = self.column.type, pc.min_max(array).as_py()
        if kind is ColumnType.TIME and ends["max"] >= "24":
            self.untyped = "a time cannot be 24:00"
        elif is_ordinary(pa.array(ends.values(), pa.string())).false_count:
            self.untyped = "it holds infinity, or a year outside 0001 to 9999"
        first, last = _NANOSECOND_YEARS
        self.far_from_now |= kind in _MOMENTS and not first < ends["min"] <= ends["max"] < last
        self.most_decimals = max(self.most_decimals, second_digits(array, kind))

    def _see_lists(self, array: pa.Array, items: _Survey) -> None:
        try:
            lists = parse_lists(array, items.column)
        except pa.ArrowInvalid:
            lists = None
        if lists is None or not spell_lists(lists, items.column).equals(array):
            self.untyped = "its arrays are not all flat lists of one type"
        else:
            items.see(lists.flatten())

    def form(self, timezone: str) -> Form:
        kind = self.column.type
        if self.items:
            return self._list_form(self.items.form(timezone))
        if self.untyped:
            return Form(self.column, pa.string(), untyped=self.untyped)
        if kind is ColumnType.DECIMAL:
            return self._decimal_form()
        if kind in _MOMENTS or kind is ColumnType.TIME:
            return self._time_form(timezone)
        return Form(self.column, _FIXED.get(kind, self.column.storage))

    def _list_form(self, item: Form) -> Form:
        if self.column.item in _TEXT_ITEMS:
            return Form(self.column, pa.json_())
        if self.untyped:
            return Form(self.column, pa.json_(), untyped=self.untyped)
        return Form(self.column, pa.list_(item.type), item.pads, item.untyped)

    def _decimal_form(self) -> Form:
        """The declared type if it can be, so that every export of a dataset has one schema."""
        declared = (self.column.precision or 0, self.column.scale or 0)
        widest = (MAX_PRECISION, self.most_decimals)
        for precision, scale in (declared, widest):
            fits = self.most_decimals <= scale and self.whole + scale <= precision
            if fits and 0 < precision <= MAX_PRECISION:
                return Form(
                    self.column, pa.decimal128(precision, scale), self.least_decimals < scale
                )
        return Form(self.column, pa.string(), untyped=f"it needs over {MAX_PRECISION} digits")

    def _time_form(self, timezone: str) -> Form:
        kind, unit = self.column.type, "us" if self.most_decimals <= 6 else "ns"
        if self.most_decimals > 9 or (unit == "ns" and self.far_from_now):
            return Form(self.column, pa.string(), untyped="no unit of time holds all its values")
        if kind is ColumnType.DATE:
            return Form(self.column, pa.date32())
        if kind is ColumnType.TIME:
            return Form(self.column, pa.time64(unit))
        zone = timezone if kind is ColumnType.TIMESTAMP else None
        return Form(self.column, pa.timestamp(unit, zone))


def plan_forms(snapshot: Snapshot, timezone: str) -> list[Form]:
    surveys = [_Survey(column) for column in snapshot.columns]
    unsettled = [n for n, column in enumerate(snapshot.columns) if column.type in _SURVEYED]
    for batch in snapshot.batches(unsettled) if unsettled else ():
        for index, array in zip(unsettled, batch.columns, strict=True):
            surveys[index].see(array)
    return [survey.form(timezone) for survey in surveys]


def _has_negative_zero(array: pa.Array) -> bool:
    return holds_any(array, b"-") and bool(pc.equal(pc.ascii_rtrim(array, "0."), "-").true_count)
