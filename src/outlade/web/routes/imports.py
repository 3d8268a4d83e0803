"""Importing a spreadsheet."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from outlade.errors import InputError
from outlade.intake.request import REJECTED
from outlade.intake.schema import bad_schema
from outlade.service.jobs import find_job
from outlade.service.kinds import imports
from outlade.service.refusals import MalformedError
from outlade.service.scratch import scratch_folder
from outlade.service.views import File, Job, get_job
from outlade.web.answers import accepted
from outlade.web.calls import Call, CurrentCall, KeyedRoute

router = APIRouter(prefix="/v1", route_class=KeyedRoute, tags=["Imports"])

_A_SPREADSHEET = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    },
}


class ImportQuery(imports.ImportOptions):
    schema_text: str | None = Field(None, alias="schema", description="A Table Schema, as JSON.")
    deadline: AwareDatetime | None = None
    notify: str | None = Field(None, description="An address to email, if it becomes a job.")


class Imported(BaseModel):
    id: str
    columns: list[dict[str, Any]]
    report: dict[str, Any]
    rejected_url: str | None
    files: list[File]
    text: str | None
    """The accepted rows in the formats `csv` and `text`."""
    rows: list[dict[str, Any]] | None


@router.post(
    "/imports",
    response_model=Imported,
    responses={202: {"model": Job}},
    openapi_extra=_A_SPREADSHEET,
)
async def create_import(call: CurrentCall, query: Annotated[ImportQuery, Query()]) -> Response:
    """The body is the file. A small one is answered with its rows; any other becomes a job."""
    service, caller, request = call.service, call.caller, _request(query)
    if call.request.headers.get("content-type", "").lower().startswith("multipart/"):
        # A form's boundaries would pass for a title and a last row.
        raise MalformedError(
            "malformed_request",
            "The body is a form, not the file itself.",
            "Send the file's bytes as the body, as `curl --data-binary @FILE` does.",
        )
    with scratch_folder(service, caller.own_tenant().id) as scratch:
        await call.receive_file(scratch / "upload", service.settings.upload_bytes)
        arguments = (service, caller, scratch / "upload", request, call.idempotency_key)
        job_id = await call.slowly(imports.submit, *arguments, as_job=call.prefers_job)
    return await call.slowly(_answer, call, job_id) or await accepted(call, job_id)


def _request(query: ImportQuery) -> imports.ImportRequest:
    asked = query.model_dump(exclude={"schema_text", "notify"})
    asked["notify"] = None if query.notify is None else {"email": query.notify}
    asked["table_schema"] = None if query.schema_text is None else _parsed(query.schema_text)
    try:
        return imports.ImportRequest(**asked)
    except ValidationError as error:
        fault = error.errors()[0]
        message = f"{fault['loc'][0]}: {fault['msg']}."
        raise InputError("bad_request", message, "Correct the query.") from None


def _parsed(schema: str) -> object:
    try:
        # As in a body, a fraction stays text and keeps every digit.
        descriptor = json.loads(schema, parse_float=str, parse_constant=str)
        json.dumps(descriptor, ensure_ascii=False).encode()  # Refuses half a surrogate pair.
    except (ValueError, RecursionError):
        descriptor = None
    if not isinstance(descriptor, dict):
        raise bad_schema("`schema` must be the JSON object itself, %-encoded")
    return descriptor


def _answer(call: Call, job_id: str) -> Response | None:
    service, caller = call.service, call.caller
    if find_job(service, caller, job_id).workload != "inline":
        return None
    result = imports.read_result(service, caller, job_id)
    files = get_job(service, caller, job_id, call.origin).files
    rejected = next(file for file in files if file.name == REJECTED)
    as_rows = result.format == "jsonl"
    answer = Imported(
        id=job_id,
        columns=result.columns,
        report=result.report,
        rejected_url=rejected.url if result.report["rejected"] else None,
        files=files,
        text=None if as_rows else result.data.decode(),
        rows=None,
    )
    body = answer.model_dump_json().encode()
    if as_rows:
        # The lines go in as the child wrote them, so every value is that of rows.jsonl.
        body = b"%b[%b]}" % (body.removesuffix(b"null}"), b",".join(result.data.splitlines()))
    return Response(body, headers={"Outlade-Job": job_id}, media_type="application/json")
