"""Cuts one open source into parts, each with what belongs to its pages and nothing else."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from outlade.casefile.assembly import Assembly
from outlade.casefile.check import Written
from outlade.casefile.facts import Expected
from outlade.casefile.inputs import Pinned
from outlade.casefile.origins import PageRecord, describe_file
from outlade.casefile.prepared import Prepared
from outlade.casefile.ranges import by_size
from outlade.casefile.share import Selection
from outlade.errors import CheckError
from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import FileRecord, Notice
from outlade.evidence.output import Output
from outlade.progress import Progress


class Cutter:
    def __init__(
        self,
        pinned: Pinned,
        prepared: Prepared,
        records: Sequence[PageRecord],
        documents: Sequence[JsonObject],
    ) -> None:
        self._pinned = pinned
        self._prepared = prepared
        self._records = records
        self._documents = documents
        self.notices: list[Notice] = []
        self.written: list[Written] = []

    def whole_documents(self, part: Sequence[int]) -> set[int]:
        held = Counter(self._records[index].origin.document for index in part)
        return {d for d, n in held.items() if d is not None and n == self._documents[d]["pages"]}

    def _selection(self, part: Sequence[int]) -> Selection:
        if len(part) == len(self._records):
            return Selection(part)
        whole = self.whole_documents(part)
        pages = {index for index in part if self._records[index].origin.document in whole}
        attached = {key for document in whole for key in self._documents[document]["attachments"]}
        return Selection(part, partial=True, whole=pages, attachments=attached)

    def assemble(
        self, write: Callable[[bytes], object], part: Sequence[int]
    ) -> tuple[Expected, list[Notice]]:
        assembly = Assembly(write)
        assembly.add(self._prepared, assembly.begin(self._prepared, self._selection(part)))
        labels = [self._records[index].label for index in part]
        identity = b"%b %d %d %d" % (self._pinned.sha256.encode(), part[0], part[-1], len(part))
        return assembly.finish(assembly.pages[0], labels, identity), assembly.notices

    def within(self, cap: int, progress: Progress) -> Iterator[range]:
        """The fewest runs of pages whose real files are at most `cap` bytes each."""
        count, source = len(self._records), self._prepared.source
        # Or a part's size would depend on which parts were measured before it.
        for index, page in enumerate(source.pages):
            self._prepared.pruner.prune(page, source.annotations.get(index, ()))

        def measure(part: range) -> int:
            progress("render", part.start, count)
            sizes: list[int] = []
            self.assemble(lambda data: sizes.append(len(data)), part)
            return sum(sizes)

        guess = count * cap // self._pinned.readable.stat().st_size
        return by_size(count, cap, measure, guess, self._pinned.name)

    def write_all(
        self,
        output: Output,
        stem: str,
        parts: Sequence[Sequence[int]],
        progress: Progress,
        renumber: dict[int, int] | None = None,
    ) -> list[FileRecord]:
        """`renumber` maps each document to its place in the new manifest."""
        width = max(len(str(len(parts))), 3)
        files = []
        for number, part in enumerate(parts, 1):
            progress("render", number - 1, len(parts))
            with output.create(name := f"{stem}-{number:0{width}}.pdf") as file:
                expected, notices = self.assemble(file.write, part)
            self.notices += notices
            self.written.append(Written(name, expected, [self._pinned], [i + 1 for i in part]))
            records = [_renumbered(self._records[index], renumber) for index in part]
            ends = (records[0].label, records[-1].label)
            span = {"pages": [part[0] + 1, part[-1] + 1], "labels": list(map(str, ends))}
            files.append(file.record(**describe_file(records), range=span))
        self._notice_attachments(parts)
        return files

    def _notice_attachments(self, parts: Sequence[Sequence[int]]) -> None:
        touched = {self._records[index].origin.document for part in parts for index in part}
        cut = touched - {None}.union(*map(self.whole_documents, parts))
        if any(
            self._documents[document]["attachments"] for document in cut if document is not None
        ):
            words = "a document was cut, so its attachments are in no part"
            self.notices.append(Notice("attachments_withheld", f"{self._pinned.name}: {words}."))


def _renumbered(record: PageRecord, renumber: dict[int, int] | None) -> PageRecord:
    document = record.origin.document
    if renumber is None or document is None or renumber[document] == document:
        return record
    return record._replace(origin=record.origin._replace(document=renumber[document]))


def capped(file: FileRecord, max_size: int, room: int) -> FileRecord:
    """Sealing holds a file to the `max_size` in its details."""
    if file.size + room > max_size:
        raise CheckError(
            "output_differs",
            f"{file.name} came out larger than it was measured.",
            "Nothing was published. Report this as a fault.",
        )
    return replace(file, details={**file.details, "max_size": max_size})
