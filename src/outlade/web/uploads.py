"""A file that a call brings: the body itself, or a part of a form, as `curl -F` sends it.

A form is taken apart as it arrives. Starlette would spool it to a folder that erasure cannot find.
"""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from outlade.errors import file_errors
from outlade.service.refusals import MalformedError
from outlade.service.scratch import scratch_folder
from outlade.web.calls import Call, body_too_large, limited_body

_WRITE_BYTES = 1 << 20
_FILE = "file"
_LONGEST_NAME = 255
_BYTES = {"type": "string", "format": "binary"}


@dataclass
class Upload:
    path: Path
    name: str | None = None
    """The file's own name, if a form gave it."""
    parts: dict[str, bytearray] = field(default_factory=dict)
    """A form's other parts."""


def upload_body(*media_types: str, parts: Collection[str] = ()) -> dict[str, object]:
    """For the OpenAPI document."""
    properties = dict.fromkeys((_FILE, *parts), _BYTES)
    form = {"type": "object", "properties": properties, "required": [_FILE]}
    content = {each: {"schema": _BYTES} for each in (*media_types, "application/octet-stream")}
    return {"required": True, "content": {**content, "multipart/form-data": {"schema": form}}}


@asynccontextmanager
async def received(call: Call, parts: Collection[str] = ()) -> AsyncIterator[Upload]:
    """The file, in a scratch folder. A form may also hold these small `parts`."""
    settings = call.service.settings
    with scratch_folder(call.service, call.caller.own_tenant().id) as scratch:
        upload = Upload(scratch / "upload")
        chunks = limited_body(call.request, settings.upload_bytes)
        media_type, options = parse_options_header(call.request.headers.get("content-type"))
        if media_type.startswith(b"multipart/"):
            form = _Form(upload, parts, settings.body_bytes)
            chunks = form.file_chunks(chunks, options.get(b"boundary", b""))
        await _write(chunks, upload.path)
        yield upload


async def _write(chunks: AsyncIterator[bytes], path: Path) -> None:
    waiting = bytearray()
    with file_errors():
        async with await anyio.open_file(path, "wb") as file:
            async for chunk in chunks:
                waiting += chunk
                if len(waiting) >= _WRITE_BYTES:
                    await file.write(waiting)
                    waiting.clear()
            await file.write(waiting)


class _Form:
    """Reads multipart/form-data (RFC 7578)."""

    def __init__(self, upload: Upload, parts: Collection[str], part_bytes: int) -> None:
        self._upload, self._part_bytes = upload, part_bytes
        self._names = (_FILE, *parts)
        self._seen: set[str] = set()
        self._header, self._value, self._disposition = bytearray(), bytearray(), b""
        self._part = self._file = bytearray()
        self._ended = False

    async def file_chunks(
        self, body: AsyncIterator[bytes], boundary: bytes
    ) -> AsyncIterator[bytes]:
        try:
            parser = MultipartParser(
                boundary,
                {
                    "on_header_field": lambda data, a, b: self._header.extend(data[a:b]),
                    "on_header_value": lambda data, a, b: self._value.extend(data[a:b]),
                    "on_header_end": self._end_header,
                    "on_headers_finished": self._begin_part,
                    "on_part_data": self._extend_part,
                    "on_end": self._end,
                },
            )
            async for chunk in body:
                parser.write(chunk)
                yield bytes(self._file)
                self._file.clear()
        except FormParserError:
            raise self._malformed("The form cannot be read.") from None
        # The parser itself lets a form end anywhere, which would cut the file short.
        if not self._ended:
            raise self._malformed("The form broke off.")
        if _FILE not in self._seen:
            raise self._malformed("The form has no file.")

    def _end_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition = bytes(self._value)
        self._header.clear()
        self._value.clear()

    def _begin_part(self) -> None:
        options, self._disposition = parse_options_header(self._disposition)[1], b""
        name = options.get(b"name", b"").decode(errors="replace")
        if name not in self._names or name in self._seen:
            raise self._malformed(f"The form's part {name[:50]!r} is unknown or repeated.")
        self._seen.add(name)
        if name == _FILE:
            own_name = options.get(b"filename", b"").decode(errors="replace")
            if len(own_name) > _LONGEST_NAME or "\0" in own_name:
                raise self._malformed("The file's name is too long, or holds a NUL character.")
            self._part, self._upload.name = self._file, own_name or None
        else:
            self._part = self._upload.parts[name] = bytearray()

    def _extend_part(self, data: bytes, start: int, stop: int) -> None:
        self._part += data[start:stop]
        if self._part is not self._file and len(self._part) > self._part_bytes:
            raise body_too_large(self._part_bytes)

    def _end(self) -> None:
        self._ended = True

    def _malformed(self, message: str) -> MalformedError:
        return MalformedError(
            "malformed_request",
            message,
            f"A form holds only {' and '.join(f'`{name}`' for name in self._names)}, as"
            " `curl -F file=@FILE` sends it. Options go in the query.",
        )
