"""Text as SpreadsheetML holds it (ECMA-376 part 1, 22.9.2.19: ST_Xstring)."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from outlade.tables.text import joined_bytes, rewrite
from outlade.tables.writers.markup import escape

_PRINTABLE = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\ufffe": "_xFFFE_", "\uffff": "_xFFFF_"}
# An XML parser turns a bare CR into LF, and refuses the other controls.
_CONTROLS = {code: f"_x{code:04X}_" for code in range(0x20) if code not in b"\t\n"} | {13: "&#13;"}
_IN_ATTRIBUTE = str.maketrans({**_PRINTABLE, '"': "&quot;"}) | _CONTROLS

# Text that a reader would take for an escape, also one that the next character's escape would
# complete. LibreOffice decodes fewer than four digits too.
_ESCAPE_START = "_x[0-9A-Fa-f]"
_LOOKALIKE = re.compile("_(?=x[0-9A-Fa-f]{1,4}[_\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff])")


def escape_cells(array: pa.Array) -> pa.Array:
    content = joined_bytes(array).tobytes()
    if b"x" in content and b"_x" in content:
        array = rewrite(array, pc.match_substring_regex(array, _ESCAPE_START), _escape_lookalikes)
    return escape(array, _PRINTABLE, _CONTROLS)


def escape_text(text: str) -> str:
    """For an element or a quoted attribute."""
    return _escape_lookalikes(text).translate(_IN_ATTRIBUTE)


def excel_length(text: str) -> int:
    """Excel's limits count UTF-16 units, so an emoji is two."""
    return len(text.encode("utf-16-le")) // 2


def _escape_lookalikes(text: str) -> str:
    return _LOOKALIKE.sub("_x005F_", text)
