"""A text file's bytes as blocks of UTF-8."""

import codecs
from collections.abc import Generator

import chardet

from outlade.errors import InputError
from outlade.intake.container import Container, not_a_spreadsheet

_SAMPLE_BYTES = 1 << 14
# Big5 reads a Western accent and the letter after it as one character, and wins on such files.
# The seven-bit encodings would find escapes in what is plain ASCII.
_NEVER_GUESSED = ("big5hkscs", "iso2022_jp_2", "iso2022_jp_2004", "iso2022_jp_ext")


def detect_encoding(file: Container) -> str:
    found = chardet.detect(
        _sample(file),
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=_NEVER_GUESSED,
        compat_names=False,
    )["encoding"]
    if found is None:
        raise not_a_spreadsheet(file.name, "it is not text")
    return found


def _sample(file: Container) -> bytes:
    """From the first block that is not plain ASCII, since only that tells encodings apart."""
    with file.path.open("rb") as stream:
        start = block = stream.read(_SAMPLE_BYTES)
        while block and block.isascii():
            block = stream.read(_SAMPLE_BYTES)
        return block + stream.read(_SAMPLE_BYTES) if block else start


def utf8_blocks(file: Container, encoding: str, size: int) -> Generator[bytes, None, None]:
    """Cut between characters, with no byte-order mark."""
    decoder = codecs.getincrementaldecoder(encoding)()
    is_utf8 = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
    is_first, lines = True, 1
    with file.path.open("rb") as stream:
        try:
            while block := stream.read(size):
                unfinished = decoder.getstate()[0]
                text = decoder.decode(block)
                if is_first or not is_utf8 or unfinished or decoder.getstate()[0]:
                    block = (text.removeprefix("\ufeff") if is_first else text).encode()
                yield block
                is_first, lines = False, lines + block.count(b"\n")
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                lines += error.object[: error.start].count(b"\n")
            raise InputError(
                "bad_encoding",
                f"{file.name} is not valid {encoding} at line {lines:,}.",
                "Name its encoding with --encoding, or save it as UTF-8.",
            ) from None
