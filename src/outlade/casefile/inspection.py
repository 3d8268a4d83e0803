"""What one PDF holds that a person should know before filing it, by page."""

import re
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pikepdf

from outlade.casefile.cleaning import clean, describe_pages, found_on, notices, refusal
from outlade.casefile.hidden import remove_hidden
from outlade.casefile.objects import Obj
from outlade.casefile.request import Document, Removable
from outlade.casefile.resources import parse_content
from outlade.casefile.source import Source, digest_pdf, open_source
from outlade.errors import InputError
from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import Notice

_WORDS = {
    "locked": "is locked",
    "signed": "is signed",
    "repaired": "is damaged, and will be repaired",
    "redaction": "has redactions that were marked but not applied",
    "commented": "has comments",
    "hidden": "has content in hidden layers",
    "attached": "has attachments",
    "form": "has form fields",
    "scripted": "has scripts or launch actions",
    "no_text": "is without text (scanned)",
}
_GLYPHS = re.compile(rb"\([^)]|<[0-9a-fA-F]")


@dataclass(frozen=True)
class Finding:
    code: str
    pages: tuple[int, ...]
    """Counted from 1. Empty if it is about the file as a whole."""
    message: str


@dataclass(frozen=True)
class Inspection:
    name: str
    sha256: str | None = None
    pages: int | None = None
    findings: tuple[Finding, ...] = ()
    notices: tuple[Notice, ...] = ()
    """Those that a merge will give for this file by itself."""
    refusal: InputError | None = None
    """Why a merge will fail."""
    unlocked: Path | None = None
    """The copy that opens without a password, if one was needed and asked for."""

    def require(self) -> Inspection:
        if self.refusal:
            raise self.refusal
        return self

    def to_json(self) -> JsonObject:
        error = self.refusal
        return {
            "name": self.name,
            "sha256": self.sha256,
            "pages": self.pages,
            "findings": [{**asdict(f), "pages": list(f.pages)} for f in self.findings],
            "notices": [asdict(notice) for notice in self.notices],
            "refusal": error
            and {"code": error.code, "message": error.message, "remedy": error.remedy},
        }


def inspect_pdf(
    path: str | Path,
    *,
    name: str | None = None,
    passwords: Sequence[str] = (),
    unlocked: Path | None = None,
    remove: Collection[Removable] = (),
) -> Inspection:
    """Nothing that is wrong with the PDF raises; it becomes the refusal.

    If a password opens it, a copy that needs none is written to `unlocked`.
    """
    path = Path(path)
    found = Inspection(Document(path, name).shown_name)
    try:
        found = replace(found, sha256=digest_pdf(path, found.name))
        with open_source(path, found.name, passwords) as source:
            if unlocked and passwords and source.pdf.is_encrypted:
                source.write_unlocked(unlocked)
                found = replace(found, unlocked=unlocked)
            return _examine(source, found, remove)
    except InputError as error:
        locked = (Finding("locked", (), _WORDS["locked"]),) if error.code == "pdf_locked" else ()
        return replace(found, findings=locked, refusal=error)


def _examine(source: Source, found: Inspection, remove: Collection[Removable]) -> Inspection:
    indexes = range(len(source.pages))
    source.require_content(indexes)
    source.findings["no_text"].update(i for i in indexes if not _shows_text(source.pages[i]))
    clean(source, remove)
    if "hidden-layers" not in remove:
        remove_hidden(source)
    # Reading every object brings out the damage that a merge would meet.
    len(source.pdf.objects)
    given = tuple(notices(source, remove))
    findings = []
    for code, words in _WORDS.items():
        if source.findings.get(code):
            pages = found_on(source, code)
            findings.append(
                Finding(code, tuple(i + 1 for i in pages), words + describe_pages(pages))
            )
    return replace(
        found, pages=len(indexes), findings=tuple(findings), notices=given, refusal=refusal(source)
    )


def _shows_text(page: Obj) -> bool:
    if "/Contents" not in page:
        return False
    try:
        return any(
            _GLYPHS.search(pikepdf.unparse_content_stream([instruction]))
            for scope in pikepdf.Page(page).content_scopes(kinds=("page", "form"))
            for instruction in parse_content(scope.content, "Tj TJ ' \"")
        )
    except pikepdf.PdfError, TypeError:
        return False
