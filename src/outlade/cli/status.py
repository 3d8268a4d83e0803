"""outlade status"""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from outlade.cli.alerts import hours_option, print_alerts
from outlade.cli.display import print_json
from outlade.cli.listing import print_records
from outlade.cli.options import config_option, json_option

if TYPE_CHECKING:
    from outlade.service.operations.status import Bucket, Status

_TENANTS_SHOWN = 10


@click.command("status")
@config_option
@hours_option(1, "The span of the percentiles.")
@click.option(
    "--check", is_flag=True, help="Exit 1 unless every bucket's p99 is within its budget."
)
@json_option
def command(config: Path | None, hours: float, check: bool, as_json: bool) -> None:
    """Show alerts, backlog, ETAs and percentiles. Each bucket is held against its budget."""
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.operations.status import read_status
    from outlade.service.startup import open_service

    with open_service(config) as service:
        status = read_status(service, COMMAND_LINE, hours)
    print_json(status.model_dump(mode="json")) if as_json else _print(status, hours)
    if check and (problem := _budget_problem(status.buckets)):
        print(problem, file=sys.stderr)
        sys.exit(1)


def _budget_problem(buckets: Sequence[Bucket]) -> str | None:
    if not any(bucket.completion for bucket in buckets):
        return "No job has completed in that time, so no budget could be checked."
    over = sum(any(own and own.over for own in (b.admission, b.completion)) for b in buckets)
    return f"Buckets over their p99 budget: {over}." if over else None


def _print(status: Status, hours: float) -> None:
    if not status.watched:
        print("No server is running, so alerts are not being worked out.")
    print_alerts(status.alerts, "No alert is open.")
    regions = [
        {"region": r.name, "workers": r.workers, "slots": r.slots}
        | {"running": r.busy, "waiting": r.waiting}
        for r in status.regions
    ]
    _section("Workers", regions, "")
    queues = [
        queue.model_dump(include={"region", "workload", "kind", "format"})
        | queue.model_dump(include={"jobs", "running", "at_risk"})
        | {"a_minute": f"{queue.jobs_per_minute:,.0f}"}
        | {"drain": _span(queue.drain_seconds), "slack": _span(queue.slack_seconds)}
        for queue in status.queues
    ]
    _section("Backlog", queues, "No job is waiting or running.")
    if status.jobs:
        tenants = [
            {"tenant": t.tenant, "jobs": t.jobs, "at_risk": t.at_risk, "paused": t.paused}
            | {"oldest": _span(t.oldest_seconds), "drain": _span(t.drain_seconds)}
            for t in status.tenants[:_TENANTS_SHOWN]
        ]
        _section("Largest backlogs", tenants, "")
        shown = {"id", "tenant", "format", "stage", "deadline", "eta", "at_risk"}
        _section("Most urgent jobs", [job.model_dump(include=shown) for job in status.jobs], "")
    latencies = [
        bucket.model_dump(include={"kind", "format", "workload", "rows", "pages", "bytes"})
        | {"time_to": name, "count": own.count}
        | {key: _span(getattr(own, key)) for key in ("p50", "p95", "p99", "budget")}
        | {"verdict": "OVER" if own.over else "ok"}
        for bucket in status.buckets
        for name, own in (("admission", bucket.admission), ("completion", bucket.completion))
        if own
    ]
    _section(f"Percentiles of the last {hours:g} h", latencies, "No job was accepted or completed.")


def _section(title: str, records: Sequence[Mapping[str, object]], empty: str) -> None:
    print(f"\n{title}")
    print_records(records, empty, as_json=False)


def _span(seconds: float | None) -> str | None:
    from outlade.service.operations.wording import duration

    return None if seconds is None else duration(seconds)
