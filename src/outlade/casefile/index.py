"""The index at the front of a bundle. Its length is known before the page numbers are."""

import io
from collections.abc import Sequence
from typing import NamedTuple

from outlade.typeset.document import PAPERS, Document, Element, Page
from outlade.typeset.lines import Line, Typesetter

_MARGIN = 56
_BOTTOM = 64
_SIZE = 10
_LEADING = 14
_PADDING = 4
_GAP = 10
_TITLE_SIZE = 16
_NUMBER_WIDTH = 34
_MAX_DATE_WIDTH = 110
_MAX_PAGES_WIDTH = 170
_GREY = (0.8, 0.8, 0.8)
_SHADE = (0.94, 0.94, 0.94)


class IndexEntry(NamedTuple):
    title: str
    date: str
    heading: str
    """Of its section, if it is the first there."""


class _Row(NamedTuple):
    entry: int | None
    """None for a section's heading."""
    title: list[Line]
    date: list[Line]

    @property
    def height(self) -> float:
        return max(len(self.title), len(self.date)) * _LEADING + 2 * _PADDING


class Index:
    def __init__(self, title: str, entries: Sequence[IndexEntry], paper: str, sample: str) -> None:
        """`sample` is about as wide as the widest range of pages will be."""
        self.typesetter = Typesetter()
        self._title = title
        self._width, self._height = PAPERS[paper]
        self._room = self._width - 2 * _MARGIN
        self._heading = self.typesetter.bold.wrap(title, _TITLE_SIZE, self._room)
        regular = self.typesetter.regular
        widest = max(regular.line(entry.date).points(_SIZE) for entry in entries)
        self._date_width = widest and min(max(widest, 30) + 1, _MAX_DATE_WIDTH)
        self._pages_width = min(max(regular.line(sample).points(_SIZE), 54), _MAX_PAGES_WIDTH)
        dates = self._date_width and self._date_width + _GAP
        self._title_width = self._room - _NUMBER_WIDTH - dates - _GAP - self._pages_width - _PADDING
        self._pages = self._paginate(self._rows(entries))

    def __len__(self) -> int:
        return len(self._pages)

    def _rows(self, entries: Sequence[IndexEntry]) -> list[_Row]:
        regular, rows = self.typesetter.regular, []
        for number, entry in enumerate(entries):
            if entry.heading:
                heading = self.typesetter.bold.wrap(entry.heading, _SIZE, self._room - 2 * _PADDING)
                rows.append(_Row(None, heading, []))
            date = regular.wrap(entry.date, _SIZE, self._date_width) if entry.date else []
            rows.append(_Row(number, regular.wrap(entry.title, _SIZE, self._title_width), date))
        return rows

    def _top(self, page: int) -> float:
        """Where the table starts."""
        heading = 0 if page else len(self._heading) * _TITLE_SIZE * 1.35 + 14
        return self._height - _MARGIN - heading

    def _paginate(self, rows: list[_Row]) -> list[list[_Row]]:
        most = int((self._top(1) - _BOTTOM) / _LEADING) - 3
        # A row that no page can hold goes on over several.
        rows = [
            _Row(row.entry, row.title[at : at + most], row.date[at : at + most])
            for row in rows
            for at in range(0, max(len(row.title), len(row.date)), most)
        ]
        pages: list[list[_Row]] = [[]]
        header = _LEADING + 2 * _PADDING
        room = self._top(0) - header - _BOTTOM
        for at, row in enumerate(rows):
            keeps_next = rows[at + 1].height if row.entry is None else 0
            if row.height + keeps_next > room and (pages[-1] or len(pages) == 1):
                pages.append([])
                room = self._top(1) - header - _BOTTOM
            pages[-1].append(row)
            room -= row.height
        return pages

    def write(self, ranges: Sequence[str], column: str) -> tuple[bytes, list[int]]:
        """The PDF, and the entry that each of its links is for. The links lead nowhere yet."""
        stream = io.BytesIO()
        document = Document(stream.write, self.typesetter, self._title)
        heading, table = document.element("H1"), document.element("Table")
        for number, rows in enumerate(self._pages):
            page = document.new_page(self._width, self._height)
            for at, line in enumerate(() if number else self._heading):
                y = self._height - _MARGIN - _TITLE_SIZE * (1 + 1.35 * at)
                page.text(line, _MARGIN, y, _TITLE_SIZE, heading)
            top = self._header(document, page, None if number else table, self._top(number), column)
            for row in rows:
                element = document.element("TR", table)
                if row.entry is None:
                    self._section(document, page, element, row, top)
                else:
                    self._entry(document, page, element, row, top, ranges[row.entry])
                top -= row.height
                page.fill(_MARGIN, top, self._room, 0.4, _GREY)
            document.end_page(page)
        document.finish()
        linked = [row.entry for rows in self._pages for row in rows if row.entry is not None]
        return stream.getvalue(), linked

    def _columns(self) -> list[float]:
        """The left edges of number, title and date, and the right edge of the pages."""
        title = _MARGIN + _NUMBER_WIDTH
        right = self._width - _MARGIN - _PADDING
        return [_MARGIN + _PADDING, title, title + self._title_width + _GAP, right]

    def _header(
        self, document: Document, page: Page, table: Element | None, top: float, column: str
    ) -> float:
        """On later pages it only repeats, and is not read out again."""
        row = table and document.element("TR", table)
        texts = ("No.", "Document", "Date" if self._date_width else "", column)
        for text, x in zip(texts, self._columns(), strict=True):
            if text:
                line = self.typesetter.bold.line(text)
                cell = row and document.element("TH", row, b"/A<</O/Table/Scope/Column>>")
                left = x - line.points(_SIZE) if text is column else x
                page.text(line, left, _baseline(top, 0), _SIZE, cell)
        bottom = top - _LEADING - 2 * _PADDING
        page.fill(_MARGIN, bottom, self._room, 0.9, (0, 0, 0))
        return bottom

    def _section(
        self, document: Document, page: Page, element: Element, row: _Row, top: float
    ) -> None:
        page.fill(_MARGIN, top - row.height, self._room, row.height, _SHADE)
        span = b"/A<</O/Table/Scope/Row/ColSpan %d>>" % (4 if self._date_width else 3)
        cell = document.element("TH", element, span)
        _draw(page, row.title, _MARGIN + _PADDING, self._room - 2 * _PADDING, top, cell)

    def _entry(
        self, document: Document, page: Page, element: Element, row: _Row, top: float, pages: str
    ) -> None:
        number_x, title_x, date_x, right = self._columns()
        regular, y = self.typesetter.regular, _baseline(top, 0)
        number = regular.line(str((row.entry or 0) + 1))
        page.text(number, number_x, y, _SIZE, document.element("TD", element))
        link = document.element("Link", document.element("TD", element))
        _draw(page, row.title, title_x, self._title_width, top, link)
        box = (_MARGIN, top - row.height, self._width - _MARGIN, top)
        page.link(box, link, f"Go to {pages}", b"")
        if self._date_width:
            _draw(page, row.date, date_x, self._date_width, top, document.element("TD", element))
        line = regular.line(pages)
        size = _SIZE * min(self._pages_width / max(line.points(_SIZE), 1), 1)
        page.text(line, right - line.points(size), y, size, document.element("TD", element))


def _baseline(top: float, line: int) -> float:
    return top - _PADDING - _SIZE - 0.5 - line * _LEADING


def _draw(page: Page, lines: list[Line], x: float, width: float, top: float, cell: Element) -> None:
    for at, line in enumerate(lines):
        indent = width - line.points(_SIZE) if line.rtl and len(lines) > 1 else 0
        page.text(line, x + indent, _baseline(top, at), _SIZE, cell)
