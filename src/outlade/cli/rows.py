"""The options that name rows, for every command that reads them."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import click

from outlade.cli.options import PATH, config_option
from outlade.errors import InputError

_OPTIONS = (
    click.argument("datasets", metavar="[DATASET]...", nargs=-1),
    click.option(
        "--db", metavar="URL", help="postgresql://..., mysql://... or the path of a SQLite file."
    ),
    click.option("--table", metavar="NAME", help="A whole table or view."),
    click.option("--query", metavar="SQL", help="One SELECT, with :name for each parameter."),
    click.option("--query-file", metavar="FILE", type=PATH, help="The query, from a file."),
    click.option(
        "--param",
        "params",
        metavar="NAME=VALUE",
        multiple=True,
        help="A parameter; NAME:TYPE=VALUE gives it a type. Repeat a name for a list.",
    ),
    click.option("--columns", metavar="A,B", help="Only these columns, in this order."),
    click.option("--name", metavar="NAME", help="The files' name.  [default: the table's]"),
    click.option("--tenant", metavar="TENANT", help="Whose rows: the value of :tenant."),
    click.option("--actor", metavar="PERSON", help="Who asks: the value of :actor."),
    click.option("--timeout", metavar="SECONDS", type=float, help="Cancel a longer capture."),
    config_option,
)
_PASSED_ON = "db table query query_file columns name tenant actor timeout config"


def rows_options(function: Callable[..., None]) -> Callable[..., None]:
    """The command gets `datasets` and `rows`: the arguments of `pipeline.rows.open_rows`."""

    @wraps(function)
    def command(**given: Any) -> None:
        rows = {name: given.pop(name) for name in _PASSED_ON.split()}
        function(rows={**rows, "params": _parameters(given.pop("params"))}, **given)

    decorated: Callable[..., None] = command
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


def pairs(option: str, given: Iterable[str], shape: str = "NAME=VALUE") -> list[tuple[str, str]]:
    split = [text.partition("=") for text in given]
    if not all(name and sign for name, sign, _ in split):
        raise InputError("bad_usage", f"{option} lacks a name or its `=`.", f"Write {shape}.")
    return [(name, value) for name, _, value in split]


def _parameters(given: Iterable[str]) -> dict[str, object]:
    from outlade.config.parameters import Untyped, parse_parameter

    found: dict[str, list[object]] = {}
    for label, text in pairs("--param", given):
        name, _, kind = label.strip().removeprefix(":").partition(":")
        value = parse_parameter(name, text, kind) if kind else Untyped(text)
        found.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in found.items()}
