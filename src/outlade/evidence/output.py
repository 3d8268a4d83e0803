"""Where a result's files are written, and hashed on the way."""

import hashlib
import io
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from outlade.evidence.manifest import FileRecord


class FileWriter(io.RawIOBase):
    """A forward-only binary file that knows the size and digest of what went through it."""

    def __init__(self, name: str, stream: BinaryIO) -> None:
        self._name = name
        self._stream = stream
        self._hash = hashlib.sha256()
        self._size = 0

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        count = self._stream.write(data)
        self._hash.update(data)
        self._size += count
        return count

    def tell(self) -> int:
        return self._size

    def record(self, **details: Any) -> FileRecord:
        return FileRecord(self._name, self._size, self._hash.hexdigest(), details)


class Output(ABC):
    """The files of one result, before it is published."""

    @abstractmethod
    def create(self, name: str) -> AbstractContextManager[FileWriter]:
        """Start a file, in place of any earlier one of that name."""

    @abstractmethod
    def open(self, name: str) -> BinaryIO:
        """Read a finished file back."""

    def write(self, name: str, data: bytes, /, **details: Any) -> FileRecord:
        with self.create(name) as file:
            file.write(data)
        return file.record(**details)


@dataclass(frozen=True)
class FolderOutput(Output):
    folder: Path

    @contextmanager
    def create(self, name: str) -> Iterator[FileWriter]:
        path = self.folder / name
        if "/" in name:
            path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as stream:
            yield FileWriter(name, stream)

    def open(self, name: str) -> BinaryIO:
        return (self.folder / name).open("rb")


@dataclass(frozen=True)
class MemoryOutput(Output):
    """For results small enough to be answered in the request."""

    files: dict[str, bytes] = field(default_factory=dict)

    @contextmanager
    def create(self, name: str) -> Iterator[FileWriter]:
        stream = io.BytesIO()
        yield FileWriter(name, stream)
        self.files[name] = stream.getvalue()

    def open(self, name: str) -> BinaryIO:
        return io.BytesIO(self.files[name])


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
