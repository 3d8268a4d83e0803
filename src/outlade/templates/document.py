"""What passes between a batch and the child process that lays out its documents."""

from dataclasses import dataclass
from pathlib import Path

from outlade.evidence.canonical import JsonObject
from outlade.templates.pinning import Template


@dataclass(frozen=True)
class Layout:
    """All that a document's bytes depend on, besides its row."""

    template: Template
    facts: JsonObject
    """What every row's template gets as `sys.inputs.batch`."""
    accessible: bool
    font_folders: tuple[Path, ...]


@dataclass(frozen=True)
class Document:
    data: bytes
    pages: int
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Failure:
    error_class: str
    message: str
