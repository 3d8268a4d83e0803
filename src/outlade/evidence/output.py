"""Where a result's files are written, and hashed on the way."""

import hashlib
import io
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from outlade.evidence.manifest import FileRecord

if TYPE_CHECKING:
    from concurrent.futures import Future

_SYNC_BYTES = 8 << 20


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


class _DiskWriter(FileWriter):
    """Syncs a large file while it grows, so that publishing has little left to wait for."""

    def __init__(self, name: str, stream: BinaryIO) -> None:
        super().__init__(name, stream)
        self._synced = 0
        self._syncing: Future[None] | None = None

    def write(self, data: Any) -> int:
        count = super().write(data)
        if self._size - self._synced >= _SYNC_BYTES and (not self._syncing or self._syncing.done()):
            from concurrent.futures import ThreadPoolExecutor

            self.await_sync()
            thread = ThreadPoolExecutor(1)
            self._synced, self._syncing = self._size, thread.submit(os.fsync, self._stream.fileno())
            thread.shutdown(wait=False)
        return count

    def await_sync(self) -> None:
        """The system reports a failed write only once, so a later sync would not."""
        if self._syncing:
            self._syncing.result()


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
            file = _DiskWriter(name, stream)
            try:
                yield file
            finally:
                file.await_sync()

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
