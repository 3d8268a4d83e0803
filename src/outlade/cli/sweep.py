"""outlade sweep"""

from pathlib import Path

import click

from outlade.cli.display import print_json
from outlade.cli.options import config_option, json_option
from outlade.progress import counted


@click.command("sweep")
@config_option
@json_option
def command(config: Path | None, as_json: bool) -> None:
    """Delete what is past its retention, now. A running server does this by itself."""
    from outlade.service.startup import open_service
    from outlade.service.sweep import sweep

    with open_service(config, queues=True) as service:
        counts = sweep(service)
    if as_json:
        print_json(counts)
        return
    print(f"Expired: {counts['expired']:,} results, snapshots and uploads")
    folders = counted(counts["scratch"], "temporary folder")
    print(f"Removed: {counted(counts['orphans'], 'orphan')} and {folders}")
    print(f"Finished: {counted(counts['erasures'], 'erasure')}")
