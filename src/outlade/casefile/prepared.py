"""A cleaned source with its indexes, which all the outputs made from it share."""

from functools import cached_property

from outlade.casefile.attachments import Attachment, attachments_of
from outlade.casefile.forms import FieldTree
from outlade.casefile.navigation import SourceNavigation
from outlade.casefile.objects import Obj, Ref, dictionary, ref_of
from outlade.casefile.resources import Pruner
from outlade.casefile.sharing import Sharing
from outlade.casefile.source import Source
from outlade.casefile.tags import SourceTags


class Prepared:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.navigation = SourceNavigation(source)
        self.attachments: dict[str, Attachment] = attachments_of(source.root)
        self.fields = FieldTree(source)
        is_tagged = "/K" in dictionary(source.root, "/StructTreeRoot")
        self.tags = SourceTags(source) if is_tagged else None
        self.pruner = Pruner(source)
        self.codes_shown: dict[int, dict[Ref, set[int]]] = {}
        """By page and font, as far as read. A split by size builds each part several times."""

    @cached_property
    def sharing(self) -> Sharing:
        return Sharing(self.source)

    @cached_property
    def never_by_reference(self) -> set[Ref]:
        """What an output holds only if it was chosen, not because something points at it."""
        source = self.source
        wholes: list[Obj] = [source.root.get(key) for key in _CATALOG_STRUCTURES]
        wholes += [*dictionary(source.root, "/Names").values(), source.pdf.trailer.get("/Info")]
        wholes += [attachment.specification for attachment in self.attachments.values()]
        return {*source.refs, *source.removed, *self.navigation.refs, *map(ref_of, wholes)}

    @cached_property
    def of_any_page(self) -> set[Ref]:
        """The same for a part, which adds all that belongs to one page or another."""
        source = self.source
        refs = self.never_by_reference | self.fields.fields.keys()
        refs.update(item.unparse() for items in source.annotations.values() for item in items)
        # One with a box is a form as well, which other pages may draw.
        refs.update(s.unparse() for streams in source.contents for s in streams if "/BBox" not in s)
        refs.add(ref_of(source.root.get("/Metadata")))
        return refs | self.tags.tree.refs if self.tags else refs

    @cached_property
    def with_elements(self) -> set[Ref]:
        """For a whole source from which something tagged was removed."""
        return self.never_by_reference | (self.tags.tree.refs if self.tags else set())


_CATALOG_STRUCTURES = (
    "/AcroForm", "/Dests", "/Names", "/OCProperties", "/Outlines", "/PageLabels",
    "/StructTreeRoot", "/Threads",
)  # fmt: skip
