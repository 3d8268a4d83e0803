"""Jobs and their files as callers see them."""

from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sa
from pydantic import BaseModel

from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import Notice
from outlade.service import withholding
from outlade.service.approvals import Approval, describe_approval
from outlade.service.callers import Caller
from outlade.service.identifiers import optional_time_text, time_text
from outlade.service.jobs import State, find_job, state_of
from outlade.service.links import has_files, make_link
from outlade.service.operations.observe import eta_of
from outlade.service.paging import PAGE_SIZE, Page, cut
from outlade.service.runtime import Service
from outlade.service.schema import Row, approvals, attempts, files, outbox

_FILES_SHOWN = 100
_APPROVALS_SHOWN = 100


class File(BaseModel):
    name: str
    sha256: str
    size: int
    url: str | None


class Progress(BaseModel):
    """Rows or pages of the current stage; of a batch, its completed rows throughout."""

    done: int
    total: int | None


class Attempt(BaseModel):
    number: int
    started_at: str
    ended_at: str | None
    error_class: str | None
    error_code: str | None
    failed_stage: str | None


class Failure(BaseModel):
    code: str
    message: str
    remedy: str
    error_class: str
    stage: str


class FailedRow(BaseModel):
    row: int
    key: str
    error_class: str
    message: str


class Delivery(BaseModel):
    event_id: str
    channel: str
    recipient: str
    state: str
    tries: int
    error: str | None


class Job(BaseModel):
    id: str
    kind: str
    state: State
    stage: str | None
    progress: Progress
    counts: dict[str, int] | None
    """What became of a batch's or an import's rows."""
    failed_rows: list[FailedRow]
    tenant: str
    actor: str | None
    region: str
    workload: str
    request: JsonObject
    attempts: list[Attempt]
    error: Failure | None
    delivery: list[Delivery]
    notices: list[Notice]
    held: bool
    snapshot: str | None
    manifest_sha256: str | None
    rows: int | None
    pages: int | None
    bytes: int | None
    created_at: str
    deadline: str
    eta: str | None
    started_at: str | None
    finished_at: str | None
    expires_at: str | None
    file_count: int
    files: list[File]
    package_url: str | None
    approval_count: int
    approvals: list[Approval]


def get_job(service: Service, caller: Caller, job_id: str, origin: str = "") -> Job:
    """`origin` starts each link: the scheme and host by which the caller reached the service."""
    return describe_jobs(service, caller, [find_job(service, caller, job_id)], origin)[0]


def describe_jobs(service: Service, caller: Caller, rows: Sequence[Row], origin: str) -> list[Job]:
    published = [job for job in rows if job.manifest_sha256]
    first_files = sa.and_(files.c.listed, files.c.position < _FILES_SHOWN)
    approved = [job for job in rows if job.approval_count]
    with service.database.read() as connection:
        given = _by_job(
            connection, approved, approvals.c.number, approvals.c.number <= _APPROVALS_SHOWN
        )
        tried = _by_job(connection, rows, attempts.c.number)
        sent = _by_job(connection, rows, outbox.c.id)
        listed = _by_job(connection, published, files.c.position, first_files)
    described = [
        Job(
            **_plain_fields(job),
            state=state_of(job, service.clock()),
            eta=optional_time_text(eta_of(service, job)),
            attempts=[_attempt(row) for row in tried[job.id]],
            delivery=[Delivery(**row._mapping) for row in sent[job.id]],
            files=[_file(service, caller, job, row, origin) for row in listed[job.id]],
            approvals=[describe_approval(row, job) for row in given[job.id]],
            failed_rows=(job.summary or {}).get("failed_rows", []),
            package_url=_link(service, caller, job, None, origin),
        )
        for job in rows
    ]
    if caller.sees_data:
        return described
    return [Job(**withholding.of_job(job.model_dump())) for job in described]


def list_files(
    service: Service,
    caller: Caller,
    job_id: str,
    origin: str = "",
    *,
    cursor: int | None = None,
    limit: int = PAGE_SIZE,
) -> Page[File]:
    job = find_job(service, caller, job_id)
    if not caller.sees_data:
        return Page(items=[])
    after = -1 if cursor is None else cursor
    query = sa.select(files).where(
        files.c.job_id == job.id, files.c.listed, files.c.position > after
    )
    with service.database.read() as connection:
        found = connection.execute(query.order_by(files.c.position).limit(limit + 1)).all()
    rows, following = cut(found, limit, "position")
    return Page(items=[_file(service, caller, job, row, origin) for row in rows], next=following)


def _by_job(
    connection: sa.Connection,
    jobs: Sequence[Row],
    order: sa.ColumnElement[object],
    *conditions: sa.ColumnElement[bool],
) -> dict[str, list[Row]]:
    grouped = defaultdict(list)
    if jobs:
        table = order.table
        query = sa.select(table).where(table.c.job_id.in_([job.id for job in jobs]), *conditions)
        for row in connection.execute(query.order_by(table.c.job_id, order)):
            grouped[row.job_id].append(row)
    return grouped


def _plain_fields(job: Row) -> JsonObject:
    same = "id kind stage tenant actor region workload request error held manifest_sha256"
    times = "created_at deadline started_at finished_at expires_at"
    return {
        **{name: getattr(job, name) for name in (*same.split(), "rows", "pages", "bytes")},
        **{name: optional_time_text(getattr(job, name)) for name in times.split()},
        **_progress(job),
        "approval_count": job.approval_count,
        "notices": job.notices or [],
        "snapshot": job.snapshot_id,
        "file_count": job.file_count or 0,
    }


def _progress(job: Row) -> JsonObject:
    counts = job.summary["counts"] if job.summary else None
    if job.kind != "batch":
        progress = Progress(done=job.progress_done or 0, total=job.progress_total)
        return {"progress": progress, "counts": counts}
    if counts is None:
        return {"progress": Progress(done=0, total=job.rows), "counts": None}
    remaining = counts["cancelled"] if job.finished_at is None else 0
    return {
        "progress": Progress(done=counts["completed"], total=counts["accepted"]),
        "counts": {**counts, "cancelled": counts["cancelled"] - remaining, "remaining": remaining},
    }


def _attempt(row: Row) -> Attempt:
    times = {"started_at": time_text(row.started_at), "ended_at": optional_time_text(row.ended_at)}
    return Attempt(**{**row._mapping, **times})


def _file(service: Service, caller: Caller, job: Row, file: Row, origin: str) -> File:
    url = _link(service, caller, job, file.name, origin)
    return File(name=file.name, sha256=file.sha256, size=file.size, url=url)


def _link(service: Service, caller: Caller, job: Row, name: str | None, origin: str) -> str | None:
    if caller.role == "operator" or not has_files(job, service.clock()):
        return None
    return origin + make_link(service, caller, job, name)
