"""Of a font that also serves what is left out, an output keeps only the glyphs that it shows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import pikepdf
from pikepdf import Dictionary, String

from outlade.casefile.fonts import UncutFont, codes_in, cut_font, has_tables
from outlade.casefile.objects import Obj, Ref, as_list, dictionary, inherited, name_of, ref_of
from outlade.casefile.prepared import Prepared
from outlade.casefile.resources import is_type3, parse_content
from outlade.casefile.share import Share

_ANY_FONT = b""
# A whole font says nothing of the text. A subset is named so (ISO 32000-2, 9.9.2).
_SUBSET = re.compile(r"/[A-Z]{6}\+")


def drop_unused_glyphs(share: Share, prepared: Prepared) -> set[int]:
    """The pages must already be pruned. Returns some that show every glyph of the cut fonts."""
    source = share.source
    scopes = {i: [*pikepdf.Page(source.pages[i]).content_scopes()] for i in share.selection.pages}
    listed = {i: _fonts_in(scope.resources for scope in found) for i, found in scopes.items()}
    fonts = _to_be_cut(share, prepared, {r: f for own in listed.values() for r, f in own.items()})
    codes: dict[Ref, set[int]] = defaultdict(set)
    witnesses: dict[Ref, set[int]] = defaultdict(set)
    for index, found in scopes.items():
        for ref in listed[index].keys() & fonts.keys():
            if index not in prepared.codes_shown:
                prepared.codes_shown[index] = _codes_by_font(found, listed[index])
            if new := prepared.codes_shown[index][ref] - codes[ref]:
                codes[ref] |= new
                witnesses[ref].add(index)
    to_draw = set()
    for ref, font in fonts.items():
        try:
            if cut_font(share.copier, font, codes[ref]):
                to_draw |= witnesses[ref]
        except UncutFont:
            _note_whole(share, font, "cannot be cut down")
        if is_type3(font):
            prepared.pruner.prune(share.copier.edit(font))
    return to_draw


def _to_be_cut(share: Share, prepared: Prepared, fonts: dict[Ref, Obj]) -> dict[Ref, Obj]:
    def tells(ref: Ref) -> bool:
        return has_tables(fonts[ref]) and not share.common.isdisjoint(prepared.sharing.reach(ref))

    for_typing = _fonts_for_typing(share)
    for ref, font in fonts.items():
        if ref in for_typing and _SUBSET.match(name_of(font.get("/BaseFont"))) and tells(ref):
            _note_whole(share, font, "serves a form field")
    # A glyph of a Type 3 font can be any drawing, whoever uses the font.
    return {r: f for r, f in fonts.items() if is_type3(f) or (r not in for_typing and tells(r))}


def _note_whole(share: Share, font: Obj, reason: str) -> None:
    name = name_of(font.get("/BaseFont"))[1:]
    share.notice("font_kept_whole", f"the font {name} {reason}, so it has other pages' letters too")


def _fonts_in(resources: Iterable[Obj]) -> dict[Ref, Obj]:
    fonts = (font for each in resources if each for font in dictionary(each, "/Font").values())
    return {ref_of(font): font for font in fonts if isinstance(font, Dictionary) and ref_of(font)}


def _fonts_for_typing(share: Share) -> set[Ref]:
    """Those that the part's fields name, which must have whatever letters are typed later."""
    source, refs = share.source, set[Ref]()
    form = dictionary(source.root, "/AcroForm")
    for item in (a for index in share.selection.pages for a in source.annotations.get(index, ())):
        if "/DA" in item or inherited(item, "/FT") in ("/Tx", "/Ch"):
            style = pikepdf.as_bytes(inherited(item, "/DA") or form.get("/DA"), b"")
            words = style.decode(errors="surrogateescape").replace("/", " /").split()
            for fonts in (dictionary(holder, "/DR", "/Font") for holder in (form, item)):
                refs.update(ref_of(font) for name, font in fonts.items() if name in words)
    return refs


def _codes_by_font(
    scopes: Iterable[pikepdf.ContentScope], fonts: dict[Ref, Obj]
) -> dict[Ref, set[int]]:
    shown = defaultdict(set)
    for scope in scopes:
        for ref, text in _texts(scope):
            shown[ref].add(text)
    return {ref: codes_in(font, shown[ref] | shown[_ANY_FONT]) for ref, font in fonts.items()}


def _texts(scope: pikepdf.ContentScope) -> Iterator[tuple[Ref, bytes]]:
    """Each string that is shown, with its font if this stream alone settles that."""
    resources = scope.resources or Dictionary()
    states = dictionary(resources, "/ExtGState").values()
    borrows = scope.kind != "glyph" and "/Resources" not in scope.content
    is_sure = not borrows and not any(isinstance(s, Dictionary) and "/Font" in s for s in states)
    listed = {name: ref_of(font) for name, font in dictionary(resources, "/Font").items()}
    fonts = [_ANY_FONT]
    for operands, operator in parse_content(scope.content, "q Q Tf Tj TJ ' \""):
        match str(operator):
            case "q":
                fonts.append(fonts[-1])
            case "Q":
                fonts = fonts[:-1] or fonts
            case "Tf":
                name = name_of(operands[0]) if is_sure and len(operands) else ""
                fonts[-1] = listed.get(name, _ANY_FONT)
            case _:
                items = as_list(operands[-1]) if len(operands) else ()
                yield from ((fonts[-1], bytes(s)) for s in items if isinstance(s, String))
