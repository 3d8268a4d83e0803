"""DSSE envelopes: a payload, its type and a signature over both."""

import base64
import json
from collections.abc import Iterable
from dataclasses import dataclass

from outlade.errors import CheckError
from outlade.evidence.keys import PublicKey, SigningKey

IN_TOTO = "application/vnd.in-toto+json"
_MAX_SIGNATURES = 16


@dataclass(frozen=True)
class Envelope:
    payload_type: str
    payload: bytes
    signatures: tuple[bytes, ...]

    @classmethod
    def parse(cls, data: bytes, origin: str = "The envelope") -> Envelope:
        """Read an envelope. Nothing in it can be trusted until `signer` names a key."""
        try:
            fields = json.loads(data)
            return cls(
                str(fields["payloadType"]),
                _decode(fields["payload"]),
                tuple(_decode(entry["sig"]) for entry in fields["signatures"][:_MAX_SIGNATURES]),
            )
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise CheckError(
                "bad_envelope",
                f"{origin} is not a DSSE envelope.",
                "Get it again from its sender.",
            ) from error

    def signer(self, keys: Iterable[PublicKey]) -> PublicKey | None:
        """The first of these keys that signed. The envelope's own `keyid` is only a hint."""
        message = signed_bytes(self.payload_type, self.payload)
        return next((k for k in keys if any(k.verifies(s, message) for s in self.signatures)), None)


def sign_envelope(payload: bytes, key: SigningKey, payload_type: str = IN_TOTO) -> bytes:
    signature = key.sign(signed_bytes(payload_type, payload))
    entry = {"keyid": key.public.fingerprint, "sig": base64.b64encode(signature).decode()}
    fields = {"payloadType": payload_type, "payload": "", "signatures": [entry]}
    # Put in afterwards, because JSON would copy a large batch's manifest three times.
    head, name, tail = json.dumps(fields, separators=(",", ":")).encode().partition(b'"payload":"')
    return b"".join((head, name, base64.b64encode(payload), tail))


def signed_bytes(payload_type: str, payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    kind = payload_type.encode(errors="replace")
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


def _decode(text: str) -> bytes:
    # DSSE allows the standard and the URL-safe alphabet.
    return base64.b64decode(text, altchars=b"-_" if "-" in text or "_" in text else None)
