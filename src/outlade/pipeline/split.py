"""`outlade.split`: a PDF or a package's bundle becomes parts that hold nothing of each other."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from outlade.casefile.inputs import pin
from outlade.casefile.request import Check, Document, SplitRule, parse_size, pdf_stem
from outlade.casefile.splitting import SplitCapture
from outlade.errors import bad_option, file_errors
from outlade.evidence.names import safe_stem
from outlade.evidence.package import is_package
from outlade.evidence.trust import Trust
from outlade.pipeline.case_options import PREVIEW_PAGES, asked_check, asked_trust, listed
from outlade.pipeline.lineage import verified_parent, with_lineage
from outlade.pipeline.signing import load_signing
from outlade.pipeline.stages import Result, make_package
from outlade.pipeline.verify import KeySource
from outlade.progress import Progress, no_progress


@dataclass(frozen=True)
class SplitWork:
    source: Document | Path
    """A PDF, or the folder or ZIP file of a package."""
    rule: SplitRule
    file: str | None = None
    """Which of a package's parts to split further."""
    name: str | None = None
    passwords: Sequence[str] = field(default=(), repr=False)
    check: Check = field(default_factory=Check)
    trust: Trust | None = None
    """For the package. None trusts this installation's keys."""
    room: int = 0
    """What sealing may add to a PDF, which counts against a size cap."""

    def __post_init__(self) -> None:
        if self.file and isinstance(self.source, Document):
            raise bad_option("--file chooses among a package's parts.", "Leave it out for a PDF.")

    def capture(self, scratch: Path, progress: Progress) -> SplitCapture:
        parent = None
        if isinstance(self.source, Document):
            [pinned] = with_lineage([pin(self.source, self.passwords, scratch, 0)], self.trust)
        else:
            parent = verified_parent(self.source, self.trust, scratch, progress, file=self.file)
            [pinned] = parent.files
        return SplitCapture(
            stem=safe_stem(pdf_stem(self.name or pinned.name), "part"),
            pinned=pinned,
            rule=self.rule,
            parent=parent,
            room=self.room,
            depth=self.check,
        )

    def preview(self, scratch: Path) -> bytes:
        """The first two pages of the first part, as a PDF that is neither checked nor sealed."""
        with file_errors():
            return self.capture(scratch, no_progress).preview(PREVIEW_PAGES)


def split(
    source: str | Path | Document,
    out: str | Path,
    *,
    pages: str | Iterable[str] = (),
    labels: str | Iterable[str] = (),
    by_document: bool = False,
    max_size: str | int | None = None,
    file: str | None = None,
    name: str | None = None,
    passwords: str | Iterable[str] = (),
    check: str = "structure",
    accept_differences: Iterable[int] = (),
    reason: str | None = None,
    keys: KeySource | Iterable[KeySource] = (),
    fingerprint: str | Iterable[str] | None = None,
    config: str | Path | None = None,
    tenant: str | None = None,
    actor: str | None = None,
    progress: Progress = no_progress,
) -> Result:
    """Split a PDF, or a package once it verifies, into a package in the new folder `out`.

    Give one rule. Each range in `pages` (positions) or `labels` (printed numbers) is one part.
    """
    size = None if max_size is None else parse_size(max_size)
    rule = SplitRule(listed(pages), listed(labels), by_document, size)
    if not isinstance(source, Document):
        source = Path(source) if is_package(Path(source)) else Document(Path(source))
    depth = asked_check(check, accept_differences, reason, out)
    signing, trust = load_signing(config), asked_trust(keys, fingerprint)
    work = SplitWork(source, rule, file, name, listed(passwords), depth, trust, signing.pdf_room)
    return make_package(work, out, signing, tenant=tenant, actor=actor, progress=progress)
