"""The list of jobs, and one job with its files and what can be done to it."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Literal

import anyio
from fastapi import Query, Response

from outlade.evidence.names import ENVELOPE, folded
from outlade.service import approvals, differences, downloads, history, jobs, views
from outlade.service.callers import Caller
from outlade.service.kinds import merge, split
from outlade.service.refusals import GoneError, NotFoundError
from outlade.service.requests import HoldRequest, MergeRequest, SplitRequest
from outlade.web.answers import await_end, file_headers, send_download
from outlade.web.console.pages.imports import read_report
from outlade.web.console.visits import CurrentVisit, Visit, checked, console_router
from outlade.web.console.wording import FORMATS
from outlade.web.parameters import Position

router = console_router()

_JOBS_SHOWN = 50
_FILES_SHOWN = 12
Word = Annotated[str, Query(max_length=255)]


@router.get("/console/jobs")
def job_list(visit: CurrentVisit, state: Word = "", kind: Word = "", cursor: Word = "") -> Response:
    service, caller = visit.service, visit.caller
    rows, following = jobs.list_jobs(
        service, caller, state=state, kind=kind, cursor=cursor, limit=_JOBS_SHOWN
    )
    return visit.render(
        "jobs.html",
        jobs=views.describe_jobs(service, caller, rows, ""),
        datasets=service.config.datasets,
        filters={"state": state, "kind": kind},
        cursor=cursor,
        following=following,
    )


@router.get("/console/jobs/{job_id}")
async def job_page(
    visit: CurrentVisit, job_id: str, files: Position = None, find: Word = ""
) -> Response:
    caller = await anyio.to_thread.run_sync(_reaching, visit, job_id)
    await await_end(replace(visit.call, caller=caller), job_id)
    return await anyio.to_thread.run_sync(_job_page, visit, caller, job_id, files, find)


def _job_page(visit: Visit, caller: Caller, job_id: str, files: int | None, find: str) -> Response:
    service = visit.service
    job = views.get_job(service, caller, job_id)
    readable = job.manifest_sha256 is not None and caller.role != "operator"
    manifest, signer = history.read_manifest(service, caller, job_id) if readable else (None, None)
    listed = manifest.predicate["files"] if manifest else []
    if find:
        matches = (
            n for n, file in enumerate(listed) if folded(find.strip()) in folded(file["name"])
        )
        files = next((position - 1 for position in matches), None)
    return visit.render(
        "job.html",
        job=job,
        datasets=service.config.datasets,
        stages=history.stage_times(service, caller, job_id),
        files=views.list_files(service, caller, job_id, cursor=files, limit=_FILES_SHOWN),
        find=find,
        later_files=files is not None,
        manifest=manifest.predicate if manifest else None,
        signer=signer,
        as_operator=caller.role == "operator",
        report=read_report(visit, job_id) if job.kind == "import" and job.package_url else None,
        details={file["name"]: file for file in listed},
        other_formats=_other_formats(visit, job),
        differences=_differences(visit, job) if caller.role != "operator" else [],
    )


@router.get("/console/jobs/{job_id}/files/{name:path}")
def job_file(visit: CurrentVisit, job_id: str, name: str) -> Response:
    return send_download(visit.call, downloads.open_file(visit.service, visit.caller, job_id, name))


@router.get("/console/jobs/{job_id}/package")
def job_package(visit: CurrentVisit, job_id: str) -> Response:
    return send_download(visit.call, downloads.open_package(visit.service, visit.caller, job_id))


@router.get("/console/jobs/{job_id}/manifest")
def job_manifest(visit: CurrentVisit, job_id: str) -> Response:
    envelope = jobs.read_envelope(visit.service, visit.caller, job_id)
    return Response(envelope, headers=file_headers(ENVELOPE))


@router.post("/console/jobs/{job_id}/cancel")
def cancel(visit: CurrentVisit, job_id: str) -> Response:
    jobs.cancel_job(visit.service, _reaching(visit, job_id), job_id)
    return _back(visit, job_id)


@router.post("/console/jobs/{job_id}/retry")
def retry(visit: CurrentVisit, job_id: str) -> Response:
    jobs.retry_job(visit.service, _reaching(visit, job_id), job_id)
    return _back(visit, job_id)


@router.post("/console/jobs/{job_id}/hold/{change}")
def hold(visit: CurrentVisit, job_id: str, change: Literal["place", "lift"]) -> Response:
    asked = checked(HoldRequest, hold=change == "place", reason=visit.text("reason"))
    jobs.hold_job(
        visit.service, _reaching(visit, job_id), job_id, hold=asked.hold, reason=asked.reason
    )
    return _back(visit, job_id)


@router.post("/console/jobs/{job_id}/approve")
def approve(visit: CurrentVisit, job_id: str) -> Response:
    # The digest that the page showed, so that no other bytes can be approved in their place.
    sha256, _, name = visit.form.get("file", "").partition(" ")
    given = {field: visit.text(field) for field in ("person", "reason")}
    asked = checked(approvals.ApprovalRequest, sha256=sha256, file=name, **given)
    approvals.approve(visit.service, visit.caller, job_id, asked)
    return _back(visit, job_id)


@router.post("/console/jobs/{job_id}/accept")
def accept_differences(visit: CurrentVisit, job_id: str) -> Response:
    """The same bundle or split again, with the pages that were shown allowed to differ."""
    service, caller = visit.service, visit.caller
    job = jobs.find_job(service, caller, job_id)
    shown = [
        int(page) if page.isdecimal() and len(page) < 9 else page
        for page in visit.form.getlist("page")
    ]
    pages = [*job.request.get("accept_differences", ()), *shown]
    asked = job.request | {"accept_differences": pages, "reason": visit.text("reason")}
    asked["deadline"] = None
    if job.kind == "merge":
        return _back(visit, merge.submit(service, caller, checked(MergeRequest, **asked)))
    return _back(visit, split.submit(service, caller, checked(SplitRequest, **asked)))


def _differences(visit: Visit, job: views.Job) -> list[differences.Difference]:
    if job.error and job.error.code == differences.CODE:
        with suppress(GoneError):
            return differences.read_differences(visit.service, visit.caller, job.id)
    return []


def _reaching(visit: Visit, job_id: str) -> Caller:
    """The server's owner sees another tenant's job as an operator does."""
    if visit.session.role == "owner":
        try:
            jobs.find_job(visit.service, visit.caller, job_id)
        except NotFoundError:
            return visit.session.operator
    return visit.caller


def _back(visit: Visit, job_id: str) -> Response:
    return visit.go_to(f"/jobs/{job_id}")


def _other_formats(visit: Visit, job: views.Job) -> set[str]:
    """Those that its datasets allow, and that it did not make."""
    known = visit.service.config.datasets
    allowed = [known[n].formats if n in known else () for n in job.request.get("datasets", ())]
    return set(FORMATS).intersection(*allowed) - set(job.request.get("formats") or ())
