"""Takes glyphs out of embedded fonts. Those that stay keep their numbers and names."""

import io
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import uharfbuzz as hb
from fontTools import agl
from fontTools.cffLib import CFFFontSet
from fontTools.encodings.StandardEncoding import StandardEncoding
from fontTools.misc import eexec
from fontTools.ttLib import TTFont

_TRUETYPE_TABLES = {
    *("glyf", "loca", "head", "hhea", "hmtx", "maxp", "cvt ", "fpgm", "prep"),
    *("name", "post", "OS/2"),
}
_FLAGS = hb.SubsetFlags.NOTDEF_OUTLINE | hb.SubsetFlags.GLYPH_NAMES | hb.SubsetFlags.NAME_LEGACY
# Where a symbol font's `cmap` may keep its codes (ISO 32000-2, 9.6.5.4).
_SYMBOL_PAGES = (0, 0xF000, 0xF100, 0xF200)
# Readers draw a no-break space and a soft hyphen with the plain glyphs.
_PLAIN = {"\xa0": " ", "\xad": "-"}

_EEXEC_KEY = 55665
_TYPE1 = re.compile(rb"(.*?currentfile eexec[ \t\r\n]+)(.*?)((?:0\s*){512}cleartomark.*)?\Z", re.S)
_TYPE1_CODE = re.compile(rb"dup (\d+) ?/(\S+) put\s")
_TYPE1_SIZE = re.compile(rb"/CharStrings\s+\d+\s+dict")
_TYPE1_GLYPH = re.compile(rb"/(\S+) (\d+) (?:RD|-\|) ")
_TYPE1_GLYPH_END = re.compile(rb"\s*(?:ND|\|-|noaccess def)\s*")
_ACCENTS = frozenset([*StandardEncoding[0xC1:0xD0], "dotlessi"])


@dataclass(frozen=True)
class Wanted:
    """The codes that a simple font shows. Readers differ on which glyph a code means."""

    codes: Collection[int]
    differences: Mapping[int, str]

    @cached_property
    def characters(self) -> set[str]:
        named = {agl.toUnicode(self.differences[c]) for c in self.codes if c in self.differences}
        plain = bytes(code for code in self.codes if code not in self.differences)
        found = named.union(*(plain.decode(base, "ignore") for base in ("cp1252", "mac_roman")))
        return {*found, *(_PLAIN[character] for character in found & _PLAIN.keys())} - {""}

    def names(self, listed: Collection[str], built_in: Mapping[int, str]) -> set[str]:
        """Of the glyphs that are `listed`, all that some reader could take for these codes."""
        names = {".notdef", *(name for name in listed if agl.toUnicode(name) in self.characters)}
        for code in self.codes:
            plain = (built_in.get(code, ""), StandardEncoding[code])
            names.update([self.differences[code]] if code in self.differences else plain)
        return names.intersection(listed)


def cut_truetype(data: bytes, wanted: Wanted | set[int]) -> bytes:
    """A composite font names glyphs by number, and needs no `cmap`."""
    face = hb.Face(data)
    if "glyf" not in face.table_tags:
        raise ValueError("no TrueType outlines")
    if isinstance(wanted, set):
        return bytes(_subset(face, wanted, _TRUETYPE_TABLES, keep_numbers=True).blob.data)
    order = [f"glyph{number:05}" for number in range(face.glyph_count)]
    (whole := TTFont(io.BytesIO(data))).setGlyphOrder(order)
    by_name = hb.Font(face).get_glyph_from_name
    named = (wanted.differences.get(code) or StandardEncoding[code] for code in wanted.codes)
    numbers = {by_name(name) or 0 for name in named}
    if "cmap" not in whole:
        return cut_truetype(data, numbers.union(wanted.codes))
    keys = {page + code for page in _SYMBOL_PAGES for code in wanted.codes}
    characters = "".join(wanted.characters)
    keys.update(map(ord, characters), characters.encode("mac_roman", "ignore"))
    maps = whole["cmap"]
    maps.tables = [table for table in maps.tables if table.format in (0, 2, 4, 6, 12)]
    for table in maps.tables:
        table.cmap = {key: table.cmap[key] for key in sorted(keys & table.cmap.keys())}
        numbers.update(map(whole.getGlyphID, table.cmap.values()))
    cut = TTFont(io.BytesIO(cut_truetype(data, numbers)), recalcTimestamp=False)
    cut.setGlyphOrder(order)
    cut["cmap"] = maps
    cut.save(stream := io.BytesIO(), reorderTables=None)
    return stream.getvalue()


def cut_cff(data: bytes, wanted: Wanted | set[int]) -> bytes:
    """Glyphs are found by name or by CID, and by number only where a font has no CIDs."""
    (fonts := CFFFontSet()).decompile(io.BytesIO(data), None)
    top = fonts[0]
    by_number = isinstance(wanted, set) and not hasattr(top, "ROS")
    if isinstance(wanted, Wanted):
        own = top.Encoding if isinstance(top.Encoding, list) else StandardEncoding
        if top.Encoding == "ExpertEncoding":
            raise ValueError("an expert encoding")
        names = wanted.names(top.charset, dict(enumerate(own)))
        if 0 in wanted.codes and 0 not in wanted.differences:
            # fontTools takes this code for no code, and TeX's fonts have their minus sign there.
            names |= set(top.charset) - set(own)
    else:
        names = {f"cid{cid:05}" for cid in wanted}
    numbers = {number for number, name in enumerate(top.charset) if name in names}
    tables = {"CFF ": data, "maxp": b"\0\0\x50\0" + len(top.charset).to_bytes(2)}
    face = hb.Face.create_for_tables(lambda _face, tag, _user: tables.get(tag, b""), None)
    kept = wanted if isinstance(wanted, set) and by_number else numbers
    return bytes(_subset(face, kept, tables, keep_numbers=by_number).reference_table("CFF ").data)


def _subset(
    face: hb.Face, numbers: set[int], tables: Collection[str], *, keep_numbers: bool
) -> hb.Face:
    request = hb.SubsetInput()
    request.glyph_set.update({0, *numbers})
    request.flags = _FLAGS | hb.SubsetFlags.RETAIN_GIDS if keep_numbers else _FLAGS
    dropped = (tag for tag in face.table_tags if tag not in tables)
    request.drop_table_tag_set.update({int.from_bytes(tag.encode()) for tag in dropped})
    cut = hb.subset(face, request)
    if not {"glyf", "CFF "} & set(cut.table_tags):
        raise ValueError("no outlines are left")
    return cut


def cut_type1(data: bytes, wanted: Wanted) -> tuple[bytes, bytes, bytes]:
    """Its clear text, its encrypted part and its trailer (Adobe Type 1 Font Format, 2 and 7)."""
    if not (parts := _TYPE1.match(data)):
        raise ValueError("no encrypted part")
    clear, private = parts[1], eexec.decrypt(parts[2], _EEXEC_KEY)[0]
    glyphs, at = {}, private.index(b"/CharStrings")
    while start := _TYPE1_GLYPH.search(private, at):
        if not (end := _TYPE1_GLYPH_END.match(private, start.end() + int(start[2]))):
            raise ValueError("a glyph has no end")
        glyphs[start.start(), at := end.end()] = start[1].decode("latin-1")
    built_in = {int(code): name.decode("latin-1") for code, name in _TYPE1_CODE.findall(clear)}
    names = wanted.names(glyphs.values(), built_in)
    # An accented letter may be drawn from its base and an accent.
    letters = [unicodedata.normalize("NFD", agl.toUnicode(name)) for name in names]
    if bases := {letter[0] for letter in letters if len(letter) > 1}:
        names |= bases | _ACCENTS
    for (first, last), name in reversed(glyphs.items()):
        private = private if name in names else private[:first] + private[last:]
    # Some readers take the size of the dictionary for the count of its glyphs.
    count = sum(name in names for name in glyphs.values())
    private = _TYPE1_SIZE.sub(b"/CharStrings %d dict" % count, private, count=1)
    clear = _TYPE1_CODE.sub(lambda m: m[0] if int(m[1]) in wanted.codes else b"", clear)
    return clear, eexec.encrypt(private, _EEXEC_KEY)[0], parts[3] or b""
