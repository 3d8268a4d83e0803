"""Alerts, status and metrics."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.routing import APIRoute

from outlade.service.operations import alerts, metrics, status
from outlade.service.paging import PAGE_SIZE, Page
from outlade.service.requests import Id
from outlade.web.calls import CurrentCall, KeyedRoute
from outlade.web.description import OPEN
from outlade.web.parameters import ONLY_ITS_FILTERS, Limit

router = APIRouter(route_class=KeyedRoute)


@router.get("/v1/alerts", tags=["Operations"], dependencies=ONLY_ITS_FILTERS)
def list_alerts(
    call: CurrentCall,
    state: alerts.State = "open",
    cursor: Annotated[Id | None, Query()] = None,
    limit: Limit = PAGE_SIZE,
) -> Page[alerts.Alert]:
    """Needs an operator key. Newest first."""
    return alerts.list_alerts(call.service, call.caller, state=state, cursor=cursor, limit=limit)


@router.get("/v1/status", tags=["Operations"])
def get_status(
    call: CurrentCall, hours: Annotated[float, Query(gt=0, le=status.MOST_HOURS)] = 1
) -> status.Status:
    """Needs an operator key. Backlog, ETAs, alerts, and the percentiles of the last `hours`."""
    return status.read_status(call.service, call.caller, hours)


def get_metrics(request: Request) -> Response:
    """For Prometheus."""
    page = metrics.render_metrics(request.app.state.service)
    return Response(page, media_type=metrics.MEDIA_TYPE)


router.add_api_route(
    "/metrics",
    get_metrics,
    tags=[OPEN],
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
    route_class_override=APIRoute,
)
