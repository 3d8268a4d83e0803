"""outlade doctor"""

import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from outlade.cli.display import plain, print_json
from outlade.cli.options import config_option, json_option
from outlade.errors import OutladeError

if TYPE_CHECKING:
    from outlade.service.operations.doctor import Check


@click.command("doctor")
@config_option
@click.option("--job", "job_ids", metavar="JOB", multiple=True, help="Check only this job.")
@click.option(
    "--sample",
    type=click.IntRange(1, 100_000),
    default=10,
    show_default=True,
    metavar="N",
    help="How many of the latest results to read back.",
)
@click.option("--strict", is_flag=True, help="Exit 1 on a warning too.")
@json_option
def command(
    config: Path | None, job_ids: tuple[str, ...], sample: int, strict: bool, as_json: bool
) -> None:
    """Check all that a job depends on.

    That is the settings, sources, store, keys, workers and alerts, and then the latest results.
    """
    checks = []
    for check in _checks(config, job_ids, sample):
        checks.append(check)
        if not as_json:
            print(f"{check.result:<8} {plain(check.name)}: {plain(check.message)}", flush=True)
            if check.remedy:
                print(f"{'':<8} {check.remedy}")
    sound = all(c.result == "ok" or (c.result == "warning" and not strict) for c in checks)
    if as_json:
        print_json({"ok": sound, "checks": [*map(asdict, checks)]})
    sys.exit(0 if sound else 1)


def _checks(config: Path | None, job_ids: tuple[str, ...], sample: int) -> Iterator[Check]:
    from outlade.service.operations.doctor import Check, examine, examine_jobs
    from outlade.service.startup import open_service

    opening = open_service(config, any_key=True, any_store=True)
    if job_ids:
        with opening as service:
            yield from examine_jobs(service, job_ids, named=True)
        return
    try:
        with opening as service:
            yield from examine(service, sample)
    except OutladeError as error:
        name = "job database" if error.code.startswith("database_") else "config"
        yield Check(name, "failed", f"{error.message} ({error.code})", error.remedy)
