"""A split, from its pinned input to its parts and what the manifest says of them."""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import pairwise

from outlade.casefile.capture import LIBRARIES, CaseFileCapture
from outlade.casefile.cleaning import clean, notices, refusal
from outlade.casefile.drawing import transformed, view_of
from outlade.casefile.inputs import Parent, Pinned
from outlade.casefile.objects import dictionary, unparse
from outlade.casefile.origins import LabelFinder, Origin, PageRecord
from outlade.casefile.parts import Cutter, capped
from outlade.casefile.prepared import Prepared
from outlade.casefile.ranges import by_label, by_position
from outlade.casefile.request import SplitRule
from outlade.casefile.resources import parse_content
from outlade.casefile.source import SAVE_STATE, Source
from outlade.errors import InputError
from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import Contents
from outlade.evidence.output import Output
from outlade.progress import Progress, no_progress

_PAINTING = "Tj TJ ' \" Do f f* S B BI ID EI"


@dataclass(frozen=True)
class _Plan:
    source: Source
    records: Sequence[PageRecord]
    documents: Sequence[JsonObject]
    cutter: Cutter
    parts: list[Sequence[int]]
    pages: set[int]


@dataclass(kw_only=True)
class SplitCapture(CaseFileCapture):
    stem: str
    pinned: Pinned
    rule: SplitRule
    parent: Parent | None = None
    room: int = 0

    def render(self, output: Output, progress: Progress) -> Contents:
        self._start()
        with self._planned(progress) as plan:
            held = {plan.records[index].origin.document for index in plan.pages}
            renumber = {d: at for at, d in enumerate(sorted(d for d in held if d is not None))}
            files = plan.cutter.write_all(output, self.stem, plan.parts, progress, renumber)
            found = (*notices(plan.source, pages=plan.pages), *plan.cutter.notices)
        self._written = plan.cutter.written
        if self.rule.max_size:
            files = [capped(file, self.rule.max_size, self.room) for file in files]
        inputs, documents = self._credit(plan, list(renumber))
        return Contents(
            "split",
            {"name": self.stem, "file": self.pinned.name, **asdict(self.rule)},
            tuple(files),
            inputs=inputs,
            notices=found,
            parent=self.parent.sha256 if self.parent else None,
            renderer=LIBRARIES,
            details={"documents": documents},
        )

    def preview(self, pages: int) -> bytes:
        """The start of the first part."""
        stream = io.BytesIO()
        with self._planned(no_progress, only_first=pages) as plan:
            plan.cutter.assemble(stream.write, plan.parts[0])
        return stream.getvalue()

    @contextmanager
    def _planned(self, progress: Progress, only_first: int | None = None) -> Iterator[_Plan]:
        with self.pinned.open() as source:
            clean(source)
            prepared = Prepared(source)
            records, documents = self._describe(prepared)
            cutter = Cutter(self.pinned, prepared, records, documents)
            parts: list[Sequence[int]] = self._choose(prepared, records)
            _refuse_shared_sheets(source, parts)
            if only_first:
                parts = [parts[0][:only_first]]
            pages = {index for part in parts for index in part}
            if error := refusal(source, pages):
                raise error
            if self.rule.max_size and not only_first:
                parts = list(cutter.within(self.rule.max_size - self.room, progress))
                _refuse_shared_sheets(source, parts)
            yield _Plan(source, records, documents, cutter, parts, pages)

    def _describe(self, prepared: Prepared) -> tuple[Sequence[PageRecord], Sequence[JsonObject]]:
        pinned, labels = self.pinned, prepared.source.labels
        if pinned.lineage:
            return pinned.lineage, pinned.documents
        origin = Origin(0, (pinned.name, pinned.sha256), 1)
        records = [PageRecord(origin.plus(at), label) for at, label in enumerate(labels)]
        return records, [{"pages": len(records), "attachments": list(prepared.attachments)}]

    def _choose(self, prepared: Prepared, records: Sequence[PageRecord]) -> list[Sequence[int]]:
        rule, name = self.rule, self.pinned.name
        if rule.pages:
            return [by_position(text, len(records), name) for text in rule.pages]
        if rule.labels:
            finder = LabelFinder(records)
            return [by_label(text, finder, name) for text in rule.labels]
        if rule.max_size:
            return [range(len(records))]
        if not self.pinned.lineage:
            return _by_bookmarks(prepared)
        documents = defaultdict(list)
        for index, record in enumerate(records):
            documents[record.origin.document].append(index)
        return list(documents.values())

    def _credit(
        self, plan: _Plan, held: list[int]
    ) -> tuple[tuple[JsonObject, ...], list[JsonObject]]:
        """The inputs and documents that supply pages. Of one that is cut, only its length."""
        whole = set[int]().union(*map(plan.cutter.whole_documents, plan.parts))
        if self.parent:
            used = sorted({plan.documents[d]["input"] for d in held})
            inputs = tuple(self.parent.predicate["inputs"][at] for at in used)
            ranks = {at: rank for rank, at in enumerate(used)}
            places = {d: ranks[plan.documents[d]["input"]] for d in held}
        else:
            inputs, places = (self.pinned.entry(len(plan.records)),), dict.fromkeys(held, 0)
        documents = []
        for d in held:
            known = plan.documents[d]
            told = known if d in whole else {"pages": known["pages"], "attachments": []}
            documents.append({**told, "input": places[d]})
        return inputs, documents


def _by_bookmarks(prepared: Prepared) -> list[Sequence[int]]:
    """A bundle from elsewhere says where its documents start only by its top bookmarks."""
    source = prepared.source
    tops = (item.page for item in prepared.navigation.items if item.parent is None)
    starts = {page for page in tops if page is not None}
    if not starts:
        raise InputError(
            "no_documents",
            f"{source.name} has no bookmarks that say where its documents start.",
            "Split the package that it came in, or give --pages.",
        )
    return [range(*ends) for ends in pairwise(sorted({0, *starts, len(source.pages)}))]


def _refuse_shared_sheets(source: Source, parts: Sequence[Sequence[int]]) -> None:
    """Two pages can be two crops of one drawing, and then each holds all of the other."""
    sheets = defaultdict(list)
    for index in range(len(source.pages)):
        sheets[_sheet(source, index)].append(index)
    for sheet, pages in sheets.items():
        if sheet and len(pages) > 1 and (pair := _parted_crops(source, pages, parts)):
            raise InputError(
                "pages_inseparable",
                f"Pages {pair[0] + 1} and {pair[1] + 1} of {source.name} are two crops of one "
                "sheet, so a part with the one would hold the other out of sight.",
                "Take both pages into one part, or first print the file to a new PDF as images.",
            )


def _sheet(source: Source, index: int) -> tuple[bytes, ...]:
    """A page's content streams, less those that a bundle put around them to number it."""
    streams = source.contents[index]
    while len(streams) > 2 and streams[0].read_raw_bytes() == SAVE_STATE:
        streams = streams[1:-1]
    return tuple(stream.unparse() for stream in streams)


def _parted_crops(
    source: Source, pages: list[int], parts: Sequence[Sequence[int]]
) -> tuple[int, int] | None:
    """Of pages with one content: one in a part, and one that shows what no page of that part does.

    Blank pages share their content too, and so do scans that each name their own image.
    """
    windows: dict[bytes, dict[tuple[int, ...], list[int]]] = defaultdict(lambda: defaultdict(list))
    for index in pages:
        drawn = unparse(dictionary(source.pages[index], "/Resources", "/XObject").copy())
        windows[drawn][_window(source, index)].append(index)
    cropped = [list(crops.values()) for crops in windows.values() if len(crops) > 1]
    if not cropped or not parse_content(source.pages[pages[0]], _PAINTING):
        return None
    for part in map(set, parts):
        for crops in cropped:
            held = [index for crop in crops for index in crop if index in part]
            others = [crop[0] for crop in crops if part.isdisjoint(crop)]
            if held and others:
                return held[0], others[0]
    return None


def _window(source: Source, index: int) -> tuple[int, ...]:
    view = view_of(source.pages[index])
    return tuple(map(round, transformed(view.to_page, (0, 0, view.width, view.height))))
