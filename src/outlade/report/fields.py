"""A report's columns: their labels, and their cells as a reader sees them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from outlade.tables.table import ColumnStyle, Table
from outlade.tables.text import column_text
from outlade.tables.types import Column, ColumnType

_NUMBERS = {ColumnType.INTEGER, ColumnType.FLOAT, ColumnType.DECIMAL}
_PROSE = {ColumnType.TEXT, ColumnType.MIXED}
_DATA = {ColumnType.JSON, ColumnType.ARRAY, ColumnType.BINARY}
_YES_NO = {"true": "Yes", "false": "No"}
_IDENTIFIER = re.compile("[a-z][a-z0-9]*(_[a-z0-9]+)*")
_INITIALS = {"api", "eur", "gbp", "iban", "id", "ip", "pdf", "sku", "url", "usd", "uuid", "vat"}
_ARTIFACT_LABEL = "Signed original (SHA-256)"


@dataclass(frozen=True, eq=False)
class Field:
    index: int | None
    """Its place among the snapshot's columns. The row number has none."""
    column: Column
    label: str
    timezone: str = "UTC"
    values: Mapping[str, str] = field(default_factory=dict)
    total: bool = False
    numeric: bool = False
    grouped: bool = False
    """Whether it holds amounts, whose thousands are set apart, rather than identifiers."""

    @property
    def wraps(self) -> bool:
        """A number, time or id is only broken if no page could hold it."""
        return self.column.type in _PROSE | _DATA or bool(self.values)

    @property
    def has_words(self) -> bool:
        return self.wraps and self.column.type not in _DATA

    def cells(self, array: pa.Array) -> pa.Array:
        text = column_text(array, self.column, self.timezone)
        if self.column.type in (ColumnType.DATETIME, ColumnType.TIMESTAMP):
            text = pc.replace_substring(text, "T", " ")
        if self.column.type is ColumnType.TIMESTAMP and self.timezone == "UTC":
            text = pc.ascii_rtrim(text, "Z")
        if not self.values:
            return text
        places = pc.index_in(text, pa.array(self.values, pa.string()))
        return pc.coalesce(pa.array(self.values.values(), pa.string()).take(places), text)


ROW_NUMBER = Field(None, Column("row", ColumnType.INTEGER), "Row", numeric=True)


def fields_of(table: Table, timezone: str) -> list[Field]:
    return [_field(table, index, timezone) for index in range(len(table.snapshot.columns))]


def readable(name: str) -> str:
    """`customer_id` as `Customer ID`. A name that somebody worded stays as it is."""
    if not _IDENTIFIER.fullmatch(name):
        return name
    words = " ".join(word.upper() if word in _INITIALS else word for word in name.split("_"))
    return words[0].upper() + words[1:]


def _field(table: Table, index: int, timezone: str) -> Field:
    column = table.snapshot.columns[index]
    style = table.styles.get(column.name, ColumnStyle())
    label = _ARTIFACT_LABEL if column.name == table.artifact else readable(column.name)
    label = style.label or label
    if column.type is ColumnType.TIMESTAMP:
        label += f" ({timezone})"
    values = {**(_YES_NO if column.type is ColumnType.BOOLEAN else {}), **style.values}
    numeric = style.total or (column.type in _NUMBERS and not values)
    whole = column.type is ColumnType.INTEGER or column.scale == 0 or column.name == table.key
    grouped = style.total or (numeric and not whole)
    return Field(index, column, label, timezone, values, style.total, numeric, grouped)
