"""Inputs that are pinned by their digests, and the earlier packages that they may be part of."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from outlade.casefile.origins import PageRecord
from outlade.casefile.request import Document
from outlade.casefile.source import Source, digest_pdf, open_source
from outlade.errors import PassingError
from outlade.evidence.canonical import JsonObject, format_time


@dataclass(frozen=True)
class Pinned:
    name: str
    path: Path
    sha256: str
    source_time: str | None = None
    unlocked: Path | None = None
    lineage: Sequence[PageRecord] | None = None
    """Where its pages came from, if it is a file of a trusted package."""
    documents: Sequence[JsonObject] = ()
    """That package's documents."""

    @property
    def readable(self) -> Path:
        return self.unlocked or self.path

    @contextmanager
    def open(self) -> Iterator[Source]:
        """What is read in here is what was pinned, or the block ends in an error."""
        with open_source(self.readable, self.name) as source:
            if self.unlocked:
                source.findings["locked"].add(None)
            yield source
        self.require_digest(digest_pdf(self.path, self.name))

    def require_digest(self, sha256: str) -> None:
        if sha256 != self.sha256:
            raise PassingError(
                "input_changed",
                f"{self.name} changed while it was being read.",
                "Wait until it is saved or copied in full, then try again.",
            )

    def entry(self, pages: int) -> JsonObject:
        """As the manifest lists it under `inputs`."""
        return {
            "name": self.name,
            "sha256": self.sha256,
            "media_type": "application/pdf",
            "pages": pages,
            "source_time": self.source_time,
        }


@dataclass(frozen=True)
class Parent:
    """A package that was verified, and is now split or amended."""

    sha256: str
    predicate: JsonObject = field(repr=False)
    files: tuple[Pinned, ...]
    """Its bundle or parts, or just the one to be split."""
    originals: tuple[Pinned, ...] = ()


def pin(document: Document, passwords: Sequence[str], scratch: Path, number: int) -> Pinned:
    """A file that needs one of the passwords is unlocked into `scratch`; no password is kept."""
    path, name = Path(document.path), document.shown_name
    sha256 = digest_pdf(path, name)
    changed = document.source_time or format_time(datetime.fromtimestamp(path.stat().st_mtime, UTC))
    copy = document.unlocked
    if passwords and copy is None:
        with open_source(path, name, passwords) as source:
            if source.pdf.is_encrypted:
                source.write_unlocked(copy := scratch / f"unlocked-{number}.pdf")
    return Pinned(name, path, sha256, changed, copy)
