"""[webhooks.NAME] and [smtp]."""

import base64
from typing import Literal

from pydantic import Field, SecretStr, field_validator

from outlade.config.base import Settings
from outlade.config.service import WebAddress


class WebhookSettings(Settings):
    url: WebAddress
    secret: SecretStr
    events: tuple[str, ...] = ("*",)
    """Event types, or patterns such as `job.*`."""

    @field_validator("secret")
    @classmethod
    def _check_secret(cls, secret: SecretStr) -> SecretStr:
        encoded = secret.get_secret_value().removeprefix("whsec_")
        try:
            key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        except ValueError:
            key = b""
        if len(key) < 16:
            raise ValueError("must be whsec_ and the output of `openssl rand -base64 32`")
        return secret


class SmtpSettings(Settings):
    host: str
    port: int = Field(default=587, ge=1, le=65535)
    security: Literal["starttls", "tls", "none"] = "starttls"
    username: str | None = None
    password: SecretStr | None = None
    sender: str
    job_url: WebAddress
    """The application's page for a job, with `{job}` and perhaps `{tenant}` in it."""
