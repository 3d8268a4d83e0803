"""Reopens an output and compares it with what its sources hold."""

import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import pikepdf

from outlade.casefile.copier import checksum, read_object
from outlade.casefile.facts import Expected, ExpectedPage, annotation_facts, geometry_of
from outlade.casefile.inputs import Pinned
from outlade.casefile.layers import hidden_layers
from outlade.casefile.navigation import walk_outline
from outlade.casefile.objects import dictionary, ref_of, tree_entries
from outlade.casefile.request import Check, one_line
from outlade.casefile.source import Source
from outlade.errors import CheckError
from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import Notice
from outlade.evidence.names import UniqueNames
from outlade.evidence.output import Output
from outlade.progress import Progress

if TYPE_CHECKING:
    from outlade.casefile.pixels import Comparison, Difference

_DIFFERENCES_KEPT = 20
_OBJECTS_AT_ONCE = 100_000
_MOST_OPENINGS = 8
# An output's pages inherit nothing.
_STRICTLY: dict[str, Any] = {
    "attempt_recovery": False,
    "inherit_page_attributes": False,
    "conversion_mode": "explicit",
}


@dataclass(frozen=True)
class Written:
    name: str
    expected: Expected
    sources: Sequence[Pinned | None]
    """In the order of ExpectedPage.source. None for pages that were made here."""
    numbers: Sequence[int]
    """The position by which a person names each page."""


@dataclass
class Checker:
    check: Check
    rendered: int = 0
    renderer: str | None = None
    accepted: list[JsonObject] = field(default_factory=list)
    _comparison: Comparison | None = None
    """Shared by the parts of a split, whose source is slow to open."""

    def run(self, output: Output, files: Iterable[Written], progress: Progress) -> None:
        try:
            for written in files:
                with output.open(written.name) as stream:
                    # The libraries read a path several times as fast as a Python stream.
                    path = getattr(stream, "name", None)
                    file = Path(path) if isinstance(path, str) else stream
                    if mismatch := _first_mismatch(file, written.expected, progress):
                        self._fail_structure(file, written, *mismatch)
                    self._compare_pixels(file, written, progress)
        finally:
            if self._comparison:
                self._comparison.close()
            self._comparison = None

    def _differences(
        self,
        file: Path | BinaryIO,
        written: Written,
        indexes: list[int],
        progress: Progress,
        *,
        always: bool = False,
    ) -> Iterator[Difference]:
        from outlade.casefile.pixels import Comparison

        self._comparison = self._comparison or Comparison()
        for done, index in enumerate(indexes):
            progress("check", done, len(indexes))
            page = written.expected.pages[index]
            source = _source_of(written, index).readable
            if found := self._comparison.compare(file, index, source, page, always=always):
                yield found

    def _compare_pixels(self, file: Path | BinaryIO, written: Written, progress: Progress) -> None:
        every = self.check.method == "pixels"
        pages = written.expected.pages
        repaired = {page.source for page in pages if page.was_repaired}
        doubtful = {source for source in repaired if _can_be_drawn(written.sources[source])}
        wanted = [
            index
            for index, page in enumerate(pages)
            if (every or page.needs_pixels or page.source in doubtful)
            and written.sources[page.source]
        ]
        if not wanted:
            return
        from outlade.casefile import pixels

        self.rendered += len(wanted)
        self.renderer = pixels.RENDERER
        refused = []
        for difference in self._differences(file, written, wanted, progress):
            number = written.numbers[difference.index]
            if number in self.check.accepted:
                entry = {"page": number, "file": written.name, "region": difference.region}
                self.accepted.append({**entry, "reason": one_line(self.check.reason)})
            else:
                refused.append(difference)
            if len(refused) == _DIFFERENCES_KEPT:
                break
        if refused:
            numbers = [written.numbers[difference.index] for difference in refused]
            accept = " ".join(f"--accept-difference {number}" for number in numbers)
            raise CheckError(
                "pixels_differ",
                f"Page {', '.join(map(str, numbers))} would not look as it does in "
                f"{_source_of(written, refused[0].index).name}.{self._keep(written, refused)}",
                f"Look at both pictures. If it is harmless, add {accept} --reason TEXT.",
            )

    def _fail_structure(
        self, file: Path | BinaryIO, written: Written, index: int | None, what: str
    ) -> None:
        where, kept = written.name, ""
        if index is not None:
            where = f"Page {index + 1} of {written.name}"
            if self.check.evidence and written.sources[written.expected.pages[index].source]:
                found = list(
                    self._differences(file, written, [index], lambda *_: None, always=True)
                )
                kept = self._keep(written, found)
        raise CheckError(
            "output_differs",
            f"{where} does not agree with its input in its {what}.{kept}",
            "Nothing was published. Print that input to a new PDF, and report this as a fault.",
        )

    def _keep(self, written: Written, differences: list[Difference]) -> str:
        """Leave a person all that it takes to judge, and say where."""
        if self.check.evidence is None:
            return ""
        from outlade.casefile.pixels import RENDERER

        folder = _new_folder(self.check.evidence)
        names, copies, entries = UniqueNames(), {}, []
        for difference in differences:
            number = written.numbers[difference.index]
            source = _source_of(written, difference.index)
            if source.sha256 not in copies:
                copies[source.sha256] = "inputs/" + names.claim(Path(source.name).stem, "pdf")
                shutil.copyfile(source.path, folder / copies[source.sha256])
            difference.expected.save(folder / f"page-{number}-input.png")
            difference.found.save(folder / f"page-{number}-output.png")
            page = written.expected.pages[difference.index].position + 1
            origin = {"file": copies[source.sha256], "sha256": source.sha256, "page": page}
            entries.append({"page": number, "input": origin, "region": difference.region})
        report = {"file": written.name, "renderer": RENDERER, "differences": entries}
        (folder / "mismatch.json").write_text(json.dumps(report, indent=2), encoding="utf-8")
        return f" The inputs and pictures are in {folder}."

    def to_json(self) -> JsonObject:
        return {
            "method": self.check.method,
            "rendered_pages": self.rendered,
            "renderer": self.renderer,
            "accepted_differences": self.accepted,
        }

    def notices(self) -> Iterator[Notice]:
        for entry in self.accepted:
            words = f"Page {entry['page']} looks different from its source: {entry['reason']}"
            yield Notice("difference_accepted", words)


def _can_be_drawn(source: Pinned | None) -> bool:
    from outlade.casefile.pixels import can_open

    return source is not None and can_open(source.readable)


def _new_folder(wanted: Path) -> Path:
    others = (wanted.with_name(f"{wanted.name}-{number}") for number in count(2))
    folder = wanted if not wanted.exists() else next(f for f in others if not f.exists())
    folder.mkdir(mode=0o700, parents=True)
    (folder / "inputs").mkdir()
    return folder


def _source_of(written: Written, index: int) -> Pinned:
    source = written.sources[written.expected.pages[index].source]
    assert source is not None
    return source


def _first_mismatch(
    file: Path | BinaryIO, expected: Expected, progress: Progress
) -> tuple[int | None, str] | None:
    """The index of the page, if it is on one, and what differs."""
    numbers = list(expected.checksums)
    # qpdf holds over a kilobyte for each object that it has read, until the file is closed.
    step = max(_OBJECTS_AT_ONCE, len(numbers) // _MOST_OPENINGS)
    found: dict[int, int | None] = {}
    try:
        for first in range(0, len(numbers), step):
            with pikepdf.open(file, **_STRICTLY) as pdf:
                for done, number in enumerate(numbers[first : first + step], first):
                    if not done % 1024:
                        progress("check", done, len(numbers))
                    obj = pdf.get_object(number, 0)
                    found[number] = None if obj is None else checksum(*read_object(obj))
                if first + step >= len(numbers):
                    return next(_mismatches(Source(pdf, "The output"), expected, found), None)
    except pikepdf.PdfError:
        pass
    return None, "structure, which cannot be read"


def _mismatches(
    output: Source, expected: Expected, found: dict[int, int | None]
) -> Iterator[tuple[int | None, str]]:
    if output.refs != [page.ref for page in expected.pages]:
        yield None, "number or order of pages"
    tree = tree_entries(dictionary(output.root, "/StructTreeRoot", "/ParentTree"), "/Nums")
    tag_keys = {pikepdf.as_int(key) for key, _ in tree}
    for index, page in enumerate(expected.pages):
        if what := _page_mismatch(output, index, page, found, tag_keys):
            yield index, what
    if found != expected.checksums:
        yield None, "fonts, images or other objects"
    yield from ((None, what) for what in _catalog_mismatches(output, expected))


def _page_mismatch(
    output: Source,
    index: int,
    expected: ExpectedPage,
    checksums: dict[int, int | None],
    tag_keys: set[int | None],
) -> str | None:
    page = output.pages[index]
    if geometry_of(page) != expected.geometry:
        return "size or rotation"
    content = [checksums.get(stream.objgen[0]) for stream in output.contents[index]]
    # Each time that a page is drawn over, it gains one stream at either end.
    added = (len(content) - len(expected.content)) // 2
    if content[added : len(content) - added] != expected.content:
        return "content"
    annotations = output.annotations.get(index, [])
    if [annotation_facts(item, bytes) for item in annotations] != expected.annotations:
        return "annotations, links or form values"
    if expected.is_tagged and page.get_int("/StructParents") not in tag_keys:
        return "tags"
    return None


def _catalog_mismatches(output: Source, expected: Expected) -> Iterator[str]:
    if expected.labels and output.labels != expected.labels:
        yield "page labels"
    if sum(1 for _ in walk_outline(output.root, set())) != expected.bookmark_count:
        yield "bookmarks"
    named = output.named_destinations.items()
    if {name: ref_of(value[0]) for name, value in named} != expected.destinations:
        yield "named destinations"
    attached = tree_entries(dictionary(output.root, "/Names", "/EmbeddedFiles"), "/Names")
    if {bytes(key): ref_of(value) for key, value in attached} != expected.attachments:
        yield "attachments"
    if hidden_layers(output.root) != expected.hidden_layers:
        yield "hidden layers"
