"""Columns of numbers and of whole numbers."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from outlade.intake.cells import Cells, Mask, matching, only
from outlade.intake.convention import Convention, Unfit
from outlade.intake.numbers import (
    DECIMAL_MARK,
    PLAIN_NUMBER,
    SPECIAL_NUMBERS,
    currency_of,
    number_readings,
)
from outlade.intake.options import ReadOptions
from outlade.intake.parsing import Parser, first
from outlade.intake.report import Report
from outlade.intake.schema import Field, bad_schema
from outlade.tables.text import holds_any

_WHOLE = "^(0|-?[1-9][0-9]{0,17})$"
_EITHER_MARK = r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"
# With a fraction or thousands, under each mark: the group's sign, the decimal mark, the pattern.
_MARKED = {
    mark: (group, point, rf"^-?(0|[1-9]\d*|[1-9]\d{{0,2}}(\{group}\d{{3}})+)(\{point}\d+)?$")
    for mark, group, point in (("point", ",", "."), ("comma", ".", ","))
}
_DECORATED = re.compile(r"[^\d+\-−(.,]*+(.*\d\)?)\D*")
_SHORTENED = re.compile(r"[-+]?\d(?:[.,](\d+))?[eE]\+?(\d{1,3})")
# From this many digits on, a spreadsheet saves 123456789012 as 1.23457E+11.
_SHORTENED_DIGITS = 12


class NumberParser(Parser):
    convention: Convention

    def __init__(self, field: Field, options: ReadOptions, report: Report) -> None:
        super().__init__(field, options, report)
        if field.decimal_char not in (None, ".", ","):
            raise bad_schema(f"the decimalChar of {field.name!r} is neither a point nor a comma")
        by_group = {",": "point", ".": "comma"}.get(field.group_char or "")
        declared = {".": "point", ",": "comma"}.get(field.decimal_char or "", by_group)
        self.convention = Convention(field.name, DECIMAL_MARK, declared or options.decimal)
        self._currency: str | None = None

    def at_once(self, cells: Cells, rows: NDArray[np.int64]) -> pa.Array:
        text, typed = cells.text, cells.typed
        plain = matching(text, PLAIN_NUMBER)
        if self.convention.open == {"point"} and not holds_any(text, b","):
            return only(text, plain)
        ready = plain & (typed | ~matching(text, r"\."))
        values = only(text, ready)
        if not (rest := ~ready & ~typed).any():
            return values
        doubtful = rest & matching(text, _EITHER_MARK)
        fitting = {mark: rest & matching(text, shape[2]) for mark, shape in _MARKED.items()}
        telling = [chosen & ~doubtful for chosen in fitting.values()]
        self._observe_firsts(telling, cells, rows)
        if len(self.convention.open) > 1:
            return values
        (mark,) = self.convention.open
        group, point, _ = _MARKED[mark]
        digits = pc.replace_substring(only(text, fitting[mark]), group, "")
        return pc.coalesce(values, pc.replace_substring(digits, point, "."))

    def _observe_firsts(self, masks: list[Mask], cells: Cells, rows: NDArray[np.int64]) -> None:
        for row, text in sorted(first(chosen, cells, rows) for chosen in masks if chosen.any()):
            self.observe(row, text)

    def observe(self, row: int, text: str) -> None:
        self.convention.observe(row, text, self._readings(text))

    def parse(self, text: str, is_typed: bool) -> str:
        if special := SPECIAL_NUMBERS.get(text.lower()):
            return special
        if is_typed and re.match(PLAIN_NUMBER, text):
            return text
        if is_typed or not (readings := self._readings(text)):
            has_unit = not is_typed and re.fullmatch(r"[\d.,]+ ?(%|[^\W\d]{1,4})", text)
            raise Unfit("is not a number" + ("; bareNumber: false drops units" if has_unit else ""))
        value = self.convention.choose(readings)
        self._check_currency(currency_of(text))
        return value

    def _readings(self, text: str) -> dict[str, str]:
        if self.field.group_char not in (None, "", ".", ","):
            text = text.replace(self.field.group_char or "", "")
        if not self.field.bare_number and (inner := _DECORATED.fullmatch(text)):
            return number_readings(text) or number_readings(inner[1])
        return number_readings(text)

    def _check_currency(self, currency: str | None) -> None:
        if currency is None or not self.field.bare_number:
            return
        self._currency = self._currency or currency
        if currency != self._currency:
            raise Unfit(f"is in {currency}, but its column is in {self._currency}")
        message = f"The amounts in {self.field.name!r} are in {currency}; the sign was left out."
        self.report.note("currency_removed", message)


class IntegerParser(NumberParser):
    def at_once(self, cells: Cells, rows: NDArray[np.int64]) -> pa.Array:
        return only(cells.text, matching(cells.text, _WHOLE))

    def _readings(self, text: str) -> dict[str, str]:
        readings = super()._readings(text)
        if not any(map(_is_whole, readings.values())):
            return {}  # A cell that is wrong anyway says nothing of the others.
        # Among whole numbers 1,234 has thousands, except where semicolons hint at decimal commas.
        if "," in text and self.options.delimiter != ";" and _is_whole(readings.get("point", ".1")):
            return readings if self.convention.open == {"comma"} else {"point": readings["point"]}
        return readings

    def parse(self, text: str, is_typed: bool) -> str:
        if not is_typed and not self._readings(text):
            raise Unfit("is not a whole number")
        value = super().parse(text, is_typed)
        if not _is_whole(value):
            raise Unfit("is not a whole number")
        short = _SHORTENED.fullmatch(text)
        if short and len(short[1] or "") < int(short[2]) >= _SHORTENED_DIGITS - 1:
            raise Unfit("has lost its last digits; format the column as text and enter it again")
        whole = value.partition(".")[0]
        if len(whole) > 20 or not -(2**63) <= int(whole) < 2**63:
            raise Unfit("is too large for a 64-bit integer; give the field the type number")
        return str(int(whole))


def _is_whole(number: str) -> bool:
    return number[-1].isdigit() and not number.partition(".")[2].strip("0")
