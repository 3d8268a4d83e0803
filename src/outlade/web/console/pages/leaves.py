"""Leafing through a PDF, a job's or an upload's: where each page came from, and splitting."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Query, Response

from outlade.casefile.origins import PageRecord, no_such_page, read_file
from outlade.errors import InputError
from outlade.evidence.canonical import JsonObject
from outlade.pipeline.trace import trace_in
from outlade.service import documents, downloads, history, thumbnails
from outlade.service.kinds import split
from outlade.service.refusals import not_found
from outlade.service.requests import SplitRequest
from outlade.web.console.visits import CurrentVisit, Visit, checked, console_router

router = console_router()

_SHEET = 24
"""Pages drawn for one request."""
PageNumber = Annotated[int, Query(ge=1, le=10**9)]


@dataclass(frozen=True)
class _Pdf:
    name: str
    pages: int
    query: str
    """Names it in the addresses of this module."""
    draw: Callable[[Sequence[int], int], list[bytes]]
    split_source: dict[str, str] | None
    job_id: str | None = None
    predicate: JsonObject | None = None
    details: JsonObject | None = None


@router.get("/console/pages")
def pages_page(visit: CurrentVisit) -> Response:
    return visit.render("pages.html", pdf=_named_pdf(visit))


@router.get("/console/pages/sheet")
async def sheet(visit: CurrentVisit, first: PageNumber = 1) -> Response:
    return await visit.in_turn(_sheet, visit, first)


@router.get("/console/pages/origin")
async def origin(visit: CurrentVisit, page: PageNumber) -> Response:
    return await visit.in_turn(_origin, visit, page)


@router.post("/console/split")
def start_split(visit: CurrentVisit) -> Response:
    rule = visit.text("rule") or "pages"
    asked: dict[str, Any] = {"by_document": True}
    if rule != "by_document":
        if (text := visit.text(rule)) is None:
            raise InputError("nothing_chosen", "No pages are chosen.", "Tick or type some.")
        parts = [part.strip() for part in text.split(",")] if "apart" in visit.form else [text]
        asked = {"max_size": f"{text}MB"} if rule == "megabytes" else {rule: parts}
    source = {name: visit.text(name) for name in ("manifest", "file", "document", "name")}
    request = checked(SplitRequest, **(asked | source))
    return visit.go_to(f"/jobs/{split.submit(visit.service, visit.caller, request)}")


def _sheet(visit: Visit, first: int) -> Response:
    pdf = _named_pdf(visit, first)
    pages = range(first, min(first + _SHEET, pdf.pages + 1))
    labels = [""] * len(pages)
    if pdf.details and "origins" in pdf.details:
        records = read_file(pdf.details)[first - 1 : pages[-1]]
        labels = [_printed(record, page) for page, record in zip(pages, records, strict=True)]
    leaves = zip(pages, labels, pdf.draw(pages, thumbnails.SMALL), strict=True)
    return visit.render("parts/sheet.html", pdf=pdf, leaves=leaves, following=pages.stop)


def _printed(record: PageRecord, position: int) -> str:
    """The numbers on a page, less one that only repeats its position."""
    numbers = dict.fromkeys(str(label) for label in (record.label, record.bates) if label)
    return " ".join(text for text in numbers if text != str(position))


def _origin(visit: Visit, page: int) -> Response:
    pdf = _named_pdf(visit, page)
    found = trace_in(pdf.predicate, file=pdf.name, page=page) if pdf.predicate else None
    (picture,) = pdf.draw([page], thumbnails.LARGE)
    return visit.render("parts/origin.html", pdf=pdf, page=page, found=found, picture=picture)


def _named_pdf(visit: Visit, page: int = 1) -> _Pdf:
    named = visit.request.query_params
    if "document" in named:
        pdf = _upload(visit, named["document"])
    else:
        pdf = _result(visit, named.get("job", ""), named.get("file", ""))
    if page > pdf.pages:
        raise no_such_page(page, pdf.pages, pdf.name)
    return pdf


def _upload(visit: Visit, document_id: str) -> _Pdf:
    service, caller, source = visit.service, visit.caller, {"document": document_id}
    document = documents.get_document(service, caller, document_id)
    draw = partial(thumbnails.document_pictures, service, caller, document_id)
    return _Pdf(document.name, document.pages, urlencode(source), draw, source)


def _result(visit: Visit, job_id: str, name: str) -> _Pdf:
    service, caller = visit.service, visit.caller
    downloads.open_file(service, caller, job_id, name)  # Refuses one that has expired.
    manifest, signer = history.read_manifest(service, caller, job_id)
    if signer is None:
        raise downloads.damaged_file()
    predicate = manifest.predicate
    details: JsonObject = next((file for file in predicate["files"] if file["name"] == name), {})
    if "pages" not in details:
        raise not_found("PDF in the manifest")
    return _Pdf(
        name,
        details["pages"],
        urlencode({"job": job_id, "file": name}),
        partial(thumbnails.result_pictures, service, caller, job_id, name),
        {"manifest": manifest.sha256, "file": name} if "origins" in details else None,
        job_id,
        predicate,
        details,
    )
