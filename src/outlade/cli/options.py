"""Options that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path

import click

PATH = click.Path(path_type=Path, readable=False)
"""Unchecked here, so that a bad path gets the same error as through the library."""

out_option = click.option(
    "--out", metavar="DIR", type=PATH, required=True, help="A new folder for the package."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
_config_option = click.option(
    "--config", metavar="FILE", type=PATH, help="Settings.  [default: ./outlade.toml]"
)

_key_option = click.option(
    "--key",
    "keys",
    metavar="PUBLIC.pem",
    type=PATH,
    multiple=True,
    help="A key to trust.  [default: this installation's own]",
)
_fingerprint_option = click.option(
    "--fingerprint",
    "fingerprints",
    metavar="HEX",
    multiple=True,
    help="Trust the enclosed key if it has this fingerprint.",
)


def _set_home(context: click.Context, option: click.Parameter, home: Path | None) -> None:
    if home:
        os.environ["OUTLADE_HOME"] = str(home.resolve())


_home_option = click.option(
    "--home",
    metavar="DIR",
    type=PATH,
    expose_value=False,
    callback=_set_home,
    help="In place of OUTLADE_HOME.",
)


def config_option(function: Callable[..., None]) -> Callable[..., None]:
    return _config_option(_home_option(function))


def trust_options(function: Callable[..., None]) -> Callable[..., None]:
    return _key_option(_fingerprint_option(function))
