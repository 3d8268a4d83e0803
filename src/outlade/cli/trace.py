"""outlade trace"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from outlade.cli.display import print_json, print_line
from outlade.cli.options import PATH, json_option, trust_options

if TYPE_CHECKING:
    from outlade.evidence.canonical import JsonObject


@click.command("trace")
@click.argument("package", type=PATH)
@click.option("--file", metavar="NAME", help="The file to look in, if there are several.")
@click.option("--page", metavar="N", type=int, help="A page's position, from 1.")
@click.option("--label", metavar="LABEL", help="A page's printed number, such as A3.")
@click.option("--row", metavar="N", type=int, help="A row's position, from 1.")
@trust_options
@json_option
def command(package: Path, fingerprints: tuple[str, ...], as_json: bool, **asked: Any) -> None:
    """Follow a page back to its source, or a row to its pages."""
    import outlade

    answer = outlade.trace(package, fingerprint=fingerprints, **asked)
    if not answer["trusted"]:
        warning = f"The package is intact, signer not trusted: key {answer['fingerprint']}."
        click.echo(warning, err=True)
    if as_json:
        print_json(answer)
        return
    for line in (_row_lines if "snapshot" in answer else _page_lines)(answer):
        print_line(line)


def _row_lines(answer: JsonObject) -> Iterator[str]:
    if "row" in answer:
        yield f"Row {answer['row']} of {answer['dataset']}"
        for file in answer["files"]:
            yield f"  is in {file['name']}{_on_pages(file['pages'])}"
    else:
        yield f"Page {answer['page']} of {answer['file']}"
        yield f"  shows {_rows(answer['rows'])} of {answer['dataset']}"
    snapshot = answer["snapshot"]
    yield f"  from snapshot {snapshot['id']}, captured at {snapshot['captured_at']}"
    yield f"  with the digest {snapshot['digest']}"


def _on_pages(pages: list[int] | None) -> str:
    if not pages:
        return ""
    return f", on page{'s' if len(pages) > 1 else ''} {', '.join(map(str, pages))}"


def _rows(rows: list[int] | None) -> str:
    if not rows:
        return "no row"
    return f"row {rows[0]}" if rows[0] == rows[1] else f"rows {rows[0]} to {rows[1]}"


def _page_lines(answer: JsonObject) -> Iterator[str]:
    numbers = ", ".join(dict.fromkeys(filter(None, (answer["label"], answer["bates"]))))
    yield f"Page {answer['page']} of {answer['file']}" + (f" ({numbers})" if numbers else "")
    for step in answer["via"]:
        yield f"  was page {step['page']} of {step['file']}, in the manifest {step['manifest']}"
    if source := answer["source"]:
        yield f"  is page {source['page']} of {source['name']}"
        yield f"  whose SHA-256 is {source['sha256']}"
    else:
        yield f"  is the {answer['generated']}, which Outlade made"
