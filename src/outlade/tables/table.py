"""What a format's writer is given, and what it gives back."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from outlade.errors import InputError, LimitError
from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import FileRecord, Notice
from outlade.evidence.output import Output
from outlade.progress import Progress
from outlade.tables.snapshot import Snapshot

MAX_LOGO_BYTES = 10 * 2**20

_CHOICES = {
    "csv_profile": ("spreadsheet", "exact"),
    "delimiter": (",", ";", "\t", "|"),
    "decimal_comma": (False, True),
    "paper": ("a4", "letter"),
}
_LANGUAGE_TAG = re.compile(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{1,8}){0,6}")
_LOGO_NAMES = {b"\x89PNG\r\n\x1a\n": "logo.png", b"\xff\xd8\xff": "logo.jpg"}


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
    definition_version: str | None = None
    """Of the named dataset in outlade.toml."""

    def to_json(self) -> JsonObject:
        """An entry of a manifest's `datasets`. With the snapshot's data it is the whole table."""
        return {
            **{key: value for key, value in vars(self).items() if key != "snapshot"},
            **self.snapshot.to_json(),
            # Pairs, because canonical JSON would sort an object, and a title block keeps the order.
            "params": [list(pair) for pair in self.params.items()],
            "styles": {name: asdict(style) for name, style in self.styles.items()},
        }

    @classmethod
    def from_json(cls, fields: JsonObject, data: Path | bytes) -> Table:
        return cls(
            fields["name"],
            Snapshot.from_json(fields, data),
            title=fields["title"],
            key=fields["key"],
            params=dict(fields["params"]),
            policy_version=fields["policy_version"],
            schema_version=fields["schema_version"],
            styles={name: ColumnStyle(**style) for name, style in fields["styles"].items()},
            artifact=fields["artifact"],
            note=fields["note"],
            definition_version=fields["definition_version"],
        )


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
    logo: bytes | None = field(default=None, repr=False)
    """A PNG or JPEG file."""

    @classmethod
    def asked(cls, given: Mapping[str, Any]) -> RenderOptions:
        """Checked options from a user's choices, in which None means the default."""
        chosen = {option: value for option, value in given.items() if value is not None}
        # Where the comma is the decimal mark, spreadsheets expect semicolons.
        delimiter = chosen.get("delimiter", ";" if chosen.get("decimal_comma") else ",")
        chosen["delimiter"] = "\t" if delimiter in ("tab", "\\t") else delimiter
        chosen["paper"] = str(chosen.get("paper", cls.paper)).lower()
        options = cls(**chosen)
        options.check()
        return options

    def check(self) -> None:
        for option, choices in _CHOICES.items():
            if (value := getattr(self, option)) not in choices:
                raise _bad_option(option, value, f"Use one of {', '.join(map(repr, choices))}.")
        if not _LANGUAGE_TAG.fullmatch(self.language):
            raise _bad_option("language", self.language, "Use a tag such as en, de or pt-BR.")
        if self.timezone != "UTC":
            from outlade.tables.zones import load_zone

            load_zone(self.timezone)
        if self.logo is not None and len(self.logo) > MAX_LOGO_BYTES:
            raise LimitError(
                "bad_logo", "The logo is larger than 10 MiB.", "Use a smaller picture."
            )
        if self.logo is not None and self.logo_name is None:
            raise InputError("bad_logo", "The logo is not a PNG or JPEG file.", "Save it as PNG.")

    @property
    def logo_name(self) -> str | None:
        """What the logo is called in a package."""
        logo = self.logo or b""
        return next((name for start, name in _LOGO_NAMES.items() if logo.startswith(start)), None)

    def to_json(self) -> JsonObject:
        return {**vars(self), "logo": self.logo_name}

    @classmethod
    def from_json(cls, fields: JsonObject, read: Callable[[str], bytes]) -> RenderOptions:
        """`read` gives the bytes of a file in the package."""
        return cls(**{**fields, "logo": read(fields["logo"]) if fields["logo"] else None})


def _bad_option(option: str, value: object, remedy: str) -> InputError:
    return InputError("bad_option", f"{value!r} is not a valid {option.replace('_', ' ')}.", remedy)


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
