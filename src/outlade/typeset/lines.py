"""Text in any script as lines that are ready to draw."""

import re
import sys
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import deflate

from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import Notice
from outlade.typeset.breaks import WordFinder, Words, icu_version, visual_order
from outlade.typeset.faces import SANS, versions
from outlade.typeset.fonts import FONT_SIZE, Font, FontSet
from outlade.typeset.shaping import Piece, Shaper, join

Colour = tuple[float, float, float]
BLACK: Colour = (0, 0, 0)

_LINE_END = re.compile("\r\n|[\n\r\u2028\u2029]")
_LISTED_MISSING = 20


class Line(NamedTuple):
    width: int
    """In thousandths of the font size."""
    codes: bytes
    """The inside of a string that starts and ends in `font`."""
    rtl: bool
    font: Font

    def points(self, size: float) -> float:
        """Its width at a font size."""
        return self.width * size / 1000

    def show(self, x: float, y: float, size: float, colour: Colour = BLACK) -> bytes:
        """Content that draws the line, with the left end of its baseline at x, y."""
        return b"%b(%b)Tj ET\n" % (begin_text(self.font, x, y, size, colour), self.codes)


def begin_text(font: Font, x: float, y: float, size: float, colour: Colour) -> bytes:
    """Opens a text object in which one unit is a hundredth of the font size."""
    scale = size / FONT_SIZE
    stroke = b"%g %g %g RG %.2f w " % (*colour, size / 32) if font.face.bold else b""
    matrix = b"%g 0 0 %g %.2f %.2f Tm" % (scale, scale, x, y)
    return b"%bBT %g %g %g rg %b %b" % (stroke, *colour, matrix, font.select)


class Style:
    """Sets text at one weight."""

    def __init__(self, shaper: Shaper) -> None:
        self.shaper = shaper
        self.font = shaper.plain_font
        self._finder = WordFinder()
        self._edge = Piece(0, self.font, b"", self.font)
        self._space = shaper.letters[" "].width

    def line(self, text: str) -> Line:
        """All of the text on one line."""
        return self.fit(_LINE_END.sub(" ", text), sys.maxsize)[0]

    def wrap(self, text: str, size: float, width: float) -> list[Line]:
        """At least one line, each at most `width` points wide at that font size."""
        return self.fit(text, int(width * 1000 / size))

    def fit(self, text: str, limit: int) -> list[Line]:
        """As `wrap`, with the width in thousandths of the font size."""
        lines: list[Line] = []
        for paragraph in _LINE_END.split(text.replace("\t", " ")):
            if paragraph:
                lines += self._paragraph(self._finder.words(paragraph), limit)
            else:
                lines.append(Line(0, b"", False, self.font))
        return lines

    def _paragraph(self, words: Words, limit: int) -> Iterator[Line]:
        shaped = self.shaper.words
        if words.levels is None:
            pieces = list(map(shaped[words.rtl].__getitem__, words.texts))
        else:
            directed = zip(words.texts, words.levels, strict=True)
            pieces = [shaped[level % 2][text] for text, level in directed]
        widths = [piece[0] for piece in pieces]
        if max(widths) > limit:
            words, pieces = self._break_long_words(words, pieces, limit)
            widths = [piece[0] for piece in pieces]
        edges = [0, *accumulate(widths)]
        start = 0
        while start < len(pieces):
            end = self._line_end(words, edges, start, limit)
            yield self._line(words, pieces, start, end)
            start = end

    def _line_end(self, words: Words, edges: list[int], start: int, limit: int) -> int:
        room = edges[start] + limit
        end = bisect_right(edges, room, start) - 1
        if self._overhangs(words, end) and edges[end + 1] - self._space <= room:
            end += 1
        unglued = end
        while unglued > start and unglued in words.glued:
            unglued -= 1
        return unglued if unglued > start else max(end, start + 1)

    @staticmethod
    def _overhangs(words: Words, index: int) -> bool:
        """Whether a word ends in a space, which may hang over the end of a line."""
        return index < len(words.texts) and words.texts[index].endswith(" ")

    def _line(self, words: Words, pieces: list[Piece], start: int, end: int) -> Line:
        chosen = pieces[start:end]
        if words.levels is not None:
            chosen = [chosen[index] for index in visual_order(words.levels[start:end])]
        elif words.rtl:
            chosen.reverse()
        width, _, codes, _ = join([self._edge, *chosen, self._edge])
        if not words.rtl and self._overhangs(words, end - 1):
            width -= self._space
        return Line(width, codes, words.rtl, self.font)

    def _break_long_words(
        self, words: Words, pieces: list[Piece], limit: int
    ) -> tuple[Words, list[Piece]]:
        """Puts its clusters in the place of each word that no line can hold."""
        texts: list[str] = []
        levels: list[int] = []
        glued = set()
        broken: list[Piece] = []
        for index, (text, piece) in enumerate(zip(words.texts, pieces, strict=True)):
            level = words.levels[index] if words.levels else int(words.rtl)
            parts = [piece]
            if piece.width - self._space * text.endswith(" ") > limit:
                parts = self.shaper.clusters(text, rtl=bool(level % 2))
            if index in words.glued:
                glued.add(len(broken))
            broken += parts
            levels += [level] * len(parts)
            texts += [""] * (len(parts) - 1) + [text]
        return Words(texts, words.rtl, levels if words.levels else None, frozenset(glued)), broken


class Typesetter:
    """Sets the text of one PDF, and keeps the fonts that this takes.

    `language` is a BCP 47 tag; it picks the regional forms of Chinese characters.
    """

    def __init__(self, language: str = "en", *, prefix: str = "F") -> None:
        self.language = language
        self.fonts = FontSet(prefix)
        self.regular = Style(Shaper(self.fonts, language, bold=False))
        self.bold = Style(Shaper(self.fonts, language, bold=True))

    def notices(self, file_name: str) -> tuple[Notice, ...]:
        missing = sorted(self.regular.shaper.missing | self.bold.shaper.missing)
        if not missing:
            return ()
        listed = ", ".join(f"U+{ord(character):04X}" for character in missing[:_LISTED_MISSING])
        more = len(missing) - _LISTED_MISSING
        listed += f" and {more} more" if more > 0 else ""
        message = f"{file_name}: characters that no font draws are shown as [U+XXXX]: {listed}."
        return (Notice("missing_glyph", message),)

    def versions(self) -> JsonObject:
        """Of the libraries and fonts on which the lines set so far depend."""
        families = {font.face.family for font in self.fonts.fonts}
        # Text in the first font alone never needs ICU, which takes time to load.
        icu = {"icu": icu_version()} if families != {SANS} else {}
        return {**versions(families), **icu, "deflate": deflate.__version__}
