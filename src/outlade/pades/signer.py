"""The half of signing that holds the key. It sees digests, never a PDF."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from outlade.pades.slot import MAX_TOKEN_BYTES, Slot

if TYPE_CHECKING:
    from outlade.pades.authority import Authority
    from outlade.pades.certificate import Certificate

SignDigests = Callable[[Sequence[bytes]], list[bytes]]

# Enough to hide the round trip to an authority, and few enough for a public one to bear.
_REQUESTS_AT_ONCE = 4


@dataclass(frozen=True)
class PdfSigner:
    """Signs with a certificate, stamps with an authority, or does both."""

    certificate: Certificate | None
    authority: Authority | None
    reason: str | None = None

    @property
    def slot(self) -> Slot:
        signature = self.certificate.signature_bytes if self.certificate else 0
        token = MAX_TOKEN_BYTES if self.authority else 0
        return Slot(signature + token, self.certificate is None, self.reason)

    def require_valid(self) -> None:
        if self.certificate:
            self.certificate.require_valid(datetime.now(UTC))

    def sign(self, digests: Sequence[bytes]) -> list[bytes]:
        """What goes into the slot of each PDF, given the SHA-256 of the bytes around it."""
        self.require_valid()
        if self.authority is None:
            return list(map(self._sign_one, digests))
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
            return list(threads.map(self._sign_one, digests))

    def _sign_one(self, sha256: bytes) -> bytes:
        stamp = self.authority.token if self.authority else None
        if self.certificate:
            return self.certificate.sign(sha256, stamp)
        assert stamp is not None
        return stamp(sha256)
