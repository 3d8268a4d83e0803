"""Batches: a PDF for each row."""

from fastapi import APIRouter, Response

from outlade.service.kinds import batch
from outlade.service.paging import Page
from outlade.service.views import Job
from outlade.web.answers import accepted
from outlade.web.calls import CurrentCall, KeyedRoute

router = APIRouter(prefix="/v1", route_class=KeyedRoute, tags=["Batches"])


@router.post("/batches", status_code=202, response_model=Job)
async def create_batch(call: CurrentCall, body: batch.BatchRequest) -> Response:
    """A PDF for each row of the template's dataset."""
    arguments = (call.service, call.caller, body, call.idempotency_key)
    return await accepted(call, await call.slowly(batch.submit, *arguments))


@router.get("/templates")
async def list_templates(call: CurrentCall) -> Page[batch.Template]:
    """A batch takes the parameters of its template's dataset."""
    return Page(items=batch.list_templates(call.service))
