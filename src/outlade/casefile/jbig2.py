"""A scan's pages can share one JBIG2 table of symbols, which holds the shapes on all of them."""

import io
from collections.abc import Container

import deflate
from pikepdf import Name

from outlade.casefile.objects import Obj, Ref, dictionaries, discard, ref_of
from outlade.casefile.source import unreadable
from outlade.typeset.objects import PdfFile

_LEVEL = 6


def without_shared_symbols(
    name: str, common: Container[Ref], image: Obj
) -> tuple[bytes, bytes] | None:
    """The same samples as a Flate stream, if the image needs a table that is in `common`."""
    tables = (each.get("/JBIG2Globals") for each in dictionaries(image.get("/DecodeParms")))
    if (table := next((each for each in tables if ref_of(each) in common), None)) is None:
        return None
    from outlade.casefile.pixels import bilevel_rows

    if (rows := bilevel_rows(_alone(image, table))) is None:
        raise unreadable(name, "a scanned image in it cannot be read")
    entries = image.stream_dict.copy()
    discard(entries, "/DecodeParms", "/DL", "/Length")
    entries["/Filter"] = Name.FlateDecode
    return entries.unparse(), bytes(deflate.zlib_compress(rows, _LEVEL))


def _alone(image: Obj, table: Obj) -> bytes:
    """A PDF of the bare samples, without the colours, masks and inversion that the part keeps."""
    file = PdfFile((stream := io.BytesIO()).write)
    filters = image["/Filter"].unparse(True)
    parameters = b"<</JBIG2Globals %d 0 R>>" % file.add_stream(table.read_bytes())
    if filters.startswith(b"["):
        parameters = b"[%b%b]" % (b"null " * (len(image["/Filter"]) - 1), parameters)
    size = (image.get_int("/Width", 0), image.get_int("/Height", 0))
    entries = b"/Subtype/Image/ColorSpace/DeviceGray/BitsPerComponent 1/Width %d/Height %d" % size
    entries += b"/Filter %b/DecodeParms%b" % (filters, parameters)
    numbers = (
        file.add_stream(image.read_raw_bytes(), entries, packed=False),
        file.add_stream(b"/I Do"),
    )
    page = b"<</Type/Page/MediaBox[0 0 1 1]/Resources<</XObject<</I %d 0 R>>>>/Contents %d 0 R>>"
    tree = file.add(b"<</Type/Pages/Count 1/Kids[%d 0 R]>>" % file.add(page % numbers))
    file.finish(b"<</Type/Catalog/Pages %d 0 R>>" % tree, b"")
    return stream.getvalue()
