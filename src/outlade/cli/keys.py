"""outlade keys"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from outlade.cli.display import print_json
from outlade.cli.options import PATH, config_option, json_option

if TYPE_CHECKING:
    from outlade.evidence.keys import Keyring, PublicKey, SigningKey


@click.group("keys")
def command() -> None:
    """Show or rotate the key that signs manifests."""


@command.command()
@config_option
@json_option
def public(config: Path | None, as_json: bool) -> None:
    """Print the public key as PEM. Give it to those who verify your packages."""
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
@click.option("--to", metavar="PRIVATE.pem", type=PATH, help="The successor of a supplied key.")
@json_option
def rotate(config: Path | None, to: Path | None, as_json: bool) -> None:
    """Sign with a new key from now on. Older packages still verify."""
    from outlade.evidence.keys import SigningKey

    with _announcing(config) as announce:
        successor = SigningKey.from_file(to) if to else _keyring(config).rotate()
        announce(successor)
    key = successor.public
    advice = f"Name {to} in [signing] key, or in OUTLADE_SIGNING_KEY.\n" if to else ""
    advice += "Restart running servers and workers, and give verifiers the new fingerprint."
    _show(key, f"The new signing key is {key.fingerprint}.\n{advice}", as_json=as_json)


@command.command()
@config_option
@json_option
def adopt(config: Path | None, as_json: bool) -> None:
    """Make the key in the settings the service's. Use it when the one before is lost."""
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.signing_keys import adopt_key
    from outlade.service.startup import open_service

    with open_service(config, any_key=True, any_store=True) as service:
        earlier = adopt_key(service, COMMAND_LINE.key_id)
    key = service.signing.key.public
    lines = [
        f"The signing key is now {key.fingerprint}.",
        "Check that these earlier ones are yours:",
    ]
    _show(key, "\n".join([*lines, *earlier]), as_json=as_json)


@command.command("list")
@config_option
@json_option
def list_keys(config: Path | None, as_json: bool) -> None:
    """List the keys that this installation trusts. The current one is first."""
    from outlade.evidence.statement import describe_signer

    known = _keyring(config).public_keys()
    if as_json:
        print_json([describe_signer(key) for key in known])
        return
    for key in known:
        print(key.fingerprint)


@contextmanager
def _announcing(config: Path | None) -> Iterator[Callable[[SigningKey], None]]:
    """A way to tell the service of a new key, if there is a service."""
    from outlade.config.file import load_config
    from outlade.evidence.keys import home_folder

    settings = load_config(config)
    if not settings.service.database and not (home_folder() / "service").exists():
        yield lambda successor: None
        return
    from outlade.service.callers import COMMAND_LINE
    from outlade.service.signing_keys import announce_successor
    from outlade.service.startup import open_service

    with open_service(settings, any_store=True) as service:
        yield lambda successor: announce_successor(service, successor, COMMAND_LINE.key_id)


def _keyring(config: Path | None) -> Keyring:
    from outlade.config.file import load_config
    from outlade.evidence.keys import Keyring

    return Keyring.default(load_config(config, needed=["signing"]).signing.key)


def _show(key: PublicKey, text: str, *, as_json: bool) -> None:
    from outlade.evidence.statement import describe_signer

    if as_json:
        print_json(describe_signer(key))
    else:
        print(text)
