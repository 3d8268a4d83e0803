"""A text file's bytes as blocks of UTF-8."""

import codecs
import re
from collections.abc import Generator

import chardet

from outlade.errors import InputError
from outlade.intake.container import Container, not_a_spreadsheet
from outlade.intake.report import Report, shortened

_SAMPLE_BYTES = 1 << 14
_WORD = re.compile(rb'[^,;"\s]+')
# Windows writes cp932, and this near relative reads a backslash as a yen sign.
_NEVER_GUESSED = ("shift_jis_2004",)
# How near to the best a second reading may score. Near a tie, cp1252 is the likelier to be right.
_RIVAL, _RIVAL_OF_CP1252 = 0.85, 0.95
# Below this confidence, chardet often takes a few Western words for those of another code page.
_UNSURE, _RIVAL_IF_UNSURE = 0.08, 0.5
_PLAIN_WORDS, _PLAIN_WORDS_FOR_EACH_OTHER = 32, 4
_WORDS_SHOWN = 5


def detect_encoding(file: Container, report: Report) -> str:
    sample = _sample(file)
    best, *others = chardet.detect_all(
        sample,
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=_NEVER_GUESSED,
        prefer_superset=True,
        compat_names=False,
    )
    if (encoding := best["encoding"]) is None:
        raise not_a_spreadsheet(file.name, "it is not text")
    if encoding.startswith("utf"):
        return encoding
    words = _words(sample, encoding)
    share = _RIVAL_IF_UNSURE if best["confidence"] < _UNSURE else _RIVAL
    if words == _words(sample, "cp1252"):
        share = _RIVAL_OF_CP1252
    for rival in (o["encoding"] for o in others if o["confidence"] > share * best["confidence"]):
        for ours, theirs in zip(words, _words(sample, rival or encoding), strict=True):
            if ours != theirs:
                raise InputError(
                    "ambiguous_encoding",
                    f"{file.name} is not Unicode, and its words do not settle its encoding: as"
                    f" {encoding} it holds {shortened(ours)!r}, and as {rival}"
                    f" {shortened(theirs)!r}.",
                    "Name the right one with --encoding, or save the file as UTF-8.",
                )
    report.note(
        "encoding_guessed",
        f"The text is not Unicode and was read as {encoding}, which gives"
        f" {shortened(', '.join(words[:_WORDS_SHOWN]))!r}. If that is wrong, use --encoding.",
    )
    return encoding


def _words(sample: bytes, encoding: str) -> list[str]:
    return [word.decode(encoding, "replace") for word in sample.split() if not word.isascii()]


def _sample(file: Container) -> bytes:
    """The first words that are not plain ASCII, and enough others to show their language.

    chardet's models are of prose. Digits and delimiters mislead it, and so does much English.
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
    words = list(dict.fromkeys(words))
    telling = [word for word in words if not word.isascii()]
    most = max(_PLAIN_WORDS, _PLAIN_WORDS_FOR_EACH_OTHER * len(telling))
    plain = [word for word in words if word.isalpha()][:most]
    return b" %s " % b" ".join(telling + plain) if telling else b""


def utf8_blocks(file: Container, encoding: str, size: int) -> Generator[bytes]:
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
