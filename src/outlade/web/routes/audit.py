"""The audit trail."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query

from outlade.service.audit import AuditEvent, list_events
from outlade.service.paging import PAGE_SIZE, Page
from outlade.service.requests import Id
from outlade.web.calls import CurrentCall, KeyedRoute
from outlade.web.parameters import ONLY_ITS_FILTERS, Limit, Position

router = APIRouter(prefix="/v1", route_class=KeyedRoute, tags=["Audit"])


@router.get("/audit", dependencies=ONLY_ITS_FILTERS)
def list_audit_events(
    call: CurrentCall,
    job: Annotated[Id | None, Query(description="Or an upload's or a snapshot's id.")] = None,
    order: Literal["oldest", "newest"] = "oldest",
    cursor: Position = None,
    limit: Limit = PAGE_SIZE,
) -> Page[AuditEvent]:
    return list_events(
        call.service,
        call.caller,
        subject=job,
        cursor=cursor,
        limit=limit,
        newest_first=order == "newest",
    )
