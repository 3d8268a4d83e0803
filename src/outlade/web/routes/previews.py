"""Previews of exports, merges and splits."""

from typing import Annotated

from fastapi import APIRouter, Body, Response
from pydantic import Discriminator, Tag

from outlade.service.idempotency import note_use
from outlade.service.previews import make_preview
from outlade.service.requests import ExportRequest, MergeRequest, SplitRequest
from outlade.web.answers import A_FILE, file_headers
from outlade.web.calls import CurrentCall, KeyedRoute

router = APIRouter(prefix="/v1", route_class=KeyedRoute, tags=["Previews"])


def _kind(body: object) -> str:
    fields = body if isinstance(body, dict) else {}
    if "documents" in fields:
        return "merge"
    return "split" if "manifest" in fields or "document" in fields else "export"


AnyRequest = Annotated[
    Annotated[ExportRequest, Tag("export")]
    | Annotated[MergeRequest, Tag("merge")]
    | Annotated[SplitRequest, Tag("split")],
    Discriminator(_kind),
]


@router.post("/previews", response_class=Response, responses={200: A_FILE})
async def create_preview(call: CurrentCall, body: Annotated[AnyRequest, Body()]) -> Response:
    """The first two pages of what an export, merge or split would give. Not signed."""
    await call.slowly(note_use, call.service, call.caller, call.idempotency_key, "preview", body)
    preview = await call.beside_children("previews", make_preview, call.service, call.caller, body)
    return Response(preview.data, headers=file_headers(preview.name))
