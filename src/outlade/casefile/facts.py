"""What must be the same on a page of an output as on the page that it came from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from pikepdf import String

from outlade.casefile.actions import target_of
from outlade.casefile.labels import Label
from outlade.casefile.objects import Box, Obj, Ref, as_list, box_of, inherited, name_of
from outlade.casefile.source import is_widget

_GEOMETRY = {"/MediaBox", "/CropBox", "/BleedBox", "/TrimBox", "/ArtBox", "/Rotate", "/UserUnit"}


class AnnotationFacts(NamedTuple):
    kind: str
    rect: Box | None
    text: bytes
    value: bytes
    target: Ref


class ExpectedPage(NamedTuple):
    ref: Ref
    source: int
    """Which of the output's sources, in the order in which they were added."""
    position: int
    """Its index in that source."""
    geometry: dict[str, bytes]
    content: list[int]
    """The checksum of each of the source page's own content streams."""
    annotations: list[AnnotationFacts]
    is_tagged: bool
    changed_areas: list[Box]
    keeps_notes: bool
    """False if its comments or attached files were removed."""
    needs_pixels: bool
    was_repaired: bool
    """If so, only a second reader can tell whether the first understood its file."""


@dataclass(frozen=True)
class Expected:
    """An output as its sources say that it must be."""

    pages: list[ExpectedPage]
    checksums: dict[int, int]
    """Of every object that was copied, by its number in the output."""
    labels: list[Label] | None
    bookmark_count: int
    destinations: dict[bytes, Ref]
    attachments: dict[bytes, Ref]
    hidden_layers: set[Ref]


def geometry_of(page: Obj) -> dict[str, bytes]:
    return {key: _resolved(page[key]) for key in _GEOMETRY & page.keys()}


def _resolved(value: Obj) -> bytes:
    text: bytes = value.unparse(True)
    if b" R" in text:
        return b"[ %b ]" % b" ".join(
            b"null" if v is None else v.unparse(True) for v in as_list(value)
        )
    return text


def annotation_facts(annotation: Obj, in_output: Callable[[Ref], Ref]) -> AnnotationFacts:
    text = annotation.get("/Contents")
    value = inherited(annotation, "/V") if is_widget(annotation) else None
    return AnnotationFacts(
        name_of(annotation.get("/Subtype")),
        box_of(annotation.get("/Rect")),
        bytes(text) if isinstance(text, String) else b"",
        bytes(value) if isinstance(value, String) else b"",
        in_output(target_of(annotation)),
    )
