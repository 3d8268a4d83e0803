"""The apostrophe that keeps a spreadsheet from running text as a formula, and its removal."""

import pyarrow as pa
import pyarrow.compute as pc

from outlade.tables.text import JSON_NUMBER, may_start_with
from outlade.tables.types import ColumnType

FORMULA_START = "'*[-=+@\t\r\n＝＋－＠]"
"""Text that starts so gets one more apostrophe."""

GUARDED_TYPES = frozenset({ColumnType.TEXT, ColumnType.MIXED, ColumnType.JSON, ColumnType.BINARY})
"""The types whose cells can start with anything."""

_SUSPECT_STARTS = "'-=+@\t\r\n＝＋－＠"


def guard(array: pa.Array, kind: ColumnType = ColumnType.TEXT) -> tuple[pa.Array, int]:
    """The column, safe to open in a spreadsheet, and how many of its cells were changed."""
    if kind not in GUARDED_TYPES or not may_start_with(array, _SUSPECT_STARTS):
        return array, 0
    risky = pc.match_substring_regex(array, f"^{FORMULA_START}")
    if kind in (ColumnType.MIXED, ColumnType.JSON):
        risky = pc.and_not(risky, pc.match_substring_regex(array, JSON_NUMBER))
    return pc.if_else(risky, pc.binary_replace_slice(array, 0, 0, "'"), array), risky.true_count


def unguard(array: pa.Array) -> pa.Array:
    """Undo `guard`, for a column of any type."""
    if not may_start_with(array, _SUSPECT_STARTS):
        return array
    guarded = pc.match_substring_regex(array, f"^'{FORMULA_START}")
    return pc.if_else(guarded, pc.utf8_slice_codeunits(array, 1), array)
