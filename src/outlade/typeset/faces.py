"""The font files that come with Outlade, and which of them draws a character."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

import uharfbuzz as hb

from outlade.evidence.canonical import JsonObject

_SCRIPTS = (
    *("Arabic", "Hebrew", "Devanagari", "Bengali", "Thai", "Armenian", "Ethiopic", "Georgian"),
    *("Gujarati", "Gurmukhi", "Kannada", "Khmer", "Lao", "Malayalam", "Myanmar", "Oriya"),
    *("Sinhala", "Tamil", "Telugu"),
)
SANS = "NotoSans"
_SYMBOLS = ("NotoEmoji", "NotoSansSymbols")
_CJK = "NotoSansCJKjp"

# In the order in which they are asked for a character.
_FILES = {
    SANS: ("fontpkg_noto_sans", "files/NotoSans[wdth,wght].ttf"),
    **{
        family: ("manimgx_fonts", f"{family}[wght].ttf")
        for family in (*(f"NotoSans{script}" for script in _SCRIPTS), *_SYMBOLS)
    },
    _CJK: ("noto_cjk_sans_jp_regular", "NotoSansCJKjp-Regular.otf"),
}
_ITALIC = ("fontpkg_noto_sans", "files/NotoSans-Italic[wdth,wght].ttf")

# A little narrower than normal, which fits a tenth more on a line and reads as well.
_WIDTH = 90
_DEVANAGARI = range(0x900, 0x980)
# Unicode's Default_Ignorable_Code_Point that HarfBuzz hides, less the byte order mark, which
# PDF/A forbids, and the two overrides, which can make a value read as another.
INVISIBLE = frozenset(
    map(
        chr,
        [
            *(0xAD, 0x34F, 0x61C, *range(0x200B, 0x2010), *range(0x202A, 0x202D)),
            *(*range(0x2060, 0x2065), *range(0x2066, 0x206A), *range(0xFE00, 0xFE10)),
            *(*range(0xE0020, 0xE0080), *range(0xE0100, 0xE01F0)),
        ],
    )
)
_NEVER_DRAWN = frozenset([*range(0x20), *range(0x7F, 0xA0), 0x202D, 0x202E, 0xFEFF])


@dataclass(frozen=True, eq=False)
class Face:
    """One family at one weight."""

    family: str
    bold: bool
    font: hb.Font
    axes: dict[str, float]
    characters: frozenset[str]
    units_per_em: int

    @property
    def is_cff(self) -> bool:
        return self.family == _CJK

    @property
    def name(self) -> str:
        return f"{self.family}-{'Bold' if self.bold and self.axes else 'Regular'}"

    def thousandths(self, units: int) -> int:
        """A length in the font's own units, in thousandths of the font size."""
        return round(units * 1000 / self.units_per_em)


def font_files() -> list[Path]:
    """Every font that text may be set in, italics too, for other typesetters."""
    return [_path(*place) for place in (*_FILES.values(), _ITALIC)]


@cache
def load_face(family: str, bold: bool) -> Face:
    font = hb.Font(_open(family))
    wanted = {"wght": 700 if bold else 400, "wdth": _WIDTH}
    axes: dict[str, float] = {axis.tag: wanted[axis.tag] for axis in font.face.axis_infos}
    font.set_variations(axes)
    return Face(family, bold, font, axes, _characters(family), font.face.upem)


def family_for(character: str) -> str | None:
    return next((family for family in _FILES if character in _characters(family)), None)


def versions(families: set[str]) -> JsonObject:
    """The version that each font states, and that of the library that shapes and subsets it."""
    fonts = {name: _open(name).get_name(hb.OTNameIdPredefined.VERSION_STRING) for name in families}
    return {"harfbuzz": hb.version_string(), "fonts": dict(sorted(fonts.items()))}


def _path(package: str, name: str) -> Path:
    return Path(import_module(package).__path__[0], name)


@cache
def _open(family: str) -> hb.Face:
    return hb.Face(hb.Blob.from_file_path(_path(*_FILES[family])))


@cache
def _characters(family: str) -> frozenset[str]:
    points = set(_open(family).unicodes) - _NEVER_DRAWN
    if family == SANS:
        # A run of one font is shaped as one script, so Devanagari goes to its own font.
        points.difference_update(_DEVANAGARI)
    characters = frozenset(map(chr, points))
    if family in (*_SYMBOLS, _CJK):
        # Their digits and spaces would not match the text around them.
        characters -= _characters(SANS)
    return characters | INVISIBLE
