"""An import as it was asked for. It can be pickled, and loads no library for tables."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from outlade.errors import bad_option
from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import FileRecord
from outlade.intake.options import ReadOptions, require_choice
from outlade.intake.report import Report
from outlade.intake.schema import Schema

FORMATS = ("jsonl", "csv", "text")
CSV_PROFILES = ("spreadsheet", "exact")
DEFAULT_MAX_BYTES = 1 << 16
MIN_MAX_BYTES = 8

REJECTED = "rejected.csv"
REPORT = "report.json"
_ROW_FILES = {"jsonl": "rows.jsonl", "csv": "rows.csv", "text": "rows.txt", "arrow": "rows.arrow"}


@dataclass(frozen=True)
class Rendering:
    format: str = "jsonl"
    """One of FORMATS; or arrow, in which rows pass from one of our processes to another."""
    max_bytes: int | None = None
    csv_profile: str = "spreadsheet"

    def __post_init__(self) -> None:
        require_choice("format", None if self.format == "arrow" else self.format, FORMATS)
        require_choice("CSV profile", self.csv_profile, CSV_PROFILES)
        if self.max_bytes is not None and self.format != "text":
            raise bad_option("Only text can be cut to a size.", "Use --format text.")
        if self.max_bytes is not None and self.max_bytes < MIN_MAX_BYTES:
            raise bad_option(
                "That size has no room for the mark of a cut.",
                f"Allow {MIN_MAX_BYTES} bytes or more.",
            )

    @property
    def file_name(self) -> str:
        return _ROW_FILES[self.format]


@dataclass(frozen=True)
class Request:
    path: Path
    name: str
    """What the sender calls the file."""
    options: ReadOptions = field(default_factory=ReadOptions)
    rendering: Rendering = field(default_factory=Rendering)
    schema: Schema | None = None
    resource: JsonObject | None = None
    """The file's entry in a datapackage.json."""
    folder: Path | None = None
    """Where the manifest of the file's package may lie."""

    def to_json(self) -> JsonObject:
        schema = self.schema and asdict(self.schema)
        return {"options": asdict(self.options), **asdict(self.rendering), "schema": schema}


@dataclass(frozen=True)
class Imported:
    report: Report
    columns: tuple[JsonObject, ...]
    files: tuple[FileRecord, ...]
    """The accepted rows, the rejected rows and the report, in that order."""
