"""Writes fonts into a PDF, as Type 0 fonts with a map back to Unicode (ISO 32000-1, 9.7)."""

import hashlib
import struct
from itertools import batched

from outlade.typeset.fonts import Font, FontSet
from outlade.typeset.objects import PdfFile
from outlade.typeset.truetype import composed_font, subset

_TO_UNICODE = b"""/CIDInit /ProcSet findresource begin
12 dict begin
begincmap
/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def
/CMapName /Adobe-Identity-UCS def
/CMapType 2 def
1 begincodespacerange
<0000> <FFFF>
endcodespacerange
%bendcmap
CMapName currentdict /CMap defineresource pop
end
end
"""
_MAPPINGS_PER_BLOCK = 100


def embed_fonts(file: PdfFile, fonts: FontSet) -> bytes:
    """Returns the /Font dictionary for the resources of pages."""
    entries = (b"/%b %d 0 R" % (f.resource.encode(), _embed(file, f)) for f in fonts.fonts)
    return b"<<%b>>" % b"".join(entries)


def _embed(file: PdfFile, font: Font) -> int:
    face = font.face
    if face.is_cff:
        program = subset(face, font.glyphs)[0].reference_table("CFF ").data
        stored = b"/FontFile3 %d 0 R" % file.add_stream(program, b"/Subtype/CIDFontType0C")
        kind = b"/CIDFontType0"
    else:
        program, first = composed_font(face, font.glyphs.values())
        stored = b"/FontFile2 %d 0 R" % file.add_stream(program, b"/Length1 %d" % len(program))
        kind = b"/CIDFontType2/CIDToGIDMap %d 0 R" % file.add_stream(_glyph_ids(font, first))
    tag = bytes(ord("A") + byte % 26 for byte in hashlib.sha256(program).digest()[:6])
    name = b"/%b+%b" % (tag, face.name.encode())
    widths = b"".join(
        b"%d[%d]" % (code, face.thousandths(glyph.advance)) for code, glyph in font.glyphs.items()
    )
    descendant = file.add(
        b"<</Type/Font/Subtype%b/BaseFont%b/FontDescriptor %d 0 R/W[%b]"
        b"/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>>>"
        % (kind, name, file.add(_descriptor(font, name, stored)), widths)
    )
    return file.add(
        b"<</Type/Font/Subtype/Type0/BaseFont%b/Encoding/Identity-H/DescendantFonts[%d 0 R]"
        b"/ToUnicode %d 0 R>>" % (name, descendant, file.add_stream(_to_unicode(font)))
    )


def _descriptor(font: Font, name: bytes, stored: bytes) -> bytes:
    face = font.face
    corners = struct.unpack_from(">4h", face.font.face.reference_table("head").data, 36)
    box = b" ".join(b"%d" % face.thousandths(corner) for corner in corners)
    weight = 700 if face.bold else 400
    # Readers size selections by ascent and descent, so all scripts state the same.
    return (
        b"<</Type/FontDescriptor/FontName%b/Flags 4/FontBBox[%b]/ItalicAngle 0/Ascent 900"
        b"/Descent -250/CapHeight 714/FontWeight %d/StemV %d%b>>"
        % (name, box, weight, weight // 5, stored)
    )


def _glyph_ids(font: Font, first: int) -> bytes:
    ids = [0] * (max(font.glyphs) + 1)
    for number, code in enumerate(font.glyphs, first):
        ids[code] = number
    return struct.pack(f">{len(ids)}H", *ids)


def _to_unicode(font: Font) -> bytes:
    mappings = [
        f"<{code:04X}> <{glyph.text.encode('utf-16-be').hex().upper()}>\n"
        for code, glyph in sorted(font.glyphs.items())
    ]
    blocks = batched(mappings, _MAPPINGS_PER_BLOCK)
    listed = "".join(f"{len(block)} beginbfchar\n{''.join(block)}endbfchar\n" for block in blocks)
    return _TO_UNICODE % listed.encode()
