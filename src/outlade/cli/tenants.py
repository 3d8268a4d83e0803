"""outlade tenants"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from outlade.cli.display import print_json
from outlade.cli.listing import print_records
from outlade.cli.options import config_option, json_option
from outlade.progress import counted

if TYPE_CHECKING:
    from outlade.service.schema import Row

name_argument = click.argument("name", metavar="TENANT")
fallback_option = click.option(
    "--fallback",
    "fallbacks",
    metavar="REGION",
    multiple=True,
    help="A further region in which its work may run.",
)


@click.group("tenants")
def command() -> None:
    """Create, pause, limit, fail over and erase tenants."""


@command.command()
@name_argument
@config_option
@click.option("--region", metavar="NAME", help="Its home region, if there are several.")
@fallback_option
@json_option
def create(
    name: str, config: Path | None, region: str | None, fallbacks: tuple[str, ...], as_json: bool
) -> None:
    """Create a tenant before its first use."""
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.startup import open_service
    from outlade.service.tenants import ensure_tenant

    with open_service(config) as service:
        _show(ensure_tenant(service, name, COMMAND_LINE.key_id, region, fallbacks), as_json=as_json)


@command.command()
@name_argument
@config_option
@fallback_option
@click.option("--home-only", is_flag=True, help="Allow no region but its home.")
@json_option
def policy(
    name: str, config: Path | None, fallbacks: tuple[str, ...], home_only: bool, as_json: bool
) -> None:
    """Say in which regions besides its home the tenant's work may run."""
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.failover import set_policy
    from outlade.service.startup import open_service

    if bool(fallbacks) == home_only:
        raise click.UsageError("Give --fallback for each region, or --home-only.")
    with open_service(config) as service:
        _show(set_policy(service, COMMAND_LINE, name, fallbacks), as_json=as_json)


@command.command()
@name_argument
@config_option
@click.option("--to", metavar="REGION", required=True, help="Its home, or one of its fallbacks.")
@click.option("--reason", metavar="TEXT", help="For the audit trail.")
@json_option
def failover(name: str, config: Path | None, to: str, reason: str | None, as_json: bool) -> None:
    """Send the tenant's work to another region that its policy allows."""
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.failover import fail_over
    from outlade.service.startup import open_service

    with open_service(config, queues=True) as service:
        done = fail_over(service, COMMAND_LINE, name, to, reason)
    if as_json:
        print_json(done.model_dump())
        return
    print(f"New work runs in {to}. Moved there: {counted(len(done.moved_jobs), 'job')}.")
    if done.waiting_jobs:
        print("These wait for the region that holds their bytes:", *done.waiting_jobs, sep="\n  ")


@command.command("list")
@config_option
@json_option
def list_all(config: Path | None, as_json: bool) -> None:
    """List the tenants."""
    from outlade.service.startup import open_service
    from outlade.service.tenants import list_tenants

    with open_service(config) as service:
        records = [_record(tenant) for tenant in list_tenants(service)]
    print_records(records, "There are no tenants.", as_json=as_json)


@command.command()
@name_argument
@config_option
@json_option
def pause(name: str, config: Path | None, as_json: bool) -> None:
    """Answer the tenant's new requests with 429. Accepted jobs still run."""
    _change(config, name, as_json, paused=True)


@command.command()
@name_argument
@config_option
@json_option
def resume(name: str, config: Path | None, as_json: bool) -> None:
    """Take the tenant's requests again."""
    _change(config, name, as_json, paused=False)


@command.command()
@name_argument
@config_option
@click.option("--running", type=click.IntRange(1, 10**6), metavar="N", help="Jobs at once.")
@click.option("--backlog", type=click.IntRange(1, 10**9), metavar="N", help="Unfinished jobs.")
@click.option("--reset", is_flag=True, help="Go back to the service's own limits.")
@click.option("--reset-backlog", is_flag=True, help="The same for the backlog alone.")
@json_option
def limit(
    name: str,
    config: Path | None,
    running: int | None,
    backlog: int | None,
    reset: bool,
    reset_backlog: bool,
    as_json: bool,
) -> None:
    """Give a tenant limits of its own. They hold at once."""
    asked = {"running_limit": (running, reset), "backlog_limit": (backlog, reset or reset_backlog)}
    limits = {setting: value for setting, (value, ends) in asked.items() if value or ends}
    if not limits:
        raise click.UsageError("Give --running, --backlog, --reset or --reset-backlog.")
    _change(config, name, as_json, **limits)


@command.command()
@name_argument
@config_option
@click.option("--yes", is_flag=True, help="Do not ask first.")
@json_option
def erase(name: str, config: Path | None, yes: bool, as_json: bool) -> None:
    """Remove all that a tenant has, for good. Prints a signed receipt."""
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.erasure import erase_tenant
    from outlade.service.startup import open_service

    if not yes and sys.stdin.isatty():
        click.confirm(f"Erase every job, file and key of {name!r}?", abort=True, err=True)
    with open_service(config) as service:
        print(erase_tenant(service, COMMAND_LINE, name).decode())


@command.command()
@click.argument("tenant_id", metavar="ID")
@config_option
@json_option
def receipt(tenant_id: str, config: Path | None, as_json: bool) -> None:
    """Print an erased tenant's receipt again. Its name is gone, so it goes by its id."""
    from outlade.service import erasure
    from outlade.service.startup import open_service

    with open_service(config) as service:
        print(erasure.receipt(service, tenant_id).decode())


def _change(config: Path | None, name: str, as_json: bool, **settings: bool | int | None) -> None:
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.startup import open_service
    from outlade.service.tenants import change_tenant

    with open_service(config) as service:
        _show(change_tenant(service, name, COMMAND_LINE.key_id, **settings), as_json=as_json)


def _show(tenant: Row, *, as_json: bool) -> None:
    record = _record(tenant)
    print_json(record) if as_json else print_records([record], "", as_json=False)


def _record(tenant: Row) -> dict[str, object]:
    fields: tuple[str, ...] = ("name", "id", "state", "region", "home_region", "fallback_regions")
    fields += ("paused", "running_limit", "backlog_limit")
    return {field: getattr(tenant, field) for field in fields}
