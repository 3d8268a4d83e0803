"""Measures and sets a column of cells at once, with numpy.

Plain text (Latin, Greek, Cyrillic) is looked up in tables, a code point at a time. Any other cell
goes through `Style.fit`. Widths are in thousandths of the font size.
"""

import sys
from bisect import bisect_right
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from outlade.typeset.breaks import GOOD_ENDS
from outlade.typeset.lines import Line, Style
from outlade.typeset.shaping import DIGIT_GAP

Integers = NDArray[Any]

LONGEST_WHOLE_WORD = 40_000

# Ideographs are too many to look up, and all as wide as the font size.
_IDEOGRAPHS = slice(0x4E00, 0xA000)
_NEWLINE, _SPACE, _MINUS, _ZERO, _NINE = b"\n -09"
# No plain character but a few accents is narrower, so no line holds more than its width allows.
_NARROWEST = 100


class CellLines(NamedTuple):
    """The lines of cell `i` are `firsts[i]` and the `counts[i] - 1` after it."""

    firsts: Integers
    counts: Integers
    codes: pa.Array
    """With `widths` and `rtl`, the fields of each Line."""
    widths: Integers
    rtl: NDArray[np.bool_]

    def with_lines(self, lines: list[Line]) -> CellLines:
        """The same cells, with more lines for them to point at."""
        widths, codes, rtl, _ = zip(*lines, strict=True)
        return self._replace(
            codes=pa.concat_arrays([self.codes, pa.array(codes, pa.binary())]),
            widths=np.concatenate([self.widths, widths]),
            rtl=np.concatenate([self.rtl, rtl]),
        )


class Extents(NamedTuple):
    """Exact for plain text, and an estimate for the rest."""

    paragraphs: Integers
    word: int
    """The widest word of those no wider than LONGEST_WHOLE_WORD."""

    @property
    def widest(self) -> int:
        return int(self.paragraphs.max(initial=0))


class _Decoded(NamedTuple):
    text: str
    points: Integers
    starts: Integers
    """Where each cell starts in both, and where the last one ends."""


class ColumnSetter:
    """Nulls count as empty cells. `grouped` leaves a gap between the thousands of numbers."""

    def __init__(self, style: Style) -> None:
        self.style = style
        # By code point, filled as characters turn up. A width of 0 is unknown; a code, not plain.
        self._widths = np.zeros(sys.maxunicode + 1, np.int16)
        self._widths[_IDEOGRAPHS] = 1000
        self._codes = np.zeros(sys.maxunicode + 1, np.uint16)

    def measure(self, cells: pa.Array, *, grouped: bool, words: bool) -> Extents:
        text, points, starts = _decode(cells)
        widths = self._widths_of(points)
        if grouped:
            widths[_group_ends(points, starts)] += DIGIT_GAP
        edges = _edges(widths)
        lines = _cuts(points == _NEWLINE, starts) if "\n" in text else starts
        word = 0
        if words:
            spans = np.diff(edges[_cuts(points <= _SPACE, starts)])
            word = int(spans.max(initial=0, where=spans <= LONGEST_WHOLE_WORD))
        return Extents(np.diff(edges[lines]), word)

    def set(self, cells: pa.Array, limit: int, *, grouped: bool = False) -> CellLines:
        decoded = text, points, starts = _decode(cells)
        widths = self._widths_of(points)
        codes = self._codes.take(points, mode="clip")
        if grouped:
            self._group(decoded, widths, codes)
        edges = _edges(widths)
        shaped = _cells_with(codes == 0, starts)
        broken = np.diff(edges[starts]) > limit
        if "\n" in text:
            broken |= _cells_with(points == _NEWLINE, starts)
        bounds, counts = _wrap(decoded, edges, np.flatnonzero(broken & ~shaped), limit)
        buffers = [None, pa.py_buffer((bounds * 2).astype(np.int32)), pa.py_buffer(codes)]
        lines = CellLines(
            np.cumsum(counts) - counts,
            counts,
            pa.Array.from_buffers(pa.binary(), len(bounds) - 1, buffers),
            np.diff(edges[bounds]),
            np.zeros(len(bounds) - 1, np.bool_),
        )
        return self._shape(lines, decoded, np.flatnonzero(shaped), limit)

    def _shape(self, plain: CellLines, decoded: _Decoded, cells: Integers, limit: int) -> CellLines:
        if not len(cells):
            return plain
        spans = zip(decoded.starts[cells].tolist(), decoded.starts[cells + 1].tolist(), strict=True)
        texts = [decoded.text[start:end] for start, end in spans]
        # A status or a country repeats in many cells, and is set once.
        places = dict.fromkeys(texts, (0, 0))
        lines: list[Line] = []
        for text in places:
            fitted = self.style.fit(text, limit)
            places[text] = (len(plain.widths) + len(lines), len(fitted))
            lines += fitted
        plain.firsts[cells], plain.counts[cells] = zip(*map(places.get, texts), strict=True)
        return plain.with_lines(lines)

    def _widths_of(self, points: Integers) -> Integers:
        widths = self._widths.take(points, mode="clip")
        if widths.all():
            return widths
        shaper = self.style.shaper
        for point in np.flatnonzero(np.bincount(points[widths == 0])).tolist():
            # A line break is drawn as a space, which keeps the words on either side apart.
            character = " " if point == _NEWLINE else chr(point)
            if character in shaper.plain:
                letter = shaper.letters[character]
                self._widths[point] = letter.width
                self._codes[point] = np.frombuffer(letter.codes, np.uint16)[0]
            else:
                self._widths[point] = max(shaper.estimate(character), 1)
        return self._widths.take(points, mode="clip")

    def _group(self, decoded: _Decoded, widths: Integers, codes: Integers) -> None:
        ends = _group_ends(decoded.points, decoded.starts)
        spaced = b"".join(self.style.shaper.spaced_digits[digit].codes for digit in "0123456789")
        codes[ends] = np.frombuffer(spaced, np.uint16)[decoded.points[ends] - _ZERO]
        widths[ends] += DIGIT_GAP


def _decode(cells: pa.Array) -> _Decoded:
    if cells.null_count:
        cells = cells.fill_null("")
    offsets = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, cells.offset * 4)
    data = memoryview(cells.buffers()[2] or b"")[offsets[0] : offsets[-1]]
    text = str(data, "utf-8")
    if "\r" in text or "\t" in text:
        cells = pc.replace_substring(cells, "\r\n", "\n")
        return _decode(pc.replace_substring(pc.replace_substring(cells, "\r", "\n"), "\t", " "))
    if text.isascii():
        return _Decoded(text, np.frombuffer(data, np.uint8), offsets.astype(np.intp) - offsets[0])
    points = np.frombuffer(text.encode("utf-32-le"), "<i4")
    return _Decoded(text, points, _edges(pc.utf8_length(cells).to_numpy()))


def _edges(lengths: Integers) -> Integers:
    edges = np.zeros(len(lengths) + 1, np.int64)
    edges[1:] = lengths
    return np.cumsum(edges, out=edges)


def _cuts(chosen: NDArray[np.bool_], starts: Integers) -> Integers:
    """The places after each chosen character, and where cells start."""
    marks = np.concatenate([[True], chosen])
    marks[starts] = True
    return np.flatnonzero(marks)


def _cells_with(chosen: NDArray[np.bool_], starts: Integers) -> NDArray[np.bool_]:
    if not chosen.any():
        return np.zeros(len(starts) - 1, np.bool_)
    return np.diff(np.searchsorted(np.flatnonzero(chosen), starts)) > 0


def _group_ends(points: Integers, starts: Integers) -> Integers:
    """The digits that are followed by three, six or nine more before a number's point."""
    padded = np.concatenate((points, [0]))
    firsts = starts[:-1] + (padded[starts[:-1]] == _MINUS)
    others = np.flatnonzero((padded < _ZERO) | (padded > _NINE))
    ends = np.minimum(others[np.searchsorted(others, firsts)], starts[1:])
    gaps = np.maximum(ends - firsts - 1, 0) // 3
    places: Integers = np.repeat(ends, gaps) - 3 * counted(gaps) - 4
    return places


def counted(counts: Integers) -> Integers:
    """From 0 up to each count in turn: 2, 3 gives 0 1 0 1 2."""
    ends = np.cumsum(counts)
    steps: Integers = np.arange(counts.sum()) - np.repeat(ends - counts, counts)
    return steps


def _wrap(
    decoded: _Decoded, edges: Integers, cells: Integers, limit: int
) -> tuple[Integers, Integers]:
    """Where all lines start and the last ends, and how many each cell has."""
    starts = decoded.starts
    counts = np.ones(len(starts) - 1, np.intp)
    if not len(cells):
        return starts, counts
    view = edges.data
    spans = zip(starts[cells].tolist(), starts[cells + 1].tolist(), strict=True)
    breaks = [_breaks(decoded.text, view, start, end, limit) for start, end in spans]
    counts[cells] += [len(own) for own in breaks]
    added = np.array([place for own in breaks for place in own], np.intp)
    return np.sort(np.concatenate([starts, added]), kind="stable"), counts


def _breaks(text: str, edges: memoryview, start: int, end: int, limit: int) -> list[int]:
    """Where a cell's lines start, but for the first. A space may hang over a line's end."""
    breaks: list[int] = []
    most = limit // _NARROWEST + 1
    while True:
        stop = bisect_right(edges, edges[start] + limit, start, min(end, start + most) + 1) - 1
        if (newline := text.find("\n", start, stop + (stop < end))) >= 0:
            start = newline + 1
        elif stop == end:
            return breaks
        else:
            start = text.rfind(" ", start + 1, stop + 1) + 1 or _inside_word(text, start, stop)
            if start == end:
                return breaks
        breaks.append(start)


def _inside_word(text: str, start: int, stop: int) -> int:
    """After punctuation near the end, if any. Never after a hyphen, which readers drop."""
    near = start + (stop - start) * 3 // 4
    place = max([text.rfind(mark, near, stop) for mark in GOOD_ENDS]) + 1
    return place or max(stop - (text[stop - 1] == "-"), start + 1)
