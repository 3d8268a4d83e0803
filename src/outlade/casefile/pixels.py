"""Pages as pictures, drawn by PDFium: thumbnails, and the comparison of two pages."""

import ctypes
import io
import math
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import pypdfium2 as pdfium
from PIL import Image, ImageChops

from outlade.casefile.facts import ExpectedPage
from outlade.casefile.objects import Box
from outlade.casefile.origins import no_such_page
from outlade.casefile.source import unreadable

RENDERER = f"PDFium {pdfium.version.PDFIUM_INFO}"

_PIXELS_PER_POINT = 1.0
_LONGEST_SIDE = 2000
_MAX_THUMBNAIL_WIDTH = 2000
# A picture that became page content is blended in another order, which moves a level or two.
_TOLERANCE = 8
_MARGIN_PIXELS = 2
_MOST_HELD = 32 << 20
_MOST_BOXES = 500
# PDFium allows one thread at a time, whatever the document.
_PDFIUM = threading.RLock()


@dataclass(frozen=True)
class Difference:
    index: int
    expected: Image.Image
    found: Image.Image
    region: list[int] | None
    """Left, top, right and bottom, in the pictures' pixels."""


class _Pixels(NamedTuple):
    """As PDFium drew them. Most pages are equal, and then need not become images."""

    size: tuple[int, int]
    order: str
    stride: int
    data: bytes

    def image(self) -> Image.Image:
        return Image.frombytes("RGB", self.size, self.data, "raw", self.order, self.stride)


class Comparison:
    """Compares pages of outputs with their sources. It keeps one of each open at a time."""

    def __init__(self) -> None:
        self._open: dict[Path | BinaryIO, Any] = {}

    def close(self, but: Collection[Path | BinaryIO] = ()) -> None:
        with _PDFIUM:
            for file in self._open.keys() - but:
                self._open.pop(file).close()

    def compare(
        self, output: Path | BinaryIO, index: int, source: Path, page: ExpectedPage, *, always: bool
    ) -> Difference | None:
        """Leaves out what is meant to differ. With `always`, gives the pictures even if equal."""
        with _PDFIUM:
            self.close(but=(source, output))
            before, _ = self._draw(source, page.position, (), page.keeps_notes)
            after, masks = self._draw(output, index, page.changed_areas, page.keeps_notes)
        if before and before == after and not always:
            return None
        expected, found = (
            own.image() if own else Image.new("RGB", (1, 1)) for own in (before, after)
        )
        if before is None or after is None or before.size != after.size:
            return Difference(index, expected, found, [0, 0, *found.size])
        delta = ImageChops.difference(expected, found)
        for mask in masks:
            delta.paste(0, mask)
        region = delta.getbbox() and delta.point(lambda level: level > _TOLERANCE).getbbox()
        if region or always:
            return Difference(index, expected, found, list(region) if region else None)
        return None

    def _draw(
        self, file: Path | BinaryIO, index: int, areas: Sequence[Box], notes: bool
    ) -> tuple[_Pixels | None, list[tuple[int, int, int, int]]]:
        """No picture if PDFium cannot draw the page, which then counts as different."""
        try:
            if file not in self._open:
                self._open[file] = pdfium.PdfDocument(file)
            with closing(self._open[file][index]) as page:
                scale = min(_PIXELS_PER_POINT, _LONGEST_SIDE / max(*page.get_size(), 1))
                with closing(_render(page, scale, notes=notes)) as bitmap:
                    place = bitmap.get_posconv(page).to_bitmap
                    masks = [_around(place(*area[:2]), place(*area[2:])) for area in areas]
                    size, data = (bitmap.width, bitmap.height), bytes(bitmap.buffer)
                    return _Pixels(size, bitmap.mode, bitmap.stride, data), masks
        except pdfium.PdfiumError, ValueError:
            return None, []


def _render(page: Any, scale: float, *, notes: bool = True) -> Any:
    """PDFium leaves fields and signatures to its form filler. As stamps they are simply drawn."""
    raw = pdfium.raw
    stamp = ctypes.cast(ctypes.c_char_p("Stamp\0".encode("utf-16-le")), raw.FPDF_WIDESTRING)
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, number)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if kind == raw.FPDF_ANNOT_WIDGET:
            raw.FPDFAnnot_SetStringValue(annotation, b"Subtype", stamp)
        elif not notes and kind != raw.FPDF_ANNOT_LINK:
            raw.FPDFAnnot_SetFlags(annotation, raw.FPDF_ANNOT_FLAG_HIDDEN)
        raw.FPDFPage_CloseAnnot(annotation)
    return page.render(scale=scale)


def _around(one: tuple[int, int], other: tuple[int, int]) -> tuple[int, int, int, int]:
    (left, right), (top, bottom) = map(sorted, zip(one, other, strict=True))
    margin = _MARGIN_PIXELS
    return left - margin, top - margin, right + margin + 1, bottom + margin + 1


@contextmanager
def _document(path: Path, name: str) -> Iterator[Any]:
    try:
        with _PDFIUM, closing(pdfium.PdfDocument(path)) as document:
            yield document
    except pdfium.PdfiumError:
        raise unreadable(name, "it cannot be drawn") from None


def can_open(path: Path) -> bool:
    try:
        with _PDFIUM:
            pdfium.PdfDocument(path).close()
    except pdfium.PdfiumError:
        return False
    return True


class TextFinder:
    """Says where a file's pages have text. What PDFium cannot read has none."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._document: Any = None
        self._pages_left = 0

    def close(self) -> None:
        with _PDFIUM:
            if self._document is not None:
                self._document.close()
            self._document = None

    @contextmanager
    def on_page(self, index: int) -> Iterator[Callable[[Box], bool]]:
        """Gives a test of whether an area has text."""
        with _PDFIUM, ExitStack() as held:
            load = cache(lambda: held.enter_context(closing(self._page(index))))
            read = cache(lambda: load().get_textpage())

            def has_text(area: Box) -> bool:
                try:
                    return _may_reach(load(), area) and bool(read().get_text_bounded(*area).strip())
                except pdfium.PdfiumError:
                    return False

            yield has_text

    def _page(self, index: int) -> Any:
        if not self._pages_left:
            # PDFium holds the images of every page that it has read, until the file is closed.
            self.close()
            self._document = pdfium.PdfDocument(self._path)
            self._pages_left = len(self._document) * _MOST_HELD // self._path.stat().st_size + 1
        self._pages_left -= 1
        return self._document[index]


def _may_reach(page: Any, area: Box) -> bool:
    """Whether any object's box meets the area, which is much less work than laying out the text."""
    raw, handle = pdfium.raw, page.raw
    if (count := raw.FPDFPage_CountObjects(handle)) > _MOST_BOXES:
        return True
    left, bottom, right, top = sides = [ctypes.c_float() for _ in range(4)]
    for number in range(count):
        raw.FPDFPageObj_GetBounds(raw.FPDFPage_GetObject(handle, number), *sides)
        across = left.value <= area[2] and right.value >= area[0]
        if across and bottom.value <= area[3] and top.value >= area[1]:
            return True
    return False


def bilevel_rows(pdf: bytes) -> bytes | None:
    """The samples of the only image on a PDF's only page, at one bit each, if it can be read."""
    try:
        with _PDFIUM, closing(pdfium.PdfDocument(pdf)) as document:
            [image] = document[0].get_objects()
            with closing(image.get_bitmap()) as bitmap:
                return bytes(bitmap.to_pil().convert("1", dither=Image.Dither.NONE).tobytes())
    except pdfium.PdfiumError:
        return None


def thumbnails(
    path: Path, pages: Sequence[int], width: int = 240, *, name: str = "The PDF"
) -> list[bytes]:
    """A PNG of each page, counted from 1, at most twice as high as it is wide."""
    width = min(max(width, 1), _MAX_THUMBNAIL_WIDTH)
    # Opened once: finding a page far into a long file takes longer than drawing it.
    with _document(path, name) as document:
        if past := [page for page in pages if not 1 <= page <= len(document)]:
            raise no_such_page(past[0], len(document), name)
        return [_thumbnail(document[page - 1], width) for page in pages]


def _thumbnail(page: Any, width: int) -> bytes:
    with closing(page):
        across, down = page.get_size()
        scale = math.nextafter(width / max(across, down / 2, 1), 0)
        with closing(_render(page, scale)) as bitmap:
            picture = bitmap.to_pil().convert("RGB")
    stream = io.BytesIO()
    picture.save(stream, "PNG")
    return stream.getvalue()
