"""Profiles: a court's usual demands, as data. Each is a TOML file like those in this folder."""

import tomllib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import get_args

from outlade.casefile.request import Numbering, Removable, check_choice, parse_size
from outlade.errors import InputError, file_errors
from outlade.evidence.canonical import JsonObject

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Profile:
    name: str
    description: str = ""
    numbering: Numbering | None = None
    index: bool = False
    paper: str | None = None
    """Of the index."""
    remove: tuple[Removable, ...] = ()
    max_size: int | None = None

    def __post_init__(self) -> None:
        check_choice(self.numbering or "pages", get_args(Numbering), "numbering")
        check_choice(self.paper or "a4", ("a4", "letter"), "paper")
        for removed in self.remove:
            check_choice(removed, get_args(Removable), "An entry of remove")
        if not isinstance(self.index, bool) or not isinstance(self.description, str):
            raise TypeError("index must be true or false, and description a text")

    @classmethod
    def from_json(cls, fields: JsonObject) -> Profile:
        size = None if fields.get("max_size") is None else parse_size(fields["max_size"])
        return cls(**{**fields, "remove": tuple(fields.get("remove", ())), "max_size": size})

    def to_json(self) -> JsonObject:
        return asdict(self)


def profile_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def load_profile(name: str) -> Profile:
    """One that ships with Outlade. Safe for a name that a caller chose."""
    if name not in profile_names():
        raise InputError(
            "unknown_profile",
            f"There is no profile {name!r}.",
            f"Choose {' or '.join(profile_names())}, or name a .toml file of your own.",
        )
    return read_profile(_FOLDER / f"{name}.toml")


def read_profile(path: Path) -> Profile:
    with file_errors():
        data = path.read_bytes()
    try:
        return Profile.from_json({**tomllib.loads(data.decode("utf-8-sig")), "name": path.stem})
    except (InputError, TypeError, ValueError) as error:
        reason = str(error).removeprefix("Profile.__init__() ").rstrip(".")
        raise InputError(
            "bad_profile", f"{path} is not a profile: {reason}.", "The manual lists its settings."
        ) from None
