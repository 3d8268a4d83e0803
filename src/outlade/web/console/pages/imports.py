"""The Import page, and the report that it shares with an import's job page."""

import csv
import io
import json
from contextlib import suppress
from dataclasses import dataclass

from fastapi import Response

from outlade.evidence.canonical import JsonObject
from outlade.intake.request import Rendering
from outlade.intake.schema import bad_schema, sent_descriptor
from outlade.service import datasets, jobs
from outlade.service.kinds import imports
from outlade.service.scratch import scratch_folder
from outlade.service.verifying import Upload
from outlade.web.console.uploads import receive_uploads
from outlade.web.console.visits import CurrentVisit, Visit, checked, console_router
from outlade.web.console.wording import OPTIONS

router = console_router()

_ROWS_SHOWN = 50


@dataclass(frozen=True)
class Shown:
    job_id: str
    found: JsonObject
    columns: list[JsonObject]
    rows: list[list[object]]
    """The first that were accepted."""
    file: str


@router.get("/console/import")
def import_page(visit: CurrentVisit) -> Response:
    visit.caller.own_tenant()
    return visit.render("import.html", offered=datasets.whole_datasets(visit.service, visit.caller))


@router.post("/console/import")
async def start_import(visit: CurrentVisit) -> Response:
    """The spreadsheet, followed by its schema's file if it has one."""
    with scratch_folder(visit.service, visit.caller.own_tenant().id) as scratch:
        uploads = await receive_uploads(visit, scratch)
        return await visit.in_turn(_submit, visit, *uploads[:2])


def read_report(visit: Visit, job_id: str) -> Shown:
    result = imports.read_result(visit.service, visit.caller, job_id, first_rows=_ROWS_SHOWN + 1)
    rows = {"csv": _csv_rows, "jsonl": _json_rows}.get(result.format, lambda data: [])(result.data)
    name = Rendering(result.format).file_name
    return Shown(job_id, result.report, result.columns, rows[:_ROWS_SHOWN], name)


def _submit(visit: Visit, sheet: Upload, schema: Upload | None = None) -> Response:
    query = visit.request.query_params
    options = {name: query.get(name) or None for name in ("dataset", "format", *OPTIONS)}
    described = schema and _read_schema(schema, visit.service.settings.body_bytes)
    request = checked(imports.ImportRequest, name=sheet.name, table_schema=described, **options)
    job_id = imports.submit(visit.service, visit.caller, sheet.path, request)
    if jobs.find_job(visit.service, visit.caller, job_id).workload != "inline":
        return visit.go_to(f"/jobs/{job_id}")
    return visit.render(
        "parts/import_report.html", report=read_report(visit, job_id), name=sheet.name
    )


def _read_schema(upload: Upload, most_bytes: int) -> object:
    if upload.path.stat().st_size > most_bytes:
        raise bad_schema(f"{upload.name} is larger than {most_bytes:,} bytes")
    if (schema := sent_descriptor(upload.path.read_bytes())) is None:
        raise bad_schema(f"{upload.name} is not a JSON object")
    return schema


def _csv_rows(data: bytes) -> list[list[object]]:
    """As the file has them, less a last row that was cut at a line break inside a cell."""
    rows: list[list[object]] = []
    with suppress(csv.Error):
        for row in csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""), strict=True):
            rows.append([*row])
    return rows[1:]


def _json_rows(data: bytes) -> list[list[object]]:
    return [list(json.loads(line, parse_float=str).values()) for line in data.splitlines()]
