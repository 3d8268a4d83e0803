"""Copies objects from one source into an output, under new numbers and with streams untouched.

Every object of an output passes through here, so what is withheld here cannot leak.
"""

import re
import zlib
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass

import pikepdf
from pikepdf import Dictionary, Stream

from outlade.casefile.objects import Obj, Ref, as_list, discard, name_of, number_of, unparse
from outlade.casefile.source import Source
from outlade.typeset.objects import PdfFile

NULL = b"null"

# qpdf spells objects with one space between tokens, and escapes a string's brackets and controls.
# So outside strings " R" can only end a reference, and inside them a NUL can stand for a space.
_STRING = re.compile(rb"\((?:[^\\)]++|\\.)*+\)", re.DOTALL)
_MISLEADING_STRING = re.compile(rb"\((?:[^\\)]|\\.)*?(?: R|/StructParent)", re.DOTALL)
_MASK = b"\0"
_TAG_KEY = re.compile(rb"(/StructParents?) (\d++)(?:\.\d*+| (\d++) R)?")
_NULL_ENTRY = re.compile(rb"(?:/[^ /]* )?null ")
_SUSPECT = re.compile(rb"/(?:Type /(?:Page|Catalog)|S /(?:JavaScript|Launch)|Crypt|Resources)")
_NEVER_BY_REFERENCE = {"/Page", "/Pages", "/Catalog", "/JavaScript", "/Launch"}


def read_object(obj: Obj) -> tuple[bytes, bytes | None]:
    """An object's text and, for a stream, its data as stored."""
    text, stream = _text(obj)
    return text, None if stream is None else stream.read_raw_bytes()


def _text(obj: Obj) -> tuple[bytes, Obj]:
    """With the object, if it is a stream. qpdf spells only those as a reference."""
    text: bytes = obj.unparse(True)
    if not text.endswith(b" R"):
        return text, None
    entries = obj.stream_dict
    discard(entries, "/Length")
    return entries.unparse(True), obj


def checksum(text: bytes, data: bytes | None) -> int:
    """Equal for equal objects. An entry that is null is the same as none."""
    if NULL in text:
        text = _NULL_ENTRY.sub(b"", text)
    return zlib.crc32(text, zlib.crc32(data) if data else 0)


@dataclass
class HeldBack:
    """A dictionary whose last word can be said only when its source is long closed."""

    number: int
    file: PdfFile
    checksums: dict[int, int]
    text: bytes = b""

    def write(self, text: bytes) -> None:
        self.file.add(text, self.number)
        self.checksums[self.number] = checksum(text, None)


class Copier:
    def __init__(
        self,
        source: Source,
        file: PdfFile,
        checksums: dict[int, int],
        *,
        withheld: Container[Ref],
        tag_keys: Iterator[int] | None,
        prepare: Callable[[Obj], object] | None,
        recode: Callable[[Obj], tuple[bytes, bytes] | None] | None,
    ) -> None:
        """`tag_keys` gives new keys into the tag tree. `prepare` sees all that has resources.

        `recode` sees each stream with decoding parameters, and may give another text and data.
        """
        self.source = source
        self._pdf = source.pdf
        self._file = file
        self._checksums = checksums
        self._withheld = withheld
        self._allowed: set[Ref] = set()
        self._new_tag_keys = tag_keys
        self._prepare = prepare
        self._recode = recode
        self._admitted: list[tuple[int, Ref, Obj]] = []
        self._met: list[tuple[int, Ref, bytes, Obj]] = []
        """Already read, each with its text and any stream."""
        self._edits: dict[Ref, Obj] = {}
        self._held: dict[int, HeldBack] = {}
        self.copies: dict[Ref, Ref] = {}
        """The reference in the output for each reference in the source."""
        self.tag_keys: dict[int, int] = {}
        self.changed_a_stream = False
        """If so, a page may not look as it did."""

    def admit(self, obj: Obj) -> Ref:
        """Copy an object even if references alone would not reach it."""
        ref = obj.unparse()
        if ref not in self.copies:
            number = self._file.reserve()
            self._admitted.append((number, ref, obj))
            self.copies[ref] = b"%d 0 R" % number
        return self.copies[ref]

    def allow(self, obj: Obj) -> None:
        """Let references reach an object that would be withheld."""
        self._allowed.add(obj.unparse())

    def edit(self, obj: Obj) -> Obj:
        """Admit a dictionary, and return what is written in its place. The source keeps its own."""
        ref = obj.unparse()
        if ref not in self._edits:
            self.admit(obj)
            self._edits[ref] = obj.copy()
        return self._edits[ref]

    def hold_back(self, obj: Obj) -> HeldBack:
        number = number_of(self.admit(obj))
        return self._held.setdefault(number, HeldBack(number, self._file, self._checksums))

    def stand_in(self, output_ref: Ref) -> Obj:
        """An object by which edits can refer to something that is only in the output."""
        placeholder = self._pdf.make_indirect(Dictionary())
        self.copies[placeholder.unparse()] = output_ref
        return placeholder

    def new_stream(self, data: bytes, entries: bytes = b"") -> Obj:
        return self.stand_in(b"%d 0 R" % self._file.add_stream(data, entries))

    def spell(self, value: Obj) -> bytes:
        """A value as the output must spell it. What it refers to is copied too."""
        return self.translate(b" " + unparse(value))[1:]

    def drain(self) -> None:
        """Write all that was admitted, and all that it refers to."""
        while self._admitted or self._met:
            batch = [
                (number, ref, b"", None) if ref in self._edits else (number, ref, *_text(obj))
                for number, ref, obj in self._admitted
            ] + self._met
            self._admitted, self._met = [], []
            for number, ref, text, stream in batch:
                if ref in self._edits:
                    text = self._edits.pop(ref).unparse()
                if stream is not None:
                    self._write_stream(number, text, stream)
                    continue
                text = self.translate(text)
                if number in self._held:
                    self._held[number].text = text
                else:
                    self._file.add(text, number)
                    self._checksums[number] = checksum(text, None)

    def _write_stream(self, number: int, text: bytes, stream: Obj) -> None:
        recoded = self._recode(stream) if self._recode and b"/DecodeParms" in text else None
        self.changed_a_stream |= bool(recoded)
        text, data = recoded or (text, stream.read_raw_bytes())
        text = self.translate(text)
        self._file.add_stream(data, text[2:-2], number, packed=False)
        self._checksums[number] = checksum(text, data)

    def translate(self, text: bytes) -> bytes:
        """As `spell`, for what qpdf has spelt."""
        is_masked = b"(" in text and _MISLEADING_STRING.search(text)
        if is_masked:
            text = _STRING.sub(lambda match: match[0].replace(b" ", _MASK), text)
        if b"/StructParent" in text:
            text = _TAG_KEY.sub(self._tag_key, text)
        *pieces, last = text.split(b" R")
        translated: list[bytes] = []
        for piece in pieces:
            before = piece.rsplit(b" ", 2)[0]
            ref = piece[len(before) + 1 :] + b" R"
            translated += (before, b" ", self.copies.get(ref) or self._meet(ref))
        text = b"".join(translated) + last
        return text.replace(_MASK, b" ") if is_masked else text

    def _meet(self, ref: Ref) -> Ref:
        number, generation, _ = ref.split()
        obj: Obj = self._pdf.get_object(int(number), int(generation))
        if ref in self._withheld and ref not in self._allowed:
            self.changed_a_stream |= isinstance(obj, Stream)
            return NULL
        if obj is None:
            return NULL
        text, stream = _text(obj)
        if _SUSPECT.search(text) and isinstance(obj, Dictionary | Stream):
            # A form that was made from a page may still call itself one.
            if stream is not None:
                _drop_crypt_filter(obj.stream_dict)
            elif {name_of(obj.get("/Type")), name_of(obj.get("/S"))} & _NEVER_BY_REFERENCE:
                return NULL
            if self._prepare and "/Resources" in obj:
                self._prepare(obj)
            text, stream = _text(obj)
        new = self._file.reserve()
        self._met.append((new, ref, text, stream))
        copy = self.copies[ref] = b"%d 0 R" % new
        return copy

    def _tag_key(self, match: re.Match[bytes]) -> bytes:
        entry, key, generation = match.groups()
        if self._new_tag_keys is None:
            return entry + b" " + NULL
        old = int(key)
        if generation:
            old = pikepdf.as_int(self._pdf.get_object(old, int(generation)), -1)
        if old not in self.tag_keys:
            self.tag_keys[old] = next(self._new_tag_keys)
        return b"%b %d" % (entry, self.tag_keys[old])


def _drop_crypt_filter(entries: Obj) -> None:
    """The data arrives decrypted. The filter, if there is one, comes first."""
    filters = as_list(entries.get("/Filter"))
    if filters and filters[0] == "/Crypt":
        entries["/Filter"] = pikepdf.Array(filters[1:])
        entries["/DecodeParms"] = pikepdf.Array(as_list(entries.get("/DecodeParms"))[1:])
