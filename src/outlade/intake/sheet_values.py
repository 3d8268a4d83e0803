"""A workbook's typed values as text, in their plain and ISO 8601 forms."""

import math
import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CellError

from outlade.intake.cells import Cells, Kind, flags, matching
from outlade.tables.text import holds_any, rewrite, spell_float, text_buffers

Spelled = tuple[str, Kind]

_NONE = type(None)
# Spreadsheets keep 15 digits of what is typed, and put zeros for the rest.
_FIFTEEN_DIGITS = re.compile("-?[1-9][0-9]{14}0+")
_ODS_DURATION = re.compile(r"(-?)PT(\d{1,9})H(\d\d?)M(\d\d?(?:\.\d+)?)S")


def cells_of(values: Sequence[Any], types: set[type]) -> Cells:
    """`types` are those among the values. A column of one type skips the Python loop."""
    types = types - {_NONE}
    if types <= {str}:
        return Cells(pa.array(values, pa.string()))
    if types == {float} and _are_short(numbers := pa.array(values, pa.float64())):
        text = numbers.cast(pa.string())
        if holds_any(text, b"en"):
            text = rewrite(text, pc.match_substring_regex(text, "[en]"), _plain_number)
    elif types == {date}:
        text = pa.array(values, pa.date32()).cast(pa.string())
    elif types <= {date, datetime}:
        if date in types:
            values = [datetime.combine(v, time()) if type(v) is date else v for v in values]
        text = _datetime_text(pa.array(values, pa.timestamp("us")))
    else:
        texts, kinds = zip(*map(spell, values), strict=True)
        return Cells(pa.array(texts, pa.string()), np.array(kinds, np.uint8))
    return Cells(text, np.full(len(text), Kind.VALUE, np.uint8))


def spell(value: Any) -> tuple[str | None, Kind]:
    match value:
        case str() | None:
            return value, Kind.TEXT
        case (str() as text, Kind() as kind):
            return text, kind
        case CellError():
            return value.value, Kind.ERROR
        case bool():
            return str(value).lower(), Kind.VALUE
        case int() | float():
            text = _plain_number(repr(value))
            is_rounded = _FIFTEEN_DIGITS.fullmatch(text) or 2**53 < abs(value) < math.inf
            return text, Kind.ROUNDED if is_rounded else Kind.VALUE
        case timedelta():
            return _duration(value), Kind.VALUE
        case datetime() | time() if value.microsecond:
            return value.isoformat().rstrip("0"), Kind.VALUE
    return value.isoformat(), Kind.VALUE


def corrected(value: Any, stored: Spelled) -> Any:
    """A cell as its XML has it, in place of what calamine made of it."""
    text, kind = stored
    if kind is Kind.NO_RESULT:
        return stored
    if span := _ODS_DURATION.fullmatch(text):
        hours, minutes, seconds = (float(span[1] + part) for part in span.groups()[1:])
        return timedelta(hours=hours, minutes=minutes, seconds=round(seconds, 3))
    if isinstance(value, time) and text.startswith("-"):
        return text, Kind.LOST_DATE
    if isinstance(value, int | float) and len(text.lstrip("-0.").replace(".", "")) >= 16:
        digits = Decimal(text)
        # Seventeen digits with a fraction or an exponent are only a float written in full.
        if text.lstrip("-").isdigit() or len(digits.as_tuple().digits) > 17:
            text = f"{digits:f}" if abs(digits.adjusted()) < 400 else text
            return text, Kind.ROUNDED if _FIFTEEN_DIGITS.fullmatch(text) else Kind.VALUE
    return value


def with_midnights(cells: Cells) -> Cells:
    """For a column of dates with times: calamine gives a midnight as its date alone."""
    bare = cells.of_kind(Kind.VALUE) & (np.diff(text_buffers(cells.text)[0]) == 10)
    if not bare.any():
        return cells
    bare &= matching(cells.text, r"^\d{4}-\d\d-\d\d$")
    full = pc.binary_join_element_wise(cells.text, "T00:00:00", "")
    return Cells(pc.if_else(flags(bare), full, cells.text), cells.kinds)


def _datetime_text(moments: pa.Array) -> pa.Array:
    text = pc.binary_replace_slice(moments.cast(pa.string()), 10, 11, "T")
    return pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), ".")


def _are_short(numbers: pa.Array) -> bool:
    return bool(pc.max(pc.abs(numbers)).as_py() < 1e15)


def _plain_number(text: str) -> str:
    value = float(text)
    return f"{Decimal(text):f}".removesuffix(".0") if math.isfinite(value) else spell_float(value)


def _duration(span: timedelta) -> str:
    minutes, rest = divmod(abs(span), timedelta(minutes=1))
    seconds = f"{rest.seconds}.{rest.microseconds:06d}".rstrip("0").removesuffix(".")
    return f"{'-' if span.days < 0 else ''}PT{minutes // 60}H{minutes % 60}M{seconds}S"
