"""Styles, scripts and the font. Their address holds their digest, so browsers keep them."""

import gzip
import hashlib
from functools import cache
from pathlib import Path

from fastapi import APIRouter, Request, Response

_FOLDER = Path(__file__).with_name("static")
_FONT = "sans.ttf"
_MEDIA_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
    ".ttf": "font/ttf",
}
# Latin and punctuation. Other scripts are set in the reader's own fonts.
_CHARACTERS = (*range(0x20, 0x180), *range(0x2010, 0x2040), 0x20AC, 0x2212)

router = APIRouter(include_in_schema=False)


@cache
def _files() -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in sorted(_FOLDER.iterdir())}


@cache
def version() -> str:
    return hashlib.sha256(b"".join(_files().values())).hexdigest()[:12]


@cache
def _font() -> bytes:
    """The reports' typeface, cut down from two megabytes."""
    import uharfbuzz as hb

    from outlade.typeset.faces import font_files

    face, request = hb.Face(hb.Blob.from_file_path(str(font_files()[0]))), hb.SubsetInput()
    request.unicode_set.update(set(_CHARACTERS))
    request.layout_feature_tag_set.add(int.from_bytes(b"tnum"))
    request.pin_axis_location(face, "wdth", 100)
    return bytes(hb.SubsetPlan(face, request).execute().blob.data)


@cache
def _compressed(name: str) -> bytes:
    return gzip.compress(_font() if name == _FONT else _files()[name], mtime=0)


@router.get("/console/static/{asked}/{name}")
def get_asset(request: Request, asked: str, name: str) -> Response:
    if name != _FONT and name not in _files():
        return Response(status_code=404)
    headers = {
        "Cache-Control": "max-age=31536000, immutable" if asked == version() else "no-store",
        "Content-Type": _MEDIA_TYPES[Path(name).suffix],
        "Vary": "Accept-Encoding",
        "X-Content-Type-Options": "nosniff",
    }
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(_compressed(name), headers={**headers, "Content-Encoding": "gzip"})
    return Response(gzip.decompress(_compressed(name)), headers=headers)
