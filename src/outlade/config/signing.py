"""[signing]."""

from outlade.config.base import ConfigPath, Settings


class SigningSettings(Settings):
    key: ConfigPath | None = None
