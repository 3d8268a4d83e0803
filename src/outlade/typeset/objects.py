"""A PDF file, written forward only: objects, object streams and the cross-reference stream."""

import hashlib
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import accumulate

import deflate

from outlade.errors import LimitError

MOST_OBJECTS = 8_388_607
"""PDF/A's limit (ISO 19005-2, 6.1.13)."""

_OBJECTS_PER_STREAM = 200
# libdeflate gives the same bytes on every processor, which zlib's builds and ISA-L do not.
_LEVEL = 1
_FLATE = b"/Filter/FlateDecode"
_WORTH_A_THREAD = 2**13
_MOST_HELD = 6 * 2**20
_LOOSE, _PACKED = 1, 2


def text_string(text: str) -> bytes:
    return b"<FEFF%b>" % text.encode("utf-16-be", "replace").hex().encode()


def references(numbers: list[int]) -> bytes:
    return b"%d 0 R " * len(numbers) % tuple(numbers)


class PdfFile:
    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._sink = write
        self._size = 0
        self._next = 1
        self._waiting: list[tuple[int, bytes]] = []
        # Streams are compressed on a second core while the next pages are made.
        self._packer = ThreadPoolExecutor(1)
        self._streams: deque[tuple[int, bytes, Future[bytes] | bytes, int]] = deque()
        self._held = 0
        # Runs of objects: first number, count, kind, offset or object stream, index in that.
        self._places: list[tuple[int, int, int, int, int]] = [(0, 1, 0, 0, 0xFFFF)]
        self._write(b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n")

    def reserve(self, count: int = 1) -> int:
        """The first of `count` new object numbers. Each must be written before the file ends."""
        self._next += count
        if self._next > MOST_OBJECTS:
            raise LimitError(
                "pdf_too_large",
                f"The PDF would hold more than {MOST_OBJECTS:,} objects, which PDF/A forbids.",
                "Ask for fewer rows or columns, or for another format.",
            )
        return self._next - count

    def add(self, body: bytes, number: int | None = None) -> int:
        number = number or self.reserve()
        self._waiting.append((number, body))
        if len(self._waiting) == _OBJECTS_PER_STREAM:
            self._flush()
        return number

    def add_stream(
        self, data: bytes, entries: bytes = b"", number: int | None = None, *, packed: bool = True
    ) -> int:
        number = number or self.reserve()
        stored: Future[bytes] | bytes = data
        if packed:
            entries += _FLATE
            large = len(data) > _WORTH_A_THREAD
            stored = self._packer.submit(_pack, data) if large else _pack(data)
        self._streams.append((number, entries, stored, len(data)))
        self._held += len(data)
        self._write_streams(_MOST_HELD)
        return number

    def add_many(self, first: int, count: int, index: bytes, bodies: bytes) -> None:
        """Objects with consecutive numbers. `index` spells each one's number and offset."""
        self._places.append((first, count, _PACKED, self._object_stream(count, index, bodies), 0))

    def finish(self, catalog: bytes, identity: bytes) -> None:
        """`identity` is whatever tells this document from others of the same layout."""
        root = self.add(catalog)
        self._flush()
        self._write_streams(0)
        self._packer.shutdown()
        number, start = self.reserve(), self._size
        self._places.append((number, 1, _LOOSE, start, 0))
        width = (max(start, number).bit_length() + 7) // 8
        name = hashlib.sha256(b"%d %b" % (start, identity)).hexdigest()[:32].encode()
        entries = (
            b"/Type/XRef/Size %d/Root %d 0 R/ID[<%b><%b>]/W[1 %d 2]"
            b"/DecodeParms<</Predictor 12/Columns %d>>"
            % (self._next, root, name, name, width, width + 3)
        )
        self._write_stream(number, entries + _FLATE, _pack(self._cross_references(width)))
        self._write(b"startxref\n%d\n%%%%EOF\n" % start)

    def _cross_references(self, width: int) -> bytearray:
        """In PNG rows: a run's first entry as it is, the rest as differences from the last."""
        rows = bytearray()
        expected = 0
        for first, count, kind, place, index in sorted(self._places):
            assert first == expected, f"object {expected} was reserved but not written once"
            expected += count
            rows += b"\0%c%b%b" % (kind, place.to_bytes(width), index.to_bytes(2))
            rows += _next_index_rows(width)[: (count - 1) * (width + 4)]
        return rows

    def _flush(self) -> None:
        if not self._waiting:
            return
        numbers, bodies = zip(*self._waiting, strict=True)
        self._waiting = []
        offsets = accumulate((len(body) + 1 for body in bodies), initial=0)
        index = b"".join(b"%d %d " % pair for pair in zip(numbers, offsets, strict=False))
        stream = self._object_stream(len(numbers), index, b"\n".join(bodies))
        self._places += ((number, 1, _PACKED, stream, at) for at, number in enumerate(numbers))

    def _object_stream(self, count: int, index: bytes, bodies: bytes) -> int:
        return self.add_stream(index + bodies, b"/Type/ObjStm/N %d/First %d" % (count, len(index)))

    def _write_streams(self, most_held: int) -> None:
        """In the order in which they were added, so that the bytes do not depend on timing."""
        while self._streams and self._held >= most_held:
            number, entries, stored, size = self._streams.popleft()
            self._held -= size
            self._places.append((number, 1, _LOOSE, self._size, 0))
            data = stored.result() if isinstance(stored, Future) else stored
            self._write_stream(number, entries, data)

    def _write_stream(self, number: int, entries: bytes, data: bytes) -> None:
        template = b"%d 0 obj\n<<%b/Length %d>>\nstream\n%b\nendstream\nendobj\n"
        self._write(template % (number, entries, len(data), data))

    def _write(self, data: bytes) -> None:
        self._sink(data)
        self._size += len(data)


def _pack(data: bytes | bytearray) -> bytes:
    return bytes(deflate.zlib_compress(data, _LEVEL))


@cache
def _next_index_rows(width: int) -> bytes:
    """PNG's Up filter over indexes that count from 0 in one object stream."""
    same = b"\2" + bytes(1 + width)
    return ((same + b"\0\1") * 255 + same + b"\1\1") * 256
