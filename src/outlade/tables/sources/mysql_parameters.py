"""Parameters as MySQL literals that compare exactly, although it converts text to fit."""

import json
import re
from collections.abc import Callable, Iterable
from datetime import date, datetime
from decimal import Decimal
from itertools import count

from pymysql.converters import escape_string

from outlade.config.comparisons import Comparison
from outlade.config.parameters import CALLER_PARAMETERS, Untyped, parameter_json, parameter_text
from outlade.config.sql import Placeholder
from outlade.errors import InputError
from outlade.tables.sources.base import Query, listed

_NUMBER = re.compile(r"[+-]?[0-9]{1,35}(\.[0-9]{1,30})?")
_FLOAT_DIGITS = 15
_NOTHING = "select null from dual where false"
_FLAWED = "0 outlade"
_WANTS_NUMBER = re.compile(f"(?i)(double|decimal|integer) value: '{_FLAWED}'")
_MISREAD = re.compile(r"(?is)(?:truncated )?incorrect (\w+) value: '(.*)")
# The part of a value that a warning is sure to repeat: it cuts long ones and replaces rare letters.
_REPEATED = re.compile(r"[ -~]{0,60}")

WarningsOf = Callable[[str, int | None], Iterable[str]]
"""Runs a statement for so many rows, and gives the text of its warnings."""


def bound(query: Query, exact_collation: str, warnings_of: WarningsOf) -> str:
    """The statement. A long number stands in quotes beside text, and bare beside a number.

    The other way round, both sides become floats. Only the server knows what stands beside a
    value, so it is first given the value with a flaw, of which it warns if it wants a number.
    A caller's name is tried too: MySQL does not warn of one that has a collation and an index.
    """
    doubtful: dict[int, tuple[str, object]] = {}
    bare: set[int] = set()

    def statement(collation: str = "", flawed: int | None = None) -> str:
        places = count()

        def write(placeholder: Placeholder, value: object) -> str:
            place, is_caller = next(places), placeholder.name in CALLER_PARAMETERS
            items = listed(value) if placeholder.membership else [value]
            if is_caller:
                items = [item if item is None else parameter_text(item) for item in items]
            if place in bare or _counts_rows(placeholder, value):
                items = [Decimal(str(item)) if _is_number(item) else item for item in items]
            elif doubt := next((item for item in items if _is_doubtful(item, is_caller)), None):
                doubtful[place] = placeholder.name, doubt
                items = [_FLAWED if place == flawed and item is doubt else item for item in items]
            written = literals = ", ".join(_literal(item, collation * is_caller) for item in items)
            if placeholder.membership:
                written = f"{placeholder.membership} ({literals or _NOTHING})"
            if is_caller and collation and len(items) == 1 and items[0] is not None:
                return _checked_again(written, literals, placeholder.comparison)
            return written

        return query.bound("mysql", write)

    statement()
    for place, (name, value) in list(doubtful.items()):
        # Beside an expression, the warning comes only with the first row that is compared.
        limits = (0, query.limit) if _is_number(value) else (1,)
        tries = (warnings_of(statement(flawed=place), limit) for limit in limits)
        if any(_WANTS_NUMBER.search(text) for warnings in tries for text in warnings):
            if not _is_number(value):
                raise _misread(name, "number")
            bare.add(place)
    return statement(exact_collation)


def refuse_misread(query: Query, warnings: Iterable[str]) -> None:
    """Beside numbers `acme` is 0 and `7b` is 7, so one tenant would get another's rows."""
    misread = {found.groups() for found in map(_MISREAD.match, warnings) if found}
    for name, value in query.values.items() if misread else ():
        items = {item for item in (value, *listed(value)) if isinstance(item, str)}
        starts = tuple(found[0] for item in items if (found := _REPEATED.match(f"{item}'")))
        if kind := next((kind for kind, shown in misread if shown.startswith(starts)), None):
            raise _misread(name, f"{kind.lower()} value")


def _checked_again(written: str, literal: str, compared: Comparison | None) -> str:
    """The server may settle `=` by an index alone, in the column's collation: for `max()`, and for
    an enum, whose second member it also finds under `2`. It tests each row against `nullif`."""
    if not compared or not compared.is_lookup:
        return written
    again = f"nullif({compared.operand}, {literal}) is null"
    return f"{again} and {written}" if compared.is_on_left else f"{written} and {again}"


def _misread(name: str, kind: str) -> InputError:
    return InputError(
        "bad_parameter",
        f"The query takes :{name} as a {kind}, which it is not.",
        "Give a value of that type, or compare it with text in the query.",
    )


def _counts_rows(placeholder: Placeholder, value: object) -> bool:
    return placeholder.follows[-1] in ("limit", "offset") and isinstance(value, Untyped)


def _is_number(value: object) -> bool:
    return isinstance(value, str) and bool(_NUMBER.fullmatch(value))


def _is_doubtful(value: object, is_caller: bool) -> bool:
    return sum(map(str.isdigit, str(value))) > _FLOAT_DIGITS if _is_number(value) else is_caller


def _literal(value: object, collation: str) -> str:
    if value is None:
        return "null"
    if isinstance(value, int | Decimal):
        return parameter_text(value)
    if isinstance(value, datetime):
        return f"'{value.replace(tzinfo=None)}'"  # Both it and the session are in UTC.
    if isinstance(value, list):
        value = json.dumps(parameter_json(value))
    text = escape_string(value.isoformat() if isinstance(value, date) else str(value))
    return f"'{text}' collate {collation}" if collation else f"'{text}'"
