"""The tags of many rows at once. Numbers have a fixed width, so numpy can fill in a template."""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outlade.report.paginate import Fragments
from outlade.typeset.bulk import Integers
from outlade.typeset.objects import PdfFile

_OBJECTS_PER_STREAM = 2048

Text = NDArray[np.uint8]
"""The last axis holds the characters of each item."""


class Tags(NamedTuple):
    """References to each span's rows, and to the cells that own its marks."""

    rows: list[bytes]
    cells: list[bytes]


def write_tags(
    file: PdfFile, placed: Fragments, marks: Integers, parents: Integers, pages: Integers, span: int
) -> Tags:
    """A TR for each fragment and a TD, `span` columns wide, for each mark.

    `parents` and `pages` are the object numbers of each span's TBody and page.
    """
    count = len(marks)
    first_row = file.reserve(count + marks.size)
    first_cell = first_row + count
    rows = _spelled(np.arange(first_row, first_cell))
    cells = _spelled(np.arange(first_cell, first_cell + marks.size))
    kids = _joined(cells, b" 0 R ").reshape(count, -1)
    parent, page = _spelled(parents)[placed.spans], _spelled(pages)[placed.spans]
    _add_objects(file, first_row, rows, _joined(b"<</S/TR/P ", parent, b" 0 R/K[", kids, b"]>>"))
    wide = b"/A<</O/Table/ColSpan %d>>" % span if span > 1 else b""
    start = _joined(b"<</S/TD%b/P " % wide, rows, b" 0 R/Pg ", page, b" 0 R/K ")
    bodies = _joined(start[:, None], _spelled(marks), b">>").reshape(marks.size, -1)
    _add_objects(file, first_cell, cells, bodies)
    return Tags(_by_span(_joined(rows, b" 0 R "), placed), _by_span(kids, placed))


def _add_objects(file: PdfFile, first: int, numbers: Text, bodies: Text) -> None:
    offsets = _spelled(np.arange(min(len(bodies), _OBJECTS_PER_STREAM)) * bodies.shape[1])
    for start in range(0, len(bodies), _OBJECTS_PER_STREAM):
        own = slice(start, start + _OBJECTS_PER_STREAM)
        count = len(bodies[own])
        index = _joined(numbers[own], b" ", offsets[:count], b" ")
        file.add_many(first + start, count, index.tobytes(), bodies[own].tobytes())


def _by_span(rows: Text, placed: Fragments) -> list[bytes]:
    return [rows[start:end].tobytes() for start, end in pairwise(placed.starts.tolist())]


def _spelled(numbers: Integers) -> Text:
    """Numbers below 10^8, all as wide as the largest, with spaces in front."""
    high, low = np.divmod(numbers.astype(np.uint32), np.uint32(10_000))
    padded, spaced = _four_digits()
    halves = (
        np.where(high > 0, spaced.take(high), spaced.dtype.type(0x20202020)),
        np.where(high > 0, padded.take(low), spaced.take(low)),
    )
    return np.stack(halves, axis=-1).view(np.uint8)[..., -len(str(numbers.max())) :]


@cache
def _four_digits() -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """0 to 9999 in four bytes each: with zeros in front, and with spaces."""
    numbers, places = np.arange(10_000)[:, None], np.array([1000, 100, 10, 1])
    padded = (numbers // places % 10 + ord("0")).astype(np.uint8)
    spaced = np.where((numbers < places) & (places > 1), np.uint8(ord(" ")), padded)
    return padded.view(np.uint32).ravel(), spaced.view(np.uint32).ravel()


def _joined(*parts: Text | bytes) -> Text:
    """Each item's parts end to end. A part is copied as one value, not a byte at a time."""
    arrays = [np.frombuffer(part, np.uint8) if isinstance(part, bytes) else part for part in parts]
    shape = np.broadcast_shapes(*(array.shape[:-1] for array in arrays))
    joined = np.empty((*shape, sum(array.shape[-1] for array in arrays)), np.uint8)
    start = 0
    for array in arrays:
        width = array.shape[-1]
        joined[..., start : start + width].view(f"V{width}")[:] = array.view(f"V{width}")
        start += width
    return joined
