"""outlade split"""

from pathlib import Path
from typing import Any

import click

from outlade.cli.case_options import case_options, print_case_files
from outlade.cli.display import showing_progress
from outlade.cli.options import PATH, out_option


@click.command("split")
@click.argument("source", metavar="FILE|PACKAGE", type=PATH)
@click.argument("further_ranges", metavar="", nargs=-1)
@out_option
@click.option("--pages", metavar="10-12", multiple=True, help="One part, by positions from 1.")
@click.option("--labels", metavar="A3-A7", multiple=True, help="One part, by printed numbers.")
@click.option("--by-document", is_flag=True, help="One part for each source document.")
@click.option("--max-size", metavar="35MB", help="As few parts as stay within this size.")
@click.option("--file", metavar="NAME", help="The PDF to split, if the package has several.")
@click.option("--name", metavar="NAME", help="The parts' name.  [default: the input's]")
@case_options
def command(
    source: Path,
    further_ranges: tuple[str, ...],
    fingerprints: tuple[str, ...],
    as_json: bool,
    **asked: Any,
) -> None:
    """Split a PDF, or a package's bundle. A part holds nothing of other pages.

    A package is verified first. --pages and --labels take one range or several.
    """
    import outlade

    if further_ranges:
        rule = "pages" if asked["pages"] else "labels"
        if len(asked[rule]) != 1:
            raise click.UsageError(f"Unexpected {further_ranges[0]!r}: split takes one file.")
        asked[rule] += further_ranges
    with showing_progress() as progress:
        result = outlade.split(source, **asked, fingerprint=fingerprints, progress=progress)
    print_case_files(result, as_json=as_json)
