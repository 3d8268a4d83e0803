"""Signed in-toto Statements, read back: manifests, approvals and receipts."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass

from outlade.errors import CheckError, InputError
from outlade.evidence.canonical import JsonObject, canonical_json
from outlade.evidence.envelope import IN_TOTO, Envelope
from outlade.evidence.keys import PublicKey

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"


def build_statement(
    predicate_type: str, subject: Iterable[tuple[str, str]], predicate: JsonObject
) -> bytes:
    """Canonical bytes that say `predicate` of each (name, SHA-256) in `subject`."""
    return canonical_json(
        {
            "_type": STATEMENT_TYPE,
            "subject": [{"name": name, "digest": {"sha256": sha256}} for name, sha256 in subject],
            "predicateType": predicate_type,
            "predicate": predicate,
        }
    )


def describe_signer(key: PublicKey) -> JsonObject:
    """A predicate's `signer`, with which an envelope can be checked on its own."""
    return {"fingerprint": key.fingerprint, "public_key": key.pem}


@dataclass(frozen=True)
class Statement:
    """What an envelope claims. Only its signature can show who claimed it."""

    envelope: Envelope
    subject: tuple[tuple[str, str], ...]
    predicate: JsonObject

    @classmethod
    def parse(cls, data: bytes, predicate_type: str, origin: str) -> Statement:
        envelope = Envelope.parse(data, origin)
        try:
            fields = json.loads(envelope.payload)
            types = (envelope.payload_type, fields["_type"], fields["predicateType"])
            if types != (IN_TOTO, STATEMENT_TYPE, predicate_type):
                raise ValueError(types)
            subject = [(str(s["name"]), str(s["digest"]["sha256"])) for s in fields["subject"]]
            return cls(envelope, tuple(subject), dict(fields["predicate"]))
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise CheckError(
                "bad_statement",
                f"{origin} does not hold a statement of the type {predicate_type}.",
                "Get it again from its sender, or upgrade Outlade if theirs is newer.",
            ) from error

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.envelope.payload).hexdigest()

    def claimed_keys(self) -> list[PublicKey]:
        try:
            return [PublicKey.from_pem(self.predicate["signer"]["public_key"].encode())]
        except KeyError, TypeError, AttributeError, InputError:
            return []
