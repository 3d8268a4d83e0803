"""Approving a job's files, and reading the approvals."""

from typing import Annotated

from fastapi import APIRouter, Path, Response

from outlade.service import approvals
from outlade.service.approvals import Approval, ApprovalRequest
from outlade.service.paging import PAGE_SIZE, Page
from outlade.web.calls import CurrentCall, KeyedRoute
from outlade.web.parameters import Limit, Position

router = APIRouter(prefix="/v1/jobs/{job_id}/approvals", route_class=KeyedRoute, tags=["Approvals"])


@router.post("", status_code=201)
def create_approval(
    call: CurrentCall, job_id: str, body: ApprovalRequest, response: Response
) -> Approval:
    """Record that a person approved exactly the bytes with this SHA-256."""
    approval = approvals.approve(call.service, call.caller, job_id, body, call.idempotency_key)
    response.headers["Location"] = f"{call.origin}/v1/jobs/{job_id}/approvals/{approval.id}"
    return approval


@router.get("")
def list_approvals(
    call: CurrentCall, job_id: str, cursor: Position = None, limit: Limit = PAGE_SIZE
) -> Page[Approval]:
    """Oldest first."""
    return approvals.list_approvals(call.service, call.caller, job_id, cursor=cursor, limit=limit)


@router.get("/{number}")
def get_approval(
    call: CurrentCall, job_id: str, number: Annotated[int, Path(ge=1, lt=2**31)]
) -> Response:
    """The DSSE envelope. It outlasts the files."""
    envelope = approvals.read_approval(call.service, call.caller, job_id, number)
    return Response(envelope, media_type="application/json")
