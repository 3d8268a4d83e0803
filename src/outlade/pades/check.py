"""Checking the last signature of a PDF, as a reader would find it."""

import hashlib
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import IO

import pikepdf
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from pikepdf.models.metadata import decode_pdf_date

from outlade.errors import CheckError
from outlade.evidence.canonical import JsonObject, format_time
from outlade.evidence.signed_data import MALFORMED, Unsound, read_signed_data, reason_of
from outlade.evidence.timestamps import Timestamp, digester, read_token
from outlade.pades.update import open_lazily

_BLOCK = 1 << 20


@dataclass(frozen=True)
class _Found:
    stream: IO[bytes]
    ranges: list[int]
    contents: bytes
    signed_at: datetime | None
    """None for a document timestamp, which has no signer."""

    def digest(self, algorithm: str) -> bytes:
        digest = hashlib.new(algorithm)
        for start, length in (self.ranges[:2], self.ranges[2:]):
            for block in blocks(self.stream, start, length):
                digest.update(block)
        return digest.digest()


def check_pdf(stream: IO[bytes], roots: Sequence[x509.Certificate] = ()) -> JsonObject:
    """What a manifest records of the signature. With `roots`, one must vouch for its timestamp."""
    try:
        found = _find(stream)
        if found.signed_at is None:
            stamp = read_token(found.contents, found.digest, roots)
            return {"profile": "RFC 3161", "verified": True, **_recorded(stamp, roots)}
        return _check_signature(found, found.signed_at, roots)
    except (*MALFORMED, pikepdf.PdfError) as error:
        raise CheckError(
            "bad_pdf_signature",
            f"The PDF's signature is not valid: {reason_of(error)}.",
            "Do not rely on this file; make it again, or get it again from its sender.",
        ) from error


def blocks(stream: IO[bytes], start: int, length: int) -> Iterator[bytes]:
    stream.seek(start)
    while length > 0 and (block := stream.read(min(length, _BLOCK))):
        length -= len(block)
        yield block


def _find(stream: IO[bytes]) -> _Found:
    with open_lazily(stream) as pdf:
        value = pdf.Root.AcroForm.Fields[-1].V
        ranges = [int(number) for number in value.ByteRange]
        contents = bytes(value.Contents)
        stamp_only = value.SubFilter == "/ETSI.RFC3161"
        signed_at = None if stamp_only else decode_pdf_date(str(value.M))
    start, gap_start, gap_end, rest = ranges
    if start != 0 or min(ranges) < 0 or gap_end + rest != stream.seek(0, io.SEEK_END):
        raise Unsound("it does not cover the whole file")
    gap = b"".join(blocks(stream, gap_start, gap_end - gap_start))
    if gap.lower() != b"<%b>" % contents.hex().encode():
        raise Unsound("it leaves out more than itself")
    return _Found(stream, ranges, contents, signed_at)


def _check_signature(
    found: _Found, signed_at: datetime, roots: Sequence[x509.Certificate]
) -> JsonObject:
    signed = read_signed_data(found.contents)
    if signed.digest != found.digest(signed.digest_algorithm):
        raise Unsound("the file has changed since it was signed")
    if not signed.valid_at(signed_at):
        raise Unsound("its certificate was not valid at the time")
    record = {
        "profile": "PAdES-B-B",
        "verified": True,
        "signer": signed.signer.subject.rfc4514_string(),
        "certificate_sha256": signed.signer.fingerprint(hashes.SHA256()).hex(),
        "signed_at": format_time(signed_at),
    }
    if signed.timestamp_token is None:
        return record
    stamp = read_token(signed.timestamp_token, digester(signed.signature), roots)
    if not signed.valid_at(datetime.fromisoformat(stamp.time)):
        raise Unsound("its certificate was not valid at the stamped time")
    return {**record, "profile": "PAdES-B-T", **_recorded(stamp, roots)}


def _recorded(stamp: Timestamp, roots: Sequence[x509.Certificate]) -> JsonObject:
    if roots and not stamp.trusted:
        raise Unsound("no trusted root vouches for its timestamp")
    return {"timestamp": {"time": stamp.time, "authority": stamp.authority}}
