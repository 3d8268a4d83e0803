"""Whose signature counts."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from outlade.errors import InputError
from outlade.evidence.keys import PublicKey
from outlade.evidence.statement import Statement

if TYPE_CHECKING:
    from cryptography.x509 import Certificate


@dataclass(frozen=True)
class Trust:
    keys: tuple[PublicKey, ...] = ()
    fingerprints: tuple[str, ...] = ()
    """A key that a package encloses is trusted if it has one of these."""
    timestamp_roots: tuple[Certificate, ...] = ()

    def signer(self, statement: Statement, enclosed: Iterable[PublicKey] = ()) -> PublicKey | None:
        """The key that signed, trusted or not, and a trusted one if several did."""
        candidates = [*self.keys, *enclosed, *statement.claimed_keys()]
        return statement.envelope.signer(sorted(candidates, key=self.accepts, reverse=True))

    def accepts(self, key: PublicKey) -> bool:
        return key.fingerprint in (*self.fingerprints, *(own.fingerprint for own in self.keys))


def parse_fingerprint(text: str) -> str:
    """As people copy one: in either case, with colons or spaces, or after `sha256:`."""
    digits = re.sub(r"[\s:]", "", text.strip().lower().removeprefix("sha256:"))
    if not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise InputError(
            "bad_fingerprint",
            f"{text!r} is not a whole fingerprint.",
            "Give all 64 hexadecimal digits, as `outlade keys fingerprint` prints them.",
        )
    return digits
