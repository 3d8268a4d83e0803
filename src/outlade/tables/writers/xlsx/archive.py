"""A forward-only ZIP archive, from pieces that were compressed apart.

`zipfile` compresses on one thread with the host's zlib; here each piece is compressed by
whichever thread made it.
"""

import struct
from collections.abc import Iterable
from dataclasses import dataclass

from isal import isal_zlib

from outlade.evidence.output import FileWriter

ZIP32_LIMIT = 2**32 - 1
_SEE_ZIP64 = 0xFFFFFFFF
_LEVEL = 2
_RAW_STREAM = -15
_DEFLATED = 8
_SIZES_FOLLOW_DATA = 1 << 3
_FIRST_OF_1980 = (0, 0x21)
_EMPTY_FINAL_BLOCK = b"\x03\x00"


@dataclass(frozen=True)
class Piece:
    """Deflate blocks that end on a byte and refer to nothing before them."""

    data: bytes
    size: int
    crc: int


def compress(content: bytes | memoryview) -> Piece:
    stream = isal_zlib.compressobj(_LEVEL, isal_zlib.DEFLATED, _RAW_STREAM)
    data = stream.compress(content) + stream.flush(isal_zlib.Z_SYNC_FLUSH)
    return Piece(data, len(content), isal_zlib.crc32(content))


class NeedsZip64(Exception):
    """A member reached 4 GiB, which its header would have had to announce."""


class Archive:
    def __init__(self, file: FileWriter) -> None:
        self._file = file
        self._directory: list[bytes] = []

    def add(self, name: str, pieces: Iterable[Piece], *, large: bool = False) -> None:
        path, offset = name.encode("ascii"), self._file.tell()
        extra = _zip64_field(0, 0) if large else b""
        unknown = _SEE_ZIP64 if large else 0
        fields = _fields(large, 0, unknown, unknown, path, extra)
        self._file.write(b"PK\x03\x04" + fields + path + extra)
        crc = size = packed = 0
        for piece in pieces:
            packed += self._file.write(piece.data)
            crc = isal_zlib.crc32_combine(crc, piece.crc, piece.size)
            size += piece.size
            if not large and max(size, packed + len(_EMPTY_FINAL_BLOCK)) >= ZIP32_LIMIT:
                raise NeedsZip64
        packed += self._file.write(_EMPTY_FINAL_BLOCK)
        self._file.write(
            b"PK\x07\x08" + struct.pack("<IQQ" if large else "<III", crc, packed, size)
        )
        self._directory.append(_entry(path, crc, packed, size, offset, large))

    def finish(self) -> None:
        count, start = len(self._directory), self._file.tell()
        size = self._file.write(b"".join(self._directory))
        if start >= ZIP32_LIMIT:
            record = struct.pack("<QHHIIQQQQ", 44, 45, 45, 0, 0, count, count, size, start)
            locator = struct.pack("<IQI", 0, start + size, 1)
            self._file.write(b"PK\x06\x06" + record + b"PK\x06\x07" + locator)
            start = _SEE_ZIP64
        self._file.write(b"PK\x05\x06" + struct.pack("<4H2IH", 0, 0, count, count, size, start, 0))


def _entry(path: bytes, crc: int, packed: int, size: int, offset: int, large: bool) -> bytes:
    extra = b""
    if zip64 := large or offset >= ZIP32_LIMIT:
        extra = _zip64_field(size, packed, offset)
        size = packed = offset = _SEE_ZIP64
    fields = _fields(zip64, crc, packed, size, path, extra)
    place = struct.pack("<3H2I", 0, 0, 0, 0, offset)
    return b"PK\x01\x02" + struct.pack("<H", 45) + fields + place + path + extra


def _fields(zip64: bool, crc: int, packed: int, size: int, path: bytes, extra: bytes) -> bytes:
    """What a member's header and its entry in the directory have in common."""
    method = (45 if zip64 else 20, _SIZES_FOLLOW_DATA, _DEFLATED, *_FIRST_OF_1980)
    return struct.pack("<5H3I2H", *method, crc, packed, size, len(path), len(extra))


def _zip64_field(*values: int) -> bytes:
    return struct.pack(f"<HH{len(values)}Q", 1, 8 * len(values), *values)
