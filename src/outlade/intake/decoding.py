"""A text file's bytes as blocks of UTF-8."""

import codecs
import re
from collections.abc import Generator

import chardet

from outlade.errors import InputError
from outlade.intake.container import Container, not_a_spreadsheet

_SAMPLE_BYTES = 1 << 14
_LEVEL = 0.9
_MOST_USED = "cp1252"
_WORD = re.compile(rb"[^,;\s]+")
# These would find escapes in what is plain ASCII.
_NEVER_GUESSED = ("iso2022_jp_2", "iso2022_jp_2004", "iso2022_jp_ext")


def detect_encoding(file: Container) -> str:
    guesses = chardet.detect_all(
        _sample(file),
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=_NEVER_GUESSED,
        compat_names=False,
    )
    if guesses[0]["encoding"] is None:
        raise not_a_spreadsheet(file.name, "it is not text")
    # Names from several countries fit no one language, and leave the Latin code pages level.
    level = [g["encoding"] for g in guesses if g["confidence"] >= _LEVEL * guesses[0]["confidence"]]
    return _MOST_USED if _MOST_USED in level else guesses[0]["encoding"]


def _sample(file: Container) -> bytes:
    """The first words that are not plain ASCII: digits and dates only blur the evidence."""
    with file.path.open("rb") as stream:
        start = block = stream.read(_SAMPLE_BYTES)
        if b"\0" in start:  # UTF-16 has no words that can be cut out by their bytes.
            return start + stream.read(_SAMPLE_BYTES)
        while block and block.isascii():
            block = stream.read(_SAMPLE_BYTES)
        words = _WORD.findall(block + stream.read(4 * _SAMPLE_BYTES))
    return b" ".join(word for word in dict.fromkeys(words) if not word.isascii()) or start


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
