"""What a caller may say about a file, to settle what the file leaves open."""

import codecs
import re
from dataclasses import dataclass
from typing import Literal, get_args

from outlade.errors import bad_option

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]
Totals = Literal["auto", "keep", "skip"]

_LAST_FIRST_ROW = 2**20


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_row: int | None = None
    """As the spreadsheet numbers it; 0 if the file has no header."""
    first_row: int | None = None
    """Where the data starts, if more lines belong to the header."""
    last_row: int | None = None
    """Where the table ends, if other things stand below it."""
    column_range: str | None = None
    """The table's columns, such as A:C, if other things stand beside it."""
    date_order: DateOrder | None = None
    first_year: int | None = None
    """Two-digit years fall in the hundred years that start here."""
    decimal: DecimalMark | None = None
    timezone: str | None = None
    """The zone of times that name none."""
    totals: Totals = "auto"
    pad_rows: bool = False
    """Whether a row with too few cells lacks only its last ones."""
    exact: bool = False
    """Whether every row and space is data, as in a file that a program wrote."""

    def __post_init__(self) -> None:
        require_choice("date order", self.date_order, get_args(DateOrder))
        require_choice("decimal mark", self.decimal, get_args(DecimalMark))
        require_choice("totals rule", self.totals, get_args(Totals))
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if (mark := self.delimiter) is not None and not _can_delimit(mark):
            raise bad_option(f"{mark!r} cannot be a delimiter.", "Give one ASCII sign, or tab.")
        if self.header_row is not None and self.header_row < 0:
            raise bad_option("The header row is negative.", "Give its number, or 0 for none.")
        first = self.first_row or 0
        if self.first_row is not None and not (self.header_row or 0) < first <= _LAST_FIRST_ROW:
            raise bad_option("The first row is out of range.", "Give one soon after the header's.")
        if self.column_range is not None and not self.columns:
            raise bad_option(
                f"{self.column_range!r} is not a range of columns.", "Give one such as A:C."
            )
        if self.last_row is not None and self.last_row < max(self.header_row or 0, first, 1):
            raise bad_option("The last row is above the table.", "Give the number of its last row.")
        if self.first_year is not None and not 1000 <= self.first_year <= 9900:
            raise bad_option("The first year is out of range.", "Give a year such as 1950.")
        if self.encoding is not None and not _is_text_encoding(self.encoding):
            raise bad_option(
                f"{self.encoding!r} is not a known encoding.",
                "Use a name such as utf-8, utf-16 or cp1252.",
            )

    @property
    def columns(self) -> range | None:
        found = re.fullmatch(r"([A-Za-z]{1,3})(?:[:-]([A-Za-z]{1,3}))?", self.column_range or "")
        if not found:
            return None
        return range(column_position(found[1]), column_position(found[2] or found[1]) + 1)


def column_position(letters: str) -> int:
    """0 for A, 26 for AA."""
    number = 0
    for letter in letters.upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1


def require_choice(subject: str, value: str | None, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise bad_option(f"{value!r} is not a {subject}.", f"Use one of {', '.join(choices)}.")


def _can_delimit(mark: str) -> bool:
    return len(mark) == 1 and mark.isascii() and not mark.isalnum() and mark not in '"\r\n\0'


def _is_text_encoding(name: str) -> bool:
    try:
        return bool("a".encode(codecs.lookup(name).name))
    except LookupError, ValueError:
        return False
