"""ECDSA P-256 keys: this installation's own, and the public ones that a verifier trusts."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from outlade.errors import InputError, file_errors
from outlade.evidence.durable import write_private

SIGNING_KEY_VARIABLE = "OUTLADE_SIGNING_KEY"
_ALGORITHM = ec.ECDSA(hashes.SHA256())
_SPKI = serialization.PublicFormat.SubjectPublicKeyInfo


@dataclass(frozen=True)
class PublicKey:
    _key: ec.EllipticCurvePublicKey

    @classmethod
    def from_pem(cls, pem: bytes, origin: str = "The key") -> PublicKey:
        try:
            key = serialization.load_pem_public_key(pem)
        except ValueError, UnsupportedAlgorithm:
            key = None
        if not isinstance(key, ec.EllipticCurvePublicKey) or key.curve.name != "secp256r1":
            raise InputError(
                "bad_public_key",
                f"{origin} is not an ECDSA P-256 public key in PEM form.",
                "Ask the signer for the output of `outlade keys public`.",
            )
        return cls(key)

    @classmethod
    def from_file(cls, path: Path) -> PublicKey:
        with file_errors():
            return cls.from_pem(path.read_bytes(), str(path))

    def __reduce__(self) -> tuple[object, tuple[bytes]]:
        return PublicKey.from_pem, (self.pem.encode(),)

    @cached_property
    def pem(self) -> str:
        return self._key.public_bytes(serialization.Encoding.PEM, _SPKI).decode()

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of the key's DER form, which openssl can compute too."""
        return hashlib.sha256(self._key.public_bytes(serialization.Encoding.DER, _SPKI)).hexdigest()

    def verifies(self, signature: bytes, message: bytes) -> bool:
        try:
            self._key.verify(signature, message, _ALGORITHM)
        except InvalidSignature:
            return False
        return True


@dataclass(frozen=True)
class SigningKey:
    _key: ec.EllipticCurvePrivateKey

    @classmethod
    def generate(cls) -> SigningKey:
        return cls(ec.generate_private_key(ec.SECP256R1()))

    @classmethod
    def from_file(cls, path: Path) -> SigningKey:
        with file_errors():
            pem = path.read_bytes()
        try:
            key = serialization.load_pem_private_key(pem, password=None)
        except ValueError, TypeError, UnsupportedAlgorithm:
            key = None
        if not isinstance(key, ec.EllipticCurvePrivateKey) or key.curve.name != "secp256r1":
            raise InputError(
                "bad_signing_key",
                f"{path} is not an unencrypted ECDSA P-256 private key in PEM form.",
                "Make one with `openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256`.",
            )
        return cls(key)

    @cached_property
    def public(self) -> PublicKey:
        return PublicKey(self._key.public_key())

    def private_pem(self) -> bytes:
        return self._key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )

    def sign(self, message: bytes) -> bytes:
        return self._key.sign(message, _ALGORITHM)


def home_folder() -> Path:
    """Where this installation keeps its keys and the embedded service's data."""
    if chosen := os.environ.get("OUTLADE_HOME"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_data_path("outlade", appauthor=False)


@dataclass(frozen=True)
class Keyring:
    """This installation's signing key, and the public halves of its earlier ones."""

    folder: Path
    supplied: Path | None = None
    """An operator's own private key, used in place of the one in the folder."""

    @classmethod
    def default(cls, supplied: str | Path | None = None) -> Keyring:
        supplied = supplied or os.environ.get(SIGNING_KEY_VARIABLE)
        return cls(home_folder() / "keys", Path(supplied) if supplied else None)

    @property
    def _own(self) -> Path:
        return self.folder / "signing.pem"

    def signing_key(self) -> SigningKey:
        """The key to sign with, made on first use."""
        if self.supplied:
            key = SigningKey.from_file(self.supplied)
            # A machine that is given its key may have no writable home, and can sign without.
            with suppress(OSError):
                self._remember(key.public)
            return key
        if not self._own.exists():
            with file_errors():
                write_private(self._own, SigningKey.generate().private_pem())
        return SigningKey.from_file(self._own)

    def public_keys(self) -> list[PublicKey]:
        """The current key first, then all that signed here before. Never makes a key."""
        private = [path for path in (self.supplied, self._own) if path and path.exists()]
        keys = [SigningKey.from_file(path).public for path in private]
        keys += [PublicKey.from_file(path) for path in sorted(self.folder.glob("public/*.pem"))]
        return list({key.fingerprint: key for key in keys}.values())

    def rotate(self) -> SigningKey:
        """Replace the private key, keeping its public half so that old packages still verify."""
        if self.supplied:
            raise InputError(
                "key_is_supplied",
                f"The signing key is supplied in {self.supplied}, so it is yours to replace.",
                "Put a new key there. The public half of each key that signed here is kept.",
            )
        with file_errors():
            self._remember(self.signing_key().public)
            write_private(self._own, SigningKey.generate().private_pem(), replace=True)
        return self.signing_key()

    def _remember(self, key: PublicKey) -> None:
        path = self.folder / "public" / f"{key.fingerprint}.pem"
        if not path.exists():
            write_private(path, key.pem.encode())
