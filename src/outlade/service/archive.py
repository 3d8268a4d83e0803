"""A package as a ZIP that is never stored: any range of it is read straight from its files.

It is uncompressed and undated, so the same files always give the same bytes. Members are asked
for twice and never held, so memory does not grow with their number. The records are those of
PKWARE's APPNOTE, section 4.3.
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

LAYOUT = 1
"""Raise it with any change to the bytes: ZIPs' digests are stored under it."""

_LOCAL = struct.Struct("<4s5H3L2H")
_CENTRAL = struct.Struct("<4s6H3L5H2L")
_END = struct.Struct("<4s4H2LH")
_END_64 = struct.Struct("<4sQ2H2L4Q")
_LOCATOR_64 = struct.Struct("<4sLQL")
_MOST_16, _MOST_32 = 0xFFFF, 0xFFFFFFFF
_VERSION, _VERSION_64, _UNIX = 20, 45, 3 << 8
_UTF_8 = 1 << 11
_STORED_IN_1980 = (0, 0, 1 << 5 | 1)
_PLAIN_FILE = 0o100644 << 16


@dataclass(frozen=True, slots=True)
class Part:
    """Either bytes of the ZIP's own, or one stored file."""

    size: int
    literal: bytes = b""
    name: str | None = None
    sha256: str | None = None
    packed: tuple[str, int] | None = None
    """The key of the object that holds it among others, and its offset there."""


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    crc32: int
    content: Part


@dataclass(frozen=True)
class Zip:
    members: Callable[[], Iterable[Member]]
    """The same ones at each call."""

    def __iter__(self) -> Iterator[Part]:
        for member in self.members():
            yield literal(_local_header(member))
            yield member.content
        count = offset = size = 0
        for member in self.members():
            entry = _directory_entry(member, offset)
            yield literal(entry)
            offset += len(_local_header(member)) + member.content.size
            count, size = count + 1, size + len(entry)
        yield literal(_end_records(count, size, offset))


def literal(data: bytes) -> Part:
    return Part(len(data), data)


def within_range(parts: Iterable[Part], start: int, stop: int) -> Iterator[tuple[Part, int, int]]:
    """The parts that a range touches, each with its own range."""
    offset = 0
    for part in parts:
        if offset >= stop:
            return
        if start < offset + part.size:
            yield part, max(start - offset, 0), min(stop - offset, part.size)
        offset += part.size


def _local_header(member: Member) -> bytes:
    name, size = member.name.encode(), member.content.size
    extra = _zip64_field(size, size)
    facts = _facts(member, extra)
    return _LOCAL.pack(b"PK\3\4", *facts, len(name), len(extra)) + name + extra


def _directory_entry(member: Member, offset: int) -> bytes:
    name, size = member.name.encode(), member.content.size
    extra = _zip64_field(size, size, offset)
    facts = _facts(member, extra)
    rest = (len(name), len(extra), 0, 0, 0, _PLAIN_FILE, min(offset, _MOST_32))
    return _CENTRAL.pack(b"PK\1\2", _UNIX | facts[0], *facts, *rest) + name + extra


def _facts(member: Member, extra: bytes) -> tuple[int, ...]:
    size = min(member.content.size, _MOST_32)
    return (_VERSION_64 if extra else _VERSION, _UTF_8, *_STORED_IN_1980, member.crc32, size, size)


def _zip64_field(*numbers: int) -> bytes:
    large = [number for number in numbers if number >= _MOST_32]
    return struct.pack(f"<2H{len(large)}Q", 1, 8 * len(large), *large) if large else b""


def _end_records(count: int, size: int, offset: int) -> bytes:
    few = min(count, _MOST_16)
    end = _END.pack(b"PK\5\6", 0, 0, few, few, min(size, _MOST_32), min(offset, _MOST_32), 0)
    if count < _MOST_16 and max(size, offset) < _MOST_32:
        return end
    versions = (_UNIX | _VERSION_64, _VERSION_64)
    wide = _END_64.pack(b"PK\6\6", _END_64.size - 12, *versions, 0, 0, count, count, size, offset)
    return wide + _LOCATOR_64.pack(b"PK\6\7", 0, offset + size, 1) + end
