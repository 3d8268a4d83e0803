"""What a format's writer is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import FileRecord, Notice
from outlade.evidence.output import Output
from outlade.progress import Progress
from outlade.tables.snapshot import Snapshot


@dataclass(frozen=True)
class ColumnStyle:
    """How a report words a column. Row formats keep the source's names and values."""

    label: str | None = None
    values: Mapping[str, str] = field(default_factory=dict)
    total: bool = False


@dataclass(frozen=True)
class Table:
    """A snapshot with all that describes it. The manifest records every field."""

    name: str
    """Safe as a file's stem, and unique in its export."""
    snapshot: Snapshot
    title: str | None = None
    key: str | None = None
    params: Mapping[str, str] = field(default_factory=dict)
    """The parameters, worded for a title block."""
    policy_version: str | None = None
    schema_version: str | None = None
    styles: Mapping[str, ColumnStyle] = field(default_factory=dict)
    artifact: str | None = None
    """The column that holds the SHA-256 of each row's signed original."""
    note: str | None = None


@dataclass(frozen=True)
class RenderOptions:
    """Every choice that changes a file's bytes. The package records them all."""

    name: str = "export"
    """The stem of a file that holds several tables."""
    csv_profile: Literal["spreadsheet", "exact"] = "spreadsheet"
    delimiter: str = ","
    decimal_comma: bool = False
    timezone: str = "UTC"
    paper: Literal["a4", "letter"] = "a4"
    language: str = "en"
    logo: bytes | None = None
    """A PNG or JPEG file."""


@dataclass(frozen=True)
class Written:
    files: tuple[FileRecord, ...]
    """`details["datasets"]` maps each table in a file to the rows counted as they were written,
    and `details["rows"]` is their sum."""
    notices: tuple[Notice, ...] = ()
    renderer: JsonObject = field(default_factory=dict)
    """The versions of the libraries and fonts on which the bytes depend."""


class Writer(Protocol):
    def __call__(
        self, tables: Sequence[Table], options: RenderOptions, output: Output, progress: Progress
    ) -> Written: ...
