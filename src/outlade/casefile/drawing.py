"""A page's geometry, and drawing over what it already shows."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import pikepdf
from pikepdf import Array, Dictionary, Matrix, Name, Rectangle

from outlade.casefile.objects import Box, Obj, box_of, streams
from outlade.casefile.resources import parse_content
from outlade.casefile.source import Source

_LETTER: Box = (0, 0, 612, 792)


@dataclass(frozen=True)
class View:
    """A page as its reader sees it: cropped, turned, and measured in points."""

    width: float
    height: float
    to_page: Matrix
    """From points, with the origin at the visible bottom left, to the page's own space."""


def rotation_of(page: Obj) -> int:
    angle = int(page.get_float("/Rotate", 0))
    return angle % 360 if angle % 90 == 0 else 0


def view_of(page: Obj) -> View:
    media = box_of(page.get("/MediaBox"))
    if not media or _is_empty(media):
        media = _LETTER
    crop = box_of(page.get("/CropBox")) or media
    shown = (
        *map(max, media[:2], crop[:2], strict=True),
        *map(min, media[2:], crop[2:], strict=True),
    )
    x0, y0, x1, y1 = media if _is_empty(shown) else shown
    turned = {
        0: (1, 0, 0, 1, x0, y0),
        90: (0, 1, -1, 0, x1, y0),
        180: (-1, 0, 0, -1, x1, y1),
        270: (0, -1, 1, 0, x0, y1),
    }[angle := rotation_of(page)]
    unit = page.get_float("/UserUnit", 1.0)
    unit = unit if unit > 0 else 1.0
    width, height = (y1 - y0, x1 - x0) if angle % 180 else (x1 - x0, y1 - y0)
    return View(width * unit, height * unit, Matrix(*turned).scaled(1 / unit, 1 / unit))


def _is_empty(box: tuple[float, ...]) -> bool:
    return box[0] >= box[2] or box[1] >= box[3]


def transformed(matrix: Matrix, box: Box) -> Box:
    result = matrix.transform(Rectangle(*box))
    return result.llx, result.lly, result.urx, result.ury


def spell_matrix(matrix: Matrix) -> bytes:
    return b" ".join((b"%.8f" % value).rstrip(b"0").rstrip(b".") for value in matrix.shorthand)


def own_resources(page: Obj, category: str) -> Obj:
    """One category of a page's resources, to add to. Other pages may share it."""
    holder = page
    for key in ("/Resources", category):
        if not isinstance(holder.get(key), Dictionary):
            holder[key] = Dictionary()
        holder = holder[key]
    return holder


def add_resource(page: Obj, category: str, resource: Obj) -> bytes:
    listed = own_resources(page, category)
    number = len(listed)
    while f"/Outlade{number}" in listed:
        number += 1
    listed[f"/Outlade{number}"] = resource
    return b"/Outlade%d" % number


def draw_over(source: Source, index: int, content: bytes) -> None:
    """Add content that starts from a clean state, whatever state the page's own content leaves."""
    page = source.pages[index]
    page["/Contents"] = Array(own := streams(page.get("/Contents")))
    saves, marks, strays = _left_open(parse_content(page, "q Q BDC BMC EMC"))
    if strays:
        replace_content(source, index, _without_stray_restores(parse_content(page)))
        own = source.contents[index]
    closing = b"\n" + b"EMC " * marks + b"Q " * (saves + 1)
    after = source.pdf.make_stream(closing + content)
    page["/Contents"] = Array([source.saving_stream, *own, after])


def _left_open(instructions: Iterable[Obj]) -> tuple[int, int, bool]:
    saves = marks = 0
    strays = False
    for instruction in instructions:
        match str(instruction.operator):
            case "q":
                saves += 1
            case "Q":
                strays |= not saves
                saves = max(saves - 1, 0)
            case "EMC":
                marks = max(marks - 1, 0)
            case _:
                marks += 1
    return saves, marks, strays


def _without_stray_restores(instructions: list[Obj]) -> list[Obj]:
    """Viewers ignore a Q that has no q. Inside our q it would take effect."""
    kept, depth = [], 0
    for instruction in instructions:
        depth += {"q": 1, "Q": -1}.get(str(instruction.operator), 0)
        if depth < 0:
            depth = 0
        else:
            kept.append(instruction)
    return kept


def write_content(stream: Obj, instructions: list[Obj]) -> None:
    data = zlib.compress(pikepdf.unparse_content_stream(instructions))
    stream.write(data, filter=Name.FlateDecode)


def replace_content(source: Source, index: int, instructions: list[Obj]) -> None:
    stream = source.pdf.make_stream(b"")
    write_content(stream, instructions)
    source.pages[index]["/Contents"] = stream
    source.contents[index] = [stream]
    source.findings["rewritten"].add(index)
