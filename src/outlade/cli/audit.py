"""outlade audit"""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import click

from outlade.cli.display import plain, print_json
from outlade.cli.options import PATH, config_option, json_option
from outlade.progress import counted


@click.group("audit")
def command() -> None:
    """Read and verify the audit trail."""


@command.command("list")
@config_option
@click.option("--tenant", metavar="TENANT", help="Whose events.  [default: the installation's]")
@click.option("--job", metavar="JOB", help="Only this job's events.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
def list_all(config: Path | None, tenant: str | None, job: str | None, as_json: bool) -> None:
    """Print events, oldest first."""
    from outlade.service.audit import list_events
    from outlade.service.callers import command_line_for
    from outlade.service.startup import open_service

    with open_service(config) as service:
        caller, cursor = command_line_for(service, tenant), 0
        while True:
            page = list_events(service, caller, subject=job, cursor=cursor, limit=1000)
            for event in page.items:
                who = f"key={event.key_id or '-'} actor={event.actor or '-'}"
                what = f"{event.type} {event.subject or '-'} {who} {json.dumps(event.details)}"
                line = plain(f"{event.sequence} {event.at} {what}")
                print(json.dumps(event.model_dump()) if as_json else line)
            if page.next is None:
                return
            cursor = int(page.next)


@command.command()
@config_option
def head(config: Path | None) -> None:
    """Print each chain's signed head. Keep a copy where the database's owner cannot reach."""
    from outlade.service.audit import signed_heads
    from outlade.service.startup import open_service

    with open_service(config) as service:
        for envelope in signed_heads(service):
            print(envelope.decode())


@command.command()
@config_option
@click.option("--tenant", metavar="TENANT", help="Whose chain.  [default: every chain]")
@click.option("--heads", metavar="FILE", type=PATH, help="Earlier output of `audit head`.")
@click.option(
    "--key", "keys", metavar="PUBLIC.pem", type=PATH, multiple=True, help="A further key to trust."
)
@json_option
def verify(
    config: Path | None,
    tenant: str | None,
    heads: Path | None,
    keys: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Find any event that was edited, removed or reordered."""
    from outlade.evidence.keys import PublicKey
    from outlade.service.audit import verify_chains
    from outlade.service.startup import open_service
    from outlade.service.tenants import get_tenant

    earlier = heads.read_bytes().split() if heads else []
    with open_service(config, any_key=True, any_store=True) as service:
        trusted = [*service.public_keys, *map(PublicKey.from_file, keys)]
        only = get_tenant(service, tenant).id if tenant else None
        reports = verify_chains(service, trusted, only, earlier)
    broken = [report for report in reports if report.problem]
    if as_json:
        print_json({"ok": not broken, "chains": [asdict(report) for report in reports]})
    elif not broken:
        events = counted(sum(report.events for report in reports), "event")
        print(f"Intact: {events} in {counted(len(reports), 'chain')}, each under a signed head.")
    for report in [] if as_json else broken:
        print(f"BROKEN {plain(report.tenant or report.tenant_id)}: {report.problem}")
    if broken:
        sys.exit(1)
