"""The incremental update (ISO 32000-1, 7.5.6) that gives a PDF an invisible signature field.

The earlier bytes stay as they are, so the unsigned file is a prefix of the signed one.
"""

import io
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from typing import IO

import pikepdf

from outlade.evidence.signed_data import Unsound
from outlade.pades.slot import Slot

_FIELD_NAME = "Outlade signature"
_RANGE_PLACE = b"/ByteRange[" + b" " * 48 + b"]"
_STARTXREF = re.compile(rb"startxref\s+(\d+)\s+%%EOF\s*\Z")
# Print (as PDF/A asks) and Locked. Off the page, where PDF/UA needs no tag for it.
_WIDGET = b"/Type/Annot/Subtype/Widget/FT/Sig/F 132/Rect[-9999 -9999 -9999 -9999]"

Reference = tuple[int, int]


@dataclass(frozen=True)
class Update:
    """The bytes to append, on either side of the signature's hexadecimal string."""

    before: bytes
    after: bytes
    slot: Slot

    def filled(self, signature: bytes) -> bytes:
        if len(signature) > self.slot.size:
            raise Unsound("its signature is larger than the room kept for it")
        digits = signature.ljust(self.slot.size, b"\0").hex().encode()
        return b"%b<%b>%b" % (self.before, digits, self.after)


def open_lazily(stream: IO[bytes]) -> pikepdf.Pdf:
    """Reads the cross-references alone, and repairs nothing."""
    stream.seek(0)
    return pikepdf.open(stream, attempt_recovery=False, inherit_page_attributes=False)  # type: ignore[arg-type]


def prepare_update(stream: IO[bytes], slot: Slot, moment: datetime) -> Update:
    length = stream.seek(0, io.SEEK_END)
    with open_lazily(stream) as pdf:
        if pdf.is_encrypted:
            raise Unsound("it is encrypted")
        first_free = int(pdf.trailer.Size)
        signature, field = (first_free, 0), (first_free + 1, 0)
        objects = _with_field(pdf, field, signature)
        kept = [key for key in ("/Root", "/Info", "/ID") if key in pdf.trailer]
        trailer = b"".join(key.encode() + b" " + pdf.trailer[key].unparse() for key in kept)
    gap = b"<%b>" % (b"0" * 2 * slot.size)
    # Last, so that no text of the file's own can be taken for its placeholders below.
    objects[signature] = b"<<%b%b/Contents%b>>" % (_describe(slot, moment), _RANGE_PLACE, gap)

    # PDF/A wants a line break before each object, and a file may end without one.
    body, offsets = b"\n", {}
    for reference, content in objects.items():
        offsets[reference] = length + len(body)
        body += b"%d %d obj\n%b\nendobj\n" % (*reference, content)
    ending = _cross_references(stream, offsets, trailer, first_free + 2, length + len(body))
    before, _, after = body.rpartition(gap)
    after += ending
    start = length + len(before)
    ranges = b"/ByteRange[0 %d %d %d]" % (start, start + len(gap), len(after))
    before = before.removesuffix(_RANGE_PLACE + b"/Contents")
    return Update(before + ranges.ljust(len(_RANGE_PLACE)) + b"/Contents", after, slot)


def _describe(slot: Slot, moment: datetime) -> bytes:
    if slot.timestamp_only:
        return b"/Type/DocTimeStamp/Filter/Adobe.PPKLite/SubFilter/ETSI.RFC3161"
    entries = b"/Type/Sig/Filter/Adobe.PPKLite/SubFilter/ETSI.CAdES.detached"
    entries += f"/M(D:{moment.astimezone(UTC):%Y%m%d%H%M%S}Z)".encode()
    return entries + (b"/Reason" + pikepdf.String(slot.reason).unparse() if slot.reason else b"")


def _with_field(pdf: pikepdf.Pdf, field: Reference, signature: Reference) -> dict[Reference, bytes]:
    """The new field, and the page and catalog that must now point to it."""
    page = pdf.Root.Pages
    while "/Kids" in page:
        page = page.Kids[0]
    form = pdf.Root.get("/AcroForm", pikepdf.Dictionary())
    taken = {str(other.get("/T")) for other in form.get("/Fields", []) if other is not None}
    name = next(f"({name})" for n in count(1) if (name := f"{_FIELD_NAME} {n}") not in taken)
    links = b"/P %d %d R/V %d %d R" % (*page.objgen, *signature)
    new_form = _rewritten(form, Fields=_extended(form.get("/Fields"), field), SigFlags=b"3")
    # PDF/UA asks for a tab order on any page that has an annotation.
    tabs = page.get("/Tabs", pikepdf.Name.S).unparse()
    return {
        pdf.Root.objgen: _rewritten(pdf.Root, AcroForm=new_form),
        page.objgen: _rewritten(page, Annots=_extended(page.get("/Annots"), field), Tabs=tabs),
        field: b"<<%b/T%b/TU%b%b>>" % (_WIDGET, name.encode(), name.encode(), links),
    }


def _rewritten(dictionary: pikepdf.Object, **entries: bytes) -> bytes:
    # Spliced as text: a new object made through qpdf would first load every existing one.
    for key in entries:
        if f"/{key}" in dictionary:
            del dictionary[f"/{key}"]
    added = b"".join(b"/%b %b " % (key.encode(), value) for key, value in entries.items())
    return dictionary.unparse(resolved=True).removesuffix(b">>") + added + b">>"


def _extended(array: pikepdf.Object | None, reference: Reference) -> bytes:
    items = b"[" if array is None else array.unparse(resolved=True).removesuffix(b"]")
    return items + b" %d %d R ]" % reference


def _cross_references(
    stream: IO[bytes], offsets: dict[Reference, int], trailer: bytes, size: int, position: int
) -> bytes:
    """A table after a table and a stream after a stream, as Acrobat requires."""
    stream.seek(max(0, stream.seek(0, io.SEEK_END) - 1024))
    if not (last := _STARTXREF.search(stream.read())):
        raise Unsound("it does not end as a PDF should")
    trailer += b"/Prev %b" % last[1]
    stream.seek(int(last[1]))
    if stream.read(32).lstrip().startswith(b"xref"):
        entries = sorted(offsets.items())
        table = b"".join(b"%d 1\n%010d %05d n \n" % (n, at, gen) for (n, gen), at in entries)
        section = b"xref\n%btrailer\n<<%b/Size %d>>" % (table, trailer, size)
    else:
        entries = sorted({**offsets, (size, 0): position}.items())
        index = b" ".join(b"%d 1" % number for (number, _), _ in entries)
        rows = b"".join(b"\1" + at.to_bytes(6) + gen.to_bytes(2) for (_, gen), at in entries)
        layout = b"/Type/XRef/W[1 6 2]/Index[%b]/Size %d/Length %d" % (index, size + 1, len(rows))
        section = b"%d 0 obj\n<<%b%b>>\nstream\n%b\nendstream\nendobj" % (
            size,
            layout,
            trailer,
            rows,
        )
    return section + b"\nstartxref\n%d\n%%%%EOF\n" % position
