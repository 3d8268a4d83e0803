"""What an alert says: enough to act on with nothing else open."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from outlade.config.alerts import AlertSettings
from outlade.evidence.canonical import JsonObject
from outlade.progress import counted
from outlade.service.identifiers import optional_time_text, time_text
from outlade.service.operations.findings import Finding
from outlade.service.operations.outlook import Outlook, unit_of, units_left
from outlade.service.operations.scene import Pending
from outlade.service.schema import Row

_SUMMARIES = {
    "no_capacity": "The region {region} has no live worker for {jobs}.",
    "deadline_risk": "{jobs} may miss a deadline, held up in the {stage} stage.",
    "stalled": "{jobs} made no progress for a long time, in the {stage} stage.",
    "queue_age": "{jobs} waited very long to start, held up in the {stage} stage.",
    "failures": "{jobs} failed in the {stage} stage ({error}), with no retry left.",
    "unreconciled": "The counts of {jobs} do not add up.",
    "sweep_failing": "The sweep keeps failing ({error}), so expired files stay in the store.",
}
_ADVICE = {
    "add-worker": "Start a worker, on a machine with a free core. Run at most {most} in a region.",
    "lift-limit": "The tenant's own limit holds its jobs back. Raise it to the service's.",
    "throttle": "More workers cannot help. Let the tenant queue no more than can finish in time.",
    "pause": "The source is slow. Pause the tenant's new requests, then look at its query.",
    "retry": "The fault ({error}) can pass. Once it is mended, run these jobs again.",
    "restart": "The attempt hangs. Start it again, from its snapshot.",
    "stop-retrying": "No retry can mend this ({error}). Stop retrying, and remove the cause.",
    "reconcile": "Hold back the job's result, and see which records disagree.",
    "sweep": "Run a sweep by hand, which prints its error and the remedy.",
}


@dataclass(frozen=True)
class Shell:
    """What a command needs to reach this installation from any folder and shell."""

    config: Path | None = None
    home: Path | None = None

    def command(self, verb: str, *options: object, on: str | None = None) -> str:
        places = [(f"--{name}", path) for name, path in vars(self).items() if path]
        rest = [*map(str, options), *(str(word) for place in places for word in place)]
        if on is not None:
            rest = [*rest, "--", on] if on.startswith("-") else [on, *rest]
        return shlex.join(["outlade", *verb.split(), *rest])


def describe(
    alert_id: str,
    finding: Finding,
    tenant: Row | None,
    outlook: Outlook,
    shell: Shell,
    settings: AlertSettings,
) -> JsonObject:
    """It names one tenant, and no job of another's, so erasing that tenant takes all of it."""
    words = {"region": finding.region, "stage": finding.stage, "error": finding.error_code}
    words |= {"jobs": counted(len(finding.jobs), "job"), "most": str(settings.max_workers)}
    action, undo = _commands(alert_id, finding, tenant, outlook, shell)
    return {
        "summary": _SUMMARIES[finding.reason].format(**words),
        "tenant": tenant.name if tenant else None,
        **(_of_jobs(finding, outlook) if finding.jobs else {}),
        "error_code": finding.error_code,
        "advice": _ADVICE[finding.remedy].format(**words),
        "action": action,
        "undo": undo,
    }


def as_text(alert: JsonObject) -> str:
    """For an email and a terminal. The commands stand on lines of their own."""
    oldest = alert["oldest_job"] and f"{alert['oldest_job']}, {duration(alert['oldest_seconds'])}"
    facts = {
        **{name.title(): alert[name] for name in ("tenant", "format", "job", "region", "stage")},
        "Deadline": alert["deadline"],
        "ETA": alert["eta"],
        "Oldest": oldest,
        "Work left": alert["work_left"],
        "Rate": alert["recent_rate"],
        "Opened": alert["opened_at"],
        "Resolved": alert["resolved_at"],
        "Alert": alert["id"],
    }
    lines = [alert["summary"], "", *(f"  {name:<10} {v}" for name, v in facts.items() if v)]
    if alert["action"] and alert["state"] == "open":
        lines += ["", alert["advice"], "", f"    {alert['action']}"]
    if alert["undo"]:
        lines += ["", "If you ran its action, this undoes it:", "", f"    {alert['undo']}"]
    return "\n".join([*lines, "", f"Runbook: {alert['runbook']}", ""])


def duration(seconds: float) -> str:
    size = abs(seconds)
    if size < 1:
        return f"{seconds * 1000:.0f} ms"
    if size < 120:
        return f"{seconds:.1f} s" if size < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if size < 7200 else f"{seconds / 3600:.1f} h"


def _of_jobs(finding: Finding, outlook: Outlook) -> JsonObject:
    lead, scene = finding.jobs[0], outlook.scene
    line = _line_of(lead, outlook)
    left = {job.id: job for job in (*finding.jobs, *line)}.values()
    left_here = [job for job in left if (job.tenant_id, job.lane) == (lead.tenant_id, lead.lane)]
    oldest = min([*line, *left_here], key=lambda job: job.accepted_at)
    work, unit = counted(len(left_here), "job"), unit_of(lead.lane)
    if units := sum(map(units_left, left_here)):
        work += f", about {counted(units, unit)}"
    rate = f"{outlook.jobs_per_minute(lead.lane):,.0f} completed a minute"
    if (moving := outlook.units_per_second(lead)) is not None and unit == "row":
        rate += f"; this job {moving:,.1f} rows a second"
    return {
        "format": lead.lane.format,
        "job": lead.id,
        "deadline": time_text(lead.deadline),
        "eta": optional_time_text(outlook.ahead.etas.get(lead.id)),
        "oldest_job": oldest.id,
        "oldest_seconds": round(scene.now - oldest.accepted_at, 1),
        "jobs": len(finding.jobs),
        "tenants": len({job.tenant_id for job in finding.jobs}),
        "work_left": work,
        "recent_rate": rate,
    }


def _commands(
    alert_id: str, finding: Finding, tenant: Row | None, outlook: Outlook, shell: Shell
) -> tuple[str, str | None]:
    """The action, and what undoes it."""
    lead = finding.jobs[0] if finding.jobs else None
    name = tenant.name if tenant else None
    match finding.remedy, lead:
        case "add-worker", _:
            return shell.command("worker", "--region", finding.region), None
        case "pause", _ if tenant:
            undo = None if tenant.paused else shell.command("tenants resume", on=name)
            return shell.command("tenants pause", on=name), undo
        case "throttle", Pending() if tenant:
            troubled = {job.id for job in finding.jobs}
            in_time = sum(job.id not in troubled for job in _line_of(lead, outlook))
            backlog, own = max(in_time, outlook.scene.ceiling), tenant.backlog_limit
            action = shell.command(
                "tenants limit", "--backlog", min(backlog, own or backlog), on=name
            )
            before = ("--backlog", own) if own else ("--reset-backlog",)
            return action, shell.command("tenants limit", *before, on=name)
        case "lift-limit", Pending():
            limits = outlook.scene.ceiling, outlook.scene.ceiling_of(lead.tenant_id)
            lifted, old = (shell.command("tenants limit", "--running", n, on=name) for n in limits)
            return lifted, old
        case "retry" | "restart", _:
            return shell.command("alerts retry", on=alert_id), None
        case "stop-retrying", _:
            return shell.command("alerts stop-retrying", on=alert_id), None
        case "reconcile", Pending():
            return shell.command("doctor", "--job", lead.id), None
    return shell.command("sweep"), None


def _line_of(lead: Pending, outlook: Outlook) -> list[Pending]:
    return [job for job in outlook.scene.pending if job.tenant_id == lead.tenant_id]
