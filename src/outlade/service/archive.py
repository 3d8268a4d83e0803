"""A package as a ZIP that is never stored: any range of it is read straight from its files."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from outlade.service.schema import Row


@dataclass(frozen=True)
class Part:
    """Either bytes of the ZIP's own, or one stored file."""

    size: int
    literal: bytes = b""
    name: str | None = None
    sha256: str | None = None


def zip_parts(files: Sequence[Row]) -> list[Part]:
    """Uncompressed and undated, so that the same files always give the same bytes."""
    parts, entries, offset = [], [], 0
    for file in files:
        entry = zipfile.ZipInfo(file.name)
        entry.create_system, entry.external_attr = 3, 0o100644 << 16
        entry.file_size = entry.compress_size = file.size
        entry.CRC, entry.header_offset = file.crc32, offset
        header = entry.FileHeader()
        parts += [Part(len(header), header), Part(file.size, name=file.name, sha256=file.sha256)]
        entries.append(entry)
        offset += len(header) + file.size
    directory = _central_directory(entries, offset)
    return [*parts, Part(len(directory), directory)]


def within_range(parts: Sequence[Part], start: int, stop: int) -> Iterator[tuple[Part, int, int]]:
    """The parts that a range touches, each with its own range."""
    offset = 0
    for part in parts:
        if offset < stop and start < offset + part.size:
            yield part, max(start - offset, 0), min(stop - offset, part.size)
        offset += part.size


class _Tail(io.BytesIO):
    """The end of a file whose first `offset` bytes are elsewhere."""

    def __init__(self, offset: int) -> None:
        super().__init__()
        self._offset = offset

    def tell(self) -> int:
        return self._offset + super().tell()

    def seek(self, position: int, whence: int = 0, /) -> int:
        return self._offset + super().seek(position - self._offset, whence)


def _central_directory(entries: list[zipfile.ZipInfo], offset: int) -> bytes:
    tail = _Tail(offset)
    with zipfile.ZipFile(tail, "w") as archive:
        archive.filelist.extend(entries)
    return tail.getvalue()
