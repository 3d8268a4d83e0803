"""outlade merge"""

from typing import Any

import click

from outlade.cli.case_options import case_options, print_case_files
from outlade.cli.display import plain, print_json, showing_progress
from outlade.cli.options import PATH
from outlade.progress import counted

_CORNERS = [f"{edge}-{side}" for edge in ("bottom", "top") for side in ("right", "center", "left")]
_INSPECTED = ("documents", "list_file", "profile", "passwords", "amend", "after", "keys")


@click.command("merge")
@click.argument("documents", metavar="[FILE]...", type=PATH, nargs=-1)
@click.option("--out", metavar="DIR", type=PATH, help="A new folder for the package.")
@click.option(
    "--list", "list_file", metavar="FILE", type=PATH, help="Rows of path, title, date and section."
)
@click.option("--name", metavar="NAME", help="The PDF's name.  [default: bundle]")
@click.option("--bates", metavar="PREFIX", help="Stamp Bates numbers with this prefix.")
@click.option("--bates-start", metavar="N", type=int, help="The first number.  [default: 1]")
@click.option("--bates-width", metavar="N", type=int, help="Digits.  [default: 6]")
@click.option(
    "--bates-corner",
    type=click.Choice(_CORNERS),
    metavar="CORNER",
    help="top- or bottom-, then left, center or right.  [default: bottom-right]",
)
@click.option(
    "--numbering", type=click.Choice(["pages", "sections"]), help="1, 2, 3 or A1, A2, B1."
)
@click.option("--index/--no-index", default=None, help="Start with a linked index.")
@click.option("--profile", metavar="NAME", help="england-wales, us-efiling or a .toml file.")
@click.option("--amend", metavar="PACKAGE", type=PATH, help="Add the files to this earlier bundle.")
@click.option("--after", metavar="LABEL", help="Insert them after this page, as 45.1, 45.2.")
@click.option("--dry-run", is_flag=True, help="Only report what the files hold, by page.")
@case_options
def command(fingerprints: tuple[str, ...], dry_run: bool, as_json: bool, **asked: Any) -> None:
    """Merge PDFs into one bundle, in the order given.

    A profile is a starting point: check your court's own rules.
    """
    import outlade
    from outlade.casefile.request import Bates
    from outlade.errors import bad_option

    details = {key: asked.pop(f"bates_{key}") for key in ("start", "width", "corner")}
    if details := {key: value for key, value in details.items() if value is not None}:
        if asked["bates"] is None:
            raise bad_option(f"--bates-{next(iter(details))} needs --bates.", "Give the prefix.")
        asked["bates"] = Bates(asked["bates"], **details)
    if dry_run:
        _report(as_json, fingerprint=fingerprints, **{key: asked[key] for key in _INSPECTED})
        return
    with showing_progress() as progress:
        result = outlade.merge(**asked, fingerprint=fingerprints, progress=progress)
    print_case_files(result, as_json=as_json)


def _report(as_json: bool, **asked: Any) -> None:
    from outlade.pipeline.dry_run import dry_run

    with showing_progress() as progress:
        found = dry_run(**asked, progress=progress)
    refused = sum(inspection.refusal is not None for inspection in found)
    pages = sum(inspection.pages or 0 for inspection in found)
    if as_json:
        print_json({"ready": not refused, "pages": pages, "inputs": [i.to_json() for i in found]})
        return
    for inspection in found:
        length = f": {counted(inspection.pages, 'page')}" if inspection.pages else ""
        print(plain(inspection.name) + length)
        for finding in inspection.findings:
            print(f"  {finding.code.replace('_', ' '):<10} {finding.message}")
        if error := inspection.refusal:
            print(plain(f"  WILL FAIL  ({error.code}) {error}"))
    verdict = f"{counted(refused, 'file')} would fail the merge" if refused else "ready to merge"
    print(
        f"{counted(len(found), 'file')}, {counted(pages, 'page')}: {verdict}. Nothing was written."
    )
