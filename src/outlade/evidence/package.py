"""Reading a package, whether it is a folder or a ZIP file. Nothing here trusts it."""

import os
import shutil
import stat
import unicodedata
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from outlade.errors import CheckError, InputError, LimitError, file_errors
from outlade.evidence.names import ENVELOPE, stays_inside

# For files that are read whole. The manifest of 20,000 documents is about 10 MB.
MAX_RECORD_BYTES = 512 << 20
_LITTER = {".DS_Store", "__MACOSX", "Thumbs.db"}


@dataclass(frozen=True)
class Entry:
    stored_name: str
    size: int
    regular: bool


class Package(ABC):
    def __init__(self, path: Path, found: list[Entry]) -> None:
        self.path = path
        self.entries: dict[str, Entry] = {}
        self.unsafe: list[str] = []
        """Entries that are links, repeat a name or lead out of the package."""
        # macOS decomposes accents, and some Windows archivers write backslashes.
        named = [(unicodedata.normalize("NFC", self._path_of(e)), e) for e in found]
        named = [(name, entry) for name, entry in named if not _is_litter(name)]
        wrapper = _wrapping_folder([name for name, _ in named])
        for full_name, entry in named:
            name = full_name.removeprefix(wrapper)
            if entry.regular and stays_inside(full_name) and name not in self.entries:
                self.entries[name] = entry
            else:
                self.unsafe.append(full_name)

    def _path_of(self, entry: Entry) -> str:
        return entry.stored_name

    def __contains__(self, name: str) -> bool:
        return name in self.entries

    @abstractmethod
    def open(self, name: str) -> IO[bytes]: ...

    @abstractmethod
    def local_path(self, name: str, scratch: Path) -> Path:
        """A file on disk with this entry's bytes: itself, or a copy under `scratch`."""

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return read_record(file, name, self.entries[name].size)


class _Folder(Package):
    def open(self, name: str) -> IO[bytes]:
        return (self.path / self.entries[name].stored_name).open("rb")

    def local_path(self, name: str, scratch: Path) -> Path:
        return self.path / self.entries[name].stored_name


class _Zip(Package):
    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        found = [
            Entry(info.filename, info.file_size, not stat.S_ISLNK(info.external_attr >> 16))
            for info in archive.infolist()
            if not info.filename.endswith(("/", "\\"))
        ]
        if any(info.flag_bits & 1 for info in archive.infolist()):
            raise _unreadable_zip(path, "it has a password")
        super().__init__(path, found)

    def _path_of(self, entry: Entry) -> str:
        return entry.stored_name.replace("\\", "/")

    def open(self, name: str) -> IO[bytes]:
        return self._archive.open(self.entries[name].stored_name)

    def local_path(self, name: str, scratch: Path) -> Path:
        target = scratch / name
        target.parent.mkdir(parents=True, exist_ok=True)
        with self.open(name) as source, target.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        return target


def is_package(path: Path) -> bool:
    """Whether a path is a folder or a ZIP file, and so not a single document."""
    if path.is_dir():
        return True
    with file_errors(), path.open("rb") as file:
        return file.read(2) == b"PK"


@contextmanager
def open_package(path: str | Path) -> Iterator[Package]:
    path = Path(path)
    if not is_package(path):
        raise InputError(
            "not_a_package",
            f"{path} is neither a package's folder nor its ZIP file.",
            "Name the whole package. To verify one file, give its envelope with --manifest.",
        )
    with file_errors():
        if path.is_dir():
            yield _Folder(path, list(_walk(path, "")))
            return
        try:
            # macOS writes UTF-8 names without the flag that says so.
            with zipfile.ZipFile(path, metadata_encoding="utf-8") as archive:
                yield _Zip(path, archive)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as e:
            raise _unreadable_zip(path, str(e) or "it is cut short") from e


def read_record(file: IO[bytes], name: str, size: int) -> bytes:
    """The whole of a manifest, envelope or other record, within a limit."""
    if size > MAX_RECORD_BYTES:
        raise LimitError(
            "record_too_large",
            f"{name} is over {MAX_RECORD_BYTES >> 20} MB, which is more than Outlade writes.",
            "Get the package again from its sender.",
        )
    return file.read()


def _walk(folder: Path, prefix: str) -> Iterator[Entry]:
    with os.scandir(folder) as entries:
        for entry in entries:
            status = entry.stat(follow_symlinks=False)
            if stat.S_ISDIR(status.st_mode):
                yield from _walk(Path(entry.path), f"{prefix}{entry.name}/")
            else:
                yield Entry(prefix + entry.name, status.st_size, stat.S_ISREG(status.st_mode))


def _is_litter(name: str) -> bool:
    """What a file manager leaves behind."""
    parts = name.split("/")
    hides_a_climb = ".." in parts or not parts[0]
    return not hides_a_climb and ("__MACOSX" in parts or parts[-1] in _LITTER)


def _wrapping_folder(names: list[str]) -> str:
    folder = names[0].partition("/")[0] + "/" if names else ""
    wraps = folder + ENVELOPE in names and all(name.startswith(folder) for name in names)
    return folder if wraps else ""


def _unreadable_zip(path: Path, reason: str) -> CheckError:
    return CheckError(
        "bad_zip",
        f"{path} cannot be read as a ZIP file: {reason.rstrip('.')}.",
        "Get it again, or unpack it and name the folder.",
    )
