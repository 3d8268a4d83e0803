"""Signing in and out, and choosing a tenant."""

import re

from fastapi import Response

from outlade.service import sessions
from outlade.service.refusals import UnauthenticatedError
from outlade.service.tenants import list_tenants
from outlade.web.console.visits import OPEN, CurrentVisit, Visit, console_router

router = console_router()

_OWN_PAGE = re.compile(r"/(export|batches|casefiles|verify|import|operations|jobs(/[0-9a-f-]+)?)")


@router.get("/", tags=[OPEN])
@router.get("/console", tags=[OPEN])
@router.get("/console/", tags=[OPEN])
def home(visit: CurrentVisit) -> Response:
    session = visit.known
    if session is None:
        return visit.render("signin.html")
    if session.tenant:
        return visit.go_to("/jobs" if session.scope and not session.scope.datasets else "/export")
    return visit.go_to("/switch" if session.chooses_tenant else "/operations")


@router.post("/console/sign-in", tags=[OPEN])
def sign_in(visit: CurrentVisit) -> Response:
    returning = _returning(visit)
    try:
        token = sessions.sign_in(visit.service, visit.form.get("key", ""))
    except UnauthenticatedError as error:
        return visit.render("signin.html", 401, error=error, returning=returning)
    return visit.with_cookie(visit.go_to(returning), token)


@router.get(sessions.ENTRANCE, tags=[OPEN])
def entrance(visit: CurrentVisit) -> Response:
    return visit.render("enter.html")


@router.post(sessions.ENTRANCE, tags=[OPEN])
def enter(visit: CurrentVisit) -> Response:
    token, job_id = sessions.redeem(visit.service, visit.form.get("token", ""))
    return visit.with_cookie(visit.go_to(f"/jobs/{job_id}" if job_id else ""), token)


@router.post("/console/sign-out")
def sign_out(visit: CurrentVisit) -> Response:
    sessions.sign_out(visit.service, visit.token, visit.session)
    return visit.with_cookie(visit.go_to(""), None)


@router.get("/console/switch")
def switch_page(visit: CurrentVisit, returning: str = "") -> Response:
    session = visit.session
    if session.scope or session.role == "operator":
        return visit.go_to("")
    tenants = list_tenants(visit.service) if session.operates else []
    names = [tenant.name for tenant in tenants if tenant.state == "live"]
    return visit.render("switch.html", tenants=names, returning=returning)


@router.post("/console/switch")
def switch(visit: CurrentVisit) -> Response:
    tenant, actor = visit.text("tenant") or "", visit.text("actor")
    token = sessions.switch(visit.service, visit.token, visit.session, tenant, actor)
    return visit.with_cookie(visit.go_to(_returning(visit)), token)


def _returning(visit: Visit) -> str:
    """The page that the visitor first asked for, if it is one of ours."""
    page = visit.form.get("returning", "")
    return page if _OWN_PAGE.fullmatch(page) else ""
