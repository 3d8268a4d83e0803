"""Rows as every reader gives them: columns of text, whatever the file's format."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from outlade.intake.report import Problem

Mask = NDArray[np.bool_]
HEAD_ROWS = 200


class Kind(IntEnum):
    """What a workbook knows of a cell beyond its text."""

    TEXT = 0
    VALUE = 1
    """A number, date, time or truth value, so its text has our spelling and no other reading."""
    ERROR = 2
    NO_RESULT = 3
    """A formula that was never calculated. Its text is the formula."""
    LOST_DATE = 4
    """A date that the workbook's calendar lacks."""
    ROUNDED = 5
    """A number so long that the workbook may not have kept all the digits that it was given."""


@dataclass(frozen=True)
class Cells:
    text: pa.Array
    kinds: NDArray[np.uint8] | None = None
    """None where all are text."""

    def of_kind(self, kind: Kind) -> Mask:
        return np.zeros(len(self.text), bool) if self.kinds is None else self.kinds == kind

    @property
    def typed(self) -> Mask:
        return self.of_kind(Kind.VALUE) | self.of_kind(Kind.ROUNDED)

    def select(self, chosen: Mask | slice) -> Cells:
        text = self.text[chosen] if isinstance(chosen, slice) else self.text.filter(flags(chosen))
        return Cells(text, None if self.kinds is None else self.kinds[chosen])


@dataclass(frozen=True)
class Batch:
    rows: NDArray[np.int64]
    """Each row's number, as a spreadsheet shows it."""
    columns: Sequence[Cells]
    misshapen: dict[int, Problem] = field(default_factory=dict)
    """By number, the rows that have too many or too few cells."""

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, chosen: Mask | slice) -> Batch:
        columns = [cells.select(chosen) for cells in self.columns]
        return replace(self, rows=self.rows[chosen], columns=columns)

    def among(self, numbers: Iterable[int]) -> Mask:
        """Which rows have one of these numbers."""
        wanted = np.fromiter(numbers, np.int64)
        if not len(wanted):
            return np.zeros(len(self), bool)
        return np.isin(self.rows, wanted, kind="table")

    def values(self, position: int) -> list[str | None]:
        return [cells.text[position].as_py() for cells in self.columns]


@dataclass(frozen=True)
class Row:
    number: int
    cells: list[str | None]


class Span(NamedTuple):
    """A merged cell: its rows as a spreadsheet numbers them, and its first column, from 0."""

    first_row: int
    last_row: int
    column: int


class Grid(Protocol):
    """A sheet or a text file, before anything is known of its header."""

    def head(self, count: int = HEAD_ROWS) -> list[Row]:
        """The first rows that hold anything."""

    def batches(self, after: int, width: int) -> Iterator[Batch]:
        """Every row past that number, `width` cells wide. Each call starts afresh."""


def holds_text(cells: Sequence[str | None]) -> bool:
    return any(cell and not cell.isspace() for cell in cells)


def mask_of(array: pa.Array) -> Mask:
    """Arrow's truth values, with null as false."""
    known = array.fill_null(False) if array.null_count else array
    mask: Mask = known.to_numpy(zero_copy_only=False)
    return mask


def flags(mask: Mask) -> pa.Array:
    """A mask for Arrow. `pa.array` would load numpy.ma, which takes longer than a small import."""
    bits = pa.py_buffer(np.packbits(mask, bitorder="little"))
    return pa.Array.from_buffers(pa.bool_(), len(mask), [None, bits])


def matching(text: pa.Array, pattern: str) -> Mask:
    return mask_of(pc.match_substring_regex(text, pattern))


def only(text: pa.Array, chosen: Mask) -> pa.Array:
    """The chosen cells, and null in place of the others."""
    return text if chosen.all() else pc.if_else(flags(chosen), text, None)


def map_distinct(text: pa.Array, change: Callable[[str], str | None]) -> pa.Array:
    """Pass cells through a Python function, once for each different value."""
    coded = text.dictionary_encode()
    changed = pa.array(map(change, coded.dictionary.to_pylist()), pa.string())
    return changed.take(coded.indices)


def concatenate(first: Batch, second: Batch) -> Batch:
    columns = [
        Cells(pa.concat_arrays([a.text, b.text]), np.concatenate([_kinds(a), _kinds(b)]))
        for a, b in zip(first.columns, second.columns, strict=True)
    ]
    rows = np.concatenate([first.rows, second.rows])
    return Batch(rows, columns, first.misshapen | second.misshapen)


def _kinds(cells: Cells) -> NDArray[np.uint8]:
    return np.zeros(len(cells.text), np.uint8) if cells.kinds is None else cells.kinds


def escaped(mark: str) -> str:
    """A character as both Python's and Arrow's regular expressions take it literally."""
    return f"\\x{ord(mark):02x}" if mark.isascii() else re.escape(mark)
