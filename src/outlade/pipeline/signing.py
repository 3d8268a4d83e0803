"""What an installation signs its results with."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from outlade.evidence.keys import Keyring, SigningKey

if TYPE_CHECKING:
    from pydantic import SecretStr

    from outlade.config.signing import SigningSettings
    from outlade.pades.authority import Authority
    from outlade.pades.signer import PdfSigner


@dataclass(frozen=True)
class Signing:
    key: SigningKey
    pdf: PdfSigner | None = None
    """Present with a certificate, a timestamp authority or both."""

    @property
    def authority(self) -> Authority | None:
        return self.pdf.authority if self.pdf else None

    @property
    def pdf_room(self) -> int:
        """The most that sealing adds to a PDF."""
        return self.pdf.slot.room if self.pdf else 0


def load_signing(config: str | Path | None = None) -> Signing:
    """From the [signing] table of a config file (default: ./outlade.toml, if there is one)."""
    # Reading settings loads pydantic, which takes longer than a small job does.
    if config is None and not Path("outlade.toml").exists():
        return Signing(Keyring.default().signing_key())
    from outlade.config.file import load_config

    return signing_from(load_config(config, needed=["signing"]).signing)


def signing_from(settings: SigningSettings) -> Signing:
    key = Keyring.default(settings.key).signing_key()
    certificate = authority = None
    if settings.certificate:
        from outlade.pades.certificate import Certificate

        password = _revealed(settings.certificate_password)
        certificate = Certificate.load(settings.certificate, settings.certificate_key, password)
    if url := _revealed(settings.timestamp_url):
        from outlade.evidence.timestamps import read_certificates
        from outlade.pades.authority import Authority

        roots = read_certificates(settings.timestamp_roots) if settings.timestamp_roots else []
        authority = Authority(url, roots)
    if certificate is None and authority is None:
        return Signing(key)
    from outlade.pades.signer import PdfSigner

    return Signing(key, PdfSigner(certificate, authority, settings.reason))


def _revealed(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
