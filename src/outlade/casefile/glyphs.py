"""A glyph of a Type 3 font can be any drawing, so a part keeps only those that it shows."""

from collections import defaultdict
from collections.abc import Iterator

import pikepdf
from pikepdf import Dictionary, Name, String

from outlade.casefile.objects import Obj, Ref, as_list, dictionary, discard, name_of, ref_of
from outlade.casefile.resources import Pruner, is_type3, parse_content
from outlade.casefile.share import Share


def drop_unused_glyphs(share: Share, pruner: Pruner) -> None:
    """The selected pages must already be pruned."""
    source = share.source
    fonts: dict[Ref, Obj] = {}
    shown: dict[Ref, set[int]] = defaultdict(set)
    for index in share.selection.pages:
        for scope in pikepdf.Page(source.pages[index]).content_scopes():
            for font, text in _texts(scope):
                if is_type3(font) and font.is_indirect:
                    fonts[font.unparse()] = font
                    source.findings["rewritten"].add(index)
                # Text in a font that was chosen outside this stream counts for every font.
                if font is None or is_type3(font):
                    shown[ref_of(font)].update(text)
    for ref, font in fonts.items():
        codes = shown[ref] | shown[b""]
        encoded = dict(_encoding(font))
        unused = set(encoded.values()) - {encoded[code] for code in codes & encoded.keys()}
        edit = share.copier.edit(font)
        edit["/CharProcs"] = dictionary(font, "/CharProcs").copy()
        discard(edit["/CharProcs"], *unused)
        pruner.prune(edit)


def _texts(scope: pikepdf.ContentScope) -> Iterator[tuple[Obj, bytes]]:
    """Each string that is shown, with its font if this stream chose one."""
    listed = dict(dictionary(scope.resources or Dictionary(), "/Font").items())
    fonts: list[Obj] = [None]
    for operands, operator in parse_content(scope.content, "q Q Tf Tj TJ ' \""):
        match str(operator):
            case "q":
                fonts.append(fonts[-1])
            case "Q":
                fonts = fonts[:-1] or fonts
            case "Tf":
                fonts[-1] = listed.get(name_of(operands[0])) if len(operands) else None
            case _:
                items = (item for operand in operands for item in as_list(operand))
                yield fonts[-1], b"".join(bytes(s) for s in items if isinstance(s, String))


def _encoding(font: Obj) -> Iterator[tuple[int, str]]:
    code = 0
    for item in as_list(dictionary(font, "/Encoding").get("/Differences")):
        if isinstance(item, Name):
            yield code, name_of(item)
            code += 1
        else:
            code = pikepdf.as_int(item, code)
