"""What an import read, accepted, rejected and skipped."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field

from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import Notice

PROBLEMS_KEPT = 1_000
_RANGES_KEPT = 10_000
_RANGES_SHOWN = 10
_CHARACTERS_SHOWN = 200

_SKIPPED = {
    "title": "above the header",
    "empty": "empty",
    "units": "units below the header",
    "heading": "part of the header",
    "above": "above the first row",
    "header": "the header again",
    "totals": "totals",
    "notes": "notes below the table",
    "below": "below the last row",
    "fence": "the end of a code fence",
}


@dataclass(frozen=True)
class Problem:
    """Why a row was rejected. `column` is None where the fault is the whole row's."""

    row: int
    column: str | None
    value: str | None
    code: str
    reason: str

    def __str__(self) -> str:
        column = "" if self.column is None else f", column {self.column!r}"
        value = "" if self.value is None else f" {shortened(self.value)!r}"
        return f"Row {self.row}{column}:{value} {self.reason}."


@dataclass
class Skipped:
    """Neighbouring rows that were not data, by the spreadsheet's row numbers."""

    first: int
    last: int
    reason: str

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}-{self.last}"


@dataclass
class Report:
    """Filled in while the rows are read. Always, accepted + rejected = read."""

    read: int = 0
    accepted: int = 0
    rejected: int = 0
    problems: list[Problem] = field(default_factory=list)
    """The first PROBLEMS_KEPT of `problem_count`."""
    problem_count: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    skipped_rows: dict[str, int] = field(default_factory=dict)
    """How many for each reason."""
    source: JsonObject = field(default_factory=dict)
    """How the file was understood: format, sheet, encoding, delimiter, header row."""
    cut: bool = False
    """Whether a text rendering stopped before the file's end."""
    noted: dict[tuple[str, str], Notice] = field(default_factory=dict, repr=False)

    def note(self, code: str, message: str) -> None:
        self.note_once(code, message, message)

    def note_once(self, code: str, subject: str, message: str) -> None:
        self.noted.setdefault((code, subject), Notice(code, message))

    def skip(self, rows: Iterable[int], reason: str) -> None:
        for row in rows:
            self.skipped_rows[reason] = self.skipped_rows.get(reason, 0) + 1
            latest = self.skipped[-1] if self.skipped else None
            if latest and (latest.last + 1, latest.reason) == (row, reason):
                latest.last = row
            elif reason != "empty" or len(self.skipped) < _RANGES_KEPT:
                self.skipped.append(Skipped(row, row, reason))

    def add_problems(self, problems: list[Problem]) -> None:
        self.problem_count += len(problems)
        for problem in problems[: PROBLEMS_KEPT - len(self.problems)]:
            value = problem.value and shortened(problem.value)
            self.problems.append(Problem(**{**vars(problem), "value": value}))

    @property
    def notices(self) -> tuple[Notice, ...]:
        return (*map(self._skipped_notice, self.skipped_rows), *self.noted.values())

    def to_json(self) -> JsonObject:
        return {
            "read": self.read,
            "accepted": self.accepted,
            "rejected": self.rejected,
            "cut": self.cut,
            "source": self.source,
            "problem_count": self.problem_count,
            "problems": [asdict(problem) for problem in self.problems],
            "skipped": [asdict(rows) for rows in sorted(self.skipped, key=lambda r: r.first)],
            "notices": [asdict(notice) for notice in self.notices],
        }

    def _skipped_notice(self, reason: str) -> Notice:
        ranges = [rows for rows in self.skipped if rows.reason == reason]
        count = self.skipped_rows[reason]
        shown = ", ".join(map(str, ranges[:_RANGES_SHOWN]))
        if len(ranges) > _RANGES_SHOWN:
            shown += f" and more, {count:,} in all"
        noun = "row" if count == 1 else "rows"
        return Notice("rows_skipped", f"Skipped {noun} {shown}: {_SKIPPED[reason]}.")


def shortened(text: str) -> str:
    return text if len(text) <= _CHARACTERS_SHOWN else f"{text[:_CHARACTERS_SHOWN]}…"
