"""Cells as they were meant: without stray spaces, or as they were before we exported them."""

import unicodedata
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlade.evidence.canonical import JsonObject
from outlade.intake.cells import Cells, map_distinct, mask_of, only
from outlade.intake.dates import instant_of
from outlade.intake.sheet_values import with_midnights
from outlade.tables.text import joined_bytes, rewrite, text_buffers

# The first and last bytes of white space, in UTF-8, are among these.
_MAY_BE_SPACE = np.ones(256, bool)
_MAY_BE_SPACE[0x21:0x80] = False
# Every combining mark, and all else that NFC would change, lies past U+02FF.
_FIRST_COMBINING_BYTE = 0xCC
_NO_BREAK_SPACE = "\u00a0"


def tidied(text: pa.Array) -> pa.Array:
    """The same array if there was nothing to do."""
    return composed(plain_spaced(trimmed(text)))


def trimmed(text: pa.Array) -> pa.Array:
    """The same array if no cell has a space at either end. Spaces alone become null."""
    offsets, data = text_buffers(text)
    if offsets[0] == offsets[-1]:
        return text
    edges = np.concatenate([offsets[:-1], offsets[1:] - 1])
    if not _MAY_BE_SPACE.take(data.take(edges, mode="clip")).any():
        return text
    bare = pc.utf8_trim_whitespace(text)
    if len(joined_bytes(bare)) == offsets[-1] - offsets[0]:
        return text
    return only(bare, mask_of(pc.or_(pc.not_equal(bare, ""), pc.equal(text, ""))))


def plain_spaced(text: pa.Array) -> pa.Array:
    """With ordinary spaces for the no-break ones that come along from a web page."""
    data = joined_bytes(text).tobytes()
    if b"\xa0" not in data or _NO_BREAK_SPACE.encode() not in data:
        return text
    return pc.replace_substring(text, _NO_BREAK_SPACE, " ")


def composed(text: pa.Array) -> pa.Array:
    """With accents joined to their letters, as all but macOS store them."""
    data = joined_bytes(text)
    if not len(data) or data.max() < _FIRST_COMBINING_BYTE:
        return text
    # Only these marks: NFC would also respell Bengali, Hebrew and rare Chinese characters.
    loose = pc.match_substring_regex(text, r"[\x{300}-\x{36f}\x{1161}-\x{11c2}\x{3099}\x{309a}]")
    joined = rewrite(text, loose, partial(unicodedata.normalize, "NFC"))
    return text if joined.equals(text) else joined


def without_empty_strings(text: pa.Array) -> pa.Array:
    offsets, _ = text_buffers(text)
    return only(text, offsets[1:] > offsets[:-1])


def restored(cells: Cells, column: JsonObject, timezone: str) -> Cells:
    """What a workbook's cell cannot hold: a time's zone, a decimal's last zeros."""
    if column["type"] in ("datetime", "timestamp"):
        cells = with_midnights(cells)
    typed = cells.typed
    values = only(cells.text, typed)
    if column["type"] == "timestamp" and timezone == "UTC":
        values = pc.binary_join_element_wise(values, "Z", "")
    elif column["type"] == "timestamp":
        values = map_distinct(values, partial(instant_of, timezone=timezone))
    elif column["type"] == "decimal" and column.get("scale", 0) > 0:
        values = _padded(values, column["scale"])
    return replace(cells, text=pc.coalesce(values, cells.text))


def _padded(numbers: pa.Array, scale: int) -> pa.Array:
    whole = pc.invert(pc.match_substring(numbers, "."))
    numbers = pc.if_else(whole, pc.binary_join_element_wise(numbers, ".", ""), numbers)
    digits = pc.subtract(pc.binary_length(numbers), pc.add(pc.find_substring(numbers, "."), 1))
    zeros = pc.max_element_wise(pc.subtract(scale, digits), 0)
    return pc.binary_join_element_wise(numbers, pc.binary_repeat("0", zeros), "")
