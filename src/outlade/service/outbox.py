"""Messages that leave after their change has committed: webhooks and email."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import quote

import sqlalchemy as sa

from outlade.evidence.canonical import JsonObject
from outlade.service.identifiers import new_id, optional_time_text, time_text
from outlade.service.ledger import Change
from outlade.service.runtime import Service
from outlade.service.schema import jobs, outbox


@dataclass(frozen=True)
class Email:
    to: str
    subject: str
    text: str


def post(
    service: Service,
    connection: sa.Connection,
    event_type: str,
    data: JsonObject,
    *,
    emails: Iterable[Email] = (),
    tenant_id: str | None = None,
    job_id: str | None = None,
) -> None:
    """Post one event, under one id, to each webhook that wants its type and to these addresses."""
    now = service.clock()
    event = {"type": event_type, "timestamp": time_text(now), "data": data}
    deliveries = [
        ("webhook", name, event)
        for name, webhook in service.config.webhooks.items()
        if any(fnmatchcase(event_type, pattern) for pattern in webhook.events)
    ]
    deliveries += [("email", e.to, {"subject": e.subject, "text": e.text}) for e in emails]
    shared: JsonObject = {"event_id": new_id(), "tenant_id": tenant_id, "job_id": job_id}
    shared |= {"state": "pending", "tries": 0, "created_at": now, "due_at": now}
    for channel, recipient, message in deliveries:
        row = {"id": new_id(), "channel": channel, "recipient": recipient, "message": message}
        connection.execute(outbox.insert(), {**shared, **row})


def announce_end(change: Change, job_id: str) -> None:
    """Post how a job ended, in the transaction that ended it."""
    service = change.service
    if not service.config.webhooks and not service.config.smtp:
        return
    job = change.execute(sa.select(jobs).where(jobs.c.id == job_id)).one()
    data = {
        **{
            name: getattr(job, name) for name in ("id", "kind", "state", "actor", "manifest_sha256")
        },
        "tenant": change.tenant.name,
        "expires_at": optional_time_text(job.expires_at),
        "error_code": job.error and job.error["code"],
    }
    emails = []
    if (smtp := service.config.smtp) and job.notify_email and job.state != "cancelled":
        tenant = quote(change.tenant.name, safe="")
        page = smtp.job_url.replace("{job}", job.id).replace("{tenant}", tenant)
        emails = [_email(job.notify_email, data, page)]
    owner = {"tenant_id": job.tenant_id, "job_id": job.id}
    post(service, change.connection, f"job.{job.state}", data, emails=emails, **owner)


def _email(address: str, job: JsonObject, page: str) -> Email:
    # No file, link to a file or user's text: a mailbox is not where access is checked.
    kind = job["kind"]
    if job["state"] == "succeeded":
        until = f"{job['expires_at'][:16].replace('T', ' ')} UTC"
        text = f"Your {kind} is ready. You can download it until {until}:\n\n{page}\n"
        return Email(address, f"Your {kind} is ready", text)
    text = f"Your {kind} could not be finished. This page says why:\n\n{page}\n"
    return Email(address, f"Your {kind} failed", text)
