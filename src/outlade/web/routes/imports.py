"""Importing a spreadsheet."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from outlade.errors import InputError
from outlade.intake.request import REJECTED
from outlade.intake.schema import bad_schema, sent_descriptor
from outlade.service.jobs import find_job
from outlade.service.kinds import imports
from outlade.service.views import File, Job, get_job
from outlade.web.answers import accepted
from outlade.web.calls import Call, CurrentCall, KeyedRoute
from outlade.web.uploads import Upload, received, upload_body

router = APIRouter(prefix="/v1", route_class=KeyedRoute, tags=["Imports"])

_PARTS = ("schema",)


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
    openapi_extra={"requestBody": upload_body(parts=_PARTS)},
)
async def create_import(call: CurrentCall, query: Annotated[ImportQuery, Query()]) -> Response:
    """The body is the file, or a form. A small one is answered with its rows; others are jobs."""
    request = _request(query)
    async with received(call, _PARTS) as upload:
        request = _with_form(request, call, upload)
        arguments = (call.service, call.caller, upload.path, request, call.idempotency_key)
        job_id = await call.beside_children(
            "uploads", imports.submit, *arguments, as_job=call.prefers_job
        )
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


def _with_form(request: imports.ImportRequest, call: Call, upload: Upload) -> imports.ImportRequest:
    given: dict[str, object] = {}
    if upload.name and "name" not in call.request.query_params:
        given["name"] = upload.name
    if "schema" in upload.parts:
        if request.table_schema is not None:
            raise bad_schema("`schema` is in both the query and the form")
        given["table_schema"] = _parsed(upload.parts["schema"])
    return request.model_copy(update=given)


def _parsed(schema: str | bytearray) -> object:
    if (descriptor := sent_descriptor(schema)) is None:
        raise bad_schema("`schema` must be the JSON object itself, and in a query %-encoded")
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
