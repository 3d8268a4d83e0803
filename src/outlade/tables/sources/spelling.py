"""The stored spellings that several sources must arrive at."""

import base64
import json
import math
from json.encoder import encode_basestring

import pyarrow as pa
import pyarrow.compute as pc

from outlade.tables.text import holds_any, spell_float

json_text = encode_basestring
"""A JSON string that keeps letters outside ASCII as they are."""


def json_float(value: float) -> str:
    """JSON has no NaN or Infinity, so those are strings."""
    return spell_float(value) if math.isfinite(value) else f'"{spell_float(value)}"'


def widened(singles: pa.Array) -> pa.Array:
    """32-bit floats, through their shortest digits, so that 0.1 does not become 0.10000000149."""
    return singles.cast(pa.string()).cast(pa.float64())


def spell_binary(value: bytes) -> str:
    return base64.b64encode(value).decode()


def spell_year(year: int) -> str:
    return f"{year:04d}" if 1 <= year <= 9999 else f"{year:+07d}"


def spell_duration(nanoseconds: int) -> str:
    """As PostgreSQL writes an interval without days: PT-1H-30M."""
    sign = "-" if nanoseconds < 0 else ""
    seconds, fraction = divmod(abs(nanoseconds), 10**9)
    parts = {
        "H": str(seconds // 3600),
        "M": str(seconds // 60 % 60),
        "S": f"{seconds % 60}.{fraction:09d}".rstrip("0").rstrip("."),
    }
    return "PT" + ("".join(f"{sign}{n}{unit}" for unit, n in parts.items() if n != "0") or "0S")


def trim_fraction(times: pa.Array) -> pa.Array:
    """Times, with no zone after them, less the zeros that end their fraction."""
    if not holds_any(times, b"."):
        return times
    trimmed = pc.ascii_rtrim(pc.ascii_rtrim(times, "0"), ".")
    return pc.if_else(pc.match_substring(times, "."), trimmed, times)


def iso_datetimes(text: pa.Array, suffix: str = "") -> pa.Array:
    """2026-10-25 00:30:00.250000 as 2026-10-25T00:30:00.25."""
    text = trim_fraction(pc.binary_replace_slice(text, 10, 11, "T"))
    return pc.binary_replace_slice(text, 2**31, 2**31, suffix) if suffix else text


def plain_decimals(unscaled: pa.Array, scale: int) -> pa.Array:
    """Whole numbers, as text, divided by ten to the scale. Arrow's own text has exponents."""
    if not scale:
        return unscaled
    digits = pc.ascii_lpad(pc.ascii_ltrim(unscaled, "-"), scale + 1, "0")
    text = pc.binary_replace_slice(digits, -scale, -scale, ".")
    if not holds_any(unscaled, b"-"):
        return text
    return pc.if_else(pc.starts_with(unscaled, "-"), pc.binary_replace_slice(text, 0, 0, "-"), text)


def is_json(text: str) -> bool:
    try:
        _STRICT_JSON.decode(text)
    except ValueError, RecursionError:
        return False
    return True


def _refuse(constant: str) -> None:
    raise ValueError(constant)


_STRICT_JSON = json.JSONDecoder(parse_constant=_refuse, parse_int=len, parse_float=len)
