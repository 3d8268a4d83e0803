"""What an installation signs its results with."""

from dataclasses import dataclass
from pathlib import Path

from outlade.evidence.keys import Keyring, SigningKey


@dataclass(frozen=True)
class Signing:
    key: SigningKey


def load_signing(config: str | Path | None = None) -> Signing:
    """From the [signing] table of a config file (default: ./outlade.toml, if there is one)."""
    return Signing(Keyring.default().signing_key())
