"""Columns of dates, of times, and of both."""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from outlade.errors import InputError
from outlade.intake.cells import Cells, matching, only
from outlade.intake.convention import Convention, Unfit
from outlade.intake.dates import DATE_ORDER, day_readings, in_utc, instant_of, split_clock
from outlade.intake.options import ReadOptions
from outlade.intake.parsing import Parser
from outlade.intake.report import Report
from outlade.intake.schema import Field

# Every day of the calendar but 29 February, which takes the slow way.
_DAY = (
    r"[12]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
)
_TIME = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d*[1-9])?"
_ISO_START = re.compile(r"\d{4}-\d\d-\d\d")
_DATABASE_ONLY = re.compile(r"-?infinity|([-+]\d{4,}|0000)-\d\d-\d\d(T[\d:.]+Z?)?")
_SERIAL = re.compile(r"\d{5}([.,]\d+)?")
# Two-digit years below this are taken to be in the 2000s; a later one could be a birth.
_LAST_PLAIN_YEAR = 39


class DateParser(Parser):
    convention: Convention
    noun = "a date"

    def __init__(self, field: Field, options: ReadOptions, report: Report) -> None:
        super().__init__(field, options, report)
        self.convention = Convention(field.name, DATE_ORDER, options.date_order)
        self._format = field.format.removeprefix("fmt:") if "%" in field.format else None

    def at_once(self, cells: Cells, rows: NDArray[np.int64]) -> pa.Array:
        return self._spelled_as(cells, f"^{_DAY}$")

    def _spelled_as(self, cells: Cells, pattern: str) -> pa.Array:
        # Under a format such as %Y-%d-%m, what looks like ISO 8601 is not.
        fits = matching(cells.text, pattern) & (not (self._format or "").startswith("%Y-%d"))
        return only(cells.text, fits)

    def observe(self, row: int, text: str) -> None:
        if not self._format:
            with suppress(Unfit):
                self.convention.observe(row, text, self._readings(split_clock(text)[0])[0])

    def parse(self, text: str, is_typed: bool) -> str:
        if self.field.from_database and _DATABASE_ONLY.fullmatch(text):
            return text
        written, clock, zone = split_clock(self._by_format(text, is_typed))
        readings, short_year = self._readings(written)
        if not readings:
            hint = "; if it counts days, format its cell as a date" * bool(_SERIAL.fullmatch(text))
            raise Unfit(f"is not {self.noun}{hint}")
        day = self.convention.choose(readings)
        if short_year is not None and self.options.first_year is None:
            self._check_century(text, day)
        return self._value(text, day, clock, zone)

    def _value(self, text: str, day: str, clock: str | None, zone: str | None) -> str:
        if clock not in (None, "00:00:00"):
            raise Unfit("has a time of day, which a date would lose")
        return day

    def _readings(self, written: str) -> tuple[dict[str, str], int | None]:
        return day_readings(written, self.options.first_year or 2000)

    def _by_format(self, text: str, is_typed: bool) -> str:
        if is_typed or not self._format:
            return text
        try:
            moment = datetime.strptime(text, self._format)  # noqa: DTZ007
            if "%y" in self._format and (first := self.options.first_year):
                moment = moment.replace(year=first + (moment.year - first) % 100)
        except ValueError, re.error:
            if _ISO_START.match(text) and not self._format.startswith("%Y-%d"):
                return text
            raise Unfit(f"is not {self.noun} in the format {self._format}") from None
        return moment.isoformat()

    def _check_century(self, text: str, day: str) -> None:
        if int(day[2:4]) > _LAST_PLAIN_YEAR:
            raise InputError(
                "ambiguous_year",
                f"In the column {self.field.name!r}, {text!r} could be in 19{day[2:4]} or"
                f" {day[:4]}.",
                "Give the earliest year that can occur, such as --first-year 1950.",
            )
        message = f"Two-digit years in {self.field.name!r} were read as 2000 to 2039."
        self.report.note("century_assumed", f"{message} --first-year changes that.")


class DatetimeParser(DateParser):
    noun = "a date and time"

    def at_once(self, cells: Cells, rows: NDArray[np.int64]) -> pa.Array:
        zone = self.options.timezone
        if zone is None and self.field.stored != "timestamp":
            ending = r"(Z|\+00:00)?"
        else:
            ending = r"(Z|\+00:00)?" if zone == "UTC" else r"(Z|\+00:00)"
        stored = self._spelled_as(
            cells, f"^{_DAY}T{_TIME}{'Z' if zone or self._is_zoned else 'Z?'}$"
        )
        if stored.null_count == cells.text.null_count:
            return stored
        near = self._spelled_as(cells, f"^{_DAY}[T ]{_TIME}{ending}$")
        near = pc.replace_substring(pc.binary_replace_slice(near, 10, 11, "T"), "+00:00", "Z")
        if zone == "UTC":
            return pc.binary_join_element_wise(pc.ascii_rtrim(near, "Z"), "Z", "")
        return near

    @property
    def _is_zoned(self) -> bool:
        return self.field.stored == "timestamp"

    def _value(self, text: str, day: str, clock: str | None, zone: str | None) -> str:
        local = f"{day}T{clock or '00:00:00'}"
        if zone:
            return in_utc(local, zone)
        if self.options.timezone:
            return instant_of(local, self.options.timezone)
        if self._is_zoned:
            raise InputError(
                "ambiguous_timezone",
                f"The column {self.field.name!r} holds instants, but {text!r} names no time zone.",
                "Say whose clocks it shows, such as --timezone Europe/London or --timezone UTC.",
            )
        return local


class TimeParser(Parser):
    def at_once(self, cells: Cells, rows: NDArray[np.int64]) -> pa.Array:
        return only(cells.text, matching(cells.text, f"^{_TIME}$"))

    def parse(self, text: str, is_typed: bool) -> str:
        if self.field.from_database and text == "24:00:00":
            return text
        if "%" in self.field.format and not is_typed:
            with suppress(ValueError, re.error):
                text = datetime.strptime(text, self.field.format).timetz().isoformat()  # noqa: DTZ007
        day, clock, zone = split_clock(text)
        if day or not clock or zone:
            raise Unfit("is not a time of day without a zone")
        return clock
