"""Whether a file is one of our own exports, whose values can then be restored exactly."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from outlade.evidence.canonical import JsonObject
from outlade.evidence.names import MANIFEST
from outlade.evidence.output import sha256_of
from outlade.intake.container import Container
from outlade.intake.options import DecimalMark

REJECT_COLUMNS = ("outlade_row", "outlade_problems")
"""What a file of rejected rows starts with. It is guarded, since people open it to fix it."""

_DESCRIPTION_BYTES = 64 << 20


@dataclass(frozen=True)
class Origin:
    is_unchanged: bool = False
    is_guarded: bool = False
    """Whether text that a spreadsheet would run has an apostrophe before it."""
    delimiter: str | None = None
    decimal: DecimalMark | None = None
    timezone: str | None = None
    """Whose clocks a workbook's instants show."""
    columns: Mapping[str, JsonObject] = field(default_factory=dict)
    """A workbook's columns by name, as the manifest lists them."""


def csv_origin(file: Container, resource: JsonObject | None) -> Origin:
    """From the file's entry in datapackage.json. A file saved again still has its guard."""
    try:
        if not resource:
            return Origin()
        is_guarded = resource["outlade"]["csv_profile"] == "spreadsheet"
        is_same_size = resource["bytes"] == file.inflated_bytes
        if not is_same_size or resource["hash"] != f"sha256:{sha256_of(file.path)}":
            return Origin(is_guarded=is_guarded)
        commas = any(entry.get("decimalChar") == "," for entry in resource["schema"]["fields"])
        mark = str(resource["dialect"]["delimiter"])
    except KeyError, TypeError, AttributeError:  # Another program's package.
        return Origin()
    return Origin(True, is_guarded, mark, "comma" if commas else "point")


def manifest_columns(folder: Path | None, digest: str | None) -> dict[str, JsonObject]:
    """The columns of the snapshot with this digest, if a manifest in the folder lists it."""
    try:
        datasets = read_beside(folder, MANIFEST)["predicate"]["datasets"]
        columns = next(entry["columns"] for entry in datasets if entry["digest"] == digest)
        return {column["name"]: column for column in columns}
    except KeyError, TypeError, StopIteration:
        return {}


def read_beside(folder: Path | None, name: str) -> Any:
    """A package's JSON file, or nothing if the folder has no such thing."""
    try:
        if folder is None or (folder / name).stat().st_size > _DESCRIPTION_BYTES:
            return {}
        return json.loads((folder / name).read_bytes())
    except OSError, ValueError:
        return {}
