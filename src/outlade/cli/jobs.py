"""outlade jobs"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from outlade.cli.display import plain, print_json
from outlade.cli.listing import print_records, shown
from outlade.cli.options import config_option, json_option

if TYPE_CHECKING:
    from outlade.service.runtime import Service

job_argument = click.argument("job_id", metavar="JOB")
_STATES = ("accepted", "running", "publishing", "succeeded", "failed", "cancelled", "expired")
_FACTS = (
    "id kind state stage tenant actor region workload rows pages bytes held snapshot"
    " manifest_sha256 created_at deadline finished_at expires_at"
)


@click.group("jobs")
def command() -> None:
    """List, show, retry, cancel and hold the service's jobs."""


@command.command("list")
@config_option
@click.option("--tenant", metavar="TENANT", help="Only this tenant's jobs.")
@click.option("--state", type=click.Choice(_STATES), help="Only jobs in this state.")
@click.option(
    "--limit",
    type=click.IntRange(1, 100_000),
    default=50,
    show_default=True,
    metavar="N",
    help="The most jobs to list.",
)
@json_option
def list_all(
    config: Path | None, tenant: str | None, state: str | None, limit: int, as_json: bool
) -> None:
    """List the newest jobs."""
    from outlade.service.callers import command_line_for
    from outlade.service.identifiers import time_text
    from outlade.service.jobs import list_jobs, state_of
    from outlade.service.startup import open_service

    with open_service(config) as service:
        rows, _ = list_jobs(service, command_line_for(service, tenant), state=state, limit=limit)
        records = [
            {"id": job.id, "tenant": job.tenant, "kind": job.kind, "formats": job.formats}
            | {"state": state_of(job, service.clock()), "stage": job.stage}
            | {"created_at": time_text(job.created_at)}
            for job in rows
        ]
    print_records(records, "There are no such jobs.", as_json=as_json)


@command.command()
@job_argument
@config_option
@json_option
def show(job_id: str, config: Path | None, as_json: bool) -> None:
    """Show a job with its attempts, files and deliveries."""
    from outlade.service.startup import open_service

    with open_service(config) as service:
        _show(service, job_id, as_json=as_json)


@command.command()
@job_argument
@config_option
@json_option
def retry(job_id: str, config: Path | None, as_json: bool) -> None:
    """Run a failed or cancelled job again. It starts from its snapshot, if it has one."""
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.jobs import retry_job
    from outlade.service.startup import open_service

    with open_service(config, queues=True) as service:
        retry_job(service, COMMAND_LINE, job_id)
        _show(service, job_id, as_json=as_json)


@command.command()
@job_argument
@config_option
@json_option
def cancel(job_id: str, config: Path | None, as_json: bool) -> None:
    """Stop a job, and its retries."""
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.jobs import cancel_job
    from outlade.service.startup import open_service

    with open_service(config) as service:
        cancel_job(service, COMMAND_LINE, job_id)
        _show(service, job_id, as_json=as_json)


@command.command()
@job_argument
@config_option
@click.option("--reason", metavar="TEXT", help="For the audit trail.")
@click.option("--lift", is_flag=True, help="End the hold.")
@json_option
def hold(job_id: str, config: Path | None, reason: str | None, lift: bool, as_json: bool) -> None:
    """Place a legal hold, which stops expiry and erasure."""
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.jobs import hold_job
    from outlade.service.startup import open_service

    with open_service(config) as service:
        hold_job(service, COMMAND_LINE, job_id, hold=not lift, reason=reason)
        _show(service, job_id, as_json=as_json)


def _show(service: Service, job_id: str, *, as_json: bool) -> None:
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.views import get_job

    job = get_job(service, COMMAND_LINE, job_id).model_dump(mode="json")
    if as_json:
        print_json(job)
        return
    for name in _FACTS.split():
        if job[name] is not None:
            print(f"{name.replace('_', ' '):<16} {shown(job[name])}")
    if counts := job["counts"]:
        print(f"{'counts':<16} {', '.join(f'{count:,} {name}' for name, count in counts.items())}")
    if error := job["error"]:
        print(f"\nError ({error['code']}): {plain(error['message'])}\n{error['remedy']}")
    files = [{key: file[key] for key in ("name", "size", "sha256")} for file in job["files"]]
    for records in filter(None, (job["attempts"], files, job["delivery"], job["notices"])):
        print()
        print_records(records, "", as_json=False)
