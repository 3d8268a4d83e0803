"""Page labels: the numbers that a reader sees, as against positions in the file."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from outlade.evidence.canonical import JsonObject

_ROMAN = {
    "M": 1000, "CM": 900, "D": 500, "CD": 400, "C": 100, "XC": 90, "L": 50, "XL": 40,
    "X": 10, "IX": 9, "V": 5, "IV": 4, "I": 1,
}  # fmt: skip
# Letters and Roman numerals grow in length with their value.
_LARGEST_SPELT = 100_000


class Label(NamedTuple):
    """As in ISO 32000-2, 12.4.2. The style is D, R, r, A, a, or empty for the prefix alone."""

    prefix: str
    style: str
    number: int

    def __str__(self) -> str:
        if not self.style:
            return self.prefix
        if self.style == "D" or not 0 < self.number <= _LARGEST_SPELT:
            return f"{self.prefix}{self.number}"
        spelt = _roman(self.number) if self.style in "Rr" else _letters(self.number)
        return self.prefix + (spelt.lower() if self.style.islower() else spelt)

    def plus(self, pages: int) -> Label:
        return Label(self.prefix, self.style, self.number + pages) if self.style else self


def positions(count: int) -> list[Label]:
    return [Label("", "D", number) for number in range(1, count + 1)]


def runs(labels: Iterable[Label]) -> Iterator[tuple[int, Label]]:
    """The index and label of each page that does not simply follow the one before."""
    expected = None
    for index, label in enumerate(labels):
        if label != expected:
            yield index, label
        expected = label.plus(1)


def expand(starts: Sequence[tuple[int, Label]], count: int) -> list[Label]:
    """Every page's label, from runs in ascending order. Pages before the first run count from 1."""
    labels = positions(min(starts[0][0], count) if starts else count)
    ends = [*(index for index, _ in starts[1:]), count]
    for (index, first), end in zip(starts, ends, strict=False):
        labels += map(first.plus, range(min(end, count) - index))
    return labels


def to_json(labels: Iterable[Label]) -> list[JsonObject]:
    return [{"page": index + 1, **label._asdict()} for index, label in runs(labels)]


def from_json(entries: Sequence[JsonObject], count: int) -> list[Label]:
    starts = [(e["page"] - 1, Label(e["prefix"], e["style"], e["number"])) for e in entries]
    return expand(starts, count)


def _roman(number: int) -> str:
    text = ""
    for numeral, value in _ROMAN.items():
        times, number = divmod(number, value)
        text += numeral * times
    return text


def _letters(number: int) -> str:
    repeats, letter = divmod(number - 1, 26)
    return chr(ord("A") + letter) * (repeats + 1)
