"""Turns words into codes: font fallback and HarfBuzz, with a cache for each word."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import uharfbuzz as hb

from outlade.typeset.breaks import LONGEST_WORD
from outlade.typeset.faces import INVISIBLE, SANS, Face, family_for, load_face
from outlade.typeset.fonts import Font, FontSet, Glyph

# Latin, Greek, Cyrillic and punctuation, less whatever combines with its neighbour.
_PLAIN_RANGES = (
    *((0x20, 0x7E), (0xA0, 0xAC), (0xAE, 0x2FF), (0x370, 0x482), (0x48A, 0x52F)),
    *((0x1E00, 0x1FFF), (0x2010, 0x2027), (0x2030, 0x205E), (0x20A0, 0x20C0), (0x2100, 0x218F)),
    (0x2212, 0x2212),
)
_CACHED_WORDS = 100_000
# Blank glyphs come in few widths, so that clusters share them.
_BLANK_STEP = 40
DIGIT_GAP = 200
_MISSING_WIDTH = 5600

_Shaped = tuple[int, tuple[int, int, int, int]]
"""A glyph id with its x and y offset and its x and y advance."""


class Piece(NamedTuple):
    """Shaped text, from left to right. Its width is in thousandths of the font size."""

    width: int
    first: Font
    codes: bytes
    """The inside of a string in `first`. To change font, it closes that and opens another."""
    last: Font


class Memo(dict[str, Piece]):
    """Shapes what it lacks. A hit costs no Python call."""

    def __init__(self, make: Callable[[str], Piece]) -> None:
        self._make = make

    def __missing__(self, key: str) -> Piece:
        if len(self) == _CACHED_WORDS:
            self.clear()
        piece = self._make(key)
        if len(key) <= LONGEST_WORD:
            self[key] = piece
        return piece


def join(pieces: Sequence[Piece]) -> Piece:
    if len(pieces) == 1:
        return pieces[0]
    first = font = pieces[0].first
    total = 0
    parts = []
    for width, opening, codes, closing in pieces:
        if opening is not font:
            parts.append(font.leave + opening.enter)
        parts.append(codes)
        total += width
        font = closing
    return Piece(total, first, b"".join(parts), font)


class Shaper:
    """Shapes text of one weight for one PDF."""

    def __init__(self, fonts: FontSet, language: str, *, bold: bool) -> None:
        self._fonts = fonts
        self._language = language
        self._bold = bold
        self._buffer = hb.Buffer()
        self._buffer.flags = hb.BufferFlags.REMOVE_DEFAULT_IGNORABLES
        self._faces: dict[str, Face | None] = {}
        self._clusters: dict[tuple[object, ...], Piece] = {}
        self._sans = load_face(SANS, bold)
        self.plain_font = fonts.new_font(self._sans)
        self.plain = _plain_characters(self._sans)
        """Characters that are drawn one by one, without shaping, all in `plain_font`."""
        self.letters = Memo(self._letter)
        self.spaced_digits = Memo(lambda digit: self._letter(digit, DIGIT_GAP))
        """Digits that end a group of three: the gap is no character, so a copy is exact."""
        self.words = (
            Memo(lambda word: join(self.clusters(word, rtl=False))),
            Memo(lambda word: join(self.clusters(word, rtl=True)[::-1])),
        )
        """Left-to-right words, then right-to-left ones."""
        self.missing: set[str] = set()

    def clusters(self, text: str, *, rtl: bool) -> list[Piece]:
        """The smallest pieces that a line may be broken between, in reading order."""
        pieces: list[Piece] = []
        for face, run in self._runs(text):
            if face is None:
                self.missing.update(run)
                pieces += (self.words[False][f"[U+{ord(character):04X}]"] for character in run)
            elif face is self._sans and not rtl and self.plain.issuperset(run):
                pieces += map(self.letters.__getitem__, run)
            else:
                pieces += self._shape(face, run, rtl)
        return pieces

    def estimate(self, character: str) -> int:
        """About how wide a character is, without adding it to a font."""
        face = self._face_for(character)
        if face is None:
            return _MISSING_WIDTH
        number = face.font.get_nominal_glyph(ord(character))
        return face.thousandths(face.font.get_glyph_h_advance(number)) if number else 0

    def _letter(self, character: str, gap: int = 0) -> Piece:
        number = self._sans.font.get_nominal_glyph(ord(character))
        advance = self._sans.font.get_glyph_h_advance(number) + gap
        code = self.plain_font.add(Glyph(character, advance, ((number, 0, 0),)))
        assert code, "a font has room for every plain character"
        return Piece(self._sans.thousandths(advance), self.plain_font, code, self.plain_font)

    def _runs(self, text: str) -> Iterator[tuple[Face | None, str]]:
        """Stretches of one face. Marks and punctuation stay in the face that precedes them."""
        face = self._face_for(text[0])
        start = 0
        if not (face and face.characters.issuperset(text)):
            for index, character in enumerate(text):
                stays = face and character in face.characters
                if not stays and (wanted := self._face_for(character)) is not face:
                    yield face, text[start:index]
                    face, start = wanted, index
        yield face, text[start:]

    def _face_for(self, character: str) -> Face | None:
        if character not in self._faces:
            family = family_for(character)
            self._faces[character] = load_face(family, self._bold) if family else None
        return self._faces[character]

    def _shape(self, face: Face, text: str, rtl: bool) -> list[Piece]:
        buffer = self._buffer
        buffer.clear_contents()
        buffer.add_str(text)
        buffer.direction = "rtl" if rtl else "ltr"
        # Left unset, the language would be taken from the host's locale.
        buffer.language = self._language
        buffer.guess_segment_properties()
        hb.shape(face.font, buffer)
        shaped: dict[int, list[_Shaped]] = {0: []}
        for info, place in zip(buffer.glyph_infos, buffer.glyph_positions or (), strict=True):
            shaped.setdefault(info.cluster, []).append((info.codepoint, place.position))
        pieces = []
        for start, end in pairwise([*sorted(shaped), len(text)]):
            key = (face, rtl, text[start:end], *shaped[start])
            if (piece := self._clusters.get(key)) is None:
                piece = self._clusters[key] = self._encode(
                    face, text[start:end], shaped[start], rtl
                )
            pieces.append(piece)
        return pieces

    def _encode(self, face: Face, text: str, shaped: list[_Shaped], rtl: bool) -> Piece:
        if face.is_cff and shaped:
            glyphs = _single_glyphs(face, text, shaped)
        else:
            face = self._sans if face.is_cff else face
            glyphs = _composed_glyphs(text, shaped, rtl)
        pieces = []
        for glyph in glyphs:
            font, code = self._fonts.encode(face, glyph)
            pieces.append(Piece(face.thousandths(glyph.advance), font, code, font))
        return join(pieces)


@cache
def _plain_characters(face: Face) -> frozenset[str]:
    ranges = (range(first, last + 1) for first, last in _PLAIN_RANGES)
    return frozenset(chr(point) for span in ranges for point in span) & face.characters


def _composed_glyphs(text: str, shaped: list[_Shaped], rtl: bool) -> Iterable[Glyph]:
    """One glyph that draws the cluster, and a blank one for each further character."""
    parts = []
    advance = 0
    for number, (x, y, step, _) in shaped:
        parts.append((number, advance + x, y))
        advance += step
    first, *others = reversed(text) if rtl else iter(text)
    advance = max(advance, 0)
    share = advance // len(text) // _BLANK_STEP * _BLANK_STEP
    yield Glyph(first, advance - share * len(others), tuple(parts))
    yield from (Glyph(character, share, ()) for character in others)


def _single_glyphs(face: Face, text: str, shaped: list[_Shaped]) -> Iterable[Glyph]:
    """CFF cannot compose glyphs. The CJK font's marks fall in place without being moved."""
    numbers = [number for number, _ in shaped]
    texts = [text]
    if len(numbers) > 1:
        texts = _split_visible(text)
        if len(texts) != len(numbers):
            numbers = [face.font.get_nominal_glyph(ord(part[0])) for part in texts]
    for part, number in zip(texts, numbers, strict=True):
        yield Glyph(part, face.font.get_glyph_h_advance(number), ((number, 0, 0),))


def _split_visible(text: str) -> list[str]:
    """Each character, with the invisible ones that follow it."""
    starts = [index for index, character in enumerate(text) if character not in INVISIBLE]
    return [text[start:end] for start, end in pairwise([*starts, len(text)])]
