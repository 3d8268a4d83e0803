"""Fonts as one PDF holds them: a two-byte code for each thing that was drawn.

Each character gets a code that maps back to it. In a cluster (a Bengali syllable, a letter with
its accents) the first code draws the whole and the others are blank. So any reader extracts and
searches the right characters, also the many that ignore ActualText, and a line of text is a plain
string of codes.
"""

from typing import NamedTuple

from outlade.typeset.faces import Face

FONT_SIZE = 100
"""Fonts are selected at this size and scaled by the text matrix, so lines have no size."""

# Codes hold no byte that a PDF string would need escaped.
_SAFE_BYTES = bytes(byte for byte in range(256) if byte not in b"()\\\r")
_ESCAPED = [b"%c" % byte if byte in _SAFE_BYTES else b"\\%03o" % byte for byte in range(256)]
# A TrueType font holds 65,535 glyphs, and the outlines that clusters are made of count too.
_MOST_CODES = 50_000


class Glyph(NamedTuple):
    """What one code draws and means, in the face's own units."""

    text: str
    advance: int
    parts: tuple[tuple[int, int, int], ...]
    """Each outline's glyph id, x and y."""


class Font:
    """One font resource."""

    def __init__(self, face: Face, resource: str) -> None:
        self.face = face
        self.resource = resource
        self.glyphs: dict[int, Glyph] = {}
        self.select = b"/%b %d Tf" % (resource.encode(), FONT_SIZE)
        # The CJK font has no bold, so its outlines are stroked as well as filled.
        stroked = face.bold and face.is_cff
        self.enter = self.select + (b" 2 Tr(" if stroked else b"(")
        self.leave = b")Tj 0 Tr" if stroked else b")Tj"

    def add(self, glyph: Glyph) -> bytes | None:
        """A code for the glyph, as it stands in a string. None if another font must hold it."""
        if self.face.is_cff:
            return self._add_by_id(glyph)
        if len(self.glyphs) == _MOST_CODES:
            return None
        high, low = divmod(len(self.glyphs) + 1, len(_SAFE_BYTES))
        code = bytes((_SAFE_BYTES[high], _SAFE_BYTES[low]))
        self.glyphs[int.from_bytes(code)] = glyph
        return code

    def _add_by_id(self, glyph: Glyph) -> bytes | None:
        """A CFF font's codes are its glyph ids, so a glyph can have one meaning in it."""
        number = glyph.parts[0][0]
        if self.glyphs.setdefault(number, glyph) != glyph:
            return None
        return _ESCAPED[number >> 8] + _ESCAPED[number & 0xFF]


class FontSet:
    """The fonts of one PDF. `prefix` starts their resource names."""

    def __init__(self, prefix: str = "F") -> None:
        self.fonts: list[Font] = []
        self._prefix = prefix
        self._shared: dict[Face, list[Font]] = {}
        self._codes: dict[tuple[Face, Glyph], tuple[Font, bytes]] = {}

    def new_font(self, face: Face) -> Font:
        self.fonts.append(Font(face, f"{self._prefix}{len(self.fonts)}"))
        return self.fonts[-1]

    def encode(self, face: Face, glyph: Glyph) -> tuple[Font, bytes]:
        if (known := self._codes.get((face, glyph))) is None:
            known = self._codes[face, glyph] = self._add(face, glyph)
        return known

    def _add(self, face: Face, glyph: Glyph) -> tuple[Font, bytes]:
        fonts = self._shared.setdefault(face, [])
        for font in fonts:
            if code := font.add(glyph):
                return font, code
        fonts.append(self.new_font(face))
        return self._add(face, glyph)
