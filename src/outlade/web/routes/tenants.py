"""Erasing a tenant."""

from fastapi import APIRouter, Response

from outlade.service import erasure
from outlade.web.calls import CurrentCall, KeyedRoute

router = APIRouter(prefix="/v1", route_class=KeyedRoute, tags=["Tenants"])


@router.delete("/tenants/{tenant:path}")
async def erase_tenant(call: CurrentCall, tenant: str) -> Response:
    """Needs an operator key. Answers with a signed receipt, once everything is gone."""
    receipt = await call.slowly(erasure.erase_tenant, call.service, call.caller, tenant)
    return Response(receipt, media_type="application/json")
