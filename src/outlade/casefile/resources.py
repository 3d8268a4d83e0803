"""Cuts resources down to what is drawn. Many files list every page's images on every page."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator

import pikepdf
from pikepdf import Dictionary, Stream

from outlade.casefile import known_keys
from outlade.casefile.known_keys import keep_only
from outlade.casefile.objects import (
    Obj,
    Ref,
    as_list,
    dictionary,
    name_of,
    ref_of,
    streams,
)
from outlade.casefile.source import Source, content_of

Use = tuple[str, str]
"""A category of resource and a name in it."""

_CATEGORIES = {
    "Do": "/XObject",
    "Tf": "/Font",
    "gs": "/ExtGState",
    "sh": "/Shading",
    "cs": "/ColorSpace",
    "CS": "/ColorSpace",
    "scn": "/Pattern",
    "SCN": "/Pattern",
    "BDC": "/Properties",
    "DP": "/Properties",
}
_ALWAYS_USED = {("/ColorSpace", f"/Default{space}") for space in ("Gray", "RGB", "CMYK")}
_FONT_CHOICE = re.compile(rb"(/[\w.+-]+) [\d.]+ Tf")


def parse_content(holder: Obj, operators: str = "") -> list[Obj]:
    """The instructions of a page or stream, as far as they can be read, as in a viewer."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return list(pikepdf.parse_content_stream(holder, operators))


class Pruner:
    """Changes a source in memory. What a page draws is the same in every part."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._outer_uses: dict[Ref, set[Use]] = {}
        self.met_type3 = False

    def prune(self, holder: Obj, annotations: Iterable[Obj] = ()) -> set[Use]:
        """Prune a page, a content stream or a Type 3 font. Returns what it takes from outside."""
        ref = ref_of(holder)
        if ref in self._outer_uses:
            return self._outer_uses[ref]
        outer: set[Use] = set()
        if ref:
            self._outer_uses[ref] = outer
        if isinstance(holder, Stream):
            keep_only(holder, known_keys.DRAWING)
            # qpdf would look for such a form's content where a page has it.
            if name_of(holder.get("/Type")) == "/Page":
                del holder["/Type"]
        resources = dictionary(holder, "/Resources")
        if not self._shows_all_its_fonts(holder, resources):
            borrowed = [self.prune(stream) for item in annotations for stream in _appearances(item)]
            kept = self._select(resources, _uses(holder).union(*borrowed), outer)
            if "/Resources" in holder:
                holder["/Resources"] = kept
        return outer

    def _shows_all_its_fonts(self, holder: Obj, resources: Obj) -> bool:
        """The usual page of text needs no parsing."""
        if not _is_page(holder) or not has_only_fonts(holder):
            return False
        content = content_of(holder)
        for name in dictionary(resources, "/Font"):
            at = content.find(name.encode(errors="surrogateescape") + b" ")
            choice = _FONT_CHOICE.match(content, max(at, 0))
            line = content[content.rfind(b"\n", 0, max(at, 0)) + 1 : at]
            if at < 0 or not choice or b"(" in line or b"%" in line:
                return False
        return True

    def _select(self, resources: Obj, uses: set[Use], outer: set[Use]) -> Obj:
        kept: dict[str, Obj] = defaultdict(Dictionary)
        pending, seen = sorted(uses | _ALWAYS_USED), set()
        while pending:
            category, name = use = pending.pop()
            if use in seen:
                continue
            seen.add(use)
            listed = dictionary(resources, category)
            if name in listed:
                resource = listed[name]
                if is_type3(resource):
                    resource = self._self_contained(resource, resources)
                elif category == "/Font" and isinstance(resource, Dictionary):
                    resource = self._source.indirect(resource)
                kept[category][name] = resource
                pending += sorted(self._inner_uses(category, resource))
            else:
                # Viewers look a missing name up in the resources of whatever draws this stream.
                outer.add(use)
        if "/ProcSet" in resources:
            kept["/ProcSet"] = resources["/ProcSet"]
        return Dictionary(kept)

    def _self_contained(self, font: Obj, resources: Obj) -> Obj:
        """What only a glyph draws must go when the glyph goes, so it cannot stay with the page."""
        font = self._source.indirect(font)
        if "/Resources" in font or self.prune(font) <= _ALWAYS_USED:
            return font
        font = self._source.pdf.make_indirect(font.copy())
        font["/Resources"] = resources
        return font

    def _inner_uses(self, category: str, resource: Obj) -> set[Use]:
        if category == "/ExtGState" and isinstance(resource, Dictionary):
            resource = dictionary(resource, "/SMask").get("/G")
        if is_type3(resource):
            self.met_type3 = True
            return self.prune(resource)
        if not isinstance(resource, Stream) or category in ("/Shading", "/ColorSpace"):
            return set()
        if resource.get("/Subtype") == "/Image":
            keep_only(resource, known_keys.DRAWING)
            return _colour_spaces(resource)
        return self.prune(resource)


def has_only_fonts(page: Obj) -> bool:
    """Whether its resources are ordinary fonts, each an object by itself, and nothing else."""
    resources = dictionary(page, "/Resources")
    fonts = dictionary(resources, "/Font").values()
    only = resources.keys() <= {"/Font", "/ProcSet"}
    return only and all(ref_of(font) and not is_type3(font) for font in fonts)


def _appearances(annotation: Obj) -> Iterator[Obj]:
    for mode in dictionary(annotation, "/AP").values():
        states = mode.values() if isinstance(mode, Dictionary) else [mode]
        yield from (state for state in states if isinstance(state, Stream))


def _is_page(holder: Obj) -> bool:
    return not isinstance(holder, Stream) and name_of(holder.get("/Type")) == "/Page"


def is_type3(font: Obj) -> bool:
    return isinstance(font, Dictionary) and "/CharProcs" in font


def _uses(holder: Obj) -> set[Use]:
    if is_type3(holder):
        glyphs = dictionary(holder, "/CharProcs").values()
        return {use for glyph in glyphs if isinstance(glyph, Stream) for use in _uses(glyph)}
    if _is_page(holder):
        holder["/Contents"] = pikepdf.Array(streams(holder.get("/Contents")))
    elif not isinstance(holder, Stream):
        return set()
    # A page draws nothing but its own resources, so what it has none of needs no reading.
    listed = dictionary(holder, "/Resources") if _is_page(holder) else _CATEGORIES.values()
    operators = [operator for operator, category in _CATEGORIES.items() if category in listed]
    uses = set()
    for instruction in parse_content(holder, " ".join([*operators, "BI ID EI"])):
        if isinstance(instruction, pikepdf.ContentStreamInlineImage):
            uses |= _colour_spaces(instruction.iimage.obj)
            continue
        category = _CATEGORIES.get(str(instruction.operator), "")
        names = [name_of(operand) for operand in instruction.operands]
        # Marked content names its tag first.
        uses.update((category, name) for name in names[category == "/Properties" :] if name)
    return uses


def _colour_spaces(image: Obj) -> set[Use]:
    return {("/ColorSpace", name_of(item)) for item in as_list(image.get("/ColorSpace"))}
