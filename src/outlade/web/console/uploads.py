"""Dropped files. They come back to back in one body, and the query gives each name and size."""

from pathlib import Path

import anyio

from outlade.errors import file_errors
from outlade.service.refusals import MalformedError, TooLargeError
from outlade.service.verifying import Upload
from outlade.web.calls import limited_body
from outlade.web.console.visits import Visit
from outlade.web.console.wording import size

MOST_FILES = 100
_LONGEST_NAME = 255


async def receive_uploads(visit: Visit, scratch: Path) -> list[Upload]:
    """Unlike a multipart form's spool, the scratch folder is the tenant's, so erasure finds it."""
    names, sizes = _announced(visit)
    chunks, waiting = limited_body(visit.request, sum(sizes)), b""
    uploads = [Upload(name, scratch / f"upload-{n}") for n, name in enumerate(names)]
    for upload, left in zip(uploads, sizes, strict=True):
        with file_errors():
            async with await anyio.open_file(upload.path, "wb") as file:
                while left:
                    while not waiting:
                        if (chunk := await anext(chunks, None)) is None:
                            raise _malformed("The upload broke off.")
                        waiting = chunk
                    piece, waiting = waiting[:left], waiting[left:]
                    await file.write(piece)
                    left -= len(piece)
    async for _ in chunks:  # Refuses a body that is longer than announced.
        pass
    return uploads


def _announced(visit: Visit) -> tuple[list[str], list[int]]:
    query, most = visit.request.query_params, visit.service.settings.upload_bytes
    names, sizes = query.getlist("name"), query.getlist("size")
    if len(names) > MOST_FILES:
        message = f"At most {MOST_FILES} files can be sent at once."
        raise MalformedError("malformed_request", message, "Drop the package as one ZIP file.")
    if not 1 <= len(names) == len(sizes):
        raise _malformed("Each file needs a name and a size.")
    if not all(0 < len(name) <= _LONGEST_NAME for name in names):
        raise _malformed("A file's name is empty or too long.")
    if not all(text.isascii() and text.isdigit() and len(text) < 20 for text in sizes):
        raise _malformed("A file's size is not a number.")
    if sum(map(int, sizes)) > most:
        raise TooLargeError(
            "body_too_large",
            f"That is more than the limit of {size(most)}.",
            "Send less, or have the operator raise upload_bytes.",
        )
    return names, list(map(int, sizes))


def _malformed(message: str) -> MalformedError:
    return MalformedError("malformed_request", message, "Choose the files again.")
