"""outlade console"""

from pathlib import Path

import click

from outlade.cli.options import config_option


@click.command("console")
@config_option
@click.option("--tenant", metavar="TENANT", help="Open this tenant's pages first.")
@click.option(
    "--url",
    metavar="URL",
    default="http://127.0.0.1:8642",
    show_default=True,
    help="Where the server answers, unless public_url is set.",
)
def command(config: Path | None, tenant: str | None, url: str) -> None:
    """Print a link that opens the console. It works once, within ten minutes, with every right."""
    from outlade.service.sessions import owner_link
    from outlade.service.startup import open_service

    with open_service(config) as service:
        print(owner_link(service, url, tenant))
