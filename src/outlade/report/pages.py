"""The page being filled, and what every page has at its head and foot."""

from outlade.report.look import BOTTOM_MARGIN, MARGIN, MUTED, RULE, SMALL_SIZE, TOP_MARGIN
from outlade.typeset.document import Document, Element, Page
from outlade.typeset.lines import Colour, Line

_FOOT = 28
LINE_HEIGHT = 1.45


class Pages:
    """Content flows down from `top`, in points from the foot of the current `page`."""

    def __init__(self, document: Document, size: tuple[float, float], head: str, foot: str) -> None:
        self.document = document
        self.regular = document.typesetter.regular
        self.bold = document.typesetter.bold
        self._size = size
        self.width = size[0] - 2 * MARGIN
        self.height = size[1] - TOP_MARGIN - BOTTOM_MARGIN
        self._head = self._shortened(head)
        self._foot = self.regular.line(foot)
        self._open: list[Page] = []
        self.count = 0
        self._start()

    @property
    def page(self) -> Page:
        return self._open[-1]

    @property
    def free(self) -> float:
        return self.top - BOTTOM_MARGIN

    def turn(self, remark: str = "") -> None:
        """Starts a page. Earlier ones can be drawn on until `write_full`."""
        self._start()
        y = self.top + 10
        self.page.text(self._head, MARGIN, y, SMALL_SIZE, colour=MUTED)
        if remark:
            line = self.regular.line(remark)
            self.page.text(line, self._right(line), y, SMALL_SIZE, colour=MUTED)

    def make_room(self, height: float) -> None:
        if height > self.free:
            self.turn()
            self.write_full()

    def write_full(self) -> None:
        for page in self._open[:-1]:
            self.document.end_page(page)
        del self._open[:-1]

    def flow(
        self,
        lines: list[Line],
        size: float,
        element: Element,
        colour: Colour,
        span: tuple[float, float] | None = None,
    ) -> None:
        """Draws lines under each other, on as many pages as it takes. `span` is left and width."""
        left, width = span or (MARGIN, self.width)
        for line in lines:
            self.make_room(size * LINE_HEIGHT)
            x = left + width - line.points(size) if line.rtl and len(lines) > 1 else left
            self.page.text(line, x, self.top - size * 1.05, size, element, colour)
            self.top -= size * LINE_HEIGHT

    def finish(self) -> None:
        self.write_full()
        self.document.end_page(self.page)
        self.document.finish(self._page_number)

    def _start(self) -> None:
        self._open.append(self.document.new_page(*self._size))
        self.count += 1
        self.top = self._size[1] - TOP_MARGIN
        self.page.fill(MARGIN, _FOOT + 11, self.width, 0.4, RULE)
        self.page.text(self._foot, MARGIN, _FOOT, SMALL_SIZE, colour=MUTED)

    def _page_number(self, number: int, total: int) -> bytes:
        line = self.regular.line(f"Page {number} of {total}")
        return line.show(self._right(line), _FOOT, SMALL_SIZE, MUTED)

    def _right(self, line: Line) -> float:
        return MARGIN + self.width - line.points(SMALL_SIZE)

    def _shortened(self, title: str) -> Line:
        """The first page has the whole title; this one only helps to find one's place."""
        shown, length = title, min(len(title), 200)
        while (line := self.bold.line(shown)).points(SMALL_SIZE) > self.width * 0.55:
            length = length * 9 // 10
            shown = title[:length].rstrip() + "…"
        return line
