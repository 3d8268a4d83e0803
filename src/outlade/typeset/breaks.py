"""Where a paragraph may be broken, and in which direction its parts run. ICU loads on demand."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, partial
from itertools import accumulate, chain, groupby, pairwise
from typing import Any, NamedTuple

LONGEST_WORD = 100
"""In characters. What is longer, such as compact JSON, may also break after GOOD_ENDS."""
GOOD_ENDS = ",;/&_"

_WORD = re.compile("[^ ]+ ?| ")
_WORD_PART = re.compile(f"[^{GOOD_ENDS}]*[{GOOD_ENDS}] ?|.+", re.DOTALL)
# Thai, Lao, Myanmar, Khmer, the zero-width space, and Chinese and Japanese. Korean has spaces.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u200b\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef"
    "\U00020000-\U0003ffff]"
)
_RIGHT_TO_LEFT = re.compile(
    "[\u0590-\u08ff\u200f\u202b\u2067\ufb1d-\ufdff\ufe70-\ufefc"
    "\U00010800-\U00010fff\U0001e800-\U0001efff]"
)
_SAME_LEVEL = re.compile(rb"(.)\1*", re.DOTALL)


class Words(NamedTuple):
    """A paragraph in reading order, each word with the space that follows it."""

    texts: list[str]
    rtl: bool
    levels: list[int] | None = None
    """Each word's bidirectional level (UAX #9), if they differ."""
    glued: frozenset[int] = frozenset()
    """Words that only start because the level changes, so no line should start with them."""


class WordFinder:
    """Keeps ICU's objects, which are slow to make and serve one thread."""

    def words(self, paragraph: str) -> Words:
        unspaced = _UNSPACED.search(paragraph)
        texts = self._by_dictionary(paragraph) if unspaced else _by_spaces(paragraph)
        if not _RIGHT_TO_LEFT.search(paragraph):
            return Words(texts, rtl=False)
        icu, bidi = _icu(), self._bidi
        # The overrides are drawn as [U+202E], so they must not act either.
        text = icu.UnicodeString(paragraph.replace("\u202d", "?").replace("\u202e", "?"))
        bidi.setPara(text, icu.Bidi.DEFAULT_LTR)
        if (direction := bidi.getDirection()) != icu.UBiDiDirection.MIXED:
            return Words(texts, direction == icu.UBiDiDirection.RTL)
        levels = bytes(bidi.getLevels())
        if len(levels) != len(paragraph):
            levels = bytes(levels[offset] for offset in _utf16_offsets(paragraph)[:-1])
        return _split_by_level(paragraph, texts, levels, bool(bidi.getParaLevel()))

    def _by_dictionary(self, paragraph: str) -> list[str]:
        """UAX #14, with ICU's dictionaries for the scripts that leave no space between words."""
        text = _icu().UnicodeString(paragraph)
        self._breaker.setText(text)
        ends: Iterable[int] = self._breaker
        if len(text) != len(paragraph):
            index_at = {offset: index for index, offset in enumerate(_utf16_offsets(paragraph))}
            ends = map(index_at.__getitem__, ends)
        return [paragraph[start:end] for start, end in pairwise([0, *ends])]

    @cached_property
    def _breaker(self) -> Any:
        return _icu().BreakIterator.createLineInstance(_icu().Locale.getRoot())

    @cached_property
    def _bidi(self) -> Any:
        return _icu().Bidi()


def visual_order(levels: Sequence[int]) -> list[int]:
    """The indexes of a line's words from left to right (UAX #9, L2)."""
    # Bidi.reorderVisual of PyICU 2.15 returns wrong orders.
    order = list(range(len(levels)))
    lowest = min(levels)
    for level in range(max(levels), lowest, -1):
        runs = groupby(order, [own >= level for own in levels].__getitem__)
        order = [index for turned, run in runs for index in list(run)[:: -1 if turned else 1]]
    return order[::-1] if lowest % 2 else order


def icu_version() -> str:
    return str(_icu().ICU_VERSION)


def _by_spaces(paragraph: str) -> list[str]:
    words: list[str] = _WORD.findall(paragraph)
    if max(map(len, words)) <= LONGEST_WORD:
        return words
    parts = (_WORD_PART.findall(word) if len(word) > LONGEST_WORD else [word] for word in words)
    return list(chain.from_iterable(parts))


def _split_by_level(paragraph: str, texts: list[str], levels: bytes, rtl: bool) -> Words:
    breaks = {0, *accumulate(map(len, texts))}
    turns = {run.start() for run in _SAME_LEVEL.finditer(levels)}
    cuts = sorted(breaks | turns)
    return Words(
        [paragraph[start:end] for start, end in pairwise(cuts)],
        rtl,
        [levels[start] for start in cuts[:-1]],
        frozenset(map(partial(bisect_left, cuts), turns - breaks)),
    )


def _utf16_offsets(text: str) -> list[int]:
    return [0, *accumulate(2 if character > "\uffff" else 1 for character in text)]


@cache
def _icu() -> Any:
    import icu

    return icu
