"""A query's parameters: read from JSON or a command line, and written back as text."""

import json
import re
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID

from outlade.errors import InputError, LimitError

ParameterType = Literal["text", "integer", "decimal", "boolean", "date", "timestamp"]

CALLER_PARAMETERS = ("tenant", "actor")
MAX_LIST_ITEMS = 30_000
MAX_TEXT_LENGTH = 65_536

_BOOLEANS = {"true": True, "false": False}
_DECIMAL = re.compile(
    r"[+-]?([0-9]{1,1000}(\.[0-9]{0,1000})?|\.[0-9]{1,1000})([eE][+-]?[0-9]{1,3})?"
)
_TIMESTAMP = re.compile(r"[0-9-]{10}[T ][0-9:]{5,8}(\.[0-9]{1,6}0*)?(Z|[+-][0-9:]{2,5})")


class Untyped(str):
    """Typed on a command line without a type, so the database reads it as its place demands."""

    def items(self) -> list[Untyped]:
        """As a list: `a,b`, or a JSON array."""
        try:
            parsed = json.loads(self, parse_int=str, parse_float=str)
        except ValueError:
            parsed = None
        if isinstance(parsed, list):
            return [Untyped(parameter_text(item)) for item in parsed]
        return [Untyped(item.strip()) for item in self.split(",")] if self else []


def parse_parameter(name: str, value: object, kind: str, *, many: bool = False) -> object:
    """A JSON value, a Python value or text as the declared type. A list may be `1,2,3`."""
    if not many:
        return _parse_one(name, value, kind)
    if isinstance(value, Untyped):
        value = value.items()
    items = list(value) if isinstance(value, list | tuple) else [value]
    if len(items) > MAX_LIST_ITEMS:
        raise LimitError(
            "parameter_too_large",
            f"The parameter {name} has {len(items):,} items; the limit is {MAX_LIST_ITEMS:,}.",
            "Ask for fewer at a time.",
        )
    return [_parse_one(name, item, kind) for item in items]


def checked_value(name: str, value: object) -> object:
    """A Python value whose own type says what it is."""
    if isinstance(value, list | tuple):
        return [checked_value(name, item) for item in value]
    if isinstance(value, str | UUID):
        text = _parse_one(name, value, "text")
        return value if isinstance(value, Untyped) else text
    if isinstance(value, float | Decimal):
        return _parse_one(name, value, "decimal")
    if isinstance(value, datetime):
        return _parse_one(name, value, "timestamp")
    if isinstance(value, int) and not isinstance(value, bool):
        return _parse_one(name, value, "integer")
    if value is None or isinstance(value, bool | date):
        return value
    raise _bad_value(name, "text, a number, a boolean, a date, a datetime or a list of them")


def parameter_json(value: object) -> Any:
    """For a manifest, where a number is a string so that it keeps every digit."""
    if isinstance(value, list):
        return [parameter_json(item) for item in value]
    return value if value is None or isinstance(value, bool) else parameter_text(value)


def parameter_text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(parameter_text, value)) or "(none)"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, date):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, Decimal):
        return f"{value:f}"
    return "(not set)" if value is None else str(value)


def _parse_one(name: str, value: object, kind: str) -> object:
    if kind not in _TYPES:
        raise InputError(
            "bad_parameter",
            f"The parameter {name} has the unknown type {kind!r}.",
            f"Use one of {', '.join(_TYPES)}.",
        )
    parse, wanted = _TYPES[kind]
    if not isinstance(value, str | int | float | Decimal | date | UUID):
        raise _bad_value(name, wanted)
    text = parameter_text(value)
    if len(text) > MAX_TEXT_LENGTH:
        raise LimitError(
            "parameter_too_large",
            f"The parameter {name} is longer than {MAX_TEXT_LENGTH:,} characters.",
            "Shorten it.",
        )
    try:
        return parse(text)
    except ValueError, KeyError, OverflowError:
        raise _bad_value(name, wanted) from None


def _bad_value(name: str, wanted: str) -> InputError:
    return InputError("bad_parameter", f"The parameter {name} is not valid.", f"Give {wanted}.")


def _text(text: str) -> str:
    if b"\x00" in text.encode():
        raise ValueError
    return text


def _integer(text: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]+", text.strip()) or not -(2**63) <= int(text) < 2**63:
        raise ValueError
    return int(text)


def _decimal(text: str) -> Decimal:
    if not _DECIMAL.fullmatch(text.strip()):
        raise ValueError
    return Decimal(text)


def _timestamp(text: str) -> datetime:
    # Python would drop a seventh digit of the fraction, and accept a time with no zone.
    if not _TIMESTAMP.fullmatch(text := text.strip().upper()):
        raise ValueError
    return datetime.fromisoformat(text).astimezone(UTC)


_TYPES: dict[str, tuple[Callable[[str], object], str]] = {
    "text": (_text, "Unicode text without a NUL character"),
    "integer": (_integer, "a whole number that fits in 64 bits, such as 42"),
    "decimal": (_decimal, "a number such as 1250.50"),
    "boolean": (lambda text: _BOOLEANS[text.strip().lower()], "true or false"),
    "date": (lambda text: date.fromisoformat(text.strip()), "a date such as 2027-01-31"),
    "timestamp": (_timestamp, "a time with its zone, such as 2027-01-31T17:00:00Z"),
}
