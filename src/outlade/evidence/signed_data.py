"""CMS signatures (RFC 5652), the form of both a PDF's signature and a timestamp."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from asn1crypto import cms, parser, tsp  # noqa: F401  (importing tsp teaches cms its attributes)
from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.x509 import verification

MALFORMED = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    OverflowError,
    RecursionError,
    UnsupportedAlgorithm,
    x509.InvalidVersion,
    x509.DuplicateExtension,
)
"""What reading damaged DER can raise, and Unsound."""

_HASHES: dict[str, hashes.HashAlgorithm] = {
    "sha256": hashes.SHA256(),
    "sha384": hashes.SHA384(),
    "sha512": hashes.SHA512(),
}


class Unsound(ValueError):
    """A check failed, for a reason that users can read."""


def reason_of(error: Exception) -> str:
    return str(error) if isinstance(error, Unsound) else "it cannot be read"


@dataclass(frozen=True)
class SignedData:
    """A CMS structure whose one signature holds. Who signed is a separate question."""

    signer: x509.Certificate
    certificates: tuple[x509.Certificate, ...]
    content_type: str
    content: bytes | None
    """None if the content travels apart, as a PDF does; the caller then compares the digest."""
    digest_algorithm: str
    digest: bytes
    signature: bytes
    timestamp_token: bytes | None

    def valid_at(self, moment: datetime) -> bool:
        return self.signer.not_valid_before_utc <= moment <= self.signer.not_valid_after_utc

    def chains_to(self, roots: Sequence[x509.Certificate], moment: datetime) -> bool:
        """Whether one of these certificates vouched for the signer at that time."""
        if not roots:
            return False
        # The defaults are those of TLS, whose key purposes do not apply here.
        anything = verification.ExtensionPolicy.permit_all()
        issuers = anything.require_present(
            x509.BasicConstraints, verification.Criticality.AGNOSTIC, None
        )
        verifier = (
            verification.PolicyBuilder()
            .store(verification.Store(list(roots)))
            .time(moment)
            .extension_policies(ca_policy=issuers, ee_policy=anything)
            .build_client_verifier()
        )
        try:
            verifier.verify(self.signer, list(self.certificates))
        except verification.VerificationError:
            return False
        return True


def read_signed_data(der: bytes) -> SignedData:
    """Raises one of MALFORMED unless the enclosed certificate's key made the signature."""
    signed = cms.ContentInfo.load(der)["content"]
    if len(signed["signer_infos"]) != 1:
        raise Unsound("it does not have exactly one signer")
    info = signed["signer_infos"][0]
    # Signed as a SET, but stored under another tag (RFC 5652, 5.4). Taken before they are parsed,
    # after which asn1crypto would encode them anew.
    message = parser.emit(class_=0, method=1, tag=17, contents=info["signed_attrs"].contents)
    attributes = _by_type(info["signed_attrs"])
    enclosed = [c.chosen.dump() for c in signed["certificates"] if c.name == "certificate"]
    signer = x509.load_der_x509_certificate(_signers_certificate(attributes, enclosed))
    algorithm = known_hash(info["digest_algorithm"])
    _verify(signer, info, message, _HASHES[algorithm])

    inner = signed["encap_content_info"]
    content = bytes(inner["content"]) if inner["content"].contents else None
    digest = attributes["message_digest"].native
    if attributes["content_type"].native != inner["content_type"].native:
        raise Unsound("its content is not of the type that was signed")
    if content is not None and hashlib.new(algorithm, content).digest() != digest:
        raise Unsound("its content is not what was signed")
    token = _by_type(info["unsigned_attrs"]).get("signature_time_stamp_token")
    return SignedData(
        signer,
        tuple(map(x509.load_der_x509_certificate, enclosed)),
        inner["content_type"].native,
        content,
        algorithm,
        digest,
        info["signature"].native,
        None if token is None else token.dump(),
    )


def known_hash(identifier: Any) -> str:
    name: str = identifier["algorithm"].native
    if name not in _HASHES:
        raise Unsound(f"it uses the hash {name}, not one of {', '.join(_HASHES)}")
    return name


def _by_type(attributes: Any) -> dict[str, Any]:
    return {attribute["type"].native: attribute["values"][0] for attribute in attributes}


def _signers_certificate(attributes: dict[str, Any], enclosed: list[bytes]) -> bytes:
    """The one that the signature itself names by hash (RFC 5035), so it cannot be swapped."""
    if "signing_certificate_v2" in attributes:
        named = attributes["signing_certificate_v2"]["certs"][0]
        algorithm = named["hash_algorithm"]["algorithm"].native
    else:
        named, algorithm = attributes["signing_certificate"]["certs"][0], "sha1"
    for der in enclosed:
        if hashlib.new(algorithm, der).digest() == named["cert_hash"].native:
            return der
    raise Unsound("it does not enclose its signer's certificate")


def _verify(
    signer: x509.Certificate, info: Any, message: bytes, algorithm: hashes.HashAlgorithm
) -> None:
    key, signature = signer.public_key(), info["signature"].native
    try:
        if isinstance(key, ec.EllipticCurvePublicKey):
            key.verify(signature, message, ec.ECDSA(algorithm))
        elif not isinstance(key, rsa.RSAPublicKey):
            raise Unsound("its key is neither RSA nor ECDSA")
        elif info["signature_algorithm"].signature_algo == "rsassa_pss":
            pss = padding.PSS(padding.MGF1(algorithm), padding.PSS.AUTO)
            key.verify(signature, message, pss, algorithm)
        else:
            key.verify(signature, message, padding.PKCS1v15(), algorithm)
    except InvalidSignature:
        raise Unsound("its signature does not hold") from None
