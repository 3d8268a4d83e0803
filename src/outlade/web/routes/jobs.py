"""Reading jobs, and cancelling, retrying and holding them."""

from typing import Annotated

import anyio
from fastapi import APIRouter, Query, Response

from outlade.service import jobs, views
from outlade.service.paging import PAGE_SIZE, Page
from outlade.service.requests import HoldRequest, Id
from outlade.service.views import File, Job
from outlade.web.answers import accepted, awaited_job, retry_after
from outlade.web.calls import CurrentCall, KeyedRoute
from outlade.web.parameters import ONLY_ITS_FILTERS, Limit, Position

router = APIRouter(prefix="/v1/jobs", route_class=KeyedRoute, tags=["Jobs"])


@router.get("/{job_id}")
async def get_job(call: CurrentCall, job_id: str, response: Response) -> Job:
    """Each read renews the links to its files."""
    job = await awaited_job(call, job_id)
    if job.finished_at is None:
        response.headers["Retry-After"] = retry_after(job)
    return job


@router.get("", dependencies=ONLY_ITS_FILTERS)
def list_jobs(
    call: CurrentCall,
    state: jobs.State | None = None,
    kind: Annotated[Id | None, Query()] = None,
    cursor: Annotated[Id | None, Query()] = None,
    limit: Limit = PAGE_SIZE,
) -> Page[Job]:
    """Newest first."""
    service, caller = call.service, call.caller
    rows, following = jobs.list_jobs(
        service, caller, state=state, kind=kind, cursor=cursor, limit=limit
    )
    return Page(items=views.describe_jobs(service, caller, rows, call.origin), next=following)


@router.get("/{job_id}/files")
def list_files(
    call: CurrentCall, job_id: str, cursor: Position = None, limit: Limit = PAGE_SIZE
) -> Page[File]:
    service, caller = call.service, call.caller
    return views.list_files(service, caller, job_id, call.origin, cursor=cursor, limit=limit)


@router.get("/{job_id}/manifest")
def get_manifest(
    call: CurrentCall, job_id: str, sha256: Annotated[Id | None, Query()] = None
) -> Response:
    """The DSSE envelope. It outlasts the files. `sha256` names one that a retry superseded."""
    envelope = jobs.read_envelope(call.service, call.caller, job_id, sha256)
    return Response(envelope, media_type="application/json")


@router.post("/{job_id}/cancel")
def cancel_job(call: CurrentCall, job_id: str) -> Job:
    jobs.cancel_job(call.service, call.caller, job_id, call.idempotency_key)
    return views.get_job(call.service, call.caller, job_id, call.origin)


@router.post("/{job_id}/retry", status_code=202, response_model=Job)
async def retry_job(call: CurrentCall, job_id: str) -> Response:
    """Run a failed or cancelled job again, from its snapshot if it has one."""
    arguments = (call.service, call.caller, job_id, call.idempotency_key)
    await anyio.to_thread.run_sync(jobs.retry_job, *arguments)
    return await accepted(call, job_id)


@router.post("/{job_id}/hold")
def hold_job(call: CurrentCall, job_id: str, body: HoldRequest | None = None) -> Job:
    """Place a legal hold, or lift it with `{"hold": false}`."""
    asked = (body or HoldRequest()).model_dump()
    jobs.hold_job(call.service, call.caller, job_id, idempotency_key=call.idempotency_key, **asked)
    return views.get_job(call.service, call.caller, job_id, call.origin)


@router.delete("/{job_id}/hold")
def release_job(call: CurrentCall, job_id: str) -> Job:
    """Lift a legal hold."""
    jobs.hold_job(call.service, call.caller, job_id, hold=False)
    return views.get_job(call.service, call.caller, job_id, call.origin)
