"""The server's look at the service, each second. Of several servers, one at a time keeps watch."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from outlade.service.identifiers import new_id
from outlade.service.loops import log, logging_faults
from outlade.service.operations.alerts import IS_OPEN, announce, find_alert
from outlade.service.operations.facts import read_facts
from outlade.service.operations.findings import find_findings
from outlade.service.operations.lifecycle import Lifecycle, Standing, Step
from outlade.service.operations.observe import current_outlook
from outlade.service.operations.outlook import Outlook
from outlade.service.operations.reconcile import Reconciler
from outlade.service.operations.risk import Patience, Risk, find_risks
from outlade.service.operations.scene import Scene, next_mark_at
from outlade.service.operations.wording import Shell, describe
from outlade.service.runtime import Service
from outlade.service.schema import (
    alert_subjects,
    alerts,
    capacities,
    jobs,
    progress_marks,
    tenants,
    watch,
)

LOOK_SECONDS = 0.5
_LEASE_SECONDS = 6
_RECONCILE_SECONDS = 5
_STANDING = sa.select(*alerts.c[Standing._fields]).where(IS_OPEN)


def is_watched(service: Service) -> bool:
    query = sa.select(watch.c.id).where(watch.c.until > service.database.now)
    with service.database.read() as connection:
        return connection.scalar(query) is not None


class _Relieved(Exception):
    """Another server took over while this one was held up."""


class Watch:
    def __init__(self, service: Service, shell: Shell, *, starts_workers: bool = False) -> None:
        self._service, self._shell, self._settings = service, shell, service.config.alerts
        self._id = new_id()
        self._patience = Patience(self._settings)
        self._lifecycle = Lifecycle(self._settings)
        self._reconciler = Reconciler(service)
        self._reconciled_at = 0.0
        self._last: Outlook | None = None
        self._slots: dict[str, int] = {}
        self._booting_until = service.clock() + service.settings.lease_seconds * starts_workers

    def look(self, outlook: Outlook | None = None) -> None:
        outlook = outlook or current_outlook(self._service, grace=0)
        if not self._on_duty():
            self._slots = {}
            return
        if outlook is self._last:
            return
        self._last = outlook
        try:
            for step in self._steps(outlook):
                self._take(step, outlook)
            self._record(outlook.scene)
        except _Relieved:
            self._slots = {}

    def close(self) -> None:
        """Lets another server take over at once."""
        with logging_faults("watch"), self._service.database.write(durable=False) as connection:
            connection.execute(watch.delete().where(watch.c.holder == self._id))

    def _on_duty(self) -> bool:
        database = self._service.database
        with database.read() as connection:
            row = connection.execute(
                sa.select(watch.c.holder, watch.c.until - database.now)
            ).first()
        holder, left = row or (None, 0)
        if left > (_LEASE_SECONDS / 2 if holder == self._id else 0):
            return bool(holder == self._id)
        term = {"holder": self._id, "until": database.now + _LEASE_SECONDS}
        free = sa.or_(watch.c.holder == self._id, watch.c.until <= database.now)
        claim = database.insert(watch).values(id=1, **term)
        claim = claim.on_conflict_do_update(index_elements=["id"], set_=term, where=free)
        with database.write(durable=False) as connection:
            return connection.scalar(claim.returning(watch.c.id)) is not None

    @contextmanager
    def _fenced(self, *, durable: bool = False) -> Iterator[sa.Connection]:
        with self._service.database.write(durable=durable) as connection:
            if connection.scalar(sa.select(watch.c.holder).with_for_update()) != self._id:
                raise _Relieved
            yield connection

    def _steps(self, outlook: Outlook) -> list[Step]:
        service, scene = self._service, outlook.scene
        risks = self._patience.sustained(self._risks(outlook), scene.now)
        if abs(scene.now - self._reconciled_at) >= _RECONCILE_SECONDS:
            self._reconciled_at = scene.now
            self._reconciler.check()
        facts = read_facts(service, (job.lane for job, _ in risks), self._reconciler.unreconciled)
        found = list(find_findings(scene, risks, facts, self._settings))
        with service.database.read() as connection:
            standing = [*map(Standing._make, connection.execute(_STANDING))]
        return self._lifecycle.steps(standing, found, scene.now)

    def _risks(self, outlook: Outlook) -> list[Risk]:
        scene = outlook.scene
        if any(scene.slots.values()):
            self._booting_until = 0
        if scene.now < self._booting_until:
            return []  # The server's own workers need a moment to start.
        return list(find_risks(scene, outlook.ahead, self._settings))

    def _take(self, step: Step, outlook: Outlook) -> None:
        alert_id, now = step.alert_id or new_id(), outlook.scene.now
        with self._fenced(durable=step.event != "refreshed") as connection:
            if step.finding is None:
                resolve = alerts.update().where(alerts.c.id == alert_id, IS_OPEN)
                if not connection.execute(resolve.values(resolved_at=now)).rowcount:
                    return
            elif not self._write(connection, alert_id, step, outlook):
                return
            if step.event == "refreshed":
                return
            announce(self._service, connection, alert_id, step.event)
        fields = {"alert": alert_id}
        if finding := step.finding:
            fields |= {"reason": finding.reason, "region": finding.region, "stage": finding.stage}
            for job in finding.jobs[:1]:
                fields |= {"job": job.id, "tenant_id": job.tenant_id}
        (log.warning if finding else log.info)("alert %s", step.event, extra={"ids": fields})

    def _write(
        self, connection: sa.Connection, alert_id: str, step: Step, outlook: Outlook
    ) -> bool:
        finding, now, tenant = step.finding, outlook.scene.now, None
        assert finding is not None
        tenant_id = finding.jobs[0].tenant_id if finding.jobs else None
        if tenant_id:
            # Under the tenant's lock, so that no erasure can pass between this and the write.
            live = sa.select(tenants).where(tenants.c.id == tenant_id, tenants.c.state == "live")
            if (tenant := connection.execute(live.with_for_update()).first()) is None:
                return False
        details = describe(alert_id, finding, tenant, outlook, self._shell, self._settings)
        row = {field: getattr(finding, field) for field in ("region", "stage", "reason", "remedy")}
        row |= {"shadow": self._settings.shadow, "updated_at": now}
        if step.alert_id is None:
            connection.execute(alerts.insert(), {"id": alert_id, "opened_at": now, **row})
        else:
            earlier = find_alert(connection, alert_id)
            if earlier.details and (earlier.tenant_id, earlier.remedy) == (
                tenant_id,
                finding.remedy,
            ):
                # The action may have been run since, which must not become the way back.
                details["undo"] = earlier.details["undo"]
            connection.execute(alerts.update().where(alerts.c.id == alert_id).values(row))
            connection.execute(alert_subjects.delete().where(alert_subjects.c.alert_id == alert_id))
        subject = {"alert_id": alert_id, "tenant_id": tenant_id, "details": details}
        connection.execute(alert_subjects.insert(), subject)
        return True

    def _record(self, scene: Scene) -> None:
        """Keep what rates are worked out from, and a backtest needs: progress and capacity."""
        changed = [
            {"at": scene.now, "region": region, "slots": slots}
            for region, slots in scene.slots.items()
            if self._slots.get(region) != slots
        ]
        due = {
            job.id: job.marks[-1]
            for job in scene.pending
            if (since := job.running_since) is not None
            and scene.now >= next_mark_at(since, job.marks[-2].at if job.marks[1:] else since)
        }
        if not changed and not due:
            return
        with self._fenced() as connection:
            if changed:
                connection.execute(capacities.insert(), changed)
            present = sa.select(jobs.c.id).where(jobs.c.id.in_(due))  # Erasure may have been here.
            if marks := [{"job_id": j, **due[j]._asdict()} for j in connection.scalars(present)]:
                connection.execute(progress_marks.insert(), marks)
        self._slots = dict(scene.slots)
