"""Draws the values of fields that leave this to the viewer, so that flattening keeps them."""

import io
import re

import pikepdf
from pikepdf import Array, Dictionary, Matrix, Name, Stream

from outlade.casefile.forms import MULTILINE, PASSWORD, PUSH_BUTTON, has_flag
from outlade.casefile.objects import (
    Obj,
    as_list,
    box_of,
    dictionary,
    inherited,
    name_of,
    numbers,
    text_of,
)
from outlade.casefile.source import Source
from outlade.typeset.document import fonts_pdf
from outlade.typeset.lines import Line, Typesetter

_SIZE = re.compile(r"(\d*\.?\d+)\s+Tf")
_PADDING = 2
_LEADING = 1.2


def draw_values(source: Source, widgets: list[tuple[int, Obj]]) -> None:
    """Give each widget, listed with its page's index, a new appearance."""
    typesetter = Typesetter()
    appearances = []
    for index, widget in widgets:
        if not (rect := box_of(widget.get("/Rect"))):
            continue
        angle = dictionary(widget, "/MK").get_int("/R", 0)
        width, height = rect[2] - rect[0], rect[3] - rect[1]
        width, height = (height, width) if angle % 180 else (width, height)
        content = _frame(widget, width, height) + _text(typesetter, widget, width, height)
        stream = source.pdf.make_stream(content, BBox=[0, 0, width, height])
        stream["/Matrix"] = Matrix().rotated(angle).as_array()
        widget["/AP"] = Dictionary(N=stream)
        source.changed_areas[index].append(rect)
        appearances.append(stream)
    fonts = source.enclose(pikepdf.open(io.BytesIO(fonts_pdf(typesetter))))
    resources = source.pdf.copy_foreign(fonts.pages[0].obj["/Resources"])
    for stream in appearances:
        stream["/Resources"] = resources


def _frame(widget: Obj, width: float, height: float) -> bytes:
    content = b""
    for key, paint, operators in (("/BG", b"f", b"g rg k"), ("/BC", b"S", b"G RG K")):
        for count, operator in zip((1, 3, 4), operators.split(), strict=True):
            if colour := numbers(dictionary(widget, "/MK").get(key), count):
                content += b"%.3f " * count % tuple(colour) + operator
                content += b" .5 .5 %.2f %.2f re %b\n" % (width - 1, height - 1, paint)
    return content


def _text(typesetter: Typesetter, widget: Obj, width: float, height: float) -> bytes:
    if not (value := _value(widget)):
        return b""
    asked = _SIZE.search(text_of(inherited(widget, "/DA")))
    size = (float(asked[1]) if asked else 0) or 11
    wraps = has_flag(widget, MULTILINE) or "\n" in value
    room = max(width - 2 * _PADDING, 1)
    lines: list[Line] = []
    # A viewer would scroll a value that is too long. On paper it has to fit.
    while not lines or size > 1:
        style = typesetter.regular
        lines = style.wrap(value, size, room) if wraps else [style.line(value)]
        if len(lines) * size * _LEADING <= height and lines[0].points(size) <= room:
            break
        size *= 0.93
    share = pikepdf.as_int(inherited(widget, "/Q"), 0) / 2
    top = height - size if wraps else (height - size * 0.7) / 2
    return b"".join(
        line.show(_PADDING + (room - line.points(size)) * share, top - row * size * _LEADING, size)
        for row, line in enumerate(lines)
    )


def _value(widget: Obj) -> str:
    value = inherited(widget, "/V")
    if inherited(widget, "/FT") == "/Btn":
        if has_flag(widget, PUSH_BUTTON):
            return text_of(dictionary(widget, "/MK").get("/CA"))
        state = widget.get("/AS", value)
        return "X" if isinstance(state, Name) and name_of(state) != "/Off" else ""
    if isinstance(value, Stream):
        value = pikepdf.String(value.read_bytes())
    options = [as_list(o) for o in as_list(inherited(widget, "/Opt")) if isinstance(o, Array)]
    shown = {text_of(option[0]): text_of(option[-1]) for option in options if option}
    text = "\n".join(shown.get(text_of(item), text_of(item)) for item in as_list(value))
    return "*" * len(text) if has_flag(widget, PASSWORD) else text
