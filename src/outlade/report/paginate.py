"""Deals rows out over pages. Heights are in thousandths of the font size."""

from typing import NamedTuple

import numpy as np

from outlade.report.look import LEADING, ROW_PADDING
from outlade.typeset.bulk import Integers, counted

# A row of more lines may be split; a shorter one moves to the next page whole.
_WHOLE_LINES = 12
_FEWEST_LINES = 3


class Span(NamedTuple):
    """The rows that go together on one page. The first and the last may be there in part."""

    turn: bool
    """Whether they start a new page."""
    first: int
    last: int
    skipped: int
    """The lines of the first row that are on earlier pages."""
    reached: int
    """The lines of the last row that are on this page or earlier ones."""
    height: int


class Fragments(NamedTuple):
    """One entry for each row on each of its pages."""

    spans: Integers
    rows: Integers
    skipped: Integers
    lines: Integers
    tops: Integers
    """Down from the top of the span."""
    starts: Integers
    """Where each span's entries start, and the last one's end."""


def row_height(lines: int) -> int:
    return lines * LEADING + ROW_PADDING


def paginate(lines: Integers, free: int, page: int) -> list[Span]:
    """`lines` is each row's count; `free` is the room on this page, and `page` that on others."""
    bottoms = np.cumsum(lines * LEADING + ROW_PADDING)
    spans = []
    row, skipped, turn = 0, 0, False
    while row < len(lines):
        top = int(bottoms[row]) - row_height(int(lines[row]) - skipped)
        end = max(int(bottoms.searchsorted(top + free, "right")), row)
        used = int(bottoms[end - 1]) - top if end > row else 0
        before = skipped if end == row else 0
        part = _lines_that_fit(int(lines[end]), before, free - used) if end < len(lines) else 0
        if part:
            spans.append(Span(turn, row, end, skipped, before + part, used + row_height(part)))
        elif end > row:
            spans.append(Span(turn, row, end - 1, skipped, int(lines[end - 1]), used))
        else:
            assert not turn, "a new page holds any row that may not be split"
        row, skipped, turn, free = end, before + part, True, page
    return spans


def least_room(lines: int) -> int:
    """What a row needs on a page to start there."""
    return row_height(lines if lines <= _WHOLE_LINES else _FEWEST_LINES)


LEAST_PAGE = row_height(_WHOLE_LINES)


def _lines_that_fit(lines: int, skipped: int, room: int) -> int:
    fitting = min((room - ROW_PADDING) // LEADING, lines - skipped - _FEWEST_LINES)
    return fitting if lines > _WHOLE_LINES and fitting >= _FEWEST_LINES else 0


def fragments(spans: list[Span], lines: Integers) -> Fragments:
    _, firsts, lasts, skipped, reached, _ = np.array(spans, np.intp).T
    counts = lasts - firsts + 1
    starts = np.concatenate(([0], np.cumsum(counts)))
    own = np.repeat(np.arange(len(spans)), counts)
    rows = firsts[own] + counted(counts)
    begins, ends = np.zeros_like(rows), lines[rows]
    begins[starts[:-1]], ends[starts[1:] - 1] = skipped, reached
    heights = (ends - begins) * LEADING + ROW_PADDING
    tops = np.cumsum(heights) - heights
    return Fragments(own, rows, begins, ends - begins, tops - tops[starts[:-1]][own], starts)
