"""The types that a SQLite column may turn out to have, the most exact first."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlade.evidence.manifest import Notice
from outlade.tables.sources import loose
from outlade.tables.sources.base import kept_as_stored, row_too_large
from outlade.tables.sources.loose import Candidate, Cells
from outlade.tables.sources.spelling import plain_decimals, spell_binary
from outlade.tables.text import JSON_NUMBER, may_start_with, rewrite, spell_float
from outlade.tables.types import Column, ColumnType

Convert = Callable[[Cells], pa.Array | None]

_DECIMAL = re.compile(r"(?:numeric|decimal)\s*(?:\(\s*(\d{1,3})\s*(?:,\s*(\d{1,3})\s*)?\))?$")
_UUID = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_UTC = r"Z|\+00(:?00)?"
_OFFSET = r"[+-][0-9]{2}(:?[0-9]{2})?"
# Any decimal of this many digits survives a float, so the float can only have come from it.
_FLOAT_DIGITS = 15


@lru_cache(maxsize=4096)
def candidates(name: str, declared: str) -> list[Candidate]:
    declared = declared.lower()
    promised = _promised(name, declared)

    def fallback(kind: ColumnType, convert: Convert) -> Candidate:
        notice = kept_as_stored(name, declared, kind) if promised else None
        return Candidate(Column(name, kind), convert, notice)

    plain = {
        ColumnType.TEXT: _texts,
        ColumnType.INTEGER: _integers,
        ColumnType.FLOAT: _floats,
        ColumnType.BINARY: _binaries,
        ColumnType.MIXED: _mixed,
    }
    usual = _affinity(declared)
    message = f"{name!r} holds values of several kinds, so all are text, with binary as base64."
    return [
        *promised,
        fallback(usual, plain.pop(usual)),
        *(fallback(kind, convert) for kind, convert in plain.items()),
        Candidate(Column(name, ColumnType.TEXT), _anything, Notice("kept_as_stored", message)),
    ]


def _affinity(declared: str) -> ColumnType:
    """What a column that holds only nulls is. See section 3.1 of SQLite's "Datatypes"."""
    if "int" in declared:
        return ColumnType.INTEGER
    if re.search("real|floa|doub", declared):
        return ColumnType.FLOAT
    return ColumnType.BINARY if "blob" in declared else ColumnType.TEXT


def _promised(name: str, declared: str) -> list[Candidate]:
    """The types that the declaration names and SQLite itself lacks."""
    if match := _DECIMAL.match(declared):
        precision, scale = int(match[1] or 0), int(match[2] or 0)
        unbounded = Candidate(Column(name, ColumnType.DECIMAL), partial(_decimals, 0, scale))
        if not precision or scale > precision:
            return [unbounded]
        column = Column(name, ColumnType.DECIMAL, precision, scale)
        return [Candidate(column, partial(_decimals, precision, scale)), unbounded]
    if declared.startswith(("timestamp", "datetime")):
        zoned = bool(re.search("tz|with time zone", declared))
        instants = Candidate(
            Column(name, ColumnType.TIMESTAMP), _of_text(partial(_instants, zoned))
        )
        clocks = Candidate(Column(name, ColumnType.DATETIME), _of_text(loose.as_datetimes))
        return [instants, clocks] if zoned else [clocks, instants]
    if declared in _NAMED:
        kind, convert = _NAMED[declared]
        return [Candidate(Column(name, kind), convert)]
    return []


def _of_text(convert: Callable[[pa.Array], pa.Array | None]) -> Convert:
    def converted(cells: Cells) -> pa.Array | None:
        text = _texts(cells)
        if isinstance(text, pa.ChunkedArray):
            raise row_too_large()
        return None if text is None else convert(text)

    return converted


def _texts(cells: Cells) -> pa.Array | None:
    return pa.array(cells.values, pa.string()) if cells.kinds <= {str} else None


def _integers(cells: Cells) -> pa.Array | None:
    return pa.array(cells.values, pa.int64()) if cells.kinds <= {int} else None


def _floats(cells: Cells) -> pa.Array | None:
    try:
        return pa.array(cells.values, pa.float64()) if cells.kinds <= {int, float} else None
    except pa.ArrowInvalid:  # An integer that a float would round.
        return None


def _booleans(cells: Cells) -> pa.Array | None:
    if cells.kinds <= {int} and set(cells.values) <= {0, 1, None}:
        return pa.array(cells.values, pa.int64()).cast(pa.bool_())
    return None


def _binaries(cells: Cells) -> pa.Array | None:
    return _anything(cells) if cells.kinds <= {bytes} else None


def _mixed(cells: Cells) -> pa.Array | None:
    if bytes in cells.kinds:
        return None
    # The text 1.10 could not be told from a number, and would come back as 1.1.
    words = pa.array([v for v in cells.values if type(v) is str], pa.string())
    if (
        may_start_with(words, "-0123456789")
        and pc.match_substring_regex(words, JSON_NUMBER).true_count
    ):
        return None
    return _anything(cells)


def _anything(cells: Cells) -> pa.Array:
    if cells.kinds <= {int, str}:  # Several times as fast as a call for each cell.
        return pa.array([None if v is None else f"{v}" for v in cells.values], pa.string())
    return pa.array([None if v is None else _SPELL[type(v)](v) for v in cells.values], pa.string())


def _decimals(precision: int, scale: int, cells: Cells) -> pa.Array | None:
    """Padded with zeros to the scale, never rounded to it. A precision of 0 sets no bounds."""
    if not cells.kinds <= {int, float}:
        return None
    if scale <= _FLOAT_DIGITS and (floats := _floats(cells)) is not None:
        numbers = floats.fill_null(0).to_numpy()
        if (abs(numbers) < 10.0 ** (min(precision or 99, _FLOAT_DIGITS) - scale)).all():
            unscaled = np.rint(numbers * 10.0**scale)
            if (unscaled / 10.0**scale == numbers).all():
                nulls = floats.is_null().to_numpy(zero_copy_only=False)
                digits = pa.array(unscaled.astype(np.int64), mask=nulls).cast(pa.string())
                return plain_decimals(digits, scale)
    texts = [None if value is None else _spell_decimal(value, scale) for value in cells.values]
    array = pa.array(texts, pa.string())
    bounds = f"-?(0|[0-9]{{0,{precision - scale}}})" + (rf"\.[0-9]{{{scale}}}" if scale else "")
    return array if not precision or loose.all_match(array, bounds) else None


def _spell_decimal(value: float, scale: int) -> str:
    if not math.isfinite(value):
        return spell_float(value)
    whole, _, fraction = f"{Decimal(repr(value or 0)):f}".partition(".")
    return f"{whole}.{fraction.rstrip('0').ljust(scale, '0')}".removesuffix(".")


def _instants(any_offset: bool, text: pa.Array) -> pa.Array | None:
    """Offsets other than UTC's are applied only in a column that says it holds instants."""
    if not pc.ends_with(text, "Z").false_count:
        return loose.as_datetimes(pc.utf8_slice_codeunits(text, 0, -1), "Z")
    zones = f"{_UTC}|{_OFFSET}" if any_offset else _UTC
    if not loose.all_match(text, f"{loose.DATE}[T ]{loose.CLOCK}({zones})"):
        return None
    try:
        text = rewrite(text, pc.invert(pc.match_substring_regex(text, f"({_UTC})$")), _in_utc)
    except ValueError, OverflowError:
        return None
    return loose.as_datetimes(pc.replace_substring_regex(text, f"({_UTC})$", ""), "Z")


def _in_utc(text: str) -> str:
    # Python keeps six digits of a fraction, so ours is carried over as text.
    fraction = "".join(re.findall(r"\.[0-9]+", text))
    return f"{datetime.fromisoformat(text).astimezone(UTC).isoformat()[:19]}{fraction}Z"


_SPELL: dict[type, Callable[..., str]] = {
    str: str,
    int: str,
    float: lambda value: repr(value) if math.isfinite(value) else spell_float(value),
    bytes: spell_binary,
}
_NAMED: dict[str, tuple[ColumnType, Convert]] = {
    **dict.fromkeys(("bool", "boolean"), (ColumnType.BOOLEAN, _booleans)),
    **dict.fromkeys(("json", "jsonb"), (ColumnType.JSON, _of_text(loose.as_json))),
    "date": (ColumnType.DATE, _of_text(loose.as_dates)),
    "time": (ColumnType.TIME, _of_text(loose.as_times)),
    "uuid": (ColumnType.UUID, _of_text(lambda t: t if loose.all_match(t, _UUID) else None)),
}
