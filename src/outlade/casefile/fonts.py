"""A font cut down to some codes, with every table that says which others it had.

A subset font lists the characters of the whole file, often in the order of their first use. In
Chinese, or for a font that sets one name, that list is nearly the text.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import batched
from typing import TYPE_CHECKING

import pikepdf
from pikepdf import Array, Name, Stream

from outlade.casefile.copier import Copier
from outlade.casefile.objects import Obj, as_list, dictionaries, dictionary, discard, name_of

if TYPE_CHECKING:
    from outlade.casefile.font_programs import Wanted

_PROGRAMS = ("/FontFile", "/FontFile2", "/FontFile3")
_IDENTITY = ("/Identity-H", "/Identity-V")
_BLOCK = re.compile(rb"\d+\s+beginbf(char|range)(.*?)endbf\1", re.DOTALL)
_ENTRIES = {
    b"char": re.compile(rb"<([\w\s]*)>()\s*(<[\w\s]*>|/\w+)"),
    b"range": re.compile(rb"<([\w\s]*)>\s*<([\w\s]*)>\s*(<[\w\s]*>|\[[^\]]*\])"),
}
_TEXT = re.compile(rb"<[\w\s]*>|/\w+")
_MOST_PER_BLOCK = 100


class UncutFont(Exception):
    """Its codes or its program cannot be read, so nothing can safely be taken out of it."""


def has_tables(font: Obj) -> bool:
    """Unlike a standard font, which is only a name."""
    own = "/ToUnicode" in font or "/DescendantFonts" in font or _program_key(font)
    return bool(own) or "/Differences" in dictionary(font, "/Encoding")


def codes_in(font: Obj, strings: Iterable[bytes]) -> set[int]:
    if font.get("/Subtype") != "/Type0":
        return set(b"".join(strings))
    pairs = {text[at : at + 2] for text in strings for at in range(0, len(text), 2)}
    return set(map(int.from_bytes, pairs))


def cut_font(copier: Copier, font: Obj, codes: set[int]) -> bool:
    """Have the copier write what these codes need of a font. Says whether glyphs were lost."""
    is_composite = font.get("/Subtype") == "/Type0"
    if is_composite and name_of(font.get("/Encoding")) not in _IDENTITY:
        children = dictionaries(font.get("/DescendantFonts"))
        if "/ToUnicode" in font or any(map(_program_key, children)):
            raise UncutFont
        return False
    edit = copier.edit(font)
    if isinstance(table := font.get("/ToUnicode"), Stream):
        edit["/ToUnicode"] = copier.new_stream(_cut_unicode(_read(table), codes))
    return (_cut_composite if is_composite else _cut_simple)(copier, edit, codes)


def _cut_simple(copier: Copier, font: Obj, codes: set[int]) -> bool:
    named = dict(_differences(font))
    widths = dict(enumerate(as_list(font.get("/Widths")), font.get_int("/FirstChar", 0)))
    kept = {code: named[code] for code in codes & named.keys()}
    # Poppler reads lines by a Type 3 font's size, which it guesses from the first width.
    if "/CharProcs" in font and (wide := [code for code in named if widths.get(code)]):
        kept.setdefault(min(wide), Name("/.notdef"))
    if named:
        font["/Encoding"] = font["/Encoding"].copy()
        font["/Encoding"]["/Differences"] = Array([i for c in sorted(kept) for i in (c, kept[c])])
    # Readers choose and scale a substitute for a font that is not embedded by all its widths.
    if widths and ("/CharProcs" in font or _program_key(font)):
        font["/Widths"] = Array([w if c in codes or c in kept else 0 for c, w in widths.items()])
    if "/CharProcs" in font:
        font["/CharProcs"] = dictionary(font, "/CharProcs").copy()
        shown = {name_of(named[code]) for code in codes & named.keys()}
        discard(font["/CharProcs"], *(set(map(name_of, named.values())) - shown))
        return True
    if not _program_key(font):
        return False
    from outlade.casefile.font_programs import Wanted

    names = {code: name_of(name)[1:] for code, name in named.items()}
    return _cut_program(copier, font, Wanted(codes, names))


def _cut_composite(copier: Copier, font: Obj, cids: set[int]) -> bool:
    if not (listed := dictionaries(font.get("/DescendantFonts"))):
        return False
    child, glyphs = listed[0].copy(), cids
    font["/DescendantFonts"] = Array([copier.source.indirect(child)])
    child = font["/DescendantFonts"][0]
    for key, size in (("/W", 1), ("/W2", 3)):
        if key in child:
            child[key] = Array(_cut_metrics(as_list(child[key]), size, cids))
    if isinstance(stored := child.get("/CIDToGIDMap"), Stream):
        whole, table = _read(stored), bytearray(2 * max(cids, default=0) + 2)
        for at in (2 * cid for cid in cids if 2 * cid + 2 <= len(whole)):
            table[at : at + 2] = whole[at : at + 2]
        glyphs = {int.from_bytes(table[2 * cid : 2 * cid + 2]) for cid in cids}
        child["/CIDToGIDMap"] = copier.new_stream(bytes(table))
    return _cut_program(copier, child, glyphs)


def _program_key(font: Obj) -> str | None:
    descriptor = dictionary(font, "/FontDescriptor")
    return next((key for key in _PROGRAMS if isinstance(descriptor.get(key), Stream)), None)


def _cut_program(copier: Copier, font: Obj, wanted: Wanted | set[int]) -> bool:
    if not (key := _program_key(font)):
        return False
    from outlade.casefile.font_programs import cut_cff, cut_truetype, cut_type1

    descriptor = font["/FontDescriptor"].copy()
    discard(descriptor, "/CharSet", "/CIDSet")
    data, kind = _read(descriptor[key]), name_of(descriptor[key].get("/Subtype"))
    try:
        if key == "/FontFile" and not isinstance(wanted, set):
            parts = cut_type1(data, wanted)
            entries = b"/Length1 %d/Length2 %d/Length3 %d" % tuple(map(len, parts))
            data = b"".join(parts)
        elif kind in ("/Type1C", "/CIDFontType0C"):
            data, entries = cut_cff(data, wanted), b"/Subtype" + kind.encode()
        else:
            data = cut_truetype(data, wanted)
            entries = b"/Length1 %d" % len(data) + b"/Subtype/OpenType" * (key == "/FontFile3")
    except Exception as error:  # fontTools has no error of its own for a damaged font.
        raise UncutFont from error
    descriptor[key] = copier.new_stream(data, entries)
    font["/FontDescriptor"] = copier.source.indirect(descriptor)
    return True


def _read(stream: Obj) -> bytes:
    try:
        return bytes(stream.read_bytes(pikepdf.StreamDecodeLevel.specialized))
    except (pikepdf.PdfError, pikepdf.DataDecodingError) as error:
        raise UncutFont from error


def _differences(font: Obj) -> Iterator[tuple[int, Obj]]:
    code = 0
    for item in as_list(dictionary(font, "/Encoding").get("/Differences")):
        if isinstance(item, Name):
            yield code, item
            code += 1
        else:
            code = pikepdf.as_int(item, code)


def _cut_metrics(items: list[Obj], size: int, cids: set[int]) -> list[Obj]:
    """Each entry is `first [numbers...]` or `first last numbers`, with `size` numbers a glyph."""
    found: dict[int, list[Obj]] = {}
    at = 0
    while at + 1 < len(items):
        first, second = pikepdf.as_int(items[at], 0), items[at + 1]
        if isinstance(second, Array):
            numbers, at = as_list(second), at + 2
            for cid in cids.intersection(range(first, first + len(numbers) // size)):
                found.setdefault(cid, numbers[(cid - first) * size :][:size])
        else:
            numbers, at = items[at + 2 : at + 2 + size], at + 2 + size
            for cid in cids.intersection(range(first, min(pikepdf.as_int(second, 0), 0xFFFF) + 1)):
                found.setdefault(cid, numbers)
    return [item for cid in sorted(found) for item in (cid, Array(found[cid]))]


def _cut_unicode(table: bytes, codes: set[int]) -> bytes:
    def block(match: re.Match[bytes]) -> bytes:
        entries = _ENTRIES[match[1]].findall(match[2])
        lines = [line for entry in entries for line in _mappings(codes, *entry)]
        groups = batched(lines, _MOST_PER_BLOCK)
        return b"\n".join(b"%d beginbfchar\n%bendbfchar" % (len(g), b"".join(g)) for g in groups)

    try:
        return _BLOCK.sub(block, table)
    except ValueError as error:
        raise UncutFont from error


def _mappings(codes: set[int], first: bytes, last: bytes, texts: bytes) -> Iterator[bytes]:
    """A range has a text for each code, or one text that counts up (ISO 32000-2, 9.10.3)."""
    first, listed = b"".join(first.split()), _TEXT.findall(texts)
    low, high = int(first, 16), int(b"".join(last.split()) or first, 16)
    for code in sorted(codes.intersection(range(low, min(high, 0xFFFF) + 1))):
        if code - low < len(listed):
            yield b"<%0*X> %b\n" % (len(first), code, listed[code - low])
        elif texts.startswith(b"<") and (digits := b"".join(texts[1:-1].split())):
            text = int(digits, 16) + code - low
            yield b"<%0*X> <%0*X>\n" % (len(first), code, len(digits), text)
