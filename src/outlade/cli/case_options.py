"""Options and output that `merge` and `split` share."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from outlade.cli.display import plain, print_result
from outlade.cli.options import config_option, json_option, trust_options

if TYPE_CHECKING:
    from outlade.pipeline.stages import Result

_RANGES_SHOWN = 20
_OPTIONS = (
    click.option(
        "--password", "passwords", metavar="PW", multiple=True, help="Tried on each locked file."
    ),
    click.option(
        "--check",
        type=click.Choice(["structure", "pixels"]),
        default="structure",
        show_default=True,
        help="With pixels, also render every page and its source.",
    ),
    click.option(
        "--accept-difference",
        "accept_differences",
        metavar="PAGE",
        type=click.IntRange(1),
        multiple=True,
        help="Publish although this page looks different. Needs --reason.",
    ),
    click.option("--reason", metavar="TEXT", help="Why the difference is harmless."),
    trust_options,
    config_option,
    json_option,
)


def case_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def print_case_files(result: Result, *, as_json: bool) -> None:
    """Parts are also shown by their positions and their printed numbers."""
    print_result(result, as_json=as_json)
    parts = [] if as_json else [file for file in result.files if "range" in file.details]
    for part in parts[:_RANGES_SHOWN]:
        pages, labels = (
            " to ".join(dict.fromkeys(map(str, part.details["range"][key])))
            for key in ("pages", "labels")
        )
        count, (first, last) = part.details["pages"], part.details["range"]["pages"]
        noun = "page" if count == 1 else "pages"
        which = f"is from {noun}" if count > last - first else f"has {count:,} of the pages"
        print(plain(f"{part.name} {which} {pages}, numbered {labels}"))
