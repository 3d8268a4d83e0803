"""A row as its template sees it: JSON in which no number can be rounded."""

import json
import math
from collections.abc import Callable, Collection
from typing import Any

from outlade.errors import InputError
from outlade.tables.types import Column, ColumnType

# Past this, a reader that goes through a float gives another number.
_LARGEST_EXACT = 2**53 - 1

_Convert = Callable[[Any], Any]


class RecordEncoder:
    def __init__(self, columns: tuple[Column, ...], nested: Collection[str] = ()) -> None:
        self._converters = {c.name: _converter(c, c.name in nested) for c in columns}

    def encode(self, row: dict[str, Any]) -> str:
        record = {}
        for name, value in row.items():
            try:
                record[name] = None if value is None else self._converters[name](value)
            except ValueError, RecursionError:
                raise InputError(
                    "bad_nested_value",
                    f"The column {name!r} holds text that is not JSON, or is nested too deeply.",
                    "Correct the value, or do not name the column as nested.",
                ) from None
        return json.dumps(record)


def _converter(column: Column, nested: bool) -> _Convert:
    if column.type is ColumnType.INTEGER:
        return _integer
    if column.type is ColumnType.FLOAT:
        return _float
    if column.type is ColumnType.BOOLEAN:
        return bool
    if column.item is ColumnType.FLOAT:
        return json.loads
    return _nested if nested or column.type in (ColumnType.JSON, ColumnType.ARRAY) else str


def _integer(value: int) -> int | str:
    return value if abs(value) <= _LARGEST_EXACT else str(value)


def _float(value: float) -> float | str:
    return value if math.isfinite(value) else json.dumps(value)


def _nested(text: str) -> Any:
    """Amounts in line items keep their digits, as the source wrote them."""
    return json.loads(text, parse_float=str, parse_constant=str, parse_int=_nested_integer)


def _nested_integer(digits: str) -> int | str:
    return _integer(int(digits)) if len(digits) < 20 else digits
