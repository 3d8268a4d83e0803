"""What is found in a source, what is taken out of it, and the notices that say so."""

from collections.abc import Collection, Container, Iterable, Iterator
from itertools import groupby

from pikepdf import Dictionary, Stream

from outlade.casefile.actions import settle
from outlade.casefile.attachments import attachments_of
from outlade.casefile.flatten import appearance_of, flatten
from outlade.casefile.forms import FieldTree, asks_for_appearances
from outlade.casefile.hidden import remove_hidden
from outlade.casefile.objects import (
    Obj,
    dictionaries,
    dictionary,
    discard,
    inherited,
    name_of,
    tree_entries,
)
from outlade.casefile.request import Removable
from outlade.casefile.source import Source, is_widget
from outlade.errors import InputError
from outlade.evidence.manifest import Notice

_COMMENTS = {
    "/Text", "/FreeText", "/Line", "/Square", "/Circle", "/Polygon", "/PolyLine", "/Highlight",
    "/Underline", "/Squiggly", "/StrikeOut", "/Caret", "/Stamp", "/Ink", "/Sound", "/Projection",
}  # fmt: skip
_RANGES_SHOWN = 12

# For each finding: the removal that it takes to be worth a notice, the code, and the words.
_NOTICES: dict[str, tuple[Removable | None, str, str]] = {
    "locked": (None, "encryption_removed", "its encryption and restrictions were dropped"),
    "repaired": (None, "pdf_repaired", "it was damaged, and was repaired as it was read"),
    "signed": (
        None,
        "signature_removed",
        "a digital signature cannot hold in another file, so only its picture was kept",
    ),
    "scripted": (None, "scripts_removed", "scripts and launch or submit actions were dropped"),
    "xfa": (None, "xfa_removed", "its XFA data was dropped; the ordinary fields were kept"),
    "portfolio": (None, "portfolio", "it is a portfolio, whose documents are only attachments"),
    "commented": ("comments", "comments_removed", "comments were removed"),
    "hidden": ("hidden-layers", "hidden_layers_removed", "hidden layers' content was removed"),
    "attached": ("attachments", "attachments_removed", "attachments were removed"),
    "form": ("forms", "form_flattened", "form fields were made part of the page"),
}


def clean(source: Source, remove: Collection[Removable] = ()) -> None:
    """Fill in the source's findings, and take out what no output, or not this one, may hold."""
    _survey_catalog(source)
    for index, page in enumerate(source.pages):
        if "/AA" in page or "/PresSteps" in page:
            settle(source, page, index)
            discard(page, "/PresSteps")
        if "/AF" in page:
            source.findings["attached"].add(index)
    if "attachments" in remove:
        _remove_embedded_files(source)
    if "hidden-layers" in remove:
        remove_hidden(source)
    if "forms" in remove:
        _draw_missing_values(source)
    for index in source.annotations:
        _clean_annotations(source, index, remove)
    for field in FieldTree(source).fields.values():
        if _is_signature(field):
            source.findings["signed"].add(None)
        elif not is_widget(field):
            settle(source, field, None)
        if "forms" in remove or _is_signature(field):
            source.removed.add(field.unparse())


def _remove_embedded_files(source: Source) -> None:
    """Pages, images and tags can have associated files too."""
    for obj in source.pdf.objects:
        if isinstance(obj, Dictionary | Stream) and ("/AF" in obj or "/EF" in obj):
            discard(obj, "/AF", "/EF", "/RF")
            source.findings["attached"].add(source.index_of.get(obj.unparse()))


def _survey_catalog(source: Source) -> None:
    root = source.root
    actions = root.copy()
    discard(actions, "/A")
    if opening := dictionaries(root.get("/OpenAction"))[:1]:
        actions["/A"] = opening[0]
    settle(source, actions, None)
    found = {
        "locked": source.pdf.is_encrypted,
        "scripted": any(tree_entries(dictionary(root, "/Names", "/JavaScript"), "/Names")),
        "xfa": "/XFA" in dictionary(root, "/AcroForm"),
        "dynamic": root.get_bool("/NeedsRendering", False),
        "portfolio": "/Collection" in root,
        "attached": bool(attachments_of(root)),
    }
    for finding, present in found.items():
        if present:
            source.findings[finding].add(None)


def _clean_annotations(source: Source, index: int, remove: Collection[Removable]) -> None:
    unwanted, flattened = [], []
    for item in source.annotations[index]:
        finding = _classify(item)
        if finding:
            source.findings[finding].add(index)
        if finding == "signed" or (finding == "form" and "forms" in remove):
            flattened.append(item)
        elif finding in ("commented", "attached") and _NOTICES[finding][0] in remove:
            unwanted.append(item)
        else:
            settle(source, item, index)
            _drop_media_scripts(source, item, index)
    if flattened:
        flatten(source, index, flattened)
    if unwanted:
        source.remove_annotations(index, unwanted)
        source.findings["notes_removed"].add(index)


def _classify(annotation: Obj) -> str | None:
    kind = name_of(annotation.get("/Subtype"))
    if kind == "/Widget":
        return "signed" if _is_signature(annotation) else "form"
    if kind in _COMMENTS or (kind == "/Popup" and "/Contents" in annotation):
        return "commented"
    return {"/Redact": "redaction", "/FileAttachment": "attached"}.get(kind)


def _is_signature(field: Obj) -> bool:
    """A signature field that nobody has signed yet is an ordinary field."""
    return bool(inherited(field, "/FT") == "/Sig" and inherited(field, "/V") is not None)


def _drop_media_scripts(source: Source, annotation: Obj, index: int) -> None:
    model = annotation.get("/3DD")
    if model is not None and model.get("/OnInstantiate") is not None:
        del model["/OnInstantiate"]
        source.findings["scripted"].add(index)
    if "/RichMediaContent" in annotation:
        discard(annotation, "/RichMediaContent", "/RichMediaSettings")
        source.findings["scripted"].add(index)


def _draw_missing_values(source: Source) -> None:
    stale = asks_for_appearances(source.root)
    widgets = [
        (index, item)
        for index, items in source.annotations.items()
        for item in items
        if _classify(item) == "form"
        if (
            "/N" not in dictionary(item, "/AP")
            if inherited(item, "/FT") == "/Btn"
            else stale or appearance_of(item) is None
        )
    ]
    if widgets:
        from outlade.casefile.field_values import draw_values

        draw_values(source, widgets)


def refusal(source: Source, pages: Container[int] | None = None) -> InputError | None:
    """Why these pages of a cleaned source cannot go into any output."""
    if marked := found_on(source, "redaction", pages):
        return InputError(
            "redaction_not_applied",
            f"{source.name} has redactions that were marked but never applied"
            f"{describe_pages(marked)}, so the text under them can still be read.",
            "Apply the redactions in your PDF editor and save the file, or delete the marks.",
        )
    if "dynamic" in source.findings:
        return InputError(
            "dynamic_form",
            f"{source.name} is a dynamic XFA form: its pages hold only a placeholder.",
            "Open it in Adobe Reader and print it to a new PDF.",
        )
    return None


def found_on(source: Source, finding: str, pages: Container[int] | None = None) -> list[int]:
    indexes = source.findings.get(finding, ())
    return sorted(i for i in indexes if i is not None and (pages is None or i in pages))


def notices(
    source: Source, remove: Collection[Removable] = (), pages: Container[int] | None = None
) -> Iterator[Notice]:
    """Ask only when all is copied, since damage shows as objects are read."""
    if source.is_damaged():
        source.findings["repaired"].add(None)
    for finding, (removal, code, words) in _NOTICES.items():
        if finding in source.findings and (removal is None or removal in remove):
            indexes = found_on(source, finding, pages)
            if indexes or None in source.findings[finding]:
                yield Notice(code, f"{source.name}: {words}{describe_pages(indexes)}.")


def describe_pages(indexes: Iterable[int]) -> str:
    """Such as " (pages 1-3, 7)"."""
    ordered = sorted(indexes)
    spans = [list(run) for _, run in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])]
    texts = [f"{s[0][1] + 1}-{s[-1][1] + 1}" if len(s) > 1 else f"{s[0][1] + 1}" for s in spans]
    more = ", and more" if len(texts) > _RANGES_SHOWN else ""
    noun = "page" if len(ordered) == 1 else "pages"
    return f" ({noun} {', '.join(texts[:_RANGES_SHOWN])}{more})" if ordered else ""
