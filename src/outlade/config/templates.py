"""[templates.NAME]."""

from pydantic import PositiveFloat

from outlade.config.base import ConfigPath, Settings


class TemplateSettings(Settings):
    dataset: str
    path: ConfigPath
    key: str | None = None
    """The column that names the files, if not the dataset's own key."""
    nested: tuple[str, ...] = ()
    accessible: bool = False
    row_seconds: PositiveFloat | None = None
