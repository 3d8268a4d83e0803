"""Alerts as they are stored, read and announced."""

from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel

from outlade.evidence.canonical import JsonObject
from outlade.service.callers import Caller
from outlade.service.identifiers import optional_time_text, time_text
from outlade.service.operations.findings import Reason
from outlade.service.operations.wording import as_text
from outlade.service.outbox import Email, post
from outlade.service.paging import PAGE_SIZE, Page, cut
from outlade.service.refusals import not_found
from outlade.service.runtime import Service
from outlade.service.schema import Row, alert_subjects, alerts

State = Literal["open", "resolved"]
Event = Literal["opened", "changed", "resolved"]
IS_OPEN = alerts.c.resolved_at.is_(None)
WITH_SUBJECT = sa.select(alerts, *alert_subjects.c["tenant_id", "details"]).outerjoin_from(
    alerts, alert_subjects
)


class Alert(BaseModel):
    id: str
    state: State
    reason: Reason
    shadow: bool
    region: str | None
    stage: str
    opened_at: str
    resolved_at: str | None
    summary: str = "The tenant that this alert named has been erased."
    tenant: str | None = None
    format: str | None = None
    job: str | None = None
    deadline: str | None = None
    eta: str | None = None
    oldest_job: str | None = None
    oldest_seconds: float | None = None
    jobs: int = 0
    tenants: int = 0
    work_left: str | None = None
    recent_rate: str | None = None
    error_code: str | None = None
    advice: str | None = None
    action: str | None = None
    undo: str | None = None
    runbook: str


def list_alerts(
    service: Service,
    caller: Caller,
    *,
    state: State = "open",
    cursor: str | None = None,
    limit: int = PAGE_SIZE,
) -> Page[Alert]:
    """Newest first."""
    caller.require_operator()
    query = WITH_SUBJECT.where(IS_OPEN if state == "open" else ~IS_OPEN)
    if cursor:
        query = query.where(alerts.c.id < cursor)
    with service.database.read() as connection:
        found = connection.execute(query.order_by(alerts.c.id.desc()).limit(limit + 1)).all()
    rows, following = cut(found, limit, "id")
    return Page(items=[_alert(service, row) for row in rows], next=following)


def find_alert(connection: sa.Connection, alert_id: str) -> Row:
    if row := connection.execute(WITH_SUBJECT.where(alerts.c.id == alert_id)).first():
        return row
    raise not_found("alert")


def announce(service: Service, connection: sa.Connection, alert_id: str, event: Event) -> None:
    """In the transaction of the change, and under the tenant, whose erasure takes it along."""
    row = find_alert(connection, alert_id)
    if row.shadow:
        return
    alert: JsonObject = _alert(service, row).model_dump(mode="json")
    prefix = {"opened": "Alert", "changed": "Changed", "resolved": "Resolved"}[event]
    subject, text = f"[Outlade] {prefix}: {alert['summary']}", as_text(alert)
    emails = [Email(address, subject, text) for address in service.config.alerts.email]
    post(service, connection, f"alert.{event}", alert, emails=emails, tenant_id=row.tenant_id)


def announce_test(service: Service) -> None:
    text = "This is a test of where Outlade's alerts go. Nothing is wrong."
    emails = [Email(to, "[Outlade] Test", text) for to in service.config.alerts.email]
    with service.database.write() as connection:
        post(service, connection, "alert.test", {"summary": text}, emails=emails)


def _alert(service: Service, row: Row) -> Alert:
    return Alert(
        id=row.id,
        state="open" if row.resolved_at is None else "resolved",
        reason=row.reason,
        shadow=row.shadow,
        region=row.region or None,
        stage=row.stage,
        opened_at=time_text(row.opened_at),
        resolved_at=optional_time_text(row.resolved_at),
        runbook=f"{service.config.alerts.runbook}#{row.remedy}",
        **row.details or {},
    )
