"""Column types, and the one form in which a snapshot holds each.

Integers, floats and booleans are Arrow's own. Every other value is held as canonical text,
because no fixed-width type holds all that a database can (a 40-digit decimal, `infinity`):

    text       as stored
    decimal    plain digits with the source's scale: -8.250; also NaN, Infinity, -Infinity
    date       2026-10-25; also infinity, -infinity, and outside 0001-9999 ISO 8601's expanded
               years, with a sign and six digits or more: -000043-03-15, +010000-01-01
    time       00:30:00, with a fraction if it has one, less trailing zeros
    datetime   2026-10-25T00:30:00.25, a wall-clock time without a zone; specials as for date
    timestamp  2026-10-25T00:30:00.25Z, an instant in UTC; specials as for date
    interval   an ISO 8601 duration: P1DT2H
    uuid       lower case, with hyphens
    json       the source's JSON text
    array      a JSON array of `item` values, with decimals as strings
    binary     base64
    mixed      numbers and text in one column: a cell spelled as a JSON number is a number
"""

from dataclasses import dataclass
from enum import StrEnum

import pyarrow as pa

from outlade.evidence.canonical import JsonObject


class ColumnType(StrEnum):
    TEXT = "text"
    INTEGER = "integer"
    FLOAT = "float"
    DECIMAL = "decimal"
    BOOLEAN = "boolean"
    DATE = "date"
    TIME = "time"
    DATETIME = "datetime"
    TIMESTAMP = "timestamp"
    INTERVAL = "interval"
    UUID = "uuid"
    JSON = "json"
    ARRAY = "array"
    BINARY = "binary"
    MIXED = "mixed"


DATED = (ColumnType.DATE, ColumnType.DATETIME, ColumnType.TIMESTAMP)
FRACTIONAL = (ColumnType.DECIMAL, ColumnType.FLOAT)
WHOLE_SECONDS = len("2026-10-25T00:30:00")
"""Where the fraction starts in a datetime or timestamp of an ordinary year."""

_NATIVE = {
    ColumnType.INTEGER: pa.int64(),
    ColumnType.FLOAT: pa.float64(),
    ColumnType.BOOLEAN: pa.bool_(),
}


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    precision: int | None = None
    scale: int | None = None
    """With `precision`, only where the source declares them for a decimal."""
    item: ColumnType | None = None
    """The type of an array's innermost values."""

    @property
    def storage(self) -> pa.DataType:
        return _NATIVE.get(self.type, pa.string())

    def to_json(self) -> JsonObject:
        return {
            key: str(value) if isinstance(value, ColumnType) else value
            for key, value in vars(self).items()
            if value is not None
        }

    @classmethod
    def from_json(cls, fields: JsonObject) -> Column:
        item = ColumnType(fields["item"]) if "item" in fields else None
        return cls(
            fields["name"],
            ColumnType(fields["type"]),
            fields.get("precision"),
            fields.get("scale"),
            item,
        )


def storage_schema(columns: tuple[Column, ...]) -> pa.Schema:
    return pa.schema([(column.name, column.storage) for column in columns])
