"""Page and Bates numbers, drawn upright in a corner of the page as it is seen."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pikepdf import Dictionary

from outlade.casefile.drawing import (
    View,
    draw_over,
    own_resources,
    spell_matrix,
    transformed,
    view_of,
)
from outlade.casefile.facts import geometry_of
from outlade.casefile.numbering import Scheme
from outlade.casefile.objects import Box, Obj, dictionary, unparse
from outlade.casefile.origins import PageRecord
from outlade.casefile.pixels import TextFinder
from outlade.casefile.share import Share
from outlade.casefile.sharing import STAMP_FONTS
from outlade.casefile.source import Source
from outlade.typeset.embed import embed_fonts
from outlade.typeset.lines import Line, Typesetter
from outlade.typeset.objects import PdfFile

_TAG_LENGTH = 8
_SIZE = 11
_SIDE_MARGIN = 28
_EDGE_MARGIN = 18
# In rows from the usual place: as near the edge as printers reach, and as a number can stand.
_NEAR_THE_EDGE, _AT_THE_EDGE = -0.4, -0.9
# On a sheet larger than this, numbers grow with it, so that they can be read when it is fitted.
_USUAL_SIDE = 850
# Searching a page takes longer than merging it. This allows for a cover and for odd and even pages.
_CLEAR_PAGES = 3
_PICTURES = ("/XObject", "/Pattern", "/Shading")
_VEIL = "/OutladeVeil"
# Enough to read the number on black, while what lies under it still shows.
_VEIL_OPACITY = 0.6


class _Place(NamedTuple):
    content: bytes
    area: Box
    """All that may change, on the page as it is seen."""
    ink: Box
    """The part of it that the figures cover."""


class Stamper:
    """All stamps are set first, so that every page can share the fonts."""

    def __init__(
        self, file: PdfFile, scheme: Scheme, records: Iterable[PageRecord], tag: str
    ) -> None:
        """`tag` keeps the fonts' names apart from those of any earlier bundle's stamps."""
        self._scheme = scheme
        self.typesetter = Typesetter(prefix=f"{STAMP_FONTS}{tag[:_TAG_LENGTH]}F")
        texts = dict.fromkeys(text for record in records for _, text in self._texts(record))
        self._lines = {text: self.typesetter.regular.line(text) for text in texts}
        listed = embed_fonts(file, self.typesetter.fonts)
        self._fonts: list[tuple[bytes, bytes]] = re.findall(rb"(/\w+) ?(\d+ 0 R)", listed)

    def _texts(self, record: PageRecord) -> list[tuple[str, str]]:
        """Each stamp's corner and text."""
        bates = self._scheme.bates
        texts: list[tuple[str, str]] = [(bates.corner, str(record.bates))] if bates else []
        if self._scheme.numbering:
            is_taken = bates and bates.corner == "bottom-right"
            texts.append(("bottom-center" if is_taken else "bottom-right", str(record.label)))
        return texts

    def stamp(self, share: Share, records: Iterable[PageRecord], path: Path | None) -> None:
        """`records` are those of the share's pages, in their order. `path` is the source's file."""
        fonts = {name.decode(): share.copier.stand_in(ref) for name, ref in self._fonts}
        clear_pages = Counter[bytes]()
        with closing(TextFinder(path)) if path else nullcontext() as finder:
            for index, record in zip(share.selection.pages, records, strict=True):
                look = _look_of(share.source.pages[index])
                searched = finder and clear_pages[look] < _CLEAR_PAGES and finder.on_page(index)
                with searched or nullcontext(_nowhere) as has_text:
                    met_text = self._stamp_page(share.source, index, record, fonts, has_text)
                # After one page with a footer, every page of that look is searched.
                clear_pages[look] += -len(share.pages) if met_text else 1

    def _stamp_page(
        self,
        source: Source,
        index: int,
        record: PageRecord,
        fonts: dict[str, Obj],
        has_text: Callable[[Box], bool],
    ) -> bool:
        """Says whether there was text in a number's way."""
        page = source.pages[index]
        view, earlier = view_of(page), _earlier_stamps(page, fonts)
        content, veil, met_text = b"", _veil(page), False

        def is_free(box: Box) -> bool:
            nonlocal met_text
            met_text |= (is_taken := has_text(transformed(view.to_page, box)))
            return not is_taken

        # Browsers and reports have their own footers where a number would go.
        rows = (earlier, _NEAR_THE_EDGE, earlier + 1, earlier + 2, _AT_THE_EDGE)
        for corner, text in self._texts(record):
            place = partial(_place, self._lines[text], view, corner)
            shown, area, _ = next((p for p in map(place, rows) if is_free(p.ink)), place(earlier))
            content += _whiten(area, veil) + shown if veil and is_free(area) else shown
            source.changed_areas[index].append(transformed(view.to_page, area))
        listed = own_resources(page, "/Font")
        for name, font in fonts.items():
            listed[name] = font
        template = b"/Artifact<</Type/Pagination>>BDC q %b cm %bQ EMC\n"
        draw_over(source, index, template % (spell_matrix(view.to_page), content))
        return met_text


def _look_of(page: Obj) -> bytes:
    """Pages of one size and with the same fonts come from one template, footer and all."""
    return b"%b %r" % (unparse(dictionary(page, "/Resources", "/Font")), geometry_of(page))


def _nowhere(area: Box) -> bool:
    return False


def _veil(page: Obj) -> bytes:
    """A photograph or a scan's edge may be as black as the number. Names what pales it."""
    if dictionary(page, "/Resources").keys().isdisjoint(_PICTURES):
        return b""
    own_resources(page, "/ExtGState")[_VEIL] = Dictionary(ca=_VEIL_OPACITY)
    return _VEIL.encode()


def _whiten(area: Box, veil: bytes) -> bytes:
    x0, y0, x1, y1 = area
    return b"q %b gs 1 g %.2f %.2f %.2f %.2f re f Q\n" % (veil, x0, y0, x1 - x0, y1 - y0)


def _earlier_stamps(page: Obj, own: Iterable[str]) -> int:
    """How many bundles have numbered this page before. A new number must not cover theirs."""
    names = dictionary(page, "/Resources", "/Font").keys() - set(own)
    end = 1 + len(STAMP_FONTS) + _TAG_LENGTH
    return len({name[:end] for name in names if name.startswith(f"/{STAMP_FONTS}")})


def _place(line: Line, view: View, corner: str, row: float) -> _Place:
    scale = max(min(view.width, view.height) / _USUAL_SIDE, 1)
    # A small page gets smaller numbers rather than cut ones.
    needed = line.points(_SIZE) + 2 * _SIDE_MARGIN
    scale = min(scale, view.width / needed, view.height / (4 * (_EDGE_MARGIN + _SIZE)))
    size = _SIZE * scale
    width, side = line.points(size), _SIDE_MARGIN * scale
    edge, across = corner.split("-")
    x = {"left": side, "center": (view.width - width) / 2, "right": view.width - side - width}[
        across
    ]
    inset = _EDGE_MARGIN * scale + row * size * 1.3
    y = inset if edge == "bottom" else view.height - inset - size * 0.75
    area = (x - 1, y - size * 0.5, x + width + 1, y + size * 1.2)
    ink = (x - size / 3, y - size * 0.1, x + width + size / 3, y + size * 0.8)
    return _Place(line.show(x, y, size), area, ink)
