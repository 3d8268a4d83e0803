"""A template and the files that it uses, copied and named by their digests.

Typst sees only the copy. So an edit during a batch changes nothing, and no file that the manifest
does not name can reach a document.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from os.path import isdir, isfile, normpath  # Unlike those of Path, these accept any text.
from pathlib import Path

from outlade.errors import CheckError, InputError, LimitError, file_errors
from outlade.evidence.canonical import JsonObject, canonical_json
from outlade.evidence.output import sha256_of

FONTS_FOLDER = "fonts"
MAX_FILES = 5_000
MAX_MEGABYTES = 500

# Overlapping, because markup may hold a lone quotation mark.
_STRING = re.compile(r'"(?=([^"\n]{1,250})")')
_PACKAGE = re.compile(r"@[\w-]+/[\w-]+(:[\d.]*)?")
_COMMENT = re.compile(r"^\s*//.*", re.MULTILINE)


@dataclass(frozen=True)
class Template:
    folder: Path
    name: str
    files: Mapping[str, str]
    """The SHA-256 of each file by its path in `folder`, the main one included."""

    @property
    def digest(self) -> str:
        return hashlib.sha256(canonical_json(dict(self.files))).hexdigest()

    def to_json(self) -> JsonObject:
        own = self.files[self.name]
        return {"name": self.name, "sha256": own, "digest": self.digest, "files": dict(self.files)}

    @classmethod
    def from_json(cls, fields: JsonObject, folder: Path) -> Template:
        return cls(folder, fields["name"], fields["files"])

    def require_unchanged(self) -> None:
        paths = (path for path in self.folder.rglob("*") if path.is_file())
        found = {path.relative_to(self.folder).as_posix(): sha256_of(path) for path in paths}
        if found != self.files:
            raise CheckError(
                "template_changed",
                f"The stored copy of {self.name} is not the one that this batch began with.",
                "Start a new batch.",
            )


def pin_template(path: Path, folder: Path) -> Template:
    """Copy a template into the new `folder`, with each file and folder that it names."""
    root = path.absolute().parent.resolve()
    files: dict[str, str] = {}
    waiting, size = [*_files_in(root / FONTS_FOLDER), root / path.name], 0
    with file_errors():
        while waiting:
            source = waiting.pop()
            if (name := source.relative_to(root).as_posix()) in files:
                continue
            size += source.stat().st_size
            if len(files) >= MAX_FILES or size > MAX_MEGABYTES << 20:
                raise LimitError(
                    "template_too_large",
                    f"{path.name} names more than {MAX_FILES:,} files or {MAX_MEGABYTES} MB.",
                    "Keep what it needs in a folder of its own.",
                )
            data = source.read_bytes()
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
            files[name] = hashlib.sha256(data).hexdigest()
            if source.suffix == ".typ" or name == path.name:
                waiting += _named_files(source, _source_text(name, data), root)
    return Template(folder, path.name, dict(sorted(files.items())))


def _source_text(name: str, data: bytes) -> str:
    try:
        return _COMMENT.sub("", data.decode())
    except UnicodeDecodeError:
        raise InputError(
            "bad_template", f"{name} is not UTF-8 text.", "Save the Typst source as UTF-8."
        ) from None


def _named_files(source: Path, text: str, root: Path) -> Iterator[Path]:
    for string in dict.fromkeys(_STRING.findall(text)):
        # Typst would download it, and has no switch against that.
        if _PACKAGE.fullmatch(string):
            raise InputError(
                "template_imports_package",
                f"{source.name} imports the package {string}, which would be downloaded.",
                "Copy the package's files beside the template, and import them by their path.",
            )
        # As in Typst, a path that starts with a slash counts from the root.
        base = root if string.startswith("/") else source.parent
        target = Path(normpath(base / string.lstrip("/")))
        if root in target.parents and isfile(target):  # noqa: PTH113
            yield target
        elif root in target.parents and string.endswith("/"):
            yield from _files_in(target)


def _files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("[!.]*") if path.is_file()] if isdir(folder) else []  # noqa: PTH112
