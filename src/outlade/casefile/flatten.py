"""Turns form fields into page content: the picture stays, and the field goes."""

from pikepdf import Dictionary, Matrix, Name, Stream

from outlade.casefile.drawing import add_resource, draw_over, rotation_of, spell_matrix, transformed
from outlade.casefile.objects import Obj, box_of, dictionary, name_of, numbers
from outlade.casefile.source import Source

# Annotation flags, ISO 32000-2, 12.5.3.
_HIDDEN, _NO_ROTATE, _NO_VIEW = 2, 16, 32


def flatten(source: Source, index: int, widgets: list[Obj]) -> None:
    page = source.pages[index]
    if content := b"".join(_draw(page, widget) for widget in widgets):
        draw_over(source, index, content)
    source.remove_annotations(index, widgets)


def appearance_of(annotation: Obj) -> Obj:
    """The stream that a viewer shows, or None."""
    normal = dictionary(annotation, "/AP").get("/N")
    if isinstance(normal, Dictionary):
        states = dict(normal.items())
        only = next(iter(states)) if len(states) == 1 else "/Off"
        normal = states.get(name_of(annotation.get("/AS")) or only)
    return normal if isinstance(normal, Stream) else None


def _draw(page: Obj, widget: Obj) -> bytes:
    appearance, flags = appearance_of(widget), widget.get_int("/F", 0)
    if appearance is None or flags & (_HIDDEN | _NO_VIEW):
        return b""
    matrix = _placement(widget, appearance, rotation_of(page) if flags & _NO_ROTATE else 0)
    if matrix is None:
        return b""
    appearance["/Subtype"] = Name.Form
    name = add_resource(page, "/XObject", appearance)
    content = b"q %b cm %b Do Q\n" % (spell_matrix(matrix), name)
    if isinstance(layer := widget.get("/OC"), Dictionary):
        return b"/OC %b BDC %bEMC\n" % (add_resource(page, "/Properties", layer), content)
    return content


def _placement(widget: Obj, appearance: Obj, against: int) -> Matrix | None:
    """Fits the appearance to the widget's rectangle, as in ISO 32000-2, 12.5.5."""
    rect, bounds = box_of(widget.get("/Rect")), box_of(appearance.get("/BBox"))
    if not rect or not bounds or rect[0] == rect[2] or rect[1] == rect[3]:
        return None
    own = numbers(appearance.get("/Matrix"), 6)
    x0, y0, x1, y1 = transformed(Matrix(*own) if own else Matrix(), bounds)
    if x0 == x1 or y0 == y1:
        return None
    left, bottom, right, top = rect
    # An annotation that does not turn with its page pivots on its upper left corner.
    matrix = Matrix().translated(left, top).rotated(against).translated(0, bottom - top)
    matrix = matrix.scaled((right - left) / (x1 - x0), (top - bottom) / (y1 - y0))
    return matrix.translated(-x0, -y0)
