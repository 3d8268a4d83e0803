"""The XML of a sheet's rows, built a column at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlade.tables.text import JSON_NUMBER, column_text, joined_bytes
from outlade.tables.types import ColumnType
from outlade.tables.writers.markup import Part, join_parts
from outlade.tables.writers.xlsx.archive import Piece, compress
from outlade.tables.writers.xlsx.layout import TEXT_FORMAT, Layout
from outlade.tables.writers.xlsx.strings import escape_cells
from outlade.tables.writers.xlsx.values import cell_numbers


@dataclass(frozen=True)
class Placed:
    batch: pa.RecordBatch
    first_row: int
    """As the sheet numbers it."""


@dataclass(frozen=True)
class Rows:
    piece: Piece
    count: int
    as_text: Mapping[int, int]
    """For each column, the numbers and times that had to be written as text."""


@dataclass(frozen=True)
class RowWriter:
    layouts: Sequence[Layout]
    styles: Mapping[str, int]
    """The style that has each number format."""
    timezone: str

    def write(self, placed: Placed) -> Rows:
        batch, first_row = placed.batch, placed.first_row
        numbers = pa.array(np.arange(first_row, first_row + batch.num_rows)).cast(pa.string())
        parts: list[Part] = ['<row r="', numbers, '">', *_placeholders(batch, numbers)]
        as_text = {}
        for index, (array, layout) in enumerate(zip(batch.columns, self.layouts, strict=True)):
            cells, count = self._cells(array, layout, [f'<c r="{column_letters(index)}', numbers])
            parts += cells
            as_text[index] = count
        xml = join_parts([*parts, "</row>"], null="")
        return Rows(compress(joined_bytes(xml).data), len(xml), as_text)

    def _cells(self, array: pa.Array, layout: Layout, start: list[Part]) -> tuple[list[Part], int]:
        """The parts of one column's cells, and how many of them became text."""
        kind = layout.column.type
        if array.null_count == len(array):
            return [], 0
        values = None if layout.too_precise else cell_numbers(array, kind, self.timezone)
        if values is None:
            return _unless_null(self._text_cells(array, layout, start), array), 0
        boolean = ' t="b"' if kind is ColumnType.BOOLEAN else ""
        style = self.styles[layout.number_format]
        cells = [*start, f'" s="{style}"{boolean}><v>', values, "</v></c>"]
        count = values.null_count - array.null_count
        if not count:
            return _unless_null(cells, array), 0
        if kind is ColumnType.MIXED:
            count = pc.match_substring_regex(array.filter(values.is_null()), JSON_NUMBER).true_count
        text_cells = self._text_cells(array, layout, start)
        return [pc.coalesce(join_parts(cells), join_parts(text_cells))], count

    def _text_cells(self, array: pa.Array, layout: Layout, start: list[Part]) -> list[Part]:
        text = column_text(array, layout.column, self.timezone)
        padded = not pc.ascii_trim_whitespace(text).equals(text)
        space = ' xml:space="preserve"' if padded else ""
        opening = f'" s="{self.styles[TEXT_FORMAT]}" t="inlineStr"><is><t{space}>'
        return [*start, opening, escape_cells(text), "</t></is></c>"]


def column_letters(index: int) -> str:
    """A for 0, AA for 26."""
    higher, letter = divmod(index, 26)
    return (column_letters(higher - 1) if higher else "") + chr(ord("A") + letter)


def _unless_null(cells: list[Part], array: pa.Array) -> list[Part]:
    return [join_parts(cells)] if array.null_count else cells


def _placeholders(batch: pa.RecordBatch, numbers: pa.Array) -> list[Part]:
    """A cell without a value for each row of nulls alone, which readers would otherwise drop."""
    if not all(array.null_count for array in batch.columns):
        return []
    blank = reduce(pc.and_, (array.is_null() for array in batch.columns))
    return [pc.if_else(blank, join_parts(['<c r="A', numbers, '"/>']), "")]
