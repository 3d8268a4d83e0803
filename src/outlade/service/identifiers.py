"""Ids that sort by age, and times as callers read them."""

import secrets
import time
import uuid
from datetime import UTC, datetime

from outlade.evidence.canonical import format_time


def new_id() -> str:
    """A version 7 UUID (RFC 9562), with the fraction of the millisecond in its first 12 bits."""
    milliseconds, nanoseconds = divmod(time.time_ns(), 1_000_000)
    fraction = nanoseconds * 4096 // 1_000_000
    bits = milliseconds << 80 | 7 << 76 | fraction << 64 | 2 << 62 | secrets.randbits(62)
    return str(uuid.UUID(int=bits))


def time_text(seconds: float) -> str:
    return format_time(datetime.fromtimestamp(seconds, UTC))


def optional_time_text(seconds: float | None) -> str | None:
    return None if seconds is None else time_text(seconds)
