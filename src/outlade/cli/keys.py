"""outlade keys"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from outlade.cli.display import print_json
from outlade.cli.options import config_option, json_option

if TYPE_CHECKING:
    from outlade.evidence.keys import Keyring, PublicKey


@click.group("keys")
def command() -> None:
    """Show or rotate the key that signs manifests."""


@command.command()
@config_option
@json_option
def public(config: Path | None, as_json: bool) -> None:
    """Print the public key as PEM, for those who verify your packages."""
    key = _keyring(config).signing_key().public
    _show(key, key.pem.rstrip(), as_json=as_json)


@command.command()
@config_option
@json_option
def fingerprint(config: Path | None, as_json: bool) -> None:
    """Print the public key's fingerprint."""
    key = _keyring(config).signing_key().public
    _show(key, key.fingerprint, as_json=as_json)


@command.command()
@config_option
@json_option
def rotate(config: Path | None, as_json: bool) -> None:
    """Sign with a new key from now on. Older packages still verify."""
    key = _keyring(config).rotate().public
    advice = "Restart running servers and workers, and give verifiers the new fingerprint."
    _show(key, f"The signing key is now {key.fingerprint}.\n{advice}", as_json=as_json)


@command.command("list")
@config_option
@json_option
def list_keys(config: Path | None, as_json: bool) -> None:
    """List the keys that this installation trusts, the current one first."""
    from outlade.evidence.statement import describe_signer

    known = _keyring(config).public_keys()
    if as_json:
        print_json([describe_signer(key) for key in known])
        return
    for key in known:
        print(key.fingerprint)


def _keyring(config: Path | None) -> "Keyring":
    from outlade.config.file import load_config
    from outlade.evidence.keys import Keyring

    return Keyring.default(load_config(config).signing.key)


def _show(key: "PublicKey", text: str, *, as_json: bool) -> None:
    from outlade.evidence.statement import describe_signer

    if as_json:
        print_json(describe_signer(key))
    else:
        print(text)
