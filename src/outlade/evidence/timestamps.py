"""RFC 3161 timestamps, checked offline."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar

from asn1crypto import cms, core, tsp
from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID

from outlade.errors import CheckError, InputError, file_errors
from outlade.evidence.canonical import JsonObject, format_time
from outlade.evidence.signed_data import MALFORMED, Unsound, known_hash, read_signed_data, reason_of

Digester = Callable[[str], bytes]
"""Gives the digest of the stamped bytes under the hash that a timestamp names."""


@dataclass(frozen=True)
class Timestamp:
    """An authority's word that some bytes existed at a time."""

    time: str
    authority: str
    trusted: bool
    """Whether one of the verifier's roots vouches for that authority."""

    def to_json(self) -> JsonObject:
        return asdict(self)


class _Response(core.Sequence):  # type: ignore[misc]
    # asn1crypto's own class demands a token, which a refusal does not have.
    _fields: ClassVar = [
        ("status", tsp.PKIStatusInfo),
        ("token", cms.ContentInfo, {"optional": True}),
    ]


def check_timestamp(
    response: bytes, data: bytes, roots: Sequence[x509.Certificate] = ()
) -> Timestamp:
    """Check a TimeStampResp, such as manifest.tsr, against the bytes that it should cover."""
    try:
        return read_token(granted_token(response), digester(data), roots)
    except MALFORMED as error:
        raise CheckError(
            "bad_timestamp",
            f"The timestamp is not valid: {reason_of(error)}.",
            "Get the package again from its sender.",
        ) from error


def granted_token(response: bytes) -> bytes:
    """The token in an authority's answer. Raises one of MALFORMED if there is none."""
    fields = _Response.load(response, strict=True)
    status = fields["status"].native
    if status["status"] not in ("granted", "granted_with_mods"):
        reasons = sorted(status["fail_info"] or [status["status"]])
        raise Unsound(f"the authority refused it ({', '.join(map(str, reasons))})")
    token: bytes = fields["token"].dump()
    return token


def read_token(
    token: bytes,
    digest_of: Digester,
    roots: Sequence[x509.Certificate] = (),
    *,
    nonce: int | None = None,
) -> Timestamp:
    """Raises one of MALFORMED unless the token is sound and covers those bytes."""
    signed = read_signed_data(token)
    if signed.content_type != "tst_info":
        raise Unsound("it is a signature, not a timestamp")
    info = tsp.TSTInfo.load(signed.content)
    imprint, moment = info["message_imprint"], info["gen_time"].native
    if imprint["hashed_message"].native != digest_of(known_hash(imprint["hash_algorithm"])):
        raise Unsound("it is for other bytes")
    if nonce is not None and info["nonce"].native != nonce:
        raise Unsound("it answers another request")
    if not _may_stamp(signed.signer):
        raise Unsound("its signer's certificate is not one for timestamps")
    if not signed.valid_at(moment):
        raise Unsound("its authority's certificate was not valid at that time")
    authority = signed.signer.subject.rfc4514_string()
    # Judged at the stamped time, so that a package outlives the authority's certificate.
    return Timestamp(format_time(moment), authority, signed.chains_to(roots, moment))


def digester(data: bytes) -> Digester:
    return lambda algorithm: hashlib.new(algorithm, data).digest()


def load_roots(paths: Iterable[Path]) -> list[x509.Certificate]:
    return [certificate for path in paths for certificate in read_certificates(path)]


def read_certificates(path: Path) -> list[x509.Certificate]:
    with file_errors():
        data = path.read_bytes()
    try:
        if b"-----BEGIN" in data:
            return x509.load_pem_x509_certificates(data)
        return [x509.load_der_x509_certificate(data)]
    except MALFORMED:
        raise InputError(
            "bad_certificate",
            f"{path} holds no certificate.",
            "Give a file of X.509 certificates in PEM or DER form.",
        ) from None


def _may_stamp(certificate: x509.Certificate) -> bool:
    try:
        purposes = certificate.extensions.get_extension_for_class(x509.ExtendedKeyUsage)
    except x509.ExtensionNotFound:
        return False
    return ExtendedKeyUsageOID.TIME_STAMPING in purposes.value
