"""The text of a cell back into its stored value: the reverse of `column_text`."""

import pyarrow as pa
import pyarrow.compute as pc

from outlade.tables.text import is_ordinary
from outlade.tables.types import WHOLE_SECONDS, Column, ColumnType
from outlade.tables.writers.markup import join_parts

_OFFSET = len("+01:00")


def stored_values(text: pa.Array, column: Column) -> pa.Array:
    if column.type is ColumnType.TIMESTAMP:
        return _in_utc(text)
    values = text.cast(column.storage)
    # Arrow would also take 0x10 for 16, and 1 for true.
    if column.type in (ColumnType.INTEGER, ColumnType.BOOLEAN):
        require(values.cast(pa.string()).equals(text), column)
    return values


def require(holds: object, column: Column) -> None:
    if not holds:
        raise ValueError(f"the column {column.name!r} is not written as {column.type} values are")


def _in_utc(text: pa.Array) -> pa.Array:
    """By the offset in each cell, so that later changes to a zone's rules do not matter."""
    zoned = pc.and_not(is_ordinary(text), pc.ends_with(text, "Z")).fill_null(False)
    if not zoned.true_count:
        return text
    shown = text.filter(zoned)
    clock = pc.utf8_slice_codeunits(shown, 0, WHOLE_SECONDS)
    instants = join_parts([clock, pc.utf8_slice_codeunits(shown, -_OFFSET)])
    utc = instants.cast(pa.timestamp("s", "UTC")).cast(pa.timestamp("s")).cast(pa.string())
    fraction = pc.utf8_slice_codeunits(shown, WHOLE_SECONDS, -_OFFSET)
    stored = join_parts([pc.binary_replace_slice(utc, 10, 11, "T"), fraction, "Z"])
    return pc.replace_with_mask(text, zoned, stored)
