"""What a file in a package may be called."""

import re
import unicodedata
from collections.abc import Iterable

MANIFEST = "manifest.json"
ENVELOPE = "manifest.dsse.json"
TIMESTAMP = "manifest.tsr"
INSTRUCTIONS = "VERIFY.txt"
APPROVALS = "approvals/"

# Most file systems stop at 255 bytes; the rest is room for a counter and an extension.
_STEM_BYTES = 180
# What Windows forbids, controls, and the marks that reverse how a name is shown.
_UNSAFE = re.compile('[<>:"/\\\\|?*\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]+')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
# A shell would expand such a name, and Frictionless refuses it.
_EXPANDED = re.compile(r"^[~$%]|\$(?=[A-Za-z_{])")


def safe_stem(text: str, fallback: str = "file") -> str:
    """Users' text as a file name without its extension, valid on every common system."""
    stem = _UNSAFE.sub("_", unicodedata.normalize("NFC", text))
    stem = stem.encode()[:_STEM_BYTES].decode(errors="ignore").strip(". ") or fallback
    stem = _EXPANDED.sub("_", stem)
    return f"_{stem}" if _DEVICE.match(stem) else stem


def stays_inside(name: str) -> bool:
    """Whether a listed name is a plain relative path on every common system."""
    return all(part.strip(". ") and not _UNSAFE.search(part) for part in name.split("/"))


def folded(name: str) -> str:
    """A form in which names that some file system would confuse are equal."""
    return unicodedata.normalize("NFC", name).casefold()


class UniqueNames:
    """Hands out file names that differ whatever their letter case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {folded(name) for name in taken}
        self._counters: dict[str, int] = {}

    def claim(self, text: str, extension: str) -> str:
        stem = safe_stem(text)
        name = f"{stem}.{extension}"
        wanted = folded(name)
        while folded(name) in self._taken:
            self._counters[wanted] = self._counters.get(wanted, 1) + 1
            name = f"{stem}~{self._counters[wanted]}.{extension}"
        self._taken.add(folded(name))
        return name
