"""Numbers, times and codes as the console words them."""

import base64
import math
import re
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup, escape

from outlade.errors import OutladeError
from outlade.progress import counted
from outlade.service.remedies import remedy_of, with_fields

KINDS = {
    "export": "Export",
    "batch": "Documents",
    "merge": "Bundle",
    "split": "Split",
    "import": "Import",
}
STATES = {
    "accepted": "Waiting",
    "running": "Running",
    "publishing": "Publishing",
    "succeeded": "Ready",
    "failed": "Failed",
    "cancelled": "Cancelled",
    "expired": "Expired",
}
STAGES = {
    "queue": "Waiting for a worker",
    "capture": "Capturing the source",
    "render": "Writing the files",
    "check": "Checking the files",
    "sign": "Signing",
    "store": "Storing",
}
FAULTS = {
    "passing": "a passing fault",
    "worker_lost": "its worker stopped answering",
    "interrupted": "its worker was shut down",
    "input": "a fault in the request or its input",
    "check": "the result did not pass its check",
    "outside": "a database, disk or server failed",
    "internal": "a fault in Outlade",
}
FORMATS = {
    "csv": ("CSV", "Opens anywhere"),
    "xlsx": ("Excel", "Typed cells"),
    "pdf": ("PDF", "A report to read"),
    "parquet": ("Parquet", "For analytics"),
    "jsonl": ("JSON Lines", "For programs"),
}
PROFILES = {"england-wales": "England and Wales e-bundle", "us-efiling": "US e-filing"}
OPTIONS = {
    "sheet": "Sheet",
    "header_row": "Header row",
    "first_row": "First row",
    "last_row": "Last row",
    "column_range": "Column range",
    "date_order": "Date order",
    "decimal": "Decimal mark",
    "timezone": "Time zone",
    "first_year": "First year",
    "encoding": "Encoding",
    "delimiter": "Delimiter",
    "totals": "Totals row",
    "pad_rows": "Fill short rows",
    "exact": "Keep every row and space",
}
_LABELS = OPTIONS | {
    "after": "Insert after page",
    "by_document": "Document",
    "csv_profile": "CSV is for",
    "labels": "Printed numbers",
    "max_size": "File size",
    "pages": "Pages that I pick",
}
_FIELD = re.compile(rf"`({'|'.join(_LABELS)})`")
# These remedies otherwise speak to the author of a program or of a command line.
_REMEDIES = {
    "not_found": "It may have been removed, or it belongs to someone else.",
    "bad_range": "Write positions like 10-12, or printed numbers like A3-A7.",
    "pdf_locked": "Enter its password. It is used once, and not kept.",
    "missing_actor": "Choose whom you act for, under Switch.",
    "missing_parameter": "Fill it in.",
    "pixels_differ": "Compare the two pictures of each page, and accept them if that is harmless.",
    "wrong_key_role": "Sign in with another key.",
}


def number(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}"


def size(count: float | None) -> str:
    if count is None:
        return "–"
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:,.{1 if count < 100 * scale else 0}f}\N{NO-BREAK SPACE}{unit}"
    return counted(int(count), "byte")


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
    for most, unit, scale in ((90, "s", 1), (5400, "min", 60), (172_800, "h", 3600)):
        if seconds < most:
            return f"{seconds / scale:.2g} {unit}"
    return f"{seconds / 86_400:,.0f} days"


def epoch(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def moment(time: object, seconds: bool = False) -> str:
    """Always in UTC, as the manifest and the audit trail have it."""
    try:
        at = datetime.fromisoformat(str(time)).astimezone(UTC)
    except ValueError, OverflowError:
        return "–"  # A stranger's manifest may hold anything.
    shown = f"{at.day} {at:%b %Y, %H:%M}{f':{at:%S}' if seconds else ''} UTC"
    return Markup('<time datetime="{}">{}</time>').format(f"{at:%Y-%m-%dT%H:%M:%SZ}", shown)


def sentence(code: object) -> str:
    text = str(code).replace("_", " ").replace("-", " ")
    return text[:1].upper() + text[1:]


def value(anything: Any) -> str:
    """A parameter, an option or an audit event's detail."""
    if isinstance(anything, bool):
        return "yes" if anything else "no"
    if isinstance(anything, list | tuple):
        return ", ".join(map(value, anything)) or "none"
    if isinstance(anything, dict):
        return "; ".join(f"{name} = {value(own)}" for name, own in anything.items()) or "none"
    return "not set" if anything is None else str(anything)


def png_address(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def from_now(seconds: float) -> str:
    return f"in {duration(max(seconds, 1))}" if seconds >= 0 else f"{duration(1 - seconds)} ago"


def with_labels(message: str) -> str:
    """A message that names an option or a field, with the form's label in its place."""
    return _FIELD.sub(lambda field: f"“{_LABELS[field[1]]}”", with_fields(str(message)))


def remedy(error: OutladeError) -> str:
    text = _REMEDIES.get(error.code) or with_labels(remedy_of(error))
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def percent(share: float) -> str:
    return f"{min(max(share, 0), 1):.2%}"


def on_time_axis(seconds: float) -> str:
    """Logarithmic, from a millisecond to about nine hours."""
    return percent((math.log10(max(seconds, 0.0011)) + 3) / 7.5)


FILTERS = (
    *(number, counted, size, duration, epoch, moment, from_now, sentence, value),
    *(with_labels, remedy, png_address, percent, on_time_axis),
)
TABLES = {
    "KINDS": KINDS,
    "STATES": STATES,
    "STAGES": STAGES,
    "FAULTS": FAULTS,
    "FORMATS": FORMATS,
    "PROFILES": PROFILES,
    "OPTIONS": OPTIONS,
}
