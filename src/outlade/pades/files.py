"""The half of signing that reads PDFs. It holds no key, so it can run in a child process."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import batched
from tempfile import SpooledTemporaryFile
from typing import IO

import pikepdf

from outlade.errors import CheckError
from outlade.evidence.manifest import FileRecord
from outlade.evidence.output import MemoryOutput, Output
from outlade.evidence.signed_data import Unsound
from outlade.pades.check import blocks, check_pdf
from outlade.pades.signer import SignDigests
from outlade.pades.slot import Slot
from outlade.pades.update import Update, prepare_update

_GROUP = 16
_SPOOL_BYTES = 4 << 20


@dataclass(frozen=True)
class _Prepared:
    file: FileRecord
    copy: IO[bytes]
    update: Update
    digest: bytes


def sign_files(
    output: Output, files: Sequence[FileRecord], slot: Slot, sign: SignDigests
) -> Iterator[FileRecord]:
    """Replace each file with its signed and verified form, and give its new record.

    Only a file's recorded length is read, so a call that broke off can be repeated.
    """
    for some in batched(files, _GROUP):
        with ExitStack() as copies:
            group = [
                _prepare(output, f, slot, copies.enter_context(SpooledTemporaryFile(_SPOOL_BYTES)))
                for f in some
            ]
            signatures = sign([prepared.digest for prepared in group])
            for prepared, signature in zip(group, signatures, strict=True):
                yield _finish(output, prepared, signature)


def signed_copies(
    files: Sequence[tuple[FileRecord, bytes]], slot: Slot, sign: SignDigests
) -> list[tuple[FileRecord, bytes]]:
    """The same for small files, in a child that cannot reach where they are stored."""
    output = MemoryOutput({file.name: data for file, data in files})
    signed = sign_files(output, [file for file, _ in files], slot, sign)
    return [(file, output.files[file.name]) for file in signed]


def _prepare(output: Output, file: FileRecord, slot: Slot, copy: IO[bytes]) -> _Prepared:
    digest = hashlib.sha256()
    with output.open(file.name) as stream:
        for block in blocks(stream, 0, file.size):
            digest.update(block)
            copy.write(block)
    with _signing(file):
        if digest.hexdigest() != file.sha256:
            raise Unsound("it has changed since it was checked")
        update = prepare_update(copy, slot, datetime.now(UTC))
    digest.update(update.before + update.after)
    return _Prepared(file, copy, update, digest.digest())


def _finish(output: Output, prepared: _Prepared, signature: bytes) -> FileRecord:
    file, copy = prepared.file, prepared.copy
    with _signing(file):
        copy.seek(file.size)
        size = file.size + copy.write(prepared.update.filled(signature))
        if size > file.details.get("max_size", size):
            raise Unsound(f"it would pass its cap of {file.details['max_size']:,} bytes")
    found = check_pdf(copy)
    with output.create(file.name) as writer:
        for block in blocks(copy, 0, size):
            writer.write(block)
    unsigned = {"size": file.size, "sha256": file.sha256}
    return writer.record(**file.details, signature=found, unsigned=unsigned)


@contextmanager
def _signing(file: FileRecord) -> Iterator[None]:
    try:
        yield
    except (Unsound, pikepdf.PdfError) as error:
        reason = error if isinstance(error, Unsound) else "it is not a sound PDF"
        raise CheckError(
            "signing_failed",
            f"{file.name} cannot be signed: {reason}.",
            "Make it again; for a split, with a slightly smaller --max-size.",
        ) from error
