"""Approvals: a named person's word on exactly one file, signed apart from the manifest."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field

from outlade.errors import InputError, LimitError
from outlade.evidence import approvals as statements
from outlade.evidence.names import APPROVALS
from outlade.service.callers import Caller
from outlade.service.idempotency import idempotency_of
from outlade.service.identifiers import time_text
from outlade.service.jobs import find_job, require_result
from outlade.service.ledger import Change, changing
from outlade.service.paging import PAGE_SIZE, Page, cut
from outlade.service.refusals import ForbiddenError, not_found
from outlade.service.requests import Name, Request, Text
from outlade.service.runtime import Service
from outlade.service.schema import Row, approvals, files
from outlade.service.tenants import check_name
from outlade.service.transitions import read_job, update_job

MAX_APPROVALS = 500_000
_READ_AT_ONCE = 500


class ApprovalRequest(Request):
    sha256: str = Field(pattern="^[0-9A-Fa-f]{64}$", description="Of the bytes that were approved.")
    person: Name | None = Field(default=None, description="By default, the call's Outlade-Actor.")
    reason: Text | None = None
    file: Text | None = Field(default=None, description="Needed only if two files are the same.")


class Approval(BaseModel):
    id: int
    person: str
    vouched_by: str
    file: str
    sha256: str
    manifest_sha256: str
    approved_at: str
    reason: str
    superseded: bool
    """A retry has replaced its manifest, so it no longer travels in the package."""


def approve(
    service: Service,
    caller: Caller,
    job_id: str,
    request: ApprovalRequest,
    idempotency_key: str | None = None,
) -> Approval:
    tenant = caller.own_tenant()
    find_job(service, caller, job_id)
    person = _person(caller, request.person)
    idempotency = idempotency_of(caller, idempotency_key, job_id, "approve", request.model_dump())
    with changing(service, tenant.id) as change:
        if (job := read_job(change, job_id)) is None:
            raise not_found("job")
        number = job.approval_count + 1
        if idempotency and (used := idempotency.claim(change, str(number))):
            number = int(used.subject)
        else:
            _record(change, job, number, _statement(change, job, caller, person, request))
        return describe_approval(change.execute(_one(job_id, number)).one(), job)


def list_approvals(
    service: Service,
    caller: Caller,
    job_id: str,
    *,
    cursor: int | None = None,
    limit: int = PAGE_SIZE,
) -> Page[Approval]:
    """Oldest first."""
    caller.own_tenant()
    job = find_job(service, caller, job_id)
    with service.database.read() as connection:
        found = connection.execute(_after(job.id, cursor or 0).limit(limit + 1)).all()
    rows, following = cut(found, limit, "number")
    return Page(items=[describe_approval(row, job) for row in rows], next=following)


def read_approval(service: Service, caller: Caller, job_id: str, number: int) -> bytes:
    """Its DSSE envelope, which like the manifest outlasts the files."""
    caller.own_tenant()
    job = find_job(service, caller, job_id)
    with service.database.read() as connection:
        if row := connection.execute(_one(job.id, number)).first():
            return bytes(row.envelope)
    raise not_found("approval")


def describe_approval(row: Row, job: Row) -> Approval:
    superseded = row.statement["manifest_sha256"] != job.manifest_sha256
    return Approval(id=row.number, superseded=superseded, **row.statement)


def packaged_approvals(service: Service, job: Row) -> Iterator[tuple[str, bytes]]:
    """The name and bytes of each that the package held when this row of the job was read."""
    for start in range(0, job.approval_count, _READ_AT_ONCE):
        query = _after(job.id, start).limit(min(_READ_AT_ONCE, job.approval_count - start))
        with service.database.read() as connection:
            rows = connection.execute(query).all()
        for row in rows:
            if row.statement["manifest_sha256"] == job.manifest_sha256:
                yield f"{APPROVALS}{row.number:06}.dsse.json", bytes(row.envelope)


def _person(caller: Caller, named: str | None) -> str:
    if caller.actor and named not in (None, caller.actor):
        raise ForbiddenError(
            "not_that_person",
            "A call that names its actor can approve only as that person.",
            "Leave out `person`, or call without Outlade-Actor.",
        )
    if (person := caller.actor or named) is None:
        raise InputError(
            "person_required",
            "An approval must name the person who gave it.",
            "Send `person`, or the header Outlade-Actor.",
        )
    return check_name(person, "person")


def _statement(
    change: Change, job: Row, caller: Caller, person: str, request: ApprovalRequest
) -> statements.Approval:
    require_result(job)
    sha256 = request.sha256.lower()
    query = sa.select(files.c.name).where(
        files.c.job_id == job.id, files.c.listed, files.c.sha256 == sha256
    )
    names = change.execute(query.order_by(files.c.position)).scalars().all()
    if not names or request.file not in (None, *names):
        raise InputError(
            "digest_not_listed",
            f"The job's manifest lists no {'such ' if request.file else ''}file with that SHA-256.",
            "Hash the very file that the person saw. It must be from this job, and unchanged.",
        )
    return statements.Approval(
        person=person,
        vouched_by=caller.key_id,
        manifest_sha256=job.manifest_sha256,
        file=request.file or names[0],
        sha256=sha256,
        approved_at=time_text(change.now),
        reason=request.reason or "",
    )


def _record(change: Change, job: Row, number: int, statement: statements.Approval) -> None:
    if number > MAX_APPROVALS:
        raise LimitError(
            "too_many_approvals",
            f"The job has reached its limit of {MAX_APPROVALS:,} approvals.",
            "Check that no loop sends the same one again; an Idempotency-Key prevents that.",
        )
    fields = asdict(statement)
    envelope = statements.sign_approval(statement, change.service.signing.key)
    row = {"job_id": job.id, "number": number, "statement": fields, "envelope": envelope}
    change.execute(approvals.insert(), row)
    update_job(change, job.id, approval_count=number)
    # Under the job's actor, whose own trail shows all that happens to their job.
    change.audit("approved", job.id, statement.vouched_by, job.actor, approval=number, **fields)


def _one(job_id: str, number: int) -> sa.Select[Any]:
    return sa.select(approvals).where(approvals.c.job_id == job_id, approvals.c.number == number)


def _after(job_id: str, number: int) -> sa.Select[Any]:
    later = sa.select(approvals).where(approvals.c.job_id == job_id, approvals.c.number > number)
    return later.order_by(approvals.c.number)
