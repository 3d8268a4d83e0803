"""The text operators and the tags of many rows at once, built with Arrow kernels."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlade.report.look import BASELINE, LEADING
from outlade.report.paginate import Fragments
from outlade.tables.text import joined_bytes, text_buffers
from outlade.typeset.bulk import CellLines, Integers, counted
from outlade.typeset.objects import PdfFile

_OBJECTS_PER_STREAM = 2048
_CLOSE = b"EMC"


class Slot(NamedTuple):
    """Where a column's text goes, in thousandths of the font size from the table's left edge."""

    left: int
    width: int
    right_aligned: bool


class Tags(NamedTuple):
    """References to each span's rows, and to the cells that own its marks."""

    rows: list[bytes]
    cells: list[bytes]


def text_operators(
    columns: Sequence[CellLines], slots: Sequence[Slot], placed: Fragments, marks: Integers
) -> list[bytes]:
    """For each span, the inside of a text object whose origin is the span's top left.

    `marks` has a row for each fragment: an id for each cell, or one for them all.
    """
    line, cell, step = _lines_in_order(columns, placed)
    fragment, column = np.divmod(cell, len(columns))
    x = np.concatenate([*map(_left_ends, columns, slots), [0]])[line] // 10
    y = -(placed.tops[fragment] + BASELINE + step * LEADING) // 10
    opens = (step == 0) & (column < marks.shape[1])
    bounds = np.searchsorted(fragment, placed.starts)
    mark = np.zeros(len(line), np.intp)
    mark[opens] = marks.ravel() + 1
    codes = pa.concat_arrays([*(own.codes for own in columns), pa.array([b""])])
    operators = _joined(
        _mark_openers(int(marks.max()) + 1).take(mark),
        _spelled(_moves(x, bounds)),
        b" ",
        _spelled(_moves(y, bounds)),
        b" Td(",
        codes.take(line),
        b")Tj\n",
    )
    return [span[len(_CLOSE) :] + _CLOSE for span in _slices(operators, bounds)]


def write_tags(
    file: PdfFile, placed: Fragments, marks: Integers, parents: Integers, pages: Integers, span: int
) -> Tags:
    """A TR for each fragment and a TD, `span` columns wide, for each mark.

    `parents` and `pages` are the object numbers of each span's TBody and page.
    """
    rows, per_row = marks.shape
    first_row = file.reserve(rows + marks.size)
    first_cell = first_row + rows
    row_numbers = _spelled(np.arange(first_row, first_cell))
    cell_numbers = _spelled(np.arange(first_cell, first_cell + marks.size))
    cell_references = _joined(cell_numbers, b" 0 R ")
    page = _spelled(pages).take(placed.spans)
    wide = b"/A<</O/Table/ColSpan %d>>" % span if span > 1 else b""
    start = _joined(b"<</S/TD%b/P " % wide, row_numbers, b" 0 R/Pg ", page, b" 0 R/K ")
    cells = _joined(start.take(np.repeat(np.arange(rows), per_row)), _spelled(marks.ravel()), b">>")
    parent = _spelled(parents).take(placed.spans)
    kids = _every(cell_references, per_row)
    bodies = _joined(b"<</S/TR/P ", parent, b" 0 R/K[", kids, b"]>>")
    _add_objects(file, first_row, row_numbers, bodies)
    _add_objects(file, first_cell, cell_numbers, cells)
    return Tags(
        _slices(_joined(row_numbers, b" 0 R "), placed.starts), _slices(kids, placed.starts)
    )


def _lines_in_order(
    columns: Sequence[CellLines], placed: Fragments
) -> tuple[Integers, Integers, Integers]:
    """For each line in reading order: its place among all columns' lines, its cell, and its place
    in that cell. A cell that ended on an earlier page gets the blank line after all others."""
    *bases, blank = np.cumsum([0, *(len(own.widths) for own in columns)])
    skipped = placed.skipped[:, None]
    firsts = np.column_stack([own.firsts for own in columns])[placed.rows] + bases + skipped
    counts = np.column_stack([own.counts for own in columns])[placed.rows] - skipped
    firsts[counts <= 0] = blank
    counts = np.clip(counts, 1, placed.lines[:, None]).ravel()
    cell = np.repeat(np.arange(len(counts)), counts)
    step = counted(counts)
    return firsts.ravel()[cell] + step, cell, step


def _left_ends(lines: CellLines, slot: Slot) -> Integers:
    return slot.left + (slot.width - lines.widths) * (lines.rtl | slot.right_aligned)


def _moves(places: Integers, bounds: Integers) -> Integers:
    """From each place to the next, starting anew with each span."""
    moves = np.diff(places, prepend=0)
    moves[bounds[:-1]] = places[bounds[:-1]]
    return moves


def _mark_openers(count: int) -> pa.Array:
    """Nothing, then for each id what closes the cell before and opens its own."""
    openers = _joined(_CLOSE + b"/TD<</MCID ", _spelled(np.arange(count)), b">>BDC ")
    return pa.concat_arrays([pa.array([b""]), openers])


def _add_objects(file: PdfFile, first: int, numbers: pa.Array, bodies: pa.Array) -> None:
    offsets = text_buffers(bodies)[0][:-1]
    streams = np.repeat(offsets[::_OBJECTS_PER_STREAM], _OBJECTS_PER_STREAM)[: len(offsets)]
    index = _joined(numbers, b" ", _spelled(offsets - streams), b" ")
    for start in range(0, len(bodies), _OBJECTS_PER_STREAM):
        own = slice(start, start + _OBJECTS_PER_STREAM)
        spelled = (joined_bytes(array[own]).tobytes() for array in (index, bodies))
        file.add_many(first + start, len(bodies[own]), *spelled)


def _spelled(numbers: Integers) -> pa.Array:
    return pa.array(numbers).cast(pa.string()).view(pa.binary())


def _joined(*parts: pa.Array | bytes) -> pa.Array:
    return pc.call_function("binary_join_element_wise", [*parts, b""])


def _every(array: pa.Array, count: int) -> pa.Array:
    """Each `count` neighbours as one value, without copying them."""
    offsets, data = text_buffers(array)
    buffers = [None, pa.py_buffer(offsets[::count].copy()), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(array) // count, buffers)


def _slices(array: pa.Array, bounds: Integers) -> list[bytes]:
    offsets, data = text_buffers(array)
    return [data[start:end].tobytes() for start, end in pairwise(offsets[bounds].tolist())]
