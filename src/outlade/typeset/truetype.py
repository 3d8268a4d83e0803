"""Subsets a font with HarfBuzz, and adds a composite glyph for each cluster (OpenType, `glyf`)."""

import struct
from collections.abc import Collection, Iterable, Mapping
from itertools import accumulate, pairwise

import uharfbuzz as hb

from outlade.typeset.faces import Face
from outlade.typeset.fonts import Glyph

_KEPT_TABLES = ("OS/2", "cmap", "glyf", "head", "hhea", "hmtx", "loca", "maxp", "name", "post")
_LAYOUT_TABLES = (b"BASE", b"GDEF", b"GPOS", b"GSUB", b"STAT")
_WORD_OFFSETS, _MORE_PARTS, _PARTS_OVERLAP = 0x3, 0x20, 0x400
# Hundreds of marks on one letter would stack beyond what 16 bits can say.
_FARTHEST = 16_000


def subset(face: Face, numbers: Iterable[int]) -> tuple[hb.Face, Mapping[int, int]]:
    """A static font with just these outlines, and each one's new glyph id."""
    request = hb.SubsetInput()
    request.glyph_set.update({0, *numbers})
    flags = hb.SubsetFlags
    request.flags = flags.NO_HINTING | flags.NO_LAYOUT_CLOSURE | flags.SET_OVERLAPS_FLAG
    request.drop_table_tag_set.update({int.from_bytes(tag) for tag in _LAYOUT_TABLES})
    for axis, value in face.axes.items():
        request.pin_axis_location(face.font.face, axis, value)
    plan = hb.SubsetPlan(face.font.face, request)
    return plan.execute(), dict(plan.old_to_new_glyph_mapping.items())


def composed_font(face: Face, glyphs: Collection[Glyph]) -> tuple[bytes, int]:
    """A TrueType file that ends with these glyphs, and the id of the first of them."""
    base, new_id = subset(face, (part[0] for glyph in glyphs for part in glyph.parts))
    tables = {tag: bytearray(base.reference_table(tag).data) for tag in _KEPT_TABLES}
    outlines, metrics = _outlines(tables, base.glyph_count), _metrics(tables, base.glyph_count)
    for glyph in glyphs:
        parts = [(new_id[number], _near(x), _near(y)) for number, x, y in glyph.parts]
        outline, left = _composite([part for part in parts if outlines[part[0]]], outlines)
        outlines.append(outline)
        metrics.append(struct.pack(">Hh", min(glyph.advance, 0xFFFF), left))
    tables["glyf"] = bytearray().join(outlines)
    ends = accumulate(map(len, outlines), initial=0)
    tables["loca"] = bytearray(struct.pack(f">{len(outlines) + 1}I", *ends))
    tables["hmtx"] = bytearray().join(metrics)
    _update_counts(tables, len(outlines), max((len(glyph.parts) for glyph in glyphs), default=1))
    return _font_file(tables), base.glyph_count


def _near(offset: int) -> int:
    return max(-_FARTHEST, min(offset, _FARTHEST))


def _outlines(tables: dict[str, bytearray], count: int) -> list[bytes]:
    kind, unit = ("I", 1) if tables["head"][51] else ("H", 2)
    offsets = struct.unpack_from(f">{count + 1}{kind}", tables["loca"])
    glyf = bytes(tables["glyf"])
    return [_padded(glyf[start * unit : end * unit]) for start, end in pairwise(offsets)]


def _metrics(tables: dict[str, bytearray], count: int) -> list[bytes]:
    """Each glyph's advance and left bearing. The table omits advances that repeat at its end."""
    hmtx, full = bytes(tables["hmtx"]), int.from_bytes(tables["hhea"][34:36])
    metrics = [hmtx[at : at + 4] for at in range(0, 4 * full, 4)]
    bearings = range(4 * full, 4 * full + 2 * (count - full), 2)
    return metrics + [metrics[-1][:2] + hmtx[at : at + 2] for at in bearings]


def _composite(parts: list[tuple[int, int, int]], outlines: list[bytes]) -> tuple[bytes, int]:
    """A glyph made of others, and its left edge."""
    if not parts:
        return b"", 0
    boxes, records = [], []
    for index, (number, x, y) in enumerate(parts):
        left, bottom, right, top = struct.unpack_from(">4h", outlines[number], 2)
        boxes.append((left + x, bottom + y, right + x, top + y))
        flags = (
            _WORD_OFFSETS | _MORE_PARTS * (index < len(parts) - 1) | _PARTS_OVERLAP * (not index)
        )
        records.append(struct.pack(">HHhh", flags, number, x, y))
    lefts, bottoms, rights, tops = zip(*boxes, strict=True)
    header = struct.pack(">5h", -1, min(lefts), min(bottoms), max(rights), max(tops))
    return _padded(header + b"".join(records)), min(lefts)


def _update_counts(tables: dict[str, bytearray], count: int, most_parts: int) -> None:
    struct.pack_into(">I", tables["head"], 8, 0)
    struct.pack_into(">H", tables["head"], 50, 1)
    struct.pack_into(">H", tables["hhea"], 34, count)
    maxp = tables["maxp"]
    points, contours, nested_points, nested_contours = struct.unpack_from(">4H", maxp, 6)
    parts, depth = struct.unpack_from(">2H", maxp, 28)
    most_points = min(max(points, nested_points) * most_parts, 0xFFFF)
    most_contours = min(max(contours, nested_contours) * most_parts, 0xFFFF)
    struct.pack_into(">5H", maxp, 4, count, points, contours, most_points, most_contours)
    struct.pack_into(">2H", maxp, 28, min(max(parts, most_parts), 0xFFFF), depth + 1)


def _font_file(tables: dict[str, bytearray]) -> bytes:
    power = len(tables).bit_length() - 1
    header = struct.pack(
        ">I4H", 0x10000, len(tables), 16 << power, power, 16 * len(tables) - (16 << power)
    )
    start = len(header) + 16 * len(tables)
    body = bytearray()
    for tag, table in tables.items():
        if tag == "head":
            adjustment_at = len(body) + 8
        padded = _padded(bytes(table))
        header += struct.pack(">4s3I", tag.encode(), _sum(padded), start + len(body), len(table))
        body += padded
    struct.pack_into(">I", body, adjustment_at, (0xB1B0AFBA - _sum(header + body)) % 2**32)
    return header + body


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _sum(data: bytes) -> int:
    words: tuple[int, ...] = struct.unpack(f">{len(data) // 4}I", data)
    return sum(words) % 2**32
