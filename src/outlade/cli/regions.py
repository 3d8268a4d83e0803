"""outlade regions"""

import sys
from collections import Counter
from pathlib import Path

import click

from outlade.cli.display import print_json
from outlade.cli.listing import print_records
from outlade.cli.options import config_option, json_option

name_argument = click.argument("name", metavar="REGION")


@click.group("regions")
def command() -> None:
    """List the regions, and move work out of one."""


@command.command("list")
@config_option
@json_option
def list_all(config: Path | None, as_json: bool) -> None:
    """List each region's store, workers and tenants."""
    from outlade.service.leases import live_workers
    from outlade.service.startup import open_service
    from outlade.service.tenants import list_tenants

    with open_service(config) as service:
        workers = Counter(worker.region for worker in live_workers(service))
        tenants = Counter(tenant.region for tenant in list_tenants(service))
        records = [
            {
                "name": region.name,
                "store": region.store_name,
                "kms_key_id": region.config.service.s3.kms_key_id,
                "workers": workers[region.name],
                "tenants": tenants[region.name],
            }
            for region in map(service.region, service.region_names)
        ]
    print_records(records, "", as_json=as_json)


@command.command()
@name_argument
@config_option
@click.option("--to", metavar="REGION", required=True, help="Where their work goes.")
@click.option("--reason", metavar="TEXT", help="For the audit trail.")
@json_option
def failover(name: str, config: Path | None, to: str, reason: str | None, as_json: bool) -> None:
    """Fail over every tenant of a region whose policy allows it. Exits 1 if any had to stay."""
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.failover import fail_over
    from outlade.service.regions import allowed_regions
    from outlade.service.startup import open_service
    from outlade.service.tenants import list_tenants

    records = []
    with open_service(config, queues=True) as service:
        _ = service.region(name), service.region(to)
        for tenant in list_tenants(service):
            if (tenant.region, tenant.state) != (name, "live"):
                continue
            record = {"tenant": tenant.name, "allowed": to in allowed_regions(tenant)}
            record |= {"region": name, "moved_jobs": None, "waiting_jobs": None}
            if record["allowed"]:
                done = fail_over(service, COMMAND_LINE, tenant.name, to, reason)
                counts = {"moved_jobs": len(done.moved_jobs)}
                record |= {"region": to, **counts, "waiting_jobs": len(done.waiting_jobs)}
            records.append(record)
    print_records(records, "No tenant's work runs there.", as_json=as_json)
    if not all(record["allowed"] for record in records):
        sys.exit(1)


@command.command()
@name_argument
@config_option
@json_option
def adopt(name: str, config: Path | None, as_json: bool) -> None:
    """Accept the store in the settings as the region's. Copy its files there first."""
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.startup import open_service
    from outlade.service.store_addresses import adopt_store

    with open_service(config, any_store=True) as service:
        store = adopt_store(service, name, COMMAND_LINE.key_id)
    if as_json:
        print_json({"name": name, "store": store})
    else:
        print(f"The store of the region {name} is now {store}.")
