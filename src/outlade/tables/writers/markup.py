"""Rows of XML or JSON, built a column at a time."""

from collections.abc import Iterable, Mapping
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlade.tables.text import joined_bytes

type Part = str | pa.Array
"""Text that is the same in every row, or a text column."""

_NOTHING = pa.scalar("", pa.string())
_PAST_THE_END = 2**31


def join_parts(parts: Iterable[Part], *, null: str | None = None) -> pa.Array:
    """Each row's parts end to end. A null part is spelled `null`, or else makes its row null."""
    merged: list[Part] = []
    for constant, group in groupby(parts, lambda part: isinstance(part, str)):
        run = list(group)
        merged += ["".join(run)] if constant else run
    if null is None and sum(not isinstance(part, str) for part in merged) == 1:
        return _enclosed(merged)
    values = [pa.scalar(part, pa.string()) if isinstance(part, str) else part for part in merged]
    options = pc.JoinOptions() if null is None else pc.JoinOptions("replace", null)
    return pc.call_function("binary_join_element_wise", [*values, _NOTHING], options)


def _enclosed(parts: list[Part]) -> pa.Array:
    """One column with text before or after it, in under half the time of a join."""
    (array,) = (part for part in parts if not isinstance(part, str))
    for text, position in ((parts[0], 0), (parts[-1], _PAST_THE_END)):
        if isinstance(text, str):
            array = pc.binary_replace_slice(array, position, position, text)
    return array


def escape(array: pa.Array, printable: Mapping[str, str], controls: Mapping[int, str]) -> pa.Array:
    """Replace the `printable` characters in their order, and then the `controls` below U+0020.

    Only characters that the column holds cost a pass over its cells.
    """
    data = joined_bytes(array)
    content = data.tobytes()
    found = [pair for pair in printable.items() if _holds(content, pair[0].encode())]
    if len(data) and data.min() < 0x20:
        codes = np.flatnonzero(np.bincount(data[data < 0x20])).tolist()
        found += [(chr(code), controls[code]) for code in codes if code in controls]
    for character, replacement in found:
        array = pc.replace_substring(array, character, replacement)
    return array


def _holds(content: bytes, character: bytes) -> bool:
    # The search for one byte is many times quicker than that for several.
    return character[0] in content and character in content
