"""The operator's pages: how the work stands, and the audit trail."""

from dataclasses import replace
from typing import Annotated

from fastapi import Query, Response

from outlade.service import audit
from outlade.service.callers import Caller, Tenant
from outlade.service.ledger import INSTALLATION
from outlade.service.operations.status import read_status
from outlade.service.tenants import get_tenant, list_tenants
from outlade.web.console.visits import CurrentVisit, Visit, console_router
from outlade.web.parameters import Position

router = console_router()

_EVENTS_SHOWN = 50
Word = Annotated[str, Query(max_length=200)]


@router.get("/console/operations")
def operations_page(visit: CurrentVisit, hours: Annotated[int, Query(ge=1, le=24)] = 1) -> Response:
    status = read_status(visit.service, visit.session.operator, hours=hours)
    return visit.render("operations.html", status=status, hours=hours)


@router.get("/console/operations/audit")
def audit_page(
    visit: CurrentVisit, tenant: Word = "", job: Word = "", cursor: Position = None
) -> Response:
    tenant, job = tenant.strip(), job.strip()
    events = audit.list_events(
        visit.service,
        _looking_at(visit, tenant),
        subject=job or None,
        cursor=cursor,
        limit=_EVENTS_SHOWN,
        newest_first=True,
    )
    return visit.render(
        "audit.html",
        events=events,
        tenants=[own.name for own in list_tenants(visit.service)],
        filters={"tenant": tenant, "job": job},
        cursor=cursor,
    )


@router.post("/console/operations/audit/verify")
async def verify_chain(visit: CurrentVisit) -> Response:
    return await visit.call.slowly(_verify_chain, visit)


def _verify_chain(visit: Visit) -> Response:
    tenant = _looking_at(visit, visit.text("tenant") or "").tenant
    chain = tenant.id if tenant else INSTALLATION
    (report,) = audit.verify_chains(visit.service, visit.service.reload_keys(), chain)
    return visit.render("parts/chain.html", report=report)


def _looking_at(visit: Visit, tenant: str) -> Caller:
    operator = visit.session.operator
    if not tenant:
        return operator
    found = get_tenant(visit.service, tenant)
    return replace(operator, tenant=Tenant(found.id, found.name, found.region))
