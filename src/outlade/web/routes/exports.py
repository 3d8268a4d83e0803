"""Datasets, estimates and exports."""

from fastapi import APIRouter, Response

from outlade.service import datasets
from outlade.service.downloads import open_inline
from outlade.service.idempotency import note_use
from outlade.service.inline import Answer
from outlade.service.kinds import export
from outlade.service.paging import Page
from outlade.service.requests import ExportRequest
from outlade.service.views import Job
from outlade.web.answers import A_FILE, accepted, send_download, send_inline
from outlade.web.calls import Call, CurrentCall, KeyedRoute

router = APIRouter(prefix="/v1", route_class=KeyedRoute, tags=["Exports"])


@router.post("/exports", response_class=Response, responses={200: A_FILE, 202: {"model": Job}})
async def create_export(call: CurrentCall, body: ExportRequest) -> Response:
    """A small export is answered with its file; any other becomes a job."""
    outcome = await call.slowly(_submit, call, body)
    return await accepted(call, outcome) if isinstance(outcome, str) else outcome


def _submit(call: Call, body: ExportRequest) -> Response | str:
    service, caller = call.service, call.caller
    outcome = export.submit(service, caller, body, call.idempotency_key, as_job=call.prefers_job)
    if isinstance(outcome, Answer):
        return send_inline(outcome)
    if call.idempotency_key and (replay := open_inline(service, caller, outcome)):
        response = send_download(call, replay)
        response.headers["Outlade-Job"] = outcome
        return response
    return outcome


@router.post("/estimates")
async def create_estimate(call: CurrentCall, body: ExportRequest) -> export.Estimate:
    """An export's rows and bytes, and which way it would go."""
    await call.slowly(note_use, call.service, call.caller, call.idempotency_key, "estimate", body)
    return await call.slowly(export.estimate, call.service, call.caller, body)


@router.get("/datasets")
async def list_datasets(call: CurrentCall) -> Page[datasets.Dataset]:
    return Page(items=datasets.list_datasets(call.service, call.caller))


@router.get("/datasets/{name}")
async def get_dataset(call: CurrentCall, name: str) -> datasets.DescribedDataset:
    """A dataset with its columns."""
    return await call.slowly(datasets.describe_dataset, call.service, call.caller, name)
