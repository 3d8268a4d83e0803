"""Tenants: their regions, and their erasure."""

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from outlade.service import erasure, failover
from outlade.service.idempotency import note_administration
from outlade.service.requests import Name, Request, Text
from outlade.service.schema import Row
from outlade.service.tenants import ensure_tenant
from outlade.web.calls import Call, CurrentCall, KeyedRoute

router = APIRouter(prefix="/v1", route_class=KeyedRoute, tags=["Tenants"])


class Policy(Request):
    fallback_regions: list[Name] = Field(max_length=100)


class NewTenant(Request):
    name: Name
    region: Name | None = None
    fallback_regions: list[Name] = Field(default_factory=list, max_length=100)


class FailoverRequest(Request):
    region: Name
    reason: Text | None = None


class Tenant(BaseModel):
    name: str
    region: str
    home_region: str
    fallback_regions: list[str]


@router.post("/tenants")
def create_tenant(call: CurrentCall, body: NewTenant) -> Tenant:
    """With its home region. An application key may do this, but names no fallbacks."""
    caller = call.caller
    if caller.role != "application" or body.fallback_regions:
        caller.require_operator()
    _note_key(call, body)
    made = ensure_tenant(call.service, body.name, caller.key_id, body.region, body.fallback_regions)
    return _describe(made)


@router.post("/tenants/{tenant:path}/policy")
def set_region_policy(call: CurrentCall, tenant: str, body: Policy) -> Tenant:
    """Needs an operator key. The regions besides its home in which the tenant's work may run."""
    call.caller.require_operator()
    _note_key(call, body)
    return _describe(failover.set_policy(call.service, call.caller, tenant, body.fallback_regions))


@router.post("/tenants/{tenant:path}/failover")
def fail_over(call: CurrentCall, tenant: str, body: FailoverRequest) -> failover.Failover:
    """Needs an operator key. Sends the tenant's work to a region that its policy allows."""
    call.caller.require_operator()
    _note_key(call, body)
    return failover.fail_over(call.service, call.caller, tenant, body.region, body.reason)


@router.delete("/tenants/{tenant:path}")
async def erase_tenant(call: CurrentCall, tenant: str) -> Response:
    """Needs an operator key. Answers with a signed receipt, once everything is gone."""
    receipt = await call.slowly(erasure.erase_tenant, call.service, call.caller, tenant)
    return Response(receipt, media_type="application/json")


def _note_key(call: Call, body: Request) -> None:
    path = call.request.scope["path"]
    note_administration(call.service, call.caller, call.idempotency_key, path, body)


def _describe(tenant: Row) -> Tenant:
    return Tenant(**tenant._mapping)
