"""`outlade.merge`: PDFs become one bundle, with each page's origin in the manifest."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import get_args

from outlade.casefile.bundle import BundleSettings
from outlade.casefile.inputs import Parent, pin
from outlade.casefile.merging import MergeCapture
from outlade.casefile.numbering import Scheme
from outlade.casefile.origins import LabelFinder, only_page
from outlade.casefile.profiles import Profile, load_profile, read_profile
from outlade.casefile.request import (
    MAX_DOCUMENTS,
    Bates,
    Check,
    Document,
    Numbering,
    check_choice,
    pdf_stem,
)
from outlade.errors import InputError, LimitError, bad_option, file_errors
from outlade.evidence.names import safe_stem
from outlade.evidence.trust import Trust
from outlade.pipeline.case_options import (
    PREVIEW_PAGES,
    asked_check,
    asked_trust,
    listed,
)
from outlade.pipeline.lineage import verified_parent, with_lineage
from outlade.pipeline.signing import load_signing
from outlade.pipeline.stages import Result, make_package
from outlade.pipeline.verify import KeySource
from outlade.progress import Progress, no_progress


@dataclass(frozen=True)
class MergeWork:
    """An amendment takes each setting that is None from its parent, and refuses to change one."""

    documents: Sequence[Document]
    name: str | None = None
    bates: Bates | None = None
    numbering: Numbering | None = None
    index: bool | None = None
    profile: Profile | None = None
    amend: Path | None = None
    after: str | None = None
    passwords: Sequence[str] = field(default=(), repr=False)
    check: Check = field(default_factory=Check)
    trust: Trust | None = None
    """For the packages that pages come from. None trusts this installation's keys."""
    room: int = 0
    """What sealing may add to a PDF, which counts against a size cap."""

    def __post_init__(self) -> None:
        check_choice(self.numbering or "pages", get_args(Numbering), "The numbering")
        if not self.documents:
            raise InputError("no_documents", "There is nothing to merge.", "Name at least one PDF.")
        if len(self.documents) > MAX_DOCUMENTS:
            raise LimitError(
                "too_many_documents",
                f"A bundle can have at most {MAX_DOCUMENTS:,} documents.",
                "Make several volumes of it.",
            )
        if self.after is not None and self.amend is None:
            raise bad_option("--after places pages in an earlier bundle.", "Name it with --amend.")

    def settle(self, scratch: Path, progress: Progress) -> tuple[BundleSettings, Parent | None]:
        """All that can be decided, or refused, before a document is read."""
        if self.amend is None:
            return self._settings(), None
        parent = verified_parent(Path(self.amend), self.trust, scratch, progress, amending=True)
        if self.after is not None:
            records = [record for file in parent.files for record in file.lineage or ()]
            only_page(LabelFinder(records).find(self.after), self.after, "the bundle")
        return self._continuing(parent), parent

    def capture(self, scratch: Path, progress: Progress) -> MergeCapture:
        settings, parent = self.settle(scratch, progress)
        pinned = []
        for number, document in enumerate(self.documents):
            progress("capture", number, len(self.documents))
            pinned.append(pin(document, self.passwords, scratch, number))
        inputs = tuple(zip(self.documents, with_lineage(pinned, self.trust), strict=True))
        return MergeCapture(
            settings=settings,
            inputs=inputs,
            scratch=scratch,
            parent=parent,
            room=self.room,
            depth=self.check,
        )

    def preview(self, scratch: Path) -> bytes:
        """The first two pages, as a PDF that is neither checked nor sealed."""
        with file_errors():
            return self.capture(scratch, no_progress).preview(PREVIEW_PAGES)

    def _settings(self) -> BundleSettings:
        profile = self.profile
        numbering = self.numbering or (profile.numbering if profile else None)
        index = bool(profile and profile.index) if self.index is None else self.index
        name = safe_stem(pdf_stem(self.name or ""), "bundle")
        return BundleSettings(name, Scheme(numbering, self.bates), index, profile)

    def _continuing(self, parent: Parent) -> BundleSettings:
        request = parent.predicate["request"]
        bates = Bates(**request["bates"]) if request["bates"] else None
        profile = Profile.from_json(request["profile"]) if request["profile"] else None
        # A prefix alone restates the parent's numbers, whatever their start and width.
        restated = bates if bates and self.bates == Bates(bates.prefix) else self.bates
        for option, asked, fixed in (
            ("--bates", restated, bates),
            ("--numbering", self.numbering, request["numbering"]),
            ("--index", self.index, request["index"]),
            ("--profile", self.profile and self.profile.name, profile and profile.name),
        ):
            if asked is not None and asked != fixed:
                raise InputError(
                    "amendment_differs",
                    f"An amendment keeps the earlier bundle's numbers, so {option} cannot change.",
                    f"Leave out {option}, or merge all the documents anew.",
                )
        name = safe_stem(pdf_stem(self.name or ""), request["name"])
        scheme = Scheme(request["numbering"], bates)
        return BundleSettings(name, scheme, request["index"], profile, self.after)


def merge(
    documents: Iterable[str | Path | Document] = (),
    out: str | Path | None = None,
    *,
    list_file: str | Path | None = None,
    name: str | None = None,
    bates: str | Bates | None = None,
    numbering: Numbering | None = None,
    index: bool | None = None,
    profile: str | Path | Profile | None = None,
    passwords: str | Iterable[str] = (),
    amend: str | Path | None = None,
    after: str | None = None,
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
    """Merge PDFs, in the order given, into a package in the new folder `out`.

    `bates` is a prefix or a Bates. `profile` is a shipped profile's name or a TOML file.
    `keys` and `fingerprint` say whose packages may be amended, as in `verify`.
    """
    if out is None:
        raise bad_option("A merge needs a folder for its package.", "Name a new one with --out.")
    work = MergeWork(
        requested_documents(documents, list_file),
        name,
        Bates(bates) if isinstance(bates, str) else bates,
        numbering,
        index,
        requested_profile(profile),
        None if amend is None else Path(amend),
        after,
        listed(passwords),
        asked_check(check, accept_differences, reason, out),
        asked_trust(keys, fingerprint),
    )
    signing = load_signing(config)
    work = replace(work, room=signing.pdf_room)
    return make_package(work, out, signing, tenant=tenant, actor=actor, progress=progress)


def requested_documents(
    documents: Iterable[str | Path | Document], list_file: str | Path | None
) -> list[Document]:
    named = [documents] if isinstance(documents, str | Path | Document) else documents
    given = [item if isinstance(item, Document) else Document(Path(item)) for item in named]
    if list_file is None:
        return given
    if given:
        raise bad_option("Files and a list leave the order open.", "Give one or the other.")
    from outlade.pipeline.document_list import read_document_list

    return read_document_list(Path(list_file))


def requested_profile(profile: str | Path | Profile | None) -> Profile | None:
    if profile is None or isinstance(profile, Profile):
        return profile
    is_file = isinstance(profile, Path) or profile.lower().endswith(".toml")
    return read_profile(Path(profile)) if is_file else load_profile(str(profile))
