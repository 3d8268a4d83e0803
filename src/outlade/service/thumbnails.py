"""Pages as pictures. They are drawn in a child for each request, and never stored."""

from collections.abc import Callable, Sequence
from pathlib import Path

from outlade.casefile.origins import no_such_page
from outlade.service import children, console_children
from outlade.service.callers import Caller
from outlade.service.documents import fetch_document, find_documents
from outlade.service.downloads import open_file
from outlade.service.ledger import changing
from outlade.service.previews import Preview
from outlade.service.refusals import not_found
from outlade.service.runtime import Service
from outlade.service.scratch import scratch_folder

SMALL, LARGE = 240, 1100
"""Widths in pixels."""


def document_pictures(
    service: Service, caller: Caller, document_id: str, pages: Sequence[int], width: int
) -> list[bytes]:
    """A PNG for each of these pages of an upload."""
    (row,) = find_documents(service, caller, [document_id])
    name = row.details["name"]
    if past := [page for page in pages if page > row.details["pages"]]:
        raise no_such_page(past[0], row.details["pages"], name)
    with scratch_folder(service, row.tenant_id) as scratch:
        document = fetch_document(service, row, scratch)
        pictures = _draw(service, document.unlocked or document.path, name, pages, width)
    _audit(service, caller, row.id, name, pages)
    return pictures


def result_pictures(
    service: Service, caller: Caller, job_id: str, name: str, pages: Sequence[int], width: int
) -> list[bytes]:
    """A PNG for each of these pages of a job's PDF, which is first checked against its digest."""
    if not name.lower().endswith(".pdf"):
        raise not_found("PDF in the manifest")
    file = open_file(service, caller, job_id, name)
    with scratch_folder(service, caller.own_tenant().id) as scratch:
        file.copy_to(scratch / "result.pdf")
        pictures = _draw(service, scratch / "result.pdf", name, pages, width)
    _audit(service, caller, job_id, name, pages)
    return pictures


def preview_pictures(service: Service, caller: Caller, preview: Preview) -> list[bytes]:
    with scratch_folder(service, caller.own_tenant().id) as scratch:
        (scratch / "preview.pdf").write_bytes(preview.data)
        return _in_child(service, console_children.draw_preview, scratch / "preview.pdf", LARGE)


def _draw(service: Service, path: Path, name: str, pages: Sequence[int], width: int) -> list[bytes]:
    return _in_child(service, console_children.draw_pages, path, name, list(pages), width)


def _in_child(
    service: Service, draw: Callable[..., list[bytes]], *arguments: object
) -> list[bytes]:
    pool, seconds = service.children("pictures"), service.settings.inspect_seconds
    pictures: list[bytes] = pool.run(children.in_background, draw, *arguments, seconds=seconds)
    return pictures


def _audit(service: Service, caller: Caller, subject: str, name: str, pages: Sequence[int]) -> None:
    """A picture of a page gives away as much as the page."""
    with changing(service, caller.own_tenant().id) as change:
        shown = [pages[0], pages[-1]]
        change.audit("viewed", subject, caller.key_id, caller.actor, name=name, pages=shown)
