"""Where a paragraph may be broken, and in which direction its parts run. ICU loads on demand."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

_WORD = re.compile("[^ ]+ ?| ")
# Thai, Lao, Myanmar, Khmer, the zero-width space, and Chinese and Japanese. Korean has spaces.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u200b\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef"
    "\U00020000-\U0003ffff]"
)
_RIGHT_TO_LEFT = re.compile(
    "[\u0590-\u08ff\u200f\u202b\u2067\ufb1d-\ufdff\ufe70-\ufefc"
    "\U00010800-\U00010fff\U0001e800-\U0001efff]"
)
# They are drawn as [U+202E], so they must not act either.
_NO_OVERRIDES = str.maketrans("\u202d\u202e", "??")


class Words(NamedTuple):
    """A paragraph in reading order, each word with the space that follows it."""

    texts: list[str]
    rtl: bool
    levels: list[int] | None = None
    """Each word's bidirectional level (UAX #9), if they differ."""
    glued: frozenset[int] = frozenset()
    """Words that only start because the level changes, so no line should start with them."""


def find_words(paragraph: str) -> Words:
    texts = _by_dictionary(paragraph) if _UNSPACED.search(paragraph) else _WORD.findall(paragraph)
    if not _RIGHT_TO_LEFT.search(paragraph):
        return Words(texts, rtl=False)
    icu = _icu()
    bidi = icu.Bidi()
    overridden = "\u202d" in paragraph or "\u202e" in paragraph
    text = icu.UnicodeString(paragraph.translate(_NO_OVERRIDES) if overridden else paragraph)
    bidi.setPara(text, icu.Bidi.DEFAULT_LTR)
    rtl = bool(bidi.getParaLevel())
    if bidi.getDirection() != icu.UBiDiDirection.MIXED:
        return Words(texts, bidi.getDirection() == icu.UBiDiDirection.RTL)
    levels = bidi.getLevels()
    if len(levels) != len(paragraph):
        levels = [levels[offset] for offset in _utf16_offsets(paragraph)[:-1]]
    return _split_by_level(paragraph, texts, levels, rtl)


def visual_order(levels: Sequence[int]) -> list[int]:
    """The indexes of a line's words from left to right (UAX #9, L2)."""
    # Bidi.reorderVisual of PyICU 2.15 returns wrong orders.
    order = list(range(len(levels)))
    for level in range(max(levels), 0, -1):
        runs = groupby(order, [own >= level for own in levels].__getitem__)
        order = [index for turned, run in runs for index in list(run)[:: -1 if turned else 1]]
    return order


def icu_version() -> str:
    return str(_icu().ICU_VERSION)


def _split_by_level(paragraph: str, texts: list[str], levels: Sequence[int], rtl: bool) -> Words:
    breaks = {0, *accumulate(map(len, texts))}
    turns = {index for index in range(1, len(levels)) if levels[index] != levels[index - 1]}
    cuts = sorted(breaks | turns)
    return Words(
        [paragraph[start:end] for start, end in pairwise(cuts)],
        rtl,
        [levels[start] for start in cuts[:-1]],
        frozenset(index for index, start in enumerate(cuts) if start not in breaks),
    )


def _by_dictionary(paragraph: str) -> list[str]:
    """UAX #14, with ICU's dictionaries for the scripts that leave no space between words."""
    icu = _icu()
    text = icu.UnicodeString(paragraph)
    breaker = icu.BreakIterator.createLineInstance(icu.Locale.getRoot())
    breaker.setText(text)
    ends: Iterable[int] = breaker
    if len(text) != len(paragraph):
        index_at = {offset: index for index, offset in enumerate(_utf16_offsets(paragraph))}
        ends = map(index_at.__getitem__, ends)
    return [paragraph[start:end] for start, end in pairwise([0, *ends])]


def _utf16_offsets(text: str) -> list[int]:
    return [0, *accumulate(2 if character > "\uffff" else 1 for character in text)]


@cache
def _icu() -> Any:
    import icu

    return icu
