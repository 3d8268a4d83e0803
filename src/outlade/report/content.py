"""The text operators of many rows at once, gathered from tables of their pieces."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlade.report.look import BASELINE, LEADING
from outlade.report.paginate import Fragments
from outlade.tables.text import text_buffers
from outlade.typeset.bulk import CellLines, Integers, counted

_END_LINE = b")Tj\n"
_END_CELL = _END_LINE + b"EMC"


class Slot(NamedTuple):
    """Where a column's text goes, in thousandths of the font size from the table's left edge."""

    left: int
    width: int
    right_aligned: bool


def text_operators(
    columns: Sequence[CellLines], slots: Sequence[Slot], placed: Fragments, marks: Integers
) -> list[bytes]:
    """For each span, the inside of a text object whose origin is the span's top left.

    `marks` has a row for each fragment: an id for each cell, or one for them all.
    """
    line, cell, step = _lines_in_order(columns, placed)
    fragment, column = np.divmod(cell, len(columns))
    x = np.concatenate([*map(_left_ends, columns, slots, strict=True), [0]])[line] // 10
    y = -(placed.tops[fragment] + BASELINE + step * LEADING) // 10
    opens = (step == 0) & (column < marks.shape[1])
    bounds = np.searchsorted(fragment, placed.starts)
    mark = np.zeros(len(line), np.intp)
    mark[opens] = marks.ravel() + 1
    pieces = [
        (_openers(int(marks.max()) + 1), mark),
        _spelled(_moves(x, bounds), b" "),
        _spelled(_moves(y, bounds), b" Td("),
        (pa.concat_arrays([*(own.codes for own in columns), pa.array([b""])]), line),
    ]
    offsets, data = text_buffers(_interleaved(pieces))
    spans = pairwise(offsets[bounds * len(pieces)].tolist())
    return [data[start + len(_END_CELL) : end].tobytes() + _END_CELL for start, end in spans]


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
    return np.where(lines.rtl | slot.right_aligned, slot.width - lines.widths, 0) + slot.left


def _moves(places: Integers, bounds: Integers) -> Integers:
    """From each place to the next, starting anew with each span."""
    moves = np.diff(places, prepend=0)
    moves[bounds[:-1]] = places[bounds[:-1]]
    return moves


def _openers(count: int) -> pa.Array:
    """What ends the line before: alone, and then with the start of each marked cell."""
    cells = (b"%b/TD<</MCID %d>>BDC " % (_END_CELL, mark) for mark in range(count))
    return pa.array([_END_LINE, *cells], pa.binary())


def _spelled(numbers: Integers, suffix: bytes) -> tuple[pa.Array, Integers]:
    """Each distinct number as text, and which of them each number is."""
    encoded = _as_arrow(numbers).dictionary_encode()
    texts = encoded.dictionary.cast(pa.string()).view(pa.binary())
    return pc.binary_join_element_wise(texts, suffix, b""), encoded.indices.to_numpy()


def _interleaved(pieces: list[tuple[pa.Array, Integers]]) -> pa.Array:
    """The first choice from each table in turn, then the second from each, and so on."""
    order = np.empty((len(pieces[0][1]), len(pieces)), np.int32)
    base = 0
    for place, (table, choices) in enumerate(pieces):
        order[:, place] = choices + base
        base += len(table)
    return pa.concat_arrays([table for table, _ in pieces]).take(_as_arrow(order.ravel()))


def _as_arrow(numbers: Integers) -> pa.Array:
    # pa.array would load numpy.ma, which takes as long as a thousand rows.
    kind = pa.from_numpy_dtype(numbers.dtype)
    return pa.Array.from_buffers(kind, len(numbers), [None, pa.py_buffer(numbers)])
