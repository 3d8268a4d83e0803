"""outlade serve"""

import sys
from pathlib import Path

import click

from outlade.cli.options import config_option


@click.command("serve")
@config_option
@click.option(
    "--host",
    metavar="ADDRESS",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8642,
    show_default=True,
    metavar="N",
    help="The port to listen on; 0 for any free one.",
)
@click.option(
    "--workers",
    type=click.IntRange(0, 64),
    default=1,
    show_default=True,
    metavar="N",
    help="Worker processes to run beside the server; 0 for none.",
)
@click.option("--region", metavar="NAME", help="The region of those workers, if there are several.")
def command(config: Path | None, host: str, port: int, workers: int, region: str | None) -> None:
    """Run the HTTP API, with workers, deliveries and the sweep."""
    from outlade.service.chores import running_chores
    from outlade.service.loops import log_to_stderr
    from outlade.service.sessions import owner_link
    from outlade.service.startup import check_regions, open_service
    from outlade.web.server import listen, serve

    log_to_stderr()
    with listen(host, port) as listener, open_service(config, queues=True) as service:
        check_regions(service, service.region_names)
        remedy = "Give --region for the workers beside this server, or --workers 0."
        regions = [service.chosen_region(region, remedy) for _ in range(workers)]
        with running_chores(service, config, regions):
            shown = f"[{host}]" if ":" in host else host
            origin = f"http://{shown}:{listener.getsockname()[1]}"
            print(f"Outlade is at {origin}", file=sys.stderr)
            # The link opens everything, so it goes to a person and never into a log.
            if sys.stderr.isatty():
                link = owner_link(service, origin.replace("//0.0.0.0:", "//127.0.0.1:"))
                print(f"Open the console, once, within ten minutes: {link}", file=sys.stderr)
            print("Calls need a key: make one with `outlade api-keys create`.", file=sys.stderr)
            serve(service, listener)
