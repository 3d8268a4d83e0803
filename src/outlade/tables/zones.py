"""Instants as the clocks of a time zone show them."""

from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from importlib.resources import files
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from outlade.errors import InputError
from outlade.tables.types import WHOLE_SECONDS

_DAY = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@cache
def load_zone(name: str) -> ZoneInfo:
    """From the tzdata package, never the host, so that every machine renders the same bytes."""
    if name not in files("tzdata").joinpath("zones").read_text().split():
        raise InputError(
            "bad_timezone",
            f"{name!r} is not a time zone.",
            "Use a name from the IANA database, such as Europe/London or UTC.",
        )
    with files("tzdata").joinpath(f"zoneinfo/{name}").open("rb") as file:
        return ZoneInfo.from_file(file, name)


def zone_rules_version() -> str:
    from tzdata import IANA_VERSION  # type: ignore[import-untyped,unused-ignore]

    return str(IANA_VERSION)


def in_zone(array: pa.Array, zone: str) -> pa.Array:
    """Stored timestamps as 2026-10-25T01:30:00.25+01:00.

    Infinity, and instants that a shift could push out of the years 0001 to 9999, stay as stored.
    """
    inside = pc.and_(pc.greater(array, "0001-01-03"), pc.less(array, "9999-12-30")).fill_null(False)
    instants = array.filter(inside)
    if not len(instants):
        return array
    whole = pc.utf8_slice_codeunits(instants, 0, WHOLE_SECONDS)
    seconds = whole.cast(pa.timestamp("s")).cast(pa.int64()).to_numpy()
    offsets = offsets_at(seconds, zone)
    clock = pa.array(seconds + offsets, pa.timestamp("s")).cast(pa.string())
    fraction = pc.utf8_slice_codeunits(instants, WHOLE_SECONDS, -1)
    distinct, positions = np.unique(offsets, return_inverse=True)
    suffix = pa.array(map(_spell_offset, distinct.tolist()), pa.string()).take(positions)
    shown = pc.binary_join_element_wise(
        pc.binary_replace_slice(clock, 10, 11, "T"), fraction, suffix, ""
    )
    return pc.replace_with_mask(array, inside, shown)


def offsets_at(seconds: NDArray[np.int64], zone: str) -> NDArray[np.int64]:
    """The zone's offset, in seconds, at each of these Unix times."""
    days, positions = np.unique(seconds // _DAY, return_inverse=True)
    starts = (days * _DAY).tolist()
    offsets = np.array([_offset_at(start, zone) for start in starts], np.int64)[positions]
    ends = np.array([_offset_at(start + _DAY, zone) for start in starts], np.int64)[positions]
    # Only a day on which the clocks change needs a look at each instant.
    changing = np.flatnonzero(offsets != ends)
    offsets[changing] = [_offset_at(second, zone) for second in seconds[changing].tolist()]
    return offsets


@lru_cache(maxsize=65_536)
def _offset_at(second: int, zone: str) -> int:
    offset = (_EPOCH + timedelta(seconds=second)).astimezone(load_zone(zone)).utcoffset()
    assert offset is not None
    # RFC 3339 has no seconds in an offset. The clock moves with it, so the instant stays exact.
    return round(offset.total_seconds() / 60) * 60


def _spell_offset(seconds: int) -> str:
    hours, minutes = divmod(abs(seconds) // 60, 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02d}:{minutes:02d}"
