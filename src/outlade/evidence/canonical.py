"""The one spelling of JSON and of time that gets signed."""

from datetime import UTC, datetime
from typing import Any

import rfc8785

JsonObject = dict[str, Any]


def canonical_json(value: JsonObject) -> bytes:
    """RFC 8785 bytes. Decimals and 64-bit integers must already be strings."""
    return rfc8785.dumps(value)


def format_time(moment: datetime) -> str:
    """RFC 3339 in UTC, to the millisecond."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def now() -> str:
    return format_time(datetime.now(UTC))
