"""Errors as RFC 9457 problem documents, each with a stable code and a remedy."""

import re
from collections.abc import Mapping, Sequence
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.routing import Match

from outlade.errors import InputError, OutladeError, OutsideError, PassingError
from outlade.service import refusals
from outlade.service.loops import log_fault
from outlade.service.remedies import remedy_of, with_fields

MEDIA_TYPE = "application/problem+json"
_RETRY_SECONDS = "5"
_PROBLEMS_SHOWN = 5
_METHODS = ("GET", "HEAD", "POST", "DELETE")

# The first that fits.
_STATUSES: dict[type[OutladeError], int] = {
    refusals.MalformedError: 400,
    refusals.UnauthenticatedError: 401,
    refusals.ForbiddenError: 403,
    refusals.NotFoundError: 404,
    refusals.ConflictError: 409,
    refusals.GoneError: 410,
    refusals.TooLargeError: 413,
    InputError: 422,
    refusals.OverloadedError: 429,
    PassingError: 503,
    OutsideError: 502,
}


class Problem(BaseModel):
    type: str
    title: str
    status: int
    detail: str
    code: str
    remedy: str


def status_of(error: OutladeError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def problem(
    error: OutladeError, status: int | None = None, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    status, headers = status or status_of(error), dict(headers or {})
    if status == HTTPStatus.UNAUTHORIZED:
        headers["WWW-Authenticate"] = "Bearer"
    if error.retryable:
        headers["Retry-After"] = _RETRY_SECONDS
    body = Problem(
        type=f"urn:outlade:error:{error.code}",
        title=HTTPStatus(status).phrase,
        status=status,
        detail=with_fields(error.message).encode(errors="replace").decode(),
        code=error.code,
        remedy=remedy_of(error),
    )
    return JSONResponse(body.model_dump(), status, headers, MEDIA_TYPE)


def answer_with_problems(app: FastAPI) -> None:
    app.exception_handler(OutladeError)(_our_error)
    app.exception_handler(RequestValidationError)(_invalid_request)
    app.exception_handler(HTTPException)(_no_route)


async def _our_error(request: Request, error: OutladeError) -> JSONResponse:
    if status_of(error) >= HTTPStatus.INTERNAL_SERVER_ERROR:
        log_fault("a request", error)
    return problem(error)


async def _invalid_request(request: Request, error: RequestValidationError) -> JSONResponse:
    shown = error.errors()[:_PROBLEMS_SHOWN]
    found = "; ".join(f"{_field(each['loc'])}: {each['msg']}" for each in shown)
    remedy = "Correct the request; /openapi.json describes every field."
    return problem(InputError("bad_request", f"{found}.", remedy))


def _field(location: Sequence[object]) -> str:
    """Less the names that pydantic gives to the types that a field may have."""
    parts = map(str, location[1:] or location)
    return ".".join(part for part in parts if not re.search(r"\[|constrained-", part))[:200]


async def _no_route(request: Request, error: HTTPException) -> JSONResponse:
    remedy = "Check the method and the path; /openapi.json lists every call."
    refusal = InputError("no_such_call", "The service has no such call.", remedy)
    if error.status_code != HTTPStatus.METHOD_NOT_ALLOWED:
        return problem(refusal, error.status_code)
    # Starlette names only the methods of the first route with this path.
    allowed = [method for method in _METHODS if _is_routed(request, method)]
    return problem(refusal, error.status_code, {"Allow": ", ".join(allowed)})


def _is_routed(request: Request, method: str) -> bool:
    scope = {"type": "http", "method": method, "path": request.scope["path"], "headers": []}
    return any(route.matches(dict(scope))[0] == Match.FULL for route in request.app.routes)
