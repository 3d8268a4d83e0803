"""outlade export."""

from typing import Any

import click

from outlade.cli.display import print_result, showing_progress
from outlade.cli.options import PATH, json_option, out_option
from outlade.cli.rows import pairs, rows_options


@click.command("export")
@rows_options
@click.option(
    "--format",
    "formats",
    metavar="A,B",
    multiple=True,
    help="Any of csv, xlsx, pdf, parquet and jsonl.  [default: csv]",
)
@out_option
@click.option("--timezone", metavar="ZONE", help="Such as Europe/London.  [default: UTC]")
@click.option(
    "--csv-profile",
    type=click.Choice(["spreadsheet", "exact"]),
    help="`exact` adds no BOM and no guard against formulas.  [default: spreadsheet]",
)
@click.option("--delimiter", metavar="CHAR", help="CSV: one of , ; | and tab.  [default: ,]")
@click.option(
    "--decimal-comma/--decimal-point", default=None, help="CSV: 8,25, between semicolons."
)
@click.option("--title", metavar="TEXT", help="PDF: the report's title.")
@click.option("--key", metavar="COLUMN", help="The column that identifies a row.")
@click.option("--label", "labels", metavar="COLUMN=TEXT", multiple=True, help="PDF: a heading.")
@click.option(
    "--value", "values", metavar="COLUMN:VALUE=TEXT", multiple=True, help="PDF: a value's wording."
)
@click.option("--total", "totals", metavar="COLUMN", multiple=True, help="PDF: add this column up.")
@click.option("--artifact", metavar="COLUMN", help="PDF: holds each signed original's SHA-256.")
@click.option("--note", metavar="TEXT", help="PDF: a note under the title.")
@click.option("--policy-version", metavar="TEXT", help="Your rules' version, for the record.")
@click.option("--paper", metavar="a4|letter", help="PDF: the page size.  [default: a4]")
@click.option("--language", metavar="TAG", help="PDF: the language of the text.  [default: en]")
@click.option("--logo", metavar="FILE", type=PATH, help="PDF: a PNG or JPEG picture.")
@json_option
def command(
    datasets: tuple[str, ...],
    rows: dict[str, Any],
    formats: tuple[str, ...],
    labels: tuple[str, ...],
    values: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Export a table, a query or named datasets.

    Every format is written from one snapshot, under a signed manifest.
    """
    from outlade.pipeline.export import export

    wording: dict[str, dict[str, str]] = {}
    for cell, text in pairs("--value", values, "COLUMN:VALUE=TEXT"):
        column, _, value = cell.partition(":")
        wording.setdefault(column, {})[value] = text
    with showing_progress() as progress:
        result = export(
            *datasets,
            formats=",".join(formats) if formats else None,
            labels=dict(pairs("--label", labels, "COLUMN=TEXT")),
            values=wording,
            progress=progress,
            **rows,
            **options,
        )
    print_result(result, as_json=as_json)
