"""Finds and removes what is drawn in hidden layers."""

from collections.abc import Iterator

import pikepdf
from pikepdf import Array, ContentStreamInstruction, Dictionary, Operator, Stream

from outlade.casefile.drawing import replace_content, write_content
from outlade.casefile.layers import hidden_layers
from outlade.casefile.objects import (
    Obj,
    Ref,
    as_list,
    box_of,
    dictionaries,
    dictionary,
    discard,
    name_of,
    ref_of,
)
from outlade.casefile.resources import parse_content
from outlade.casefile.source import Source

_PATH = {"m", "l", "c", "v", "y", "h", "re"}
_CLIP = {"W", "W*"}
_PAINT = {"S", "s", "f", "F", "f*", "B", "B*", "b", "b*", "n"}
_SHOW = {"Tj", "TJ", "'", '"'}
_DRAW = {"Do", "sh", "INLINE IMAGE", "MP", "DP"}
_MAX_NESTING = 32


def remove_hidden(source: Source) -> None:
    """Notes the pages under "hidden". Their resources still need pruning afterwards."""
    if not (off := hidden_layers(source.root)):
        return
    remover, pages = _Remover(source, off), source.findings["hidden"]
    for index, page in enumerate(source.pages):
        shown = source.annotations.get(index, [])
        unseen = [item for item in shown if remover.is_hidden(item.get("/OC"))]
        # A mark for redaction must still stop the job, since the text under it stays.
        if unseen := [item for item in unseen if item.get("/Subtype") != "/Redact"]:
            source.remove_annotations(index, unseen)
            # PDFium draws some annotations whatever their layer.
            source.changed_areas[index] += filter(None, (box_of(a.get("/Rect")) for a in unseen))
        changed = [remover.filter(index, scope) for scope in pikepdf.Page(page).content_scopes()]
        if unseen or any(changed):
            pages.add(index)
    _remove_private_data(source)


def _remove_private_data(source: Source) -> None:
    """An editor keeps its own copy of a drawing there, hidden layers included."""
    for obj in source.pdf.objects:
        if isinstance(obj, Dictionary | Stream):
            discard(obj, "/PieceInfo", "/Thumb")


class _Remover:
    def __init__(self, source: Source, off: set[Ref]) -> None:
        self._source = source
        self._off = off
        self._changed: dict[Ref, bool] = {}

    def is_hidden(self, control: Obj) -> bool:
        """Of a layer, or of a rule over layers (ISO 32000-2, 8.11.2.2)."""
        if not isinstance(control, Dictionary):
            return False
        if control.get("/Type") != "/OCMD":
            return ref_of(control) in self._off
        if isinstance(control.get("/VE"), Array):
            return not self._holds(control["/VE"], 0)
        on = [ref_of(layer) not in self._off for layer in dictionaries(control.get("/OCGs"))]
        shown = {"/AllOn": all(on), "/AnyOff": not all(on), "/AllOff": not any(on)}
        return bool(on) and not shown.get(name_of(control.get("/P")), any(on))

    def _holds(self, expression: Obj, depth: int) -> bool:
        if not isinstance(expression, Array) or not len(expression) or depth > _MAX_NESTING:
            return ref_of(expression) not in self._off
        operator, *operands = as_list(expression)
        values = [self._holds(operand, depth + 1) for operand in operands]
        return {"/And": all(values), "/Not": not any(values)}.get(name_of(operator), any(values))

    def filter(self, index: int, scope: pikepdf.ContentScope) -> bool:
        """Rewrite one content stream if it draws anything hidden, and say whether it did."""
        holder: Obj = scope.content
        ref = ref_of(holder)
        if ref not in self._changed:
            instructions = parse_content(holder)
            kept = list(self._visible(index, instructions, scope.resources or Dictionary()))
            same = len(kept) == len(instructions) and all(
                a is b for a, b in zip(kept, instructions, strict=True)
            )
            self._changed[ref] = not same
            if not same and isinstance(holder, Stream):
                write_content(holder, kept)
            elif not same:
                replace_content(self._source, index, kept)
        return self._changed[ref]

    def _visible(self, index: int, instructions: list[Obj], resources: Obj) -> Iterator[Obj]:
        """Hidden content still changes colours, clipping and positions, so those operators stay."""
        hidden_depth = 0
        marks: list[int | None] = []
        path: list[Obj] = []
        for instruction in instructions:
            operator = str(instruction.operator)
            hides = False
            if operator in ("BDC", "BMC"):
                properties = _properties(instruction, resources)
                marks.append(properties.get_int("/MCID"))
                is_layer = bool(len(instruction.operands)) and instruction.operands[0] == "/OC"
                if hidden_depth or (is_layer and self.is_hidden(properties)):
                    hidden_depth += 1
            elif operator == "Do" and len(instruction.operands):
                drawn = _named(resources, "/XObject", instruction.operands[0])
                hides = drawn is not None and self.is_hidden(drawn.get("/OC"))
            if hidden_depth or hides:
                page = self._source.refs[index]
                self._source.removed_marks.update((page, m) for m in marks if m is not None)
                yield from _side_effects(instruction, operator, path)
            else:
                yield instruction
            if operator == "EMC":
                hidden_depth = max(hidden_depth - 1, 0)
                del marks[-1:]


def _side_effects(instruction: Obj, operator: str, path: list[Obj]) -> Iterator[Obj]:
    if operator in _PATH or operator in _CLIP:
        path.append(instruction)
    elif operator in _PAINT:
        if any(str(step.operator) in _CLIP for step in path):
            yield from path
            yield _instruction("n")
        path.clear()
    elif operator in ("'", '"'):
        if operator == '"' and len(instruction.operands) == 3:
            yield _instruction("Tw", instruction.operands[0])
            yield _instruction("Tc", instruction.operands[1])
        yield _instruction("T*")
    elif operator not in _SHOW | _DRAW | {"BDC", "BMC", "EMC"}:
        yield instruction


def _instruction(operator: str, *operands: Obj) -> Obj:
    return ContentStreamInstruction(list(operands), Operator(operator))


def _named(resources: Obj, category: str, name: Obj) -> Obj:
    listed = dictionary(resources, category)
    found = listed[name_of(name)] if name_of(name) and name_of(name) in listed else None
    return found if isinstance(found, Dictionary | Stream) else None


def _properties(instruction: Obj, resources: Obj) -> Obj:
    value = instruction.operands[1] if len(instruction.operands) > 1 else None
    if not isinstance(value, Dictionary):
        value = _named(resources, "/Properties", value)
    return Dictionary() if value is None else value
