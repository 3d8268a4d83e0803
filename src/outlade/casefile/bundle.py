"""Writes a bundle: an earlier bundle's pages, new documents, their numbers and the index."""

import hashlib
import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from pikepdf import Array, Name

from outlade.casefile.assembly import Assembly
from outlade.casefile.cleaning import clean, notices, refusal
from outlade.casefile.drawing import view_of
from outlade.casefile.facts import Expected, ExpectedPage
from outlade.casefile.inputs import Parent, Pinned
from outlade.casefile.labels import positions
from outlade.casefile.numbering import (
    Entry,
    Place,
    Scheme,
    Sheet,
    are_distinct,
    bates_label,
    lay_out,
    own_code,
    section_codes,
)
from outlade.casefile.origins import Origin, PageRecord
from outlade.casefile.prepared import Prepared
from outlade.casefile.profiles import Profile
from outlade.casefile.request import MAX_PAGES, Document, one_line
from outlade.casefile.share import Selection, Share
from outlade.casefile.source import Source, open_source, too_many_pages
from outlade.evidence.canonical import JsonObject, canonical_json
from outlade.evidence.manifest import Notice
from outlade.progress import Progress

if TYPE_CHECKING:
    from outlade.casefile.index import Index
    from outlade.casefile.stamps import Stamper

_LETTER_WIDTH = 612


@dataclass(frozen=True)
class BundleSettings:
    """All that an amendment takes over from its parent, and where it inserts."""

    name: str
    scheme: Scheme
    index: bool = False
    profile: Profile | None = None
    after: str | None = None

    def to_json(self) -> JsonObject:
        return {
            "name": self.name,
            **asdict(self.scheme),
            "index": self.index,
            "profile": self.profile.to_json() if self.profile else None,
            "after": self.after,
        }


class Bundle:
    """For one writing. Its attributes then say what went in."""

    def __init__(
        self,
        settings: BundleSettings,
        inputs: Sequence[tuple[Document, Pinned]],
        parent: Parent | None,
        progress: Progress,
    ) -> None:
        self._settings = settings
        self._inputs = inputs
        self._earlier_files = parent.files if parent else ()
        self._progress = progress
        self._remove = settings.profile.remove if settings.profile else ()
        self._paper = settings.profile.paper if settings.profile else None
        self._entries: list[Entry] = []
        self._sheets: list[Sheet] = []
        self._by_file: dict[tuple[str, int], list[Sheet]] = defaultdict(list)
        self._added: dict[Place, ExpectedPage] = {}
        self._page_count = 0
        self._stamper: Stamper | None = None
        self.documents: list[JsonObject] = list(parent.predicate["documents"]) if parent else []
        self._first_document = len(self.documents)
        self._describe_documents(len(parent.predicate["inputs"]) if parent else 0)
        self.sources: list[Pinned | None] = []
        self.signed: list[int] = []
        """The inputs that carry a signature."""
        self.notices: list[Notice] = []
        self.renderer: JsonObject = {}

    def _describe_documents(self, first_input: int) -> None:
        names = [one_line(document.section) or None for document, _ in self._inputs]
        codes = section_codes(names, [(d["section"], d["section_code"]) for d in self.documents])
        self.documents += [
            {
                "title": document.shown_title,
                "date": one_line(document.date) or None,
                "section": names[at],
                "section_code": codes[at],
                "input": first_input + at,
            }
            for at, (document, _) in enumerate(self._inputs)
        ]

    @property
    def records(self) -> list[PageRecord]:
        return [sheet.record for sheet in self._sheets]

    def write(self, write: Callable[[bytes], object], limit: int | None = None) -> Expected:
        """With `limit`, only that many pages from the start."""
        settings, assembly = self._settings, Assembly(write)
        digests = [
            pinned.sha256 for pinned in (*self._earlier_files, *(p for _, p in self._inputs))
        ]
        identity = canonical_json({"settings": settings.to_json(), "inputs": digests})
        # Numbers need every page count first. Without them each input is opened only once.
        planned = bool(settings.scheme.stamps or settings.index or self._earlier_files or limit)
        index = self._plan(limit) if planned else None
        if settings.scheme.stamps:
            from outlade.casefile.stamps import Stamper

            new = (s.record for s in self._sheets[:limit] if s.place.kind != "parent")
            tag = hashlib.sha256(identity).hexdigest()
            self._stamper = Stamper(assembly.file, settings.scheme, new, tag)
        for file, pinned in enumerate(self._earlier_files):
            self._add_earlier(assembly, file, pinned)
        for file in range(len(self._inputs)):
            self._progress("render", file, len(self._inputs))
            if not planned or self._by_file["input", file]:
                self._add_input(assembly, file, planned)
        if not planned:
            self._sheets = lay_out(settings.scheme, self._entries, 0)
        if index:
            self._add_index(assembly, index)
        for typesetter in (each.typesetter for each in (self._stamper, index) if each):
            self.notices += typesetter.notices(f"{settings.name}.pdf")
            self.renderer |= typesetter.versions()
        sheets = self._sheets[:limit]
        labels = [sheet.record.label for sheet in sheets]
        is_plain = not settings.scheme.stamps and labels == positions(len(labels))
        pages = [self._added[sheet.place] for sheet in sheets]
        expected = assembly.finish(pages, None if is_plain else labels, identity)
        self.notices += assembly.notices
        return expected

    def _plan(self, limit: int | None) -> Index | None:
        settings = self._settings
        needed = len(self._inputs) if settings.index or not limit else limit
        for file, (_, pinned) in enumerate(self._inputs[:needed]):
            self._progress("capture", file, len(self._inputs))
            with open_source(pinned.readable, pinned.name) as source:
                self._measure(file, source)
        earlier = [
            Sheet(Place("parent", file, position), record)
            for file, pinned in enumerate(self._earlier_files)
            for position, record in enumerate(pinned.lineage or ())
        ]
        index = self._lay_out_index(earlier) if settings.index else None
        index_pages = len(index) if index else 0
        self._sheets = lay_out(settings.scheme, self._entries, index_pages, earlier, settings.after)
        if len(self._sheets) > MAX_PAGES:
            raise too_many_pages("The bundle")
        for sheet in self._sheets[:limit]:
            self._by_file[sheet.place.kind, sheet.place.file].append(sheet)
        return index

    def _measure(self, file: int, source: Source) -> None:
        pinned, number = self._inputs[file][1], self._first_document + file
        count = self.documents[number]["pages"] = len(source.pages)
        self._page_count += count
        if self._page_count > MAX_PAGES:
            raise too_many_pages(f"With {pinned.name}, the bundle")
        if pinned.lineage:
            origins = [record.origin._replace(document=number) for record in pinned.lineage]
        else:
            first = (pinned.name, pinned.sha256)
            origins = [Origin(number, first, page) for page in range(1, count + 1)]
        section = self.documents[number]["section_code"]
        self._entries.append(Entry(origins, source.labels, source.labelled, section))
        if self._paper is None:
            self._paper = (
                "letter" if round(view_of(source.pages[0]).width) == _LETTER_WIDTH else "a4"
            )

    def _add_earlier(self, assembly: Assembly, file: int, pinned: Pinned) -> None:
        """Its pages have their numbers already. Its index is left behind."""
        if not (sheets := self._by_file["parent", file]):
            return
        with pinned.open() as source:
            clean(source)
            prepared = Prepared(source)
            share = assembly.begin(prepared, Selection([sheet.place.position for sheet in sheets]))
            self._add(assembly, prepared, share, Place("parent", file, 0), pinned)
            self.notices += notices(source)

    def _add_input(self, assembly: Assembly, file: int, planned: bool) -> None:
        pinned, document = self._inputs[file][1], self.documents[self._first_document + file]
        with pinned.open() as source:
            if not planned:
                self._measure(file, source)
            clean(source, self._remove)
            if error := refusal(source):
                raise error
            count = len(self._by_file["input", file]) if planned else len(source.pages)
            attachments = () if "attachments" in self._remove else None
            selection = Selection(range(count), count < len(source.pages), (), attachments)
            prepared = Prepared(source)
            share = assembly.begin(prepared, selection, document["title"])
            place = Place("input", file, 0)
            document["attachments"] = self._add(assembly, prepared, share, place, pinned)
            self.notices += notices(source, self._remove)
            self.signed += [file] * ("signed" in source.findings)

    def _add(
        self,
        assembly: Assembly,
        prepared: Prepared,
        share: Share,
        first: Place,
        pinned: Pinned | None,
    ) -> list[str]:
        kind, file, _ = first
        if self._stamper and kind != "parent":
            records = (sheet.record for sheet in self._by_file[kind, file])
            self._stamper.stamp(share, records, pinned.readable if pinned else None)
        attached = assembly.add(prepared, share)
        self._added.update((Place(kind, file, page.position), page) for page in assembly.pages[-1])
        self.sources.append(pinned)
        return attached

    def _lay_out_index(self, earlier: list[Sheet]) -> Index:
        from outlade.casefile.index import Index, IndexEntry

        scheme = self._settings.scheme
        # The index's own length moves no document past another, so any length gives their order.
        old_length = sum(sheet.record.origin.document is None for sheet in earlier)
        sheets = lay_out(scheme, self._entries, old_length, earlier, self._settings.after)
        entries, section = [], None
        for number in _spans(sheets):
            document = self.documents[number]
            starts = document["section"] and document["section_code"] != section
            heading = _heading(document, scheme) if starts else ""
            entries.append(IndexEntry(document["title"], document["date"] or "", heading))
            section = document["section_code"] if document["section"] else section
        widest = "0000.0"
        if scheme.bates and not scheme.numbering:
            widest = str(bates_label(scheme.bates, scheme.bates.start + len(sheets)))
        return Index("Index", entries, self._paper or "a4", f"{widest}–{widest}")

    def _add_index(self, assembly: Assembly, index: Index) -> None:
        spans = list(_spans(self._sheets).values())
        by_label = self._settings.scheme.stamps or are_distinct(self.records)
        shown = [str(r.label if by_label else at) for at, r in enumerate(self.records, 1)]
        ranges = [shown[a] if a == b else f"{shown[a]}–{shown[b]}" for a, b in spans]
        data, linked = index.write(ranges, "Pages" if by_label else "PDF pages")
        with open_source(io.BytesIO(data), "The index") as source:
            prepared = Prepared(source)
            share = assembly.begin(
                prepared, Selection(range(len(self._by_file["index", 0]))), "Index"
            )
            links = (link for links in source.annotations.values() for link in links)
            for link, entry in zip(links, linked, strict=True):
                if page := self._added.get(self._sheets[spans[entry][0]].place):
                    link["/Dest"] = Array([share.copier.stand_in(page.ref), Name.Fit])
            self._add(assembly, prepared, share, Place("index", 0, 0), None)


def _spans(sheets: Sequence[Sheet]) -> dict[int, tuple[int, int]]:
    """Each document's first and last index in the bundle, in the order in which they start."""
    spans: dict[int, tuple[int, int]] = {}
    for at, sheet in enumerate(sheets):
        if (document := sheet.record.origin.document) is not None:
            spans[document] = (spans.get(document, (at,))[0], at)
    return spans


def _heading(document: JsonObject, scheme: Scheme) -> str:
    name, code = document["section"], document["section_code"]
    if name.upper() == code:
        return f"Section {code}"
    return f"{code}. {name}" if scheme.numbering == "sections" and not own_code(name) else str(name)
