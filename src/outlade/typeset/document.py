"""A tagged PDF/A-2a and PDF/UA-1 document, written a page at a time.

Lengths are in points, from the bottom left of the page.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass, field

from outlade.typeset.archival import srgb_profile, xmp_metadata
from outlade.typeset.embed import embed_fonts
from outlade.typeset.lines import BLACK, Colour, Line, Typesetter
from outlade.typeset.objects import PdfFile, references, text_string

PAPERS = {"a4": (595.28, 841.89), "letter": (612.0, 792.0)}

_PAGES_PER_NODE = 128


@dataclass
class Element:
    """A node of the tag tree. Children are read in the order in which they were added."""

    number: int
    parent: int
    role: str
    entries: bytes = b""
    kids: list[bytes] = field(default_factory=list)


class Page:
    """Content with an element is read aloud as part of it. Without one it is decoration."""

    def __init__(self, document: Document, width: float, height: float) -> None:
        self._document = document
        self.width = width
        self.height = height
        self.number = document.file.reserve()
        self.content: list[bytes] = []
        self.marks = 0
        self.mark_owners: list[bytes] = []
        """References to the elements that own the `marks` marked sequences, in their order."""
        self.annotations: list[int] = []

    def text(
        self,
        line: Line,
        x: float,
        y: float,
        size: float,
        element: Element | None = None,
        colour: Colour = BLACK,
    ) -> None:
        self.draw(line.show(x, y, size, colour), element)

    def fill(self, x: float, y: float, width: float, height: float, colour: Colour) -> None:
        self.draw(rectangle(x, y, width, height, colour))

    def draw(self, content: bytes, element: Element | None = None) -> None:
        if element is None:
            self.content.append(_artifact(content))
            return
        self.content.append(
            b"/%b<</MCID %d>>BDC %bEMC\n" % (element.role.encode(), self.marks, content)
        )
        element.kids.append(b"<</Type/MCR/Pg %d 0 R/MCID %d>>" % (self.number, self.marks))
        self.mark_owners.append(references([element.number]))
        self.marks += 1

    def link(
        self, box: tuple[float, float, float, float], element: Element, text: str, target: bytes
    ) -> None:
        """Makes an area clickable. `element` is a Link, and `target` a /Dest or /A entry."""
        key = self._document.add_parent(references([element.number]))
        number = self._document.file.add(
            b"<</Type/Annot/Subtype/Link/Rect[%.2f %.2f %.2f %.2f]/Border[0 0 0]/F 4/Contents%b"
            b"/StructParent %d/P %d 0 R%b>>" % (*box, text_string(text), key, self.number, target)
        )
        self.annotations.append(number)
        element.kids.append(b"<</Type/OBJR/Pg %d 0 R/Obj %d 0 R>>" % (self.number, number))


def rectangle(x: float, y: float, width: float, height: float, colour: Colour) -> bytes:
    return b"%g %g %g rg %.2f %.2f %.2f %.2f re f\n" % (*colour, x, y, width, height)


def _artifact(content: bytes) -> bytes:
    return b"/Artifact BMC %bEMC\n" % content


class Document:
    """`write` takes the file's bytes. `created` is an RFC 3339 time."""

    def __init__(
        self,
        write: Callable[[bytes], object],
        typesetter: Typesetter,
        title: str,
        created: str | None = None,
    ) -> None:
        self.file = PdfFile(write)
        self.typesetter = typesetter
        self.images: dict[str, int] = {}
        self._metadata = xmp_metadata(title, created)
        self._tag_tree = self.file.reserve()
        self._parents: list[bytes] = []
        self._pages: list[tuple[int, int, bytes]] = []
        self._bookmarks: list[tuple[str, int]] = []
        self.root = Element(self.file.reserve(), self._tag_tree, "Document")
        self._open = {self.root.number: self.root}

    @property
    def page_count(self) -> int:
        return len(self._pages)

    def element(self, role: str, parent: Element | None = None, entries: bytes = b"") -> Element:
        """A new last child of `parent`, or of the document. `role` is a standard type."""
        parent = parent or self.root
        element = Element(self.file.reserve(), parent.number, role, entries)
        parent.kids.append(references([element.number]))
        self._open[element.number] = element
        return element

    def end_element(self, element: Element) -> None:
        """Writes an element before the document ends, which frees its memory."""
        del self._open[element.number]
        fields = (element.role.encode(), element.parent, b"".join(element.kids), element.entries)
        self.file.add(b"<</Type/StructElem/S/%b/P %d 0 R/K[%b]%b>>" % fields, element.number)

    def new_page(self, width: float, height: float) -> Page:
        return Page(self, width, height)

    def end_page(self, page: Page) -> None:
        """Writes a page, as the next of the document."""
        content = self.file.add_stream(b"".join(page.content))
        owners = self.file.add(b"[%b]" % b"".join(page.mark_owners))
        entries = b"/MediaBox[0 0 %g %g]/Tabs/S" % (page.width, page.height)
        entries += b"/StructParents %d" % self.add_parent(references([owners]))
        if page.annotations:
            entries += b"/Annots[%b]" % references(page.annotations)
        self._pages.append((page.number, content, entries))

    def add_parent(self, value: bytes) -> int:
        """Enters what owns a page's marks or an annotation, and returns its key."""
        self._parents.append(b"%d %b" % (len(self._parents), value))
        return len(self._parents) - 1

    def bookmark(self, title: str, page: Page) -> None:
        self._bookmarks.append((title, page.number))

    def finish(self, overlay: Callable[[int, int], bytes] | None = None) -> None:
        """`overlay` decorates page X of Y, for what can only be known at the end."""
        for element in list(self._open.values()):
            self.end_element(element)
        resources = self.file.reserve()
        pages = self._write_pages(resources, overlay)
        images = b"".join(b"/%b %d 0 R" % (name.encode(), n) for name, n in self.images.items())
        fonts = embed_fonts(self.file, self.typesetter.fonts)
        self.file.add(b"<</Font%b/XObject<<%b>>>>" % (fonts, images), resources)
        parents = self.file.add(b"<</Nums[%b]>>" % b"".join(self._parents))
        self.file.add(
            b"<</Type/StructTreeRoot/K %d 0 R/ParentTree %d 0 R/ParentTreeNextKey %d>>"
            % (self.root.number, parents, len(self._parents)),
            self._tag_tree,
        )
        self.file.finish(self._catalog(pages), self._metadata)

    def _write_pages(self, resources: int, overlay: Callable[[int, int], bytes] | None) -> int:
        """A tree of two levels, so that a viewer opens a long report without reading every page."""
        total = len(self._pages)
        root = self.file.reserve()
        nodes = []
        for start in range(0, total, _PAGES_PER_NODE):
            nodes.append(self.file.reserve())
            pages = self._pages[start : start + _PAGES_PER_NODE]
            for position, (number, content, entries) in enumerate(pages, start + 1):
                streams = [content]
                if overlay:
                    late = _artifact(overlay(position, total))
                    streams.append(self.file.add_stream(late, packed=False))
                fields = (nodes[-1], resources, references(streams), entries)
                template = b"<</Type/Page/Parent %d 0 R/Resources %d 0 R/Contents[%b]%b>>"
                self.file.add(template % fields, number)
            node = (root, references([page[0] for page in pages]), len(pages))
            self.file.add(b"<</Type/Pages/Parent %d 0 R/Kids[%b]/Count %d>>" % node, nodes[-1])
        return self.file.add(
            b"<</Type/Pages/Kids[%b]/Count %d>>" % (references(nodes), total), root
        )

    def _catalog(self, pages: int) -> bytes:
        metadata = self.file.add_stream(self._metadata, b"/Type/Metadata/Subtype/XML", packed=False)
        profile = self.file.add_stream(srgb_profile(), b"/N 3")
        language = text_string(self.typesetter.language)
        return (
            b"<</Type/Catalog/Pages %d 0 R/StructTreeRoot %d 0 R/Metadata %d 0 R/Lang%b%b"
            b"/MarkInfo<</Marked true>>/ViewerPreferences<</DisplayDocTitle true>>"
            b"/OutputIntents[<</Type/OutputIntent/S/GTS_PDFA1/OutputConditionIdentifier(sRGB)"
            b"/DestOutputProfile %d 0 R>>]>>"
            % (pages, self._tag_tree, metadata, language, self._outline(), profile)
        )

    def _outline(self) -> bytes:
        count = len(self._bookmarks)
        if not count:
            return b""
        root = self.file.reserve(count + 1)
        for number, (title, page) in enumerate(self._bookmarks, root + 1):
            item = b"/Title%b/Parent %d 0 R/Dest[%d 0 R/Fit]" % (text_string(title), root, page)
            item += b"/Prev %d 0 R" % (number - 1) if number > root + 1 else b""
            item += b"/Next %d 0 R" % (number + 1) if number < root + count else b""
            self.file.add(b"<<%b>>" % item, number)
        ends = (root + 1, root + count, count)
        self.file.add(b"<</Type/Outlines/First %d 0 R/Last %d 0 R/Count %d>>" % ends, root)
        return b"/Outlines %d 0 R" % root


def fonts_pdf(typesetter: Typesetter) -> bytes:
    """A PDF whose one blank page has, as /Resources /Font, the fonts of all lines set so far.

    Another PDF library can copy them from there, to draw those lines on pages of its own.
    """
    stream = io.BytesIO()
    document = Document(stream.write, typesetter, "Fonts")
    document.end_page(document.new_page(*PAPERS["a4"]))
    document.finish()
    return stream.getvalue()
