"""What can be asked of a merge or a split. Frozen, picklable and free of any PDF library."""

import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Literal, get_args

from outlade.errors import LimitError, bad_option

MAX_DOCUMENTS = 50_000
MAX_PAGES = 200_000
MAX_FILE_BYTES = 8_000_000_000
MAX_TEXT = 1_000
MAX_PREFIX = 40

Corner = Literal[
    "bottom-right", "bottom-center", "bottom-left", "top-right", "top-center", "top-left"
]
Numbering = Literal["pages", "sections"]
Removable = Literal["comments", "hidden-layers", "attachments", "forms"]

_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([kmg])(i?))?b?", re.IGNORECASE)


@dataclass(frozen=True)
class Document:
    """One input. `path` is the original, whose digest the manifest names."""

    path: Path
    name: str | None = None
    """By default the path's last part."""
    title: str | None = None
    """By default the name without its extension."""
    date: str | None = None
    """Shown in the index as given."""
    section: str | None = None
    source_time: str | None = None
    """RFC 3339. By default the time at which the file was last changed."""
    unlocked: Path | None = None
    """For an original that needs a password: the copy that `inspect_pdf` wrote."""

    def __post_init__(self) -> None:
        for text in filter(None, (self.title, self.date, self.section)):
            check_length(text, MAX_TEXT, f"A title, date or section of {self.shown_name}")

    @property
    def shown_name(self) -> str:
        return encodable(self.name or Path(self.path).name)

    @property
    def shown_title(self) -> str:
        return one_line(self.title) or one_line(pdf_stem(self.shown_name))


@dataclass(frozen=True)
class Bates:
    prefix: str
    start: int = 1
    width: int = 6
    corner: Corner = "bottom-right"

    def __post_init__(self) -> None:
        check_length(self.prefix, MAX_PREFIX, "The Bates prefix")
        check_choice(self.corner, get_args(Corner), "The Bates corner")
        if not (0 <= self.start < 2_000_000_000 and 1 <= self.width <= 12):
            raise bad_option(
                f"Bates numbers cannot start at {self.start} and be {self.width} digits wide.",
                "Start between 0 and 2,000,000,000, with a width from 1 to 12.",
            )
        if one_line(f"|{self.prefix}|") != f"|{self.prefix}|":
            raise bad_option("The Bates prefix is not plain text on one line.", "Type it again.")


@dataclass(frozen=True)
class Check:
    """How far to check, and which differences a person has looked at and accepted."""

    method: Literal["structure", "pixels"] = "structure"
    accepted: tuple[int, ...] = ()
    """Positions in the bundle that is merged, or in the file that is split."""
    reason: str | None = None
    evidence: Path | None = None
    """A folder, made only on a mismatch, for the inputs and the pictures."""

    def __post_init__(self) -> None:
        check_choice(self.method, ("structure", "pixels"), "The check")
        check_length(self.reason, MAX_TEXT, "The reason")
        if bool(self.accepted) != bool(one_line(self.reason)):
            raise bad_option(
                "An accepted difference needs both its page and a reason.",
                "Give --accept-difference PAGE together with --reason.",
            )


@dataclass(frozen=True)
class SplitRule:
    """Exactly one way to cut. Each range of pages or labels gives one part."""

    pages: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    by_document: bool = False
    max_size: int | None = None

    def __post_init__(self) -> None:
        ways = [self.pages, self.labels, self.by_document, self.max_size is not None]
        if sum(map(bool, ways)) != 1:
            raise bad_option(
                "A split needs exactly one rule.",
                "Give --pages, --labels, --by-document or --max-size.",
            )


def parse_size(size: str | int) -> int:
    """Bytes. A megabyte is 1,000,000 of them, which is under a cap however the court counts."""
    match = _SIZE.fullmatch(str(size).strip())
    if match:
        power = " kmg".index((match[2] or " ").lower())
        if count := int(Decimal(match[1]) * (1024 if match[3] else 1000) ** power):
            return min(count, MAX_FILE_BYTES * 1000)
    raise bad_option(f"{size!r} is not a size.", "Write it like 35MB, 500kB or 10MiB.")


def pdf_stem(name: str) -> str:
    return name[:-4] if len(name) > 4 and name.lower().endswith(".pdf") else name


def encodable(text: str) -> str:
    """A file name that is not valid Unicode still has to go into a manifest."""
    return text.encode(errors="replace").decode()


def one_line(text: str | None) -> str:
    return " ".join(re.sub("[\x00-\x1f\x7f]", " ", encodable(text or "")).split())


def check_choice(value: str, choices: tuple[str, ...], what: str) -> None:
    if value not in choices:
        raise bad_option(f"{what} cannot be {value!r}.", f"Choose from: {', '.join(choices)}.")


def check_length(text: str | None, most: int, what: str) -> None:
    if text and len(text) > most:
        raise LimitError("text_too_long", f"{what} is over {most:,} characters.", "Shorten it.")
