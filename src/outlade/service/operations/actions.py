"""The two actions that work on all the jobs of an alert."""

from contextlib import suppress

from outlade.errors import OutladeError
from outlade.service.callers import Caller
from outlade.service.jobs import cancel_job, retry_job
from outlade.service.ledger import INSTALLATION, changing
from outlade.service.operations.alerts import find_alert
from outlade.service.operations.facts import read_faults
from outlade.service.operations.findings import Fault
from outlade.service.refusals import ConflictError, NotFoundError
from outlade.service.runtime import Service
from outlade.service.schema import Row, alerts
from outlade.service.transitions import read_job, requeue

Outcomes = dict[str, str]
"""For each job: what was done, or the code of the error that stood in the way."""


def retry_alert(service: Service, caller: Caller, alert_id: str) -> Outcomes:
    """Run now what failed in the alert's stage, waits to be retried there, or hangs in it."""
    alert, faults = _alert_with_faults(service, caller, alert_id)
    outcomes = {}
    for fault in faults:
        job = fault.job
        try:
            if fault.final:
                retry_job(service, caller, job.id)
                outcomes[job.id] = "retried"
            elif _start_again(service, caller, job.tenant_id, job.id, "queue"):
                outcomes[job.id] = "retried"
        except OutladeError as error:
            outcomes[job.id] = error.code
    if alert.remedy == "restart" and alert.details:
        job_id = alert.details["job"]
        if _start_again(service, caller, alert.tenant_id, job_id, alert.stage):
            outcomes[job_id] = "restarted"
    return outcomes


def stop_retrying(service: Service, caller: Caller, alert_id: str) -> Outcomes:
    """Cancel what would be retried, and let the failures so far page no more."""
    _, faults = _alert_with_faults(service, caller, alert_id)
    outcomes = {fault.job.id: "left failed" for fault in faults if fault.final}
    for job_id in (fault.job.id for fault in faults if not fault.final):
        with suppress(ConflictError, NotFoundError):  # It has ended by itself.
            cancel_job(service, caller, job_id)
            outcomes[job_id] = "cancelled"
    with changing(service, INSTALLATION) as change:
        change.execute(
            alerts.update().where(alerts.c.id == alert_id).values(dismissed_at=change.now)
        )
        change.audit("alert_dismissed", alert_id, caller.key_id, caller.actor, jobs=len(outcomes))
    return outcomes


def _alert_with_faults(service: Service, caller: Caller, alert_id: str) -> tuple[Row, list[Fault]]:
    caller.require_operator()
    with service.database.read() as connection:
        alert = find_alert(connection, alert_id)
    key = alert.region, alert.stage
    faults = read_faults(service, given_up=True)
    return alert, [fault for fault in faults if (fault.job.lane.region, fault.stage) == key]


def _start_again(service: Service, caller: Caller, tenant_id: str, job_id: str, stage: str) -> bool:
    """If the job is still in this stage. A running attempt loses its fence, and is stopped."""
    with changing(service, tenant_id) as change:
        job = read_job(change, job_id)
        if job is None or job.stage != stage:
            return False
        requeue(change, job, failures=0)
        change.audit("retried", job.id, caller.key_id, caller.actor)
    return True
