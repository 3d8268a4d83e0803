"""One way of writing for a whole column, such as day first, settled by the column's own cells."""

from collections.abc import Mapping
from dataclasses import dataclass

from outlade.errors import InputError


class Unfit(Exception):
    """Why a cell is no value of its column's type."""


@dataclass(frozen=True)
class Question:
    code: str
    remedy: str
    wordings: Mapping[str, str]
    """Each possible answer, as a message says it."""


class Convention:
    """Each cell rules out the answers under which it cannot be read."""

    def __init__(self, column: str, question: Question, answer: str | None) -> None:
        self._column = column
        self._question = question
        self._is_given = answer is not None
        self.open = {answer} if answer else set(question.wordings)
        self._proof = ""
        self._doubts: dict[frozenset[str], tuple[str, Mapping[str, str]]] = {}

    def observe(self, row: int, text: str, readings: Mapping[str, str]) -> None:
        if self._is_given or not readings:
            return
        if self.open.isdisjoint(readings):
            raise self._error(
                f"mixes formats: {self._proof} is {self.wording}, but {text!r} in row {row} is"
                f" {self._question.wordings[next(iter(readings))]}"
            )
        if not self.open <= readings.keys():
            self.open &= readings.keys()
            self._proof = f"{text!r} in row {row}"
        if len(self.open) > 1:
            for one in self.open:
                for other in self.open:
                    if readings[one] != readings[other]:
                        place = f"{text!r} in row {row}"
                        self._doubts.setdefault(frozenset((one, other)), (place, readings))

    @property
    def is_in_doubt(self) -> bool:
        return any(pair <= self.open for pair in self._doubts)

    @property
    def wording(self) -> str:
        return " or ".join(self._question.wordings[answer] for answer in sorted(self.open))

    def doubt(self) -> InputError:
        place, readings = next(seen for pair, seen in self._doubts.items() if pair <= self.open)
        meanings = " or ".join(dict.fromkeys(readings[answer] for answer in sorted(self.open)))
        return self._error(f"is ambiguous: {place} could be {meanings}")

    def choose(self, readings: Mapping[str, str]) -> str:
        for answer in sorted(self.open & readings.keys()):
            return readings[answer]
        raise Unfit(f"is not {self.wording}, as its column is")

    def _error(self, finding: str) -> InputError:
        message = f"The column {self._column!r} {finding}."
        return InputError(self._question.code, message, self._question.remedy)
