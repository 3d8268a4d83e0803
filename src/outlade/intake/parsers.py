"""Which parser reads which field, and the small ones."""

import json
from dataclasses import replace
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from outlade.intake.cells import Cells, mask_of, matching, only
from outlade.intake.convention import Unfit
from outlade.intake.options import ReadOptions
from outlade.intake.parse_dates import DateParser, DatetimeParser, TimeParser
from outlade.intake.parse_numbers import IntegerParser, NumberParser
from outlade.intake.parsing import Parser
from outlade.intake.report import Report
from outlade.intake.schema import Field

_AMOUNT = r"-?\d+(\.\d+)?"
_SHAPES = {
    "email": ("an email address", r"[^@\s]+@[^@\s]+\.[^@\s]+"),
    "uri": ("a URI", r"[A-Za-z][-+.A-Za-z0-9]*:\S+"),
    "uuid": ("a UUID", r"[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}"),
    "binary": ("base64", r"([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"),
    "year": ("a year", r"[0-9]{4}"),
    "yearmonth": ("a month such as 2026-10", r"[0-9]{4}-(0[1-9]|1[0-2])"),
    "duration": (
        "a duration such as P1DT2H",
        rf"-?infinity|-?P(({_AMOUNT}[YMWD])+(T({_AMOUNT}[HMS])+)?|T({_AMOUNT}[HMS])+)",
    ),
}


class ShapeParser(Parser):
    """Text that must have a certain shape."""

    def at_once(self, cells: Cells, rows: NDArray[np.int64]) -> pa.Array:
        fits = only(cells.text, matching(cells.text, f"^({_SHAPES[_shape(self.field)][1]})$"))
        return pc.ascii_lower(fits) if self.field.stored == "uuid" else fits

    def parse(self, text: str, is_typed: bool) -> str:
        raise Unfit(f"is not {_SHAPES[_shape(self.field)][0]}")


class BooleanParser(Parser):
    def at_once(self, cells: Cells, rows: NDArray[np.int64]) -> pa.Array:
        return pa.nulls(len(rows), pa.string())

    def parse(self, text: str, is_typed: bool) -> str:
        words = {"true": self.field.true_values, "false": self.field.false_values}
        if is_typed and text in words:
            return text
        for spell in (str, str.casefold):
            for value, spellings in words.items():
                if spell(text) in map(spell, spellings):
                    return value
        raise Unfit(f"is not one of {', '.join(words['true'] + words['false'])}")


class JsonParser(Parser):
    def at_once(self, cells: Cells, rows: NDArray[np.int64]) -> pa.Array:
        return only(cells.text, mask_of(cells.text.is_null()))

    def parse(self, text: str, is_typed: bool) -> str:
        wanted = {"object": dict, "array": list}.get(self.field.type, object)
        try:
            if isinstance(json.loads(text, parse_int=len, parse_constant=_refuse), wanted):
                return text
        except ValueError, RecursionError:
            pass
        raise Unfit("is not JSON" if wanted is object else f"is not a JSON {self.field.type}")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


def _shape(field: Field) -> str:
    names = (field.type, field.stored, field.format if field.type == "string" else "")
    return next((name for name in names if name in _SHAPES), "")


_PARSERS: dict[str, type[Parser]] = {
    "integer": IntegerParser,
    "decimal": NumberParser,
    "float": NumberParser,
    "boolean": BooleanParser,
    "date": DateParser,
    "time": TimeParser,
    "datetime": DatetimeParser,
    "timestamp": DatetimeParser,
    "json": JsonParser,
    "array": JsonParser,
}


def parser_for(field: Field, options: ReadOptions, report: Report) -> Parser:
    if field.from_database and field.stored == "datetime":  # It has no zone to be given.
        options = replace(options, timezone=None)
    kind = ShapeParser if _shape(field) else _PARSERS.get(field.stored, Parser)
    return kind(field, options, report)
