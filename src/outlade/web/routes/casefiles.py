"""Uploaded documents, merges and splits."""

import anyio
from fastapi import APIRouter, Response

from outlade.service import documents
from outlade.service.kinds import merge, split
from outlade.service.requests import MergeRequest, SplitRequest
from outlade.service.views import Job
from outlade.web.answers import A_DOWNLOAD, accepted, send_download
from outlade.web.calls import CurrentCall, KeyedRoute, text_header
from outlade.web.parameters import FileName
from outlade.web.uploads import received, upload_body

router = APIRouter(prefix="/v1", route_class=KeyedRoute, tags=["Case files"])

_A_PDF = {
    "parameters": [{"name": "Outlade-Pdf-Password", "in": "header", "schema": {"type": "string"}}],
    "requestBody": upload_body("application/pdf"),
}


@router.post("/documents", status_code=201, openapi_extra=_A_PDF)
async def create_document(
    call: CurrentCall, response: Response, name: FileName = None
) -> documents.Document:
    """Upload a PDF, as the body itself or as the part `file` of a form."""
    service, caller = call.service, call.caller
    password = text_header(call.request, "outlade-pdf-password")
    async with received(call) as upload:
        name = name or upload.name or "document.pdf"
        arguments = (service, caller, upload.path, name, password, call.idempotency_key)
        document = await call.beside_children("uploads", documents.add_document, *arguments)
    response.headers["Location"] = f"{call.origin}/v1/documents/{document.id}"
    return document


@router.get("/documents/{document_id}")
def get_document(call: CurrentCall, document_id: str) -> documents.Document:
    return documents.get_document(call.service, call.caller, document_id)


@router.get("/documents/{document_id}/content", response_class=Response, responses=A_DOWNLOAD)
def get_document_content(call: CurrentCall, document_id: str) -> Response:
    """The bytes that were uploaded."""
    return send_download(call, documents.open_document(call.service, call.caller, document_id))


@router.post("/merges", status_code=202, response_model=Job)
async def create_merge(call: CurrentCall, body: MergeRequest) -> Response:
    arguments = (call.service, call.caller, body, call.idempotency_key)
    return await accepted(call, await anyio.to_thread.run_sync(merge.submit, *arguments))


@router.post("/splits", status_code=202, response_model=Job)
async def create_split(call: CurrentCall, body: SplitRequest) -> Response:
    arguments = (call.service, call.caller, body, call.idempotency_key)
    return await accepted(call, await anyio.to_thread.run_sync(split.submit, *arguments))
