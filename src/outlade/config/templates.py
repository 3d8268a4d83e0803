"""[templates.NAME]."""

from outlade.config.base import ConfigPath, Settings


class TemplateSettings(Settings):
    dataset: str
    path: ConfigPath
