"""Links with which an application sends one of its users into the console."""

from fastapi import APIRouter

from outlade.service.idempotency import note_use
from outlade.service.sessions import ConsoleLink, LinkRequest, scoped_link
from outlade.web.calls import CurrentCall, KeyedRoute

router = APIRouter(prefix="/v1", route_class=KeyedRoute, tags=["Console"])


@router.post("/console-links", status_code=201)
async def create_console_link(call: CurrentCall, body: LinkRequest) -> ConsoleLink:
    """It works once, for the tenant and actor of this call, and reaches only what it names."""
    await call.slowly(note_use, call.service, call.caller, call.idempotency_key, "link", body)
    return await call.slowly(scoped_link, call.service, call.caller, body, call.origin)
