"""outlade worker"""

import os
import signal
import sys
import threading
from pathlib import Path

import click

from outlade.cli.options import config_option


@click.command("worker")
@config_option
@click.option("--region", metavar="NAME", help="The region that it serves, if there are several.")
@click.option("--supervised", is_flag=True, hidden=True)
def command(config: Path | None, region: str | None, supervised: bool) -> None:
    """Run jobs until stopped. On SIGTERM it finishes or hands back what it has begun."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    if supervised:
        threading.Thread(target=_stop_with_parent, args=[stop], daemon=True).start()

    from outlade.service.loops import log_to_stderr
    from outlade.service.startup import check_regions, open_service
    from outlade.service.worker import Worker

    log_to_stderr()
    with open_service(config, queues=True) as service:
        region = service.chosen_region(region, "Give --region.")
        service.keep_to(region)
        check_regions(service, [region])
        Worker(service, region).run(stop)
    # Python would wait for a thread that hangs in a store or source. Its job is taken over.
    sys.stderr.flush()
    os._exit(0)


def _stop_with_parent(stop: threading.Event) -> None:
    os.read(sys.stdin.fileno(), 1)
    stop.set()
