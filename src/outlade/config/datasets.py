"""[sources.NAME] and [datasets.NAME]."""

from outlade.config.base import Settings


class SourceSettings(Settings):
    url: str


class DatasetSettings(Settings):
    source: str
    query: str
