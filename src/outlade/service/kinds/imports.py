"""Imports: a spreadsheet is read in a child, within the request if it is small."""

import json
import time
from dataclasses import dataclass, fields, replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from outlade.errors import PassingError, bad_option, file_errors
from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import Contents, Notice, Provenance
from outlade.evidence.output import FolderOutput, sha256_of
from outlade.intake.options import DateOrder, DecimalMark, ReadOptions, Totals
from outlade.intake.request import REJECTED, REPORT, Rendering
from outlade.isolate.pool import Cancelled
from outlade.pipeline.intake import ImportWork, plan_import, schema_of_table
from outlade.pipeline.seal import seal
from outlade.service import artifacts, children, inline, publishing
from outlade.service.admission import (
    Order,
    Size,
    admit,
    check_not_paused,
    earlier_job,
    open_order,
)
from outlade.service.attempt import Attempt
from outlade.service.callers import Caller
from outlade.service.downloads import damaged_file, open_file
from outlade.service.import_children import import_if_small
from outlade.service.jobs import find_job, require_result
from outlade.service.ledger import Change, changing
from outlade.service.refusals import not_found
from outlade.service.remedies import with_fields
from outlade.service.requests import JobRequest, Name, Request
from outlade.service.runtime import Service
from outlade.service.transitions import update_job

_VERSION = 1
_FILE = "spreadsheet"
_MOST_TEXT_BYTES = 1 << 30


class ImportOptions(Request):
    name: Name = Field(default="upload", description="The file's own name.")
    dataset: Name | None = Field(default=None, description="Its columns are the schema.")
    sheet: Name | None = None
    format: Literal["jsonl", "csv", "text"] = "jsonl"
    max_bytes: int | None = Field(default=None, le=_MOST_TEXT_BYTES)
    csv_profile: Literal["spreadsheet", "exact"] = "spreadsheet"
    encoding: Name | None = None
    delimiter: Name | None = None
    header_row: int | None = Field(default=None, lt=2**31)
    first_row: int | None = Field(default=None, lt=2**31)
    last_row: int | None = Field(default=None, lt=2**31)
    column_range: Name | None = None
    date_order: DateOrder | None = None
    first_year: int | None = None
    decimal: DecimalMark | None = None
    timezone: Name | None = None
    totals: Totals = "auto"
    pad_rows: bool = False
    exact: bool = False


class ImportRequest(ImportOptions, JobRequest):
    table_schema: dict[str, Any] | None = None
    """A Table Schema or a datapackage.json, parsed."""
    sha256: str | None = None
    """Of the file. `submit` fills it in, so that another file is another request."""


@dataclass(frozen=True)
class ImportResult:
    report: JsonObject
    columns: list[JsonObject]
    format: str
    data: bytes
    """The accepted rows in that format."""

    def rows(self) -> list[JsonObject]:
        return [json.loads(line) for line in self.data.splitlines()]


def submit(
    service: Service,
    caller: Caller,
    upload: Path,
    request: ImportRequest,
    idempotency_key: str | None = None,
    *,
    as_job: bool = False,
) -> str:
    """The id of its job, which has succeeded already if its workload is `inline`.

    `upload` lies in a scratch folder, and is used up.
    """
    with file_errors():
        request = request.model_copy(update={"sha256": sha256_of(upload)})
        size = upload.stat().st_size
    order = open_order(service, caller, "import", request, idempotency_key)
    if job_id := earlier_job(service, order):
        return job_id
    check_not_paused(order.tenant)
    assert isinstance(order.request, ImportRequest)
    schema = _schema(service, order, order.request)
    work = _work(upload, order.request, schema)
    may_be_small = not as_job and size < service.settings.inline_bytes
    if may_be_small and (job_id := _try_at_once(service, order, work)):
        return job_id
    folder = upload.with_name("stored")
    with file_errors():
        folder.mkdir()
        upload.rename(folder / _FILE)
    with artifacts.storing(service, caller, _upload_id(order.id), "spreadsheet", folder) as place:

        def keep(change: Change) -> None:
            details = {"version": _VERSION, "schema": schema}
            artifacts.keep(change, place, caller.actor, size, details)

        formats: list[str] = [request.format]
        return admit(service, order, formats, Size(bytes=size), inputs=[place.id], first=keep)


def run(attempt: Attempt) -> None:
    service, job = attempt.service, attempt.job
    request = ImportRequest.model_validate(job.request)
    (upload,) = artifacts.by_id(service, [_upload_id(job.id)])
    path = attempt.region.store.fetch(upload.prefix, [_FILE], attempt.scratch) / _FILE
    if sha256_of(path) != request.sha256:
        raise damaged_file()
    output, contents = attempt.render(_work(path, request, upload.details["schema"]))
    contents = _for_manifest(contents)
    attempt.publish(output, contents, lambda change: _summarise(change, job.id, contents))


def read_result(
    service: Service, caller: Caller, job_id: str, *, first_rows: int | None = None
) -> ImportResult:
    """What an import found. Without `first_rows`, all of its rows are read into memory."""
    job = find_job(service, caller, job_id)
    if job.kind != "import":
        raise not_found("import")
    require_result(job)
    rendering = Rendering(ImportRequest.model_validate(job.request).format)
    report, rows = (open_file(service, caller, job_id, n) for n in (REPORT, rendering.file_name))
    data, lines = bytearray(), 0
    for chunk in rows.begin(0, rows.size):
        data += chunk
        if first_rows is not None and (lines := lines + chunk.count(b"\n")) >= first_rows:
            data = bytearray().join(islice(data.splitlines(keepends=True), first_rows))
            break
    found = json.loads(b"".join(report.read(0, report.size)))
    for entries, text in (("notices", "message"), ("problems", "reason")):
        found[entries] = [own | {text: with_fields(own[text])} for own in found[entries]]
    return ImportResult(found, job.summary["columns"], rendering.format, bytes(data))


def _upload_id(job_id: str) -> str:
    return f"{job_id}-upload"


def _schema(service: Service, order: Order, request: ImportRequest) -> JsonObject | None:
    if request.dataset is None:
        return request.table_schema
    if request.table_schema is not None:
        raise bad_option("Both a schema and a dataset were given.", "Give one of them.")
    return schema_of_table(service.region(order.tenant.region).catalog.describe(request.dataset))


def _work(path: Path, request: ImportRequest, schema: JsonObject | None) -> ImportWork:
    options = ReadOptions(
        **{each.name: getattr(request, each.name) for each in fields(ReadOptions)}
    )
    rendering = Rendering(request.format, request.max_bytes, request.csv_profile)
    return plan_import(path, name=request.name, schema=schema, options=options, rendering=rendering)


def _try_at_once(service: Service, order: Order, work: ImportWork) -> str | None:
    """None if it has to go on as a job. Its files are stored, since rejected rows are fetched."""
    output = FolderOutput(work.request.path.with_name("package"))
    with file_errors():
        output.folder.mkdir()
        order.stopwatch.enter("render")
        if (contents := _read_if_small(service, work, output)) is None:
            return None
        contents = _for_manifest(contents)
        order.stopwatch.enter("sign")
        tenant, caller = order.tenant, order.caller
        who = Provenance(order.id, tenant=tenant.name, actor=caller.actor, region=tenant.region)
        sealed = seal(output, contents, who, service.signing)
        order.stopwatch.enter("store")
        crc32 = publishing.checksums(output, sealed)
    with (
        artifacts.storing(service, caller, order.id, "result", output.folder) as place,
        changing(service, tenant.id) as change,
    ):
        if order.idempotency and (used := order.idempotency.claim(change, order.id)):
            return str(used.subject)
        size = sum(file.size for file in sealed.contents.files)
        expires_at = artifacts.keep(change, place, caller.actor, size, {})
        formats = [work.request.rendering.format]
        inline.record_job(change, order, formats, sealed, crc32, expires_at)
        artifacts.pin(change, order.id, [order.id])
        _summarise(change, order.id, contents)
        facts = {"request": order.asked, "manifest": sealed.sha256, **contents.details["rows"]}
        change.audit("imported", order.id, caller.key_id, caller.actor, **facts)
    return order.id


def _read_if_small(service: Service, work: ImportWork, output: FolderOutput) -> Contents | None:
    settings = service.settings
    deadline = time.monotonic() + settings.inline_seconds
    try:
        found: Contents | None = service.children("uploads").run(
            children.in_background,
            import_if_small,
            work,
            output,
            settings.inline_rows,
            settings.inline_bytes,
            cancelled=lambda: time.monotonic() > deadline,
        )
    except Cancelled, PassingError:
        return None
    return found


def _for_manifest(contents: Contents) -> Contents:
    """With a notice of any rejected rows, and a schema's 64-bit bounds as text."""
    request = json.loads(json.dumps(contents.request), parse_int=_exact)
    contents, counts = replace(contents, request=request), contents.details["rows"]
    if not counts["rejected"]:
        return contents
    notice = Notice(
        "rows_rejected",
        f"{counts['rejected']:,} of {counts['read']:,} rows were rejected. {REJECTED} holds them,"
        " each with its reason, to correct and send again.",
    )
    return replace(contents, notices=(notice, *contents.notices))


def _exact(digits: str) -> int | str:
    """Canonical JSON has only the integers that a float can hold."""
    return int(digits) if abs(int(digits)) < 2**53 else digits


def _summarise(change: Change, job_id: str, contents: Contents) -> None:
    counts = contents.details["rows"]
    summary = {"counts": counts, "columns": contents.details["columns"]}
    progress = {"progress_done": counts["read"], "progress_total": counts["read"]}
    update_job(change, job_id, summary=summary, rows=counts["read"], **progress)
