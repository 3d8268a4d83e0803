"""[signing]."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import SecretStr, model_validator

from outlade.config.base import ConfigPath, Settings

_NEEDS = {
    "certificate_key": "certificate",
    "certificate_password": "certificate",
    "reason": "certificate",
    "timestamp_roots": "timestamp_url",
}


class SigningSettings(Settings):
    key: ConfigPath | None = None
    """The private key that signs manifests, in place of the one made on first use."""
    certificate: ConfigPath | None = None
    certificate_key: ConfigPath | None = None
    certificate_password: SecretStr | None = None
    reason: str | None = None
    timestamp_url: SecretStr | None = None
    """A secret because it may hold a user name and password."""
    timestamp_roots: ConfigPath | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        for setting, needed in _NEEDS.items():
            if getattr(self, setting) is not None and getattr(self, needed) is None:
                raise ValueError(f"{setting} is set without {needed}")
        if self.timestamp_url is not None:
            url = urlsplit(self.timestamp_url.get_secret_value())
            if url.scheme not in ("http", "https") or not url.hostname:
                raise ValueError("timestamp_url must be an http:// or https:// address")
        return self
