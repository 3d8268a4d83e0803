"""Finds text that a page holds and nobody can read, of which Typst says nothing.

This reads only content as Typst spells it: each run of text has its whole matrix and its own
lines. PDFium would read any spelling, but adds a third to the time of a document.
"""

import re
from binascii import unhexlify
from bisect import bisect_left
from codecs import escape_decode
from collections.abc import Iterator
from struct import unpack
from typing import Any, NamedTuple

import pikepdf

_Box = tuple[float, float, float, float]

# Backgrounds, what a template calls an artifact, and pictures, which clip themselves.
_DECORATION = re.compile(
    rb"/(?:Artifact BMC|Type/Background|Subtype/Watermark|MCID[^\n]*BDC\nq [^\n]* l\nh\nW\n)"
    rb".*?(?<!T[Jj])\nEMC",
    re.DOTALL,
)
_RUN = re.compile(rb"\nq ([-\d. ]++)cm[^\n]*+\nBT((?:[^\n]*+\n)+?)ET\n")
# A glyph is two bytes, of which the second may be a bare bracket.
_SHOWN = re.compile(rb"\(((?:(?:\\\d\d\d|\\.|[^)])(?:\\\d\d\d|\\.|.))*+)\)|([-\d.]+)|<(\w*)>")
# Spaces, and the dots and underscores of a line to write on.
_SPACE = re.compile(rb"<(\w{4})> <00(?:20|A0|2E|5F)>")
_NESTING = re.compile(rb"^(?:q ([^\n]*)\nh\nW$|q|Q)", re.MULTILINE)
_NUMBER = re.compile(rb"[-\d.]+")

# In ems. Only the middle of the letters counts, since their edges touch in sound layouts too.
_SIDE, _BOTTOM, _TOP = 0.3, 0.1, 0.5
# Text that is this much larger than the text under it is a stamp.
_STAMP = 2.5
_MM_PER_POINT = 25.4 / 72


class _Run(NamedTuple):
    bottom: float
    top: float
    left: float
    right: float
    is_line: bool
    """Whether it is level, and no part of a formula, whose signs lie on one another."""
    offset: int


def first_overflow(pdf: Any) -> str | None:
    """Where text leaves its page, is clipped away or runs into other text."""
    known: dict[tuple[int, int], _Font] = {}
    for number, page in enumerate((page.obj for page in pdf.pages), 1):
        fonts = {}
        for name, font in page["/Resources"].get("/Font", {}).items():
            fonts[name.encode()] = known[font.objgen] = known.get(font.objgen) or _Font(font)
        content = _DECORATION.sub(b"", b"\n" + page["/Contents"].read_bytes())
        sheet = pikepdf.Rectangle(page.get("/TrimBox") or page["/MediaBox"])
        box = (sheet.llx, sheet.lly, sheet.urx, sheet.ury)
        if found := next(_faults(list(_runs(content, fonts)), box, content), None):
            run, fault = found
            depth = min(max(sheet.ury - run.top, 0), sheet.height) * _MM_PER_POINT
            return f"page {number}, {depth:.0f} mm from the top: text {fault}"
    return None


def _faults(runs: list[_Run], page: _Box, content: bytes) -> Iterator[tuple[_Run, str]]:
    yield from ((run, "runs off the page") for run in _outside(runs, page))
    for span, box in _clips(content) if b"\nW\n" in content else ():
        ends = (bisect_left(runs, end, key=lambda run: run.offset) for end in span)
        yield from ((run, "is cut off") for run in _outside(runs[slice(*ends)], box))
    level = sorted(run for run in runs if run.is_line)
    for at, run in enumerate(level, 1):
        while at < len(level) and (other := level[at]).bottom < run.top:
            at += 1
            if run.left <= other.right and other.left <= run.right and _collide(run, other):
                yield run, "runs into other text"


def _collide(one: _Run, other: _Run) -> bool:
    small, large = sorted((one.top - one.bottom, other.top - other.bottom))
    longest = max(one.right - one.left, other.right - other.left)
    is_stamp, is_tick = large > small * _STAMP, longest < large / (_TOP - _BOTTOM)
    is_outline = one[:4] == other[:4]
    return not (is_stamp or is_tick or is_outline)


def _outside(runs: list[_Run], box: _Box) -> list[_Run]:
    x0, y0, x1, y1 = box
    return [r for r in runs if r.left < x0 or r.bottom < y0 or r.right > x1 or r.top > y1]


def _clips(content: bytes) -> Iterator[tuple[tuple[int, int], _Box]]:
    """The stretch of the content that each clipping path governs, and the box around the path."""
    opened = []
    for match in _NESTING.finditer(content):
        if match[0] != b"Q":
            opened.append(match)
        elif opened and (start := opened.pop())[1]:
            points = [float(number) for number in _NUMBER.findall(start[1])]
            xs, ys = points[::2], points[1::2]
            yield (start.start(), match.start()), (min(xs), min(ys), max(xs), max(ys))


class _Font:
    def __init__(self, font: Any) -> None:
        self.is_math = "Math" in str(font.get("/BaseFont"))
        self._widths: dict[int, float] = {}
        self._spaces: list[int] = []
        # The others are fonts of coloured pictures, whose runs count only by where they start.
        if "/DescendantFonts" in font:
            listed = _NUMBER.findall(font["/DescendantFonts"][0]["/W"].unparse(True))
            for first, last, width in zip(listed[::3], listed[1::3], listed[2::3], strict=True):
                for glyph in range(int(first), int(last) + 1):
                    self._widths[glyph] = float(width)
            self._spaces = [int(g, 16) for g in _SPACE.findall(font["/ToUnicode"].read_bytes())]

    def advance(self, shown: bytes) -> float | None:
        """In ems, without the spaces that pad a value. None for spaces or accents alone."""
        if not self._widths:
            return 0
        pen, end = 0.0, None
        for literal, shift, in_hex in _SHOWN.findall(shown):
            if shift:
                pen -= float(shift)
                continue
            plain = literal.replace(rb"\(", b"(").replace(rb"\)", b")")
            codes = escape_decode(plain)[0] or unhexlify(in_hex)
            for glyph in unpack(f">{len(codes) // 2}H", codes):
                if width := self._widths.get(glyph):
                    pen += width
                    end = end if glyph in self._spaces else pen
        return end and end / 1000


def _runs(content: bytes, fonts: dict[bytes, _Font]) -> Iterator[_Run]:
    for match in _RUN.finditer(content):
        # Typst draws a run from left to right, so its last span ends it.
        before, _, after = match[2].rpartition(b" Tf 1 0 0 -1 ")
        font, em = before[before.rindex(b"/") :].split()
        start, _, shown = after.split(b" ", 2)
        advance, size = fonts[font].advance(shown), float(em)
        if advance is None and start == b"0":
            continue
        length = float(start) + (advance or 0) * size
        side = min(_SIDE * size, length / 2)
        a, b, c, d, x, y = map(float, match[1].split())
        # In a run's own space, y points down.
        is_level = not b and not c and a > 0 > d
        if is_level:
            left, right = x + a * side, x + a * (length - side)
            bottom, top = y - d * _BOTTOM * size, y - d * _TOP * size
        else:
            x, y = x - c * _TOP * size / 2, y - d * _TOP * size / 2
            left, right = sorted((x + a * side, x + a * (length - side)))
            bottom, top = sorted((y + b * side, y + b * (length - side)))
        yield _Run(bottom, top, left, right, is_level and not fonts[font].is_math, match.start())
