"""Pages as pictures. They are drawn in a child, held in memory for a while, and never stored."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from outlade.casefile.origins import no_such_page
from outlade.service import children, console_children
from outlade.service.callers import Caller
from outlade.service.documents import fetch_document, find_documents
from outlade.service.downloads import audit_viewing, open_file
from outlade.service.previews import Preview
from outlade.service.refusals import not_found
from outlade.service.runtime import Service
from outlade.service.scratch import scratch_folder

SMALL, LARGE = 240, 1100
"""Widths in pixels."""
AGE_SECONDS = 300
_GENERATION_BYTES = 32 << 20

_Key = tuple[str, str, int, int]
"""The tenant's id, the file's SHA-256, the page and the width."""


class _Pdf(NamedTuple):
    subject: str
    """The id of its upload or job."""
    name: str
    sha256: str
    fetch: Callable[[Path], Path]


class RecentPictures:
    """Two generations. The older goes whenever the newer is full, or `age` is called."""

    def __init__(self) -> None:
        self._newer: dict[_Key, bytes] = {}
        self._older: dict[_Key, bytes] = {}
        self._bytes = 0

    def get(self, key: _Key) -> bytes | None:
        return self._newer.get(key) or self._older.get(key)

    def put(self, key: _Key, picture: bytes) -> None:
        if self._bytes > _GENERATION_BYTES:
            self.age()
        self._newer[key] = picture
        self._bytes += len(picture)

    def age(self) -> None:
        self._older, self._newer, self._bytes = self._newer, {}, 0


def recent_pictures(service: Service) -> RecentPictures:
    return service.once("recent pictures", RecentPictures)


def document_pictures(
    service: Service, caller: Caller, document_id: str, pages: Sequence[int], width: int
) -> list[bytes]:
    """A PNG for each of these pages of an upload."""
    (row,) = find_documents(service, caller, [document_id])
    name = row.details["name"]
    if past := [page for page in pages if page > row.details["pages"]]:
        raise no_such_page(past[0], row.details["pages"], name)

    def fetch(scratch: Path) -> Path:
        document = fetch_document(service, row, scratch)
        return document.unlocked or document.path

    return _pictures(
        service, caller, _Pdf(row.id, name, row.details["sha256"], fetch), pages, width
    )


def result_pictures(
    service: Service, caller: Caller, job_id: str, name: str, pages: Sequence[int], width: int
) -> list[bytes]:
    """A PNG for each of these pages of a job's PDF, which is first checked against its digest."""
    if not name.lower().endswith(".pdf"):
        raise not_found("PDF in the manifest")
    file = open_file(service, caller, job_id, name)

    def fetch(scratch: Path) -> Path:
        file.copy_to(scratch / "result.pdf")
        return scratch / "result.pdf"

    return _pictures(service, caller, _Pdf(job_id, name, file.sha256, fetch), pages, width)


def preview_pictures(service: Service, caller: Caller, preview: Preview) -> list[bytes]:
    with scratch_folder(service, caller.own_tenant().id) as scratch:
        (scratch / "preview.pdf").write_bytes(preview.data)
        return _in_child(service, console_children.draw_preview, scratch / "preview.pdf", LARGE)


def _pictures(
    service: Service, caller: Caller, pdf: _Pdf, pages: Sequence[int], width: int
) -> list[bytes]:
    """The caller has been found to reach the PDF, which holds for a remembered picture too."""
    tenant_id, recent = caller.own_tenant().id, recent_pictures(service)
    keys = {page: (tenant_id, pdf.sha256, page, width) for page in pages}
    found = {page: picture for page, key in keys.items() if (picture := recent.get(key))}
    if missing := [page for page in pages if page not in found]:
        with scratch_folder(service, tenant_id) as scratch:
            path = pdf.fetch(scratch)
            drawn = _in_child(service, console_children.draw_pages, path, pdf.name, missing, width)
        for page, picture in zip(missing, drawn, strict=True):
            recent.put(keys[page], found.setdefault(page, picture))
    audit_viewing(service, caller, pdf.subject, pdf.name, pages)
    return [found[page] for page in pages]


def _in_child(
    service: Service, draw: Callable[..., list[bytes]], *arguments: object
) -> list[bytes]:
    pool, seconds = service.children("pictures"), service.settings.inspect_seconds
    pictures: list[bytes] = pool.run(children.in_background, draw, *arguments, seconds=seconds)
    return pictures
