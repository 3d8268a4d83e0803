"""The operator's certificate and its key, and the CMS signatures made with them."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from asn1crypto import cms, tsp
from asn1crypto.x509 import Certificate as Asn1Certificate
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.serialization import pkcs12

from outlade.errors import InputError, file_errors
from outlade.evidence.timestamps import read_certificates

_SHA256 = {"algorithm": "sha256"}
_MIN_RSA_BITS = 2048
# The signed attributes and the framing around them, without names, keys or certificates.
_FRAME_BYTES = 512


@dataclass(frozen=True)
class Certificate:
    leaf: x509.Certificate
    chain: tuple[x509.Certificate, ...]
    _key: rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey

    @classmethod
    def load(
        cls, path: Path, key_path: Path | None = None, password: str | None = None
    ) -> Certificate:
        """From a PKCS#12 file, or from PEM with the key in the same file or in `key_path`."""
        secret = password.encode() if password else None
        with file_errors():
            key_data = (key_path or path).read_bytes()
        try:
            if key_path is None and b"-----BEGIN" not in key_data:
                key, own, others = pkcs12.load_key_and_certificates(key_data, secret)
                certificates = [own, *others] if own else others
            else:
                key = serialization.load_pem_private_key(key_data, secret)
                certificates = read_certificates(path)
        except ValueError, TypeError, UnsupportedAlgorithm:
            raise _unusable(
                f"No private key can be read from {key_path or path}",
                "Check certificate_password, and name a separate PEM key in certificate_key.",
            ) from None
        if not isinstance(key, rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey) or (
            isinstance(key, rsa.RSAPrivateKey) and key.key_size < _MIN_RSA_BITS
        ):
            raise _unusable(
                f"{key_path or path} holds no key that PDF readers accept",
                f"Use ECDSA, or RSA of at least {_MIN_RSA_BITS} bits.",
            )
        leaf = next((c for c in certificates if c.public_key() == key.public_key()), None)
        if leaf is None:
            raise _unusable(
                f"No certificate in {path} belongs to the private key",
                "Give the key that the certificate was issued for.",
            )
        if not _may_sign(leaf):
            raise _unusable(
                f"The key usage of the certificate in {path} does not allow signatures",
                "Use a certificate with digitalSignature or nonRepudiation.",
            )
        return cls(leaf, tuple(dict.fromkeys(c for c in certificates if c != leaf)), key)

    def require_valid(self, moment: datetime) -> None:
        first, last = self.leaf.not_valid_before_utc, self.leaf.not_valid_after_utc
        name = self.leaf.subject.rfc4514_string()
        if moment > last:
            raise InputError(
                "certificate_expired",
                f"The signing certificate ({name}) expired on {last:%Y-%m-%d at %H:%M} UTC.",
                "Renew it, and name the new file in [signing].",
            )
        if moment < first:
            raise InputError(
                "certificate_not_yet_valid",
                f"The signing certificate ({name}) is valid from {first:%Y-%m-%d at %H:%M} UTC.",
                "Check this machine's clock, or use the current certificate until then.",
            )

    @property
    def signature_bytes(self) -> int:
        """The most that `sign` returns without a timestamp."""
        return _FRAME_BYTES + len(self._enclosed) + len(self._identity) + self._key.key_size // 4

    def sign(self, sha256: bytes, stamp: Callable[[bytes], bytes] | None = None) -> bytes:
        """A detached CAdES signature with the attributes of ETSI EN 319 142-1, table 1."""
        attributes = cms.CMSAttributes(
            [
                {"type": "content_type", "values": ["data"]},
                {"type": "message_digest", "values": [sha256]},
                cms.CMSAttribute.load(self._certificate_attribute),
            ]
        ).dump()
        if isinstance(self._key, rsa.RSAPrivateKey):
            algorithm = "sha256_rsa"
            signature = self._key.sign(attributes, padding.PKCS1v15(), hashes.SHA256())
        else:
            algorithm = "sha256_ecdsa"
            signature = self._key.sign(attributes, ec.ECDSA(hashes.SHA256()))
        info = {
            "version": "v1",
            "sid": cms.SignerIdentifier.load(self._identity),
            "digest_algorithm": _SHA256,
            "signed_attrs": cms.CMSAttributes.load(attributes),
            "signature_algorithm": {"algorithm": algorithm},
            "signature": signature,
        }
        if stamp:
            token = cms.ContentInfo.load(stamp(hashlib.sha256(signature).digest()))
            info["unsigned_attrs"] = [{"type": "signature_time_stamp_token", "values": [token]}]
        signed = {
            "version": "v1",
            "digest_algorithms": [_SHA256],
            "encap_content_info": {"content_type": "data"},
            "certificates": cms.CertificateSet.load(self._enclosed),
            "signer_infos": [info],
        }
        return bytes(cms.ContentInfo({"content_type": "signed_data", "content": signed}).dump())

    # Kept as DER: asn1crypto encodes a parsed value again at every level that holds it.

    @cached_property
    def _enclosed(self) -> bytes:
        return bytes(cms.CertificateSet([*map(_as_asn1, (self.leaf, *self.chain))]).dump())

    @cached_property
    def _identity(self) -> bytes:
        fields = {"issuer": _as_asn1(self.leaf).issuer, "serial_number": self.leaf.serial_number}
        return bytes(cms.IssuerAndSerialNumber(fields).dump())

    @cached_property
    def _certificate_attribute(self) -> bytes:
        named = tsp.SigningCertificateV2({"certs": [{"cert_hash": _as_asn1(self.leaf).sha256}]})
        return bytes(cms.CMSAttribute({"type": "signing_certificate_v2", "values": [named]}).dump())


def _as_asn1(certificate: x509.Certificate) -> Any:
    return Asn1Certificate.load(certificate.public_bytes(serialization.Encoding.DER))


def _may_sign(certificate: x509.Certificate) -> bool:
    try:
        usage = certificate.extensions.get_extension_for_class(x509.KeyUsage).value
    except x509.ExtensionNotFound:
        return True
    return usage.digital_signature or usage.content_commitment


def _unusable(problem: str, remedy: str) -> InputError:
    return InputError("bad_certificate", f"{problem}.", remedy)
