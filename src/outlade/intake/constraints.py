"""A field's constraints, checked a column at a time."""

import json
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlade.errors import InputError
from outlade.intake.cells import Cells, Kind, Mask, flags, mask_of, matching
from outlade.intake.options import ReadOptions
from outlade.intake.parsers import parser_for
from outlade.intake.report import Report, shortened
from outlade.intake.schema import Field, bad_schema

_BOUNDS = {
    "minimum": (operator.ge, "is below the minimum of"),
    "maximum": (operator.le, "is above the maximum of"),
    "exclusiveMinimum": (operator.gt, "is not above"),
    "exclusiveMaximum": (operator.lt, "is not below"),
}
_COMPARISONS = {
    operator.ge: "greater_equal",
    operator.le: "less_equal",
    operator.gt: "greater",
    operator.lt: "less",
}
_NUMBERS = ("integer", "year", "number")
_ORDERED = (*_NUMBERS, "date", "time", "datetime", "yearmonth")


@dataclass(frozen=True)
class Rule:
    code: str
    reason: str
    holds: Callable[[pa.Array], Mask]
    """For values in their stored text. What it says of a null does not count."""


def rules_of(field: Field, options: ReadOptions) -> Iterator[Rule]:
    for name, limit in field.constraints.items():
        if name in _BOUNDS:
            if field.type not in _ORDERED:
                raise bad_schema(f"{field.name!r} has a {name}, but its type has no order")
            compare, words = _BOUNDS[name]
            bound = _value(field, limit, options)
            within = _numbers_within if field.type in _NUMBERS else _times_within
            yield Rule("out_of_range", f"{words} {bound}", partial(within, compare, bound))
        elif name == "enum":
            allowed = [_value(field, item, options) for item in limit]
            reason = f"is not one of {shortened(', '.join(allowed))}"
            choices = comparable(pa.array(allowed, pa.string()), field)
            yield Rule("not_allowed", reason, partial(_is_among, field, choices))
        elif name == "pattern":
            holds = partial(matching, pattern=_whole_pattern(field, limit))
            yield Rule("bad_pattern", f"does not match the pattern {limit}", holds)
        elif name in ("minLength", "maxLength"):
            side, test = (
                ("shorter", pc.greater_equal) if "min" in name else ("longer", pc.less_equal)
            )
            unit = "items" if field.type in ("array", "object") else "characters"
            holds = partial(_has_length, test, limit, unit)
            yield Rule("bad_length", f"is {side} than {limit:,} {unit}", holds)


def comparable(values: pa.Array, field: Field) -> pa.Array:
    """Stored text in a form that is equal for equal values: 1.50 is 1.5."""
    if field.type != "number":
        return values
    bare = pc.replace_substring_regex(values, r"\.0+$|(\.[0-9]*[1-9])0+$", r"\1")
    return pc.if_else(pc.equal(bare, "-0"), "0", bare)


def _value(field: Field, given: Any, options: ReadOptions) -> str:
    """A value that the schema names, read as a cell would be; a JSON number as a typed one."""
    text = given if isinstance(given, str) else json.dumps(given, default=str).strip('"')
    for kind in (Kind.VALUE, Kind.TEXT) if field.type in (*_NUMBERS, "boolean") else (Kind.TEXT,):
        plain = ReadOptions(decimal="point", timezone=options.timezone)
        parser = parser_for(field, plain, Report())
        cells = Cells(pa.array([text], pa.string()), np.array([kind], np.uint8))
        try:
            survey = parser.survey(cells, np.zeros(1, np.int64))
            is_clear = not (parser.convention and parser.convention.is_in_doubt)
            if is_clear and (value := parser.values(survey)[0][0].as_py()) is not None:
                return str(value)
        except InputError:
            break
    raise bad_schema(f"{text!r} in the constraints of {field.name!r} is no plain {field.type}")


def _whole_pattern(field: Field, pattern: str) -> str:
    whole = f"^(?:{pattern})$"
    try:
        matching(pa.array([""]), whole)
    except pa.ArrowInvalid as error:
        raise bad_schema(f"the pattern of {field.name!r} fails: {error}") from None
    return whole


def _is_among(field: Field, choices: pa.Array, values: pa.Array) -> Mask:
    return mask_of(pc.is_in(comparable(values, field), choices))


def _has_length(test: Any, limit: int, unit: str, values: pa.Array) -> Mask:
    if unit == "characters":
        return mask_of(test(pc.utf8_length(values), limit))
    counts = [len(json.loads(text or "[]", parse_int=len)) for text in values.to_pylist()]
    return mask_of(test(pa.array(counts, pa.int64()), limit))


def _numbers_within(compare: Any, bound: str, values: pa.Array) -> Mask:
    near = values.cast(pa.float64()).to_numpy(zero_copy_only=False)
    holds: Mask = compare(near, float(bound))
    # Floats decide all but a tie, which may differ in a digit that they lack.
    if (ties := near == float(bound)).any():
        coded = values.filter(flags(ties)).dictionary_encode()
        exact = [compare(Decimal(text), Decimal(bound)) for text in coded.dictionary.to_pylist()]
        holds[ties] = np.array(exact)[coded.indices.to_numpy()]
    return holds


def _times_within(compare: Any, bound: str, values: pa.Array) -> Mask:
    # Without the Z, ISO 8601 sorts as text even where fractions differ in length.
    sides = [pc.ascii_rtrim(values, "Z"), pa.scalar(bound.removesuffix("Z"))]
    return mask_of(pc.call_function(_COMPARISONS[compare], sides))
