"""A text file's bytes as blocks of UTF-8."""

import codecs
import re
from collections.abc import Generator
from itertools import zip_longest

import chardet

from outlade.errors import InputError
from outlade.intake.container import Container, not_a_spreadsheet
from outlade.intake.report import Report, shortened

_SAMPLE_BYTES = 1 << 14
_WORD = re.compile(rb"[^,;\s]+")
# Windows writes cp932, and this near relative reads a backslash as a yen sign.
_NEVER_GUESSED = ("shift_jis_2004",)
# Below this confidence, chardet mostly mistakes one Latin code page for another.
_UNSURE = 0.04
_WORDS_SHOWN = 5


def detect_encoding(file: Container, report: Report) -> str:
    sample = _sample(file)
    guess = chardet.detect(
        sample,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=_NEVER_GUESSED,
        prefer_superset=True,
        compat_names=False,
    )
    if (encoding := guess["encoding"]) is None:
        raise not_a_spreadsheet(file.name, "it is not text")
    if encoding.startswith("utf"):
        return encoding
    words, western = (sample.decode(name, "replace").split() for name in (encoding, "cp1252"))
    if guess["confidence"] < _UNSURE and words != western:
        guessed, usual = next(
            (a, b) for a, b in zip_longest(words, western, fillvalue="") if a != b
        )
        raise InputError(
            "ambiguous_encoding",
            f"{file.name} is not Unicode, and its few accents do not settle its encoding: as"
            f" cp1252 it holds {shortened(usual)!r}, and as {encoding} {shortened(guessed)!r}.",
            "Name the right one with --encoding, or save the file as UTF-8.",
        )
    report.note(
        "encoding_guessed",
        f"The text is not Unicode and was read as {encoding}, which gives"
        f" {shortened(', '.join(words[:_WORDS_SHOWN]))!r}. If that is wrong, use --encoding.",
    )
    return encoding


def _sample(file: Container) -> bytes:
    """The first words that are not plain ASCII.

    chardet's models are of prose: among digits and delimiters, it misreads a third of small tables.
    """
    with file.path.open("rb") as stream:
        block = stream.read(_SAMPLE_BYTES)
        if b"\0" in block:  # UTF-16 has no words that can be cut out by their bytes.
            return block
        while block and block.isascii():
            block = stream.read(_SAMPLE_BYTES)
        words = _WORD.findall(block + stream.read(4 * _SAMPLE_BYTES))
        if stream.read(1):  # The last word may end in half a character.
            del words[-1:]
    words = [word for word in dict.fromkeys(words) if not word.isascii()]
    return b" %s " % b" ".join(words) if words else b""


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
