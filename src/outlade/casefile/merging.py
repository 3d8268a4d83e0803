"""A merge, from its pinned inputs to its files and what the manifest says of them."""

import io
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from outlade.casefile.bundle import Bundle, BundleSettings
from outlade.casefile.capture import LIBRARIES, CaseFileCapture
from outlade.casefile.check import Written
from outlade.casefile.cleaning import clean
from outlade.casefile.inputs import Parent, Pinned
from outlade.casefile.origins import describe_file
from outlade.casefile.parts import Cutter, capped
from outlade.casefile.prepared import Prepared
from outlade.casefile.request import Document, pdf_stem
from outlade.evidence.manifest import Contents, FileRecord, Notice
from outlade.evidence.names import UniqueNames
from outlade.evidence.output import FolderOutput, Output
from outlade.progress import Progress, no_progress

ORIGINALS = "originals/"


@dataclass(kw_only=True)
class MergeCapture(CaseFileCapture):
    settings: BundleSettings
    inputs: tuple[tuple[Document, Pinned], ...]
    scratch: Path
    parent: Parent | None = None
    room: int = 0

    def render(self, output: Output, progress: Progress) -> Contents:
        self._start()
        bundle = Bundle(self.settings, self.inputs, self.parent, progress)
        profile = self.settings.profile
        if profile and profile.max_size:
            files = self._write_capped(bundle, output, profile.max_size, progress)
        else:
            file, written = self._write(bundle, output)
            files, self._written = [file], [written]
        new = bundle.documents[-len(self.inputs) :]
        inputs = [p.entry(d["pages"]) for (_, p), d in zip(self.inputs, new, strict=True)]
        return Contents(
            "merge",
            self.settings.to_json(),
            (*files, *self._keep_originals(bundle, output)),
            inputs=(*(self.parent.predicate["inputs"] if self.parent else ()), *inputs),
            notices=tuple(bundle.notices),
            parent=self.parent.sha256 if self.parent else None,
            renderer={**LIBRARIES, **bundle.renderer},
            details={"documents": bundle.documents},
        )

    def preview(self, pages: int) -> bytes:
        stream = io.BytesIO()
        Bundle(self.settings, self.inputs, self.parent, no_progress).write(stream.write, pages)
        return stream.getvalue()

    def _write(self, bundle: Bundle, output: Output) -> tuple[FileRecord, Written]:
        with output.create(name := f"{self.settings.name}.pdf") as file:
            expected = bundle.write(file.write)
        written = Written(name, expected, bundle.sources, range(1, len(expected.pages) + 1))
        return file.record(**describe_file(bundle.records)), written

    def _write_capped(
        self, bundle: Bundle, output: Output, max_size: int, progress: Progress
    ) -> list[FileRecord]:
        """A bundle over the cap is checked whole, and then published in parts."""
        draft = FolderOutput(self.scratch / "whole")
        draft.folder.mkdir(exist_ok=True)
        file, written = self._write(bundle, draft)
        whole = Pinned(file.name, draft.folder / file.name, file.sha256)
        if file.size + self.room <= max_size:
            self._written = [written]
            return [capped(_copy(whole, output, file.name, file.details), max_size, self.room)]
        self._checker.run(draft, [written], progress)
        with whole.open() as source:
            clean(source)
            cutter = Cutter(whole, Prepared(source), bundle.records, bundle.documents)
            parts = list(cutter.within(max_size - self.room, progress))
            files = cutter.write_all(output, self.settings.name, parts, progress)
        self._written = cutter.written
        words = f"The bundle is over {max_size:,} bytes, so it comes in {len(files):,} parts."
        bundle.notices += [Notice("split_by_size", words), *cutter.notices]
        return [capped(part, max_size, self.room) for part in files]

    def _keep_originals(self, bundle: Bundle, output: Output) -> Iterator[FileRecord]:
        """A signature holds only in the very bytes that were signed."""
        earlier = self.parent.originals if self.parent else ()
        signed = [*earlier, *(self.inputs[file][1] for file in bundle.signed)]
        names, kept = UniqueNames(), set()
        for pinned in signed:
            if pinned.sha256 not in kept:
                kept.add(pinned.sha256)
                name = names.claim(pdf_stem(pinned.name.removeprefix(ORIGINALS)), "pdf")
                yield _copy(pinned, output, ORIGINALS + name, {})


def _copy(pinned: Pinned, output: Output, name: str, details: dict[str, object]) -> FileRecord:
    with pinned.path.open("rb") as original, output.create(name) as file:
        shutil.copyfileobj(original, file)
    record = file.record(**details)
    pinned.require_digest(record.sha256)
    return record
