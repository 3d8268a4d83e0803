"""Arrow's own decimals, times, uuids and binary as the text that a snapshot holds."""

import binascii

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlade.tables.sources.spelling import iso_datetimes, plain_decimals, trim_fraction

_UUID_HYPHENS = (8, 12, 16, 20)


def stored_text(array: pa.Array) -> pa.Array:
    """For decimal128 with a scale of 0 or more, and times in the years 0001 to 9999."""
    kind = array.type
    if pa.types.is_decimal(kind):
        unscaled = array.view(pa.decimal128(kind.precision, 0))
        return plain_decimals(unscaled.cast(pa.string()), kind.scale)
    if pa.types.is_timestamp(kind):
        clock = array.cast(pa.timestamp(kind.unit)).cast(pa.string())
        return iso_datetimes(clock, "Z" if kind.tz else "")
    if pa.types.is_time(kind):
        return trim_fraction(array.cast(pa.string()))
    if kind == pa.uuid():
        return _uuids(array.storage)
    if kind == pa.binary():
        cells = array.to_pylist()
        encoded = [None if c is None else binascii.b2a_base64(c, newline=False) for c in cells]
        return pa.array(encoded, pa.string())
    return array.cast(pa.string())


def _uuids(array: pa.Array) -> pa.Array:
    raw = array.buffers()[1].slice(array.offset * 16, len(array) * 16)
    digits = np.frombuffer(binascii.b2a_hex(raw), np.uint8).reshape(-1, 32)
    spelled = np.insert(digits, _UUID_HYPHENS, ord("-"), axis=1)
    text = pa.Array.from_buffers(pa.binary(36), len(array), [None, pa.py_buffer(spelled)])
    return pc.if_else(array.is_valid(), text.cast(pa.string()), None)
