"""outlade batch."""

import sys
from typing import TYPE_CHECKING, Any

import click

from outlade.cli.display import (
    plain,
    print_error,
    print_json,
    print_notices,
    print_result,
    showing_progress,
)
from outlade.cli.options import json_option, out_option
from outlade.cli.rows import rows_options
from outlade.templates import SAMPLE_TEMPLATE

if TYPE_CHECKING:
    from outlade.pipeline.stages import Result

_FAILURES_SHOWN = 10


def _print_sample(context: click.Context, option: click.Parameter, asked: bool) -> None:
    if asked:
        sys.stdout.buffer.write(SAMPLE_TEMPLATE.read_bytes())
        context.exit()


@click.command("batch")
@rows_options
@click.option(
    "--template", metavar="FILE.typ", required=True, help="A Typst file, or a name in [templates]."
)
@click.option("--key", metavar="COLUMN", help="Names each PDF.  [default: the dataset's key]")
@out_option
@click.option("--nested", metavar="COLUMN", multiple=True, help="A text column that holds JSON.")
@click.option("--accessible", is_flag=True, help="PDF/A-2a and PDF/UA-1, in place of PDF/A-2b.")
@click.option(
    "--row-seconds", metavar="SECONDS", type=float, help="A slower row fails.  [default: 60]"
)
@click.option(
    "--workers", metavar="N", type=int, help="Processes.  [default: one a core, up to 16]"
)
@click.option(
    "--sample-template",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_sample,
    help="Print a template to start from.",
)
@json_option
def command(datasets: tuple[str, ...], rows: dict[str, Any], as_json: bool, **options: Any) -> None:
    """Make a PDF for each row from a template. One manifest signs them all."""
    from outlade.pipeline.batch import IncompleteBatch, batch

    try:
        with showing_progress() as progress:
            result = batch(*datasets, progress=progress, **rows, **options)
    except IncompleteBatch as error:
        _report(error.result, as_json=as_json)
        print_error(error)
        sys.exit(error.exit_status)
    _report(result, as_json=as_json)


def _report(result: Result, *, as_json: bool) -> None:
    counts, failed = result.details["counts"], result.details["failed_rows"]
    if as_json:
        print_notices(result.notices)
        print_json({**result.to_json(), "counts": counts, "failed_rows": failed})
        return
    print_result(result, as_json=False)
    print(
        "Rows: {accepted:,} accepted, {completed:,} completed, {failed:,} failed".format(**counts)
    )
    for row in failed[:_FAILURES_SHOWN]:
        line = "Row {row:,} ({key}) failed with {error_class}: {message}".format(**row)
        print(plain(line), file=sys.stderr)
