"""Uploaded PDFs: inspected in a child, stored as they came, and checked again before each use."""

from pathlib import Path

from pydantic import BaseModel

from outlade.casefile.request import Document as Input
from outlade.errors import LimitError
from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import Notice
from outlade.evidence.output import sha256_of
from outlade.service import artifacts, children
from outlade.service.admission import check_not_paused
from outlade.service.archive import Part
from outlade.service.callers import Caller
from outlade.service.downloads import Download, damaged_file
from outlade.service.idempotency import idempotency_of
from outlade.service.identifiers import new_id, time_text
from outlade.service.ledger import changing
from outlade.service.runtime import Service
from outlade.service.schema import Row

_VERSION = 1
_ORIGINAL = "original.pdf"
_UNLOCKED = "unlocked.pdf"


class Finding(BaseModel):
    """What a person should know of a PDF before filing it."""

    code: str
    pages: list[int]
    message: str


class Document(BaseModel):
    id: str
    name: str
    sha256: str
    size: int
    pages: int
    notices: list[Notice]
    findings: list[Finding] = []
    created_at: str
    expires_at: str


def add_document(
    service: Service,
    caller: Caller,
    upload: Path,
    name: str,
    password: str | None = None,
    idempotency_key: str | None = None,
) -> Document:
    """`upload` lies in a scratch folder, and is used up. The password is not kept."""
    tenant = caller.own_tenant()
    check_not_paused(tenant)
    folder = upload.with_name("document")
    folder.mkdir()
    original = upload.rename(folder / _ORIGINAL)
    details = _inspect(service, original, name, password)
    idempotency = idempotency_of(caller, idempotency_key, "document", name, details["sha256"])
    document_id, size = new_id(), original.stat().st_size
    with (
        artifacts.storing(service, caller, document_id, "upload", folder) as place,
        changing(service, tenant.id) as change,
    ):
        if idempotency and (used := idempotency.claim(change, document_id)):
            document_id = used.subject
        else:
            expires_at = artifacts.keep(change, place, caller.actor, size, details)
            facts = {key: details[key] for key in ("name", "sha256", "pages")}
            change.audit("uploaded", document_id, caller.key_id, caller.actor, bytes=size, **facts)
            return _describe(document_id, size, details, change.now, expires_at)
    return get_document(service, caller, document_id)


def find_documents(service: Service, caller: Caller, ids: list[str]) -> list[Row]:
    return artifacts.find(service, caller, "upload", ids, "document")


def get_document(service: Service, caller: Caller, document_id: str) -> Document:
    (row,) = find_documents(service, caller, [document_id])
    return _describe(row.id, row.size, row.details, row.created_at, row.expires_at)


def _describe(
    document_id: str, size: int, details: JsonObject, created_at: float, expires_at: float
) -> Document:
    times: JsonObject = {"created_at": time_text(created_at), "expires_at": time_text(expires_at)}
    return Document(id=document_id, size=size, **details, **times)


def open_document(service: Service, caller: Caller, document_id: str) -> Download:
    (row,) = find_documents(service, caller, [document_id])
    sha256 = row.details["sha256"]
    part = Part(row.size, name=_ORIGINAL, sha256=sha256)
    return Download(service, caller, row, row.details["name"], sha256, row.size, [part])


def fetch_document(service: Service, row: Row, scratch: Path, **labels: str | None) -> Input:
    """A stored upload as an input of a merge or split, with its `title`, `date` and `section`."""
    digests = row.details["files"]
    folder = service.region(row.region).store.fetch(row.prefix, digests, scratch)
    if any(sha256_of(folder / name) != sha256 for name, sha256 in digests.items()):
        raise damaged_file()
    return Input(
        folder / _ORIGINAL,
        name=row.details["name"],
        source_time=time_text(row.created_at),
        unlocked=folder / _UNLOCKED if _UNLOCKED in digests else None,
        **labels,
    )


def check_pages(service: Service, pages: int) -> None:
    if pages > service.settings.max_pages:
        raise LimitError(
            "too_many_pages",
            f"That is {pages:,} pages; the limit is {service.settings.max_pages:,}.",
            "Send it in parts, or have the operator raise max_pages.",
        )


def _inspect(service: Service, original: Path, name: str, password: str | None) -> JsonObject:
    unlocked = original.with_name(_UNLOCKED)
    found = service.children("uploads").run(
        children.in_background,
        children.inspect_upload,
        original,
        name,
        password,
        unlocked,
        seconds=service.settings.inspect_seconds,
    )
    check_pages(service, found["pages"])
    files = {_ORIGINAL: found["sha256"]}
    if unlocked.exists():
        files[_UNLOCKED] = sha256_of(unlocked)
    return {"version": _VERSION, "name": name, "files": files, **found}
