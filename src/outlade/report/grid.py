"""One table on its pages: the header on each, the rows, and the totals."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from outlade.errors import LimitError
from outlade.report import look
from outlade.report.content import Slot, text_operators
from outlade.report.layout import Part, left_edges
from outlade.report.origins import PageRows
from outlade.report.pages import Pages
from outlade.report.paginate import (
    LEAST_PAGE,
    Fragments,
    Span,
    fragments,
    least_room,
    paginate,
    row_height,
)
from outlade.report.tags import write_tags
from outlade.typeset.bulk import CellLines, ColumnSetter, Integers
from outlade.typeset.document import Element, Page, rectangle
from outlade.typeset.fonts import FONT_SIZE
from outlade.typeset.lines import Style, begin_text

_HEADER_CELL = b"/A<</O/Table/Scope/Column>>"
_HEADER_PADDING = 200


class _Place(NamedTuple):
    """Where a span went."""

    page: Page
    top: float
    first_mark: int
    body: Element


class Grid:
    """`name` is said at the head of later pages. Without `cell_tags`, a row is tagged whole."""

    def __init__(self, pages: Pages, part: Part, size: float, name: str, cell_tags: bool) -> None:
        self._pages = pages
        self._part = part
        self._size = size
        self._name = name
        self._marks_per_row = len(part) if cell_tags else 1
        self._point = size / 1000
        lefts = left_edges(part, int(pages.width / self._point))
        self._slots = list(
            map(Slot, lefts, part.values(), (field.numeric for field in part), strict=True)
        )
        self._labels = [pages.bold.fit(field.label, width) for field, width in part.items()]
        self._label_lines = max(map(len, self._labels))
        self._header_height = row_height(self._label_lines) + 2 * _HEADER_PADDING
        self._page_room = int(pages.height / self._point) - self._header_height
        self._check_labels()
        self._repeated_header = b""
        self._table: Element | None = None
        self.rows = 0
        """Those whose last line has been placed."""
        self.page_rows: list[PageRows] = []

    def add_rows(self, cells: Sequence[pa.Array], setter: ColumnSetter) -> None:
        self._add(cells, setter, is_total=False)

    def add_totals(self, totals: Sequence[str | None], setter: ColumnSetter) -> None:
        self._add([pa.array([total], pa.string()) for total in totals], setter, is_total=True)

    def finish(self) -> None:
        if not self._table:
            self._start(1)
            # PDF/UA wants a body after a header, even an empty one.
            self._pages.document.element("TBody", self._table)
        self._rule(self._pages.page, self._pages.top)
        self._pages.top -= 2 * self._size

    def _add(self, cells: Sequence[pa.Array], setter: ColumnSetter, *, is_total: bool) -> None:
        columns = [
            _with_nulls(setter.set(own, width, grouped=field.grouped), own, setter.style)
            for own, (field, width) in zip(cells, self._part.items(), strict=True)
        ]
        lines = np.maximum.reduce([own.counts for own in columns])
        if not self._table:
            self._slots = list(map(_aligned, self._slots, columns, cells, strict=True))
            self._start(int(lines[0]))
        spans = paginate(lines, int(self._pages.free / self._point), self._page_room)
        places = [self._place(span, is_total) for span in spans]
        placed = fragments(spans, lines)
        self._draw(columns, placed, places, setter.style, is_total)
        if not is_total:
            self.rows += int(np.sum(placed.skipped + placed.lines == lines[placed.rows]))
        self._pages.write_full()

    def _start(self, first_row_lines: int) -> None:
        """Draws the first header, on a page that also has room for the first row."""
        self._pages.make_room((self._header_height + least_room(first_row_lines) + 1) * self._point)
        document = self._pages.document
        self._table = document.element("Table")
        row = document.element("TR", document.element("THead", self._table))
        band, labels = self._header()
        self._pages.page.draw(band)
        for label in labels:
            self._pages.page.draw(label, document.element("TH", row, _HEADER_CELL))
        self._pages.top -= self._header_height * self._point

    def _place(self, span: Span, is_total: bool) -> _Place:
        pages = self._pages
        first, last = self.rows + span.first + 1, self.rows + span.last + 1
        if span.turn:
            self._turn(f"Row {first:,} continues" if span.skipped and not is_total else "")
        if not is_total:
            self._record(first, last)
        body = pages.document.element("TBody", self._table)
        place = _Place(pages.page, pages.top, pages.page.marks, body)
        pages.page.marks += (last - first + 1) * self._marks_per_row
        pages.top -= span.height * self._point
        return place

    def _turn(self, remark: str) -> None:
        self._pages.turn(" · ".join(filter(None, [remark, self._name])))
        if not self._repeated_header:
            band, labels = self._header()
            self._repeated_header = band + b"".join(labels)
        self._pages.page.draw(self._repeated_header)
        self._pages.top -= self._header_height * self._point

    def _record(self, first: int, last: int) -> None:
        if self.page_rows and self.page_rows[-1].page == self._pages.count:
            first = self.page_rows.pop().first
        self.page_rows.append(PageRows(self._pages.count, first, last))

    def _draw(
        self,
        columns: list[CellLines],
        placed: Fragments,
        places: list[_Place],
        style: Style,
        is_total: bool,
    ) -> None:
        document = self._pages.document
        marks = self._marks(placed, places)
        parents, pages = np.array([(place.body.number, place.page.number) for place in places]).T
        wide = len(self._part) // self._marks_per_row
        tags = write_tags(document.file, placed, marks, parents, pages, wide)
        texts = text_operators(columns, self._slots, placed, marks)
        bands = self._bands(placed, is_total)
        for (page, top, _, body), band, text, rows, cells in zip(
            places, bands, texts, *tags, strict=True
        ):
            scale = self._size / FONT_SIZE
            page.draw(b"q %g 0 0 %g %g %.2f cm %b Q\n" % (scale, scale, look.MARGIN, top, band))
            if is_total:
                self._rule(page, top)
            begin = begin_text(style.font, look.MARGIN, top, self._size, look.INK)
            page.content.append(b"%b\n%b ET\n" % (begin, text))
            page.mark_owners.append(cells)
            body.kids.append(rows)
            document.end_element(body)

    def _marks(self, placed: Fragments, places: list[_Place]) -> Integers:
        """The marked-content ids of each fragment, which count from 0 on each page."""
        in_span = np.arange(len(placed.rows)) - placed.starts[placed.spans]
        firsts = np.array([place.first_mark for place in places])[placed.spans]
        marks: Integers = firsts + in_span * self._marks_per_row
        return marks[:, None] + np.arange(self._marks_per_row)

    def _bands(self, placed: Fragments, is_total: bool) -> list[bytes]:
        """For each span, the shading of every second row, in hundredths of the font size."""
        shaded = np.flatnonzero(is_total | ((self.rows + placed.rows) % 2 == 1))
        heights = placed.lines[shaded] * look.LEADING + look.ROW_PADDING
        boxes = (np.column_stack([placed.tops[shaded], heights]) // -10).ravel().tolist()
        colour = b"%g %g %g rg\n" % (look.HEADER_BAND if is_total else look.STRIPE)
        box = b"0 %%d %d %%d re\n" % (self._pages.width / self._point / 10)
        bounds = (2 * np.searchsorted(shaded, placed.starts)).tolist()
        return [
            colour + box * ((end - start) // 2) % tuple(boxes[start:end]) + b"f"
            if end > start
            else b""
            for start, end in pairwise(bounds)
        ]

    def _header(self) -> tuple[bytes, list[bytes]]:
        """The band and each label, at the current place. Labels rest on the bottom of the band."""
        top, width = self._pages.top, self._pages.width
        height = self._header_height * self._point
        band = rectangle(look.MARGIN, top - height, width, height, look.HEADER_BAND)
        band += rectangle(look.MARGIN, top - height, width, 0.6, look.ACCENT)
        labels = []
        for lines, slot in zip(self._labels, self._slots, strict=True):
            shown = []
            for step, line in enumerate(lines, self._label_lines - len(lines)):
                left = slot.left + (slot.width - line.width) * (slot.right_aligned or line.rtl)
                down = _HEADER_PADDING + look.BASELINE + step * look.LEADING
                x, y = look.MARGIN + left * self._point, top - down * self._point
                shown.append(line.show(x, y, self._size, look.ACCENT))
            labels.append(b"".join(shown))
        return band, labels

    def _rule(self, page: Page, y: float) -> None:
        page.fill(look.MARGIN, y - 0.6, self._pages.width, 0.6, look.ACCENT)

    def _check_labels(self) -> None:
        if self._page_room < LEAST_PAGE:
            field = list(self._part)[list(map(len, self._labels)).index(self._label_lines)]
            raise LimitError(
                "report_label_too_long",
                f"The label that starts {field.label[:40]!r} would fill most of every page.",
                "Give the column a shorter name with AS, or a shorter label.",
            )


def _aligned(slot: Slot, lines: CellLines, cells: pa.Array) -> Slot:
    """A column that starts with mostly right-to-left text has its heading on the right too."""
    rtl = np.count_nonzero(lines.rtl[lines.firsts])
    return slot._replace(right_aligned=True) if 2 * rtl > len(cells) - cells.null_count else slot


def _with_nulls(lines: CellLines, cells: pa.Array, style: Style) -> CellLines:
    """A grey dash tells a null from an empty string, and from a dash that is data."""
    if not cells.null_count:
        return lines
    lines.firsts[cells.is_null().to_numpy(zero_copy_only=False)] = len(lines.widths)
    dash = style.line(look.NULL_MARK)
    codes = b")Tj %g %g %g rg(%b)Tj %g %g %g rg(" % (*look.FAINT, dash.codes, *look.INK)
    return lines.with_lines([dash._replace(codes=codes)])
