"""The OpenAPI document: what FastAPI derives, with the headers and errors that all calls share."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from outlade.web.problems import MEDIA_TYPE, Problem

OPEN = "No key"
"""The tag of the calls that need none."""

_NAME = {"type": "string", "minLength": 1, "maxLength": 200}


def _header(name: str, description: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"name": name, "in": "header", "description": description, "schema": schema}


_CALLER = [
    _header("Outlade-Tenant", "Required with an application key.", _NAME),
    _header("Outlade-Actor", "The person. The call then reaches only their jobs.", _NAME),
    _header("Outlade-Region", "A region that the tenant's policy allows.", _NAME),
    _header("Prefer", "`respond-async` forces a job; `wait=N` waits for it.", {"type": "string"}),
]
_IDEMPOTENCY = _header("Idempotency-Key", "Makes a repeat safe.", {**_NAME, "maxLength": 255})
_PROBLEM = {
    "description": "An RFC 9457 problem, with a stable `code` and a `remedy`.",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


def describe(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(
        title=app.title, version=app.version, summary=app.summary, routes=app.routes
    )
    components = document["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    components["schemas"]["Problem"] = Problem.model_json_schema()
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    for calls in document["paths"].values():
        for method, call in calls.items():
            call["responses"].pop("422", None)
            call["responses"] |= {"4XX": _PROBLEM, "5XX": _PROBLEM}
            if OPEN not in call.get("tags", ()):
                shared = [*_CALLER, _IDEMPOTENCY] if method == "post" else _CALLER
                call["parameters"] = [*call.get("parameters", ()), *shared]
                call["security"] = [{"key": []}]
    return document
