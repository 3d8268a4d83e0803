"""Which rows sum up the rows above them. A label alone never decides that."""

import math
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from outlade.intake import limits
from outlade.intake.cells import Batch, Kind, Mask, map_distinct, mask_of, matching, only
from outlade.intake.numbers import PLAIN_NUMBER, number_readings
from outlade.tables.text import joined_bytes

TAIL_ROWS = 5
"""How near the end the totals can stand, with notes or another total below them."""

_WORDS = (
    r"(grand |sub-? ?|sous-)?totals?( (amount|due|general|général))?|sum|(zwischen)?summe|somme"
    r"|gesamt(summe|ergebnis)?|tota(le|al|ux)|summa|suma|razem|toplam|итого|всего|合计|合計|总计"
    r"|總計|小计|小計|합계|소계|মোট|المجموع"
)
_LABEL = re.compile(_WORDS, re.IGNORECASE)
# What spreadsheets write below a group: "North Total", "Total North". pandas writes "All".
_GROUP_LABEL = re.compile(r"all|.+ (?:(?:sub)?total|ergebnis)|(?:sub)?total(?: for)?:? (.+)", re.I)
_MAY_BE_LABEL = rf"(?i)^[ :*]*({_WORDS})[ :*]*$|^all$|total|ergebnis"
# A total covers a few groups, or else all of them.
_GROUPS_KEPT = 1_000
_SUM_FORMULA = re.compile(r"=\s*(SUM|SUBTOTAL)\(", re.IGNORECASE)
_MARKS = ("point", "comma")
_BARE_ROWS_TRIED = 32
_DIGITS_BY_CHANCE = 2


class Verdict(Enum):
    DATA = auto()
    TOTALS = auto()
    LABELLED = auto()
    """It has the label and does not add up, but is as complete as the rows above."""
    DOUBTFUL = auto()
    """It has the label and the gaps of a totals row, but does not add up."""
    MAYBE_BY_CHANCE = auto()
    """It adds up, but nothing else speaks for it."""


@dataclass(frozen=True)
class Candidate:
    row: int
    is_labelled: bool
    """A bare row counts as labelled, in a table whose bare rows add up."""
    is_bare: bool
    figures: dict[int, dict[str, str]]
    """For each column with a number, its reading under each decimal mark."""
    gaps: list[int]
    is_certain: bool
    """Its formula, or the caller, says that it is a total."""
    may_be_value: bool
    """Its label, such as "North Total", could as well be a value."""
    is_last: bool


def bare_rows(batch: Batch) -> Mask:
    """Those with nothing in the table's first column, nor in any column of words or dates."""
    chosen = None
    for text in (cells.text for cells in batch.columns if cells.text.null_count < len(batch)):
        if chosen is None or not number_readings(text.drop_null()[0].as_py()):
            chosen = mask_of(text.is_null()) & (True if chosen is None else chosen)
            if not chosen.any():
                break
    return np.zeros(len(batch), bool) if chosen is None else chosen


def candidates(batch: Batch, *, is_last: bool, bare: bool) -> Iterator[Candidate]:
    """The rows that hold only numbers after a label; with `bare`, those with no label too."""
    chosen, open_rows = np.zeros(len(batch), bool), np.ones(len(batch), bool)
    for cells in batch.columns:
        first_cells = only(cells.text, open_rows)
        if joined_bytes(first_cells).max(initial=0) >= ord("A"):
            chosen |= matching(first_cells, _MAY_BE_LABEL)
        if not cells.text.null_count:
            break
        open_rows &= mask_of(cells.text.is_null())
    tail = max(len(batch) - TAIL_ROWS, 0) if is_last else len(batch)
    unlabelled = bare_rows(batch) & ~chosen if bare else np.zeros(len(batch), bool)
    for position in np.flatnonzero(chosen | unlabelled).tolist():
        is_bare = bool(unlabelled[position])
        if row := _candidate(batch, position, is_near_end=position >= tail, is_bare=is_bare):
            yield row


def _candidate(
    batch: Batch, position: int, *, is_near_end: bool, is_bare: bool
) -> Candidate | None:
    values = batch.values(position)
    cells = {column: text for column, text in enumerate(values) if text}
    if not cells:
        return None
    first = min(cells)
    label = cells[first].strip(" :*")
    is_labelled = bool(_LABEL.fullmatch(label))
    may_be_value = not is_labelled and _names_group(label, batch, position)
    if is_labelled or may_be_value:
        del cells[first]
    elif not is_bare:
        return None
    formulas = [c for c in cells if batch.columns[c].of_kind(Kind.NO_RESULT)[position]]
    is_sum = any(_SUM_FORMULA.match(cells[column]) for column in formulas)
    figures = {c: number_readings(text) for c, text in cells.items() if c not in formulas}
    if is_near_end and is_labelled and any(figures.values()) and not all(figures.values()):
        # The words beside it may be units, or show that Total is somebody's name.
        figures, is_labelled, may_be_value = {c: f for c, f in figures.items() if f}, False, True
    if not cells or not all(figures.values()):
        return None
    gaps = [column for column, text in enumerate(values) if not text]
    has_sum = is_sum and (is_labelled or may_be_value or is_bare)
    number = int(batch.rows[position])
    is_last = is_near_end and position == len(batch) - 1
    is_labelled |= is_bare
    return Candidate(number, is_labelled, is_bare, figures, gaps, has_sum, may_be_value, is_last)


def _names_group(label: str, batch: Batch, position: int) -> bool:
    if not (match := _GROUP_LABEL.fullmatch(label)):
        return False
    # "Total Energies" is a firm, unless the row above is of a group called Energies.
    if match[1] is None or label.lower().startswith("sub"):
        return True
    return position > 0 and match[1] in batch.values(position - 1)


def bare_rows_add_up(rows: Iterable[Candidate], batches: Iterable[Batch]) -> bool:
    """Whether most of the first few are the sums of the rows above, and not by chance."""
    tried, bare = [], 0
    for row in islice(rows, limits.TOTALS):
        tried.append(row)
        if (bare := bare + row.is_bare) == _BARE_ROWS_TRIED:
            break
    if not bare or any(row.is_bare and row.is_certain for row in tried):
        return bool(bare)
    judged = _judged(tried, batches)
    covered = [(tally.rows_covered(row), row) for row, _, tally in judged if row.is_bare]
    # A row that equals the one above shows little, and so does one sum of two numbers.
    sums, misses = sum(count > 1 for count, _ in covered), sum(not count for count, _ in covered)
    return sums > misses and sum(count * len(row.figures) for count, row in covered) > 2


def judge(rows: Sequence[Candidate], batches: Iterable[Batch]) -> dict[int, Verdict]:
    verdicts = {row.row: verdict for row, verdict, _ in _judged(rows, batches)}
    match [row for row in rows if verdicts[row.row] is Verdict.TOTALS]:
        case [row] if row.is_bare and not (row.is_certain or row.is_last) and _is_small(row):
            verdicts[row.row] = Verdict.MAYBE_BY_CHANCE
    return verdicts


def _is_small(row: Candidate) -> bool:
    figures = (Decimal(next(iter(readings.values()))) for readings in row.figures.values())
    return sum(len(own.normalize().as_tuple().digits) for own in figures) <= _DIGITS_BY_CHANCE


def _judged(
    rows: Sequence[Candidate], batches: Iterable[Batch]
) -> Iterator[tuple[Candidate, Verdict, _Tally]]:
    """Each row is compared with the data since an earlier total, and since the header."""
    tally, waiting = _Tally(rows), deque(rows)
    for batch in batches:
        amounts, start = tally.amounts(batch), 0
        while waiting and waiting[0].row <= batch.rows[-1]:
            row = waiting.popleft()
            position = int(np.searchsorted(batch.rows, row.row))
            tally.add(amounts[start:position])
            verdict, start = tally.verdict(row), position
            yield row, verdict, tally
            if verdict in (Verdict.TOTALS, Verdict.DOUBTFUL):
                tally.close_group()
                start += 1
        if not waiting:
            return
        tally.add(amounts[start:])


class _Tally:
    """Running sums: of rows, of each column's numbers under each mark, and of its empty cells."""

    def __init__(self, rows: Sequence[Candidate]) -> None:
        summed = sorted({(c, mark) for row in rows for c in row.figures for mark in _MARKS})
        gaps = sorted({column for row in rows for column in row.gaps})
        self._sums = {key: place for place, key in enumerate(summed, 1)}
        self._gaps = {column: place for place, column in enumerate(gaps, len(summed) + 1)}
        # Line 0 counts from the header, and each further one from a total.
        self._since = np.zeros((1, 1 + len(summed) + len(gaps)))

    def amounts(self, batch: Batch) -> NDArray[np.float64]:
        numbers = [_numbers(batch, column, mark) for column, mark in self._sums]
        empty = [mask_of(batch.columns[column].text.is_null()) for column in self._gaps]
        return np.column_stack([np.ones(len(batch)), *numbers, *empty])

    def add(self, amounts: NDArray[np.float64]) -> None:
        self._since += amounts.sum(axis=0)

    def close_group(self) -> None:
        start, later = self._since[:1], self._since[1:]
        self._since = np.vstack([start, later[-_GROUPS_KEPT:], np.zeros_like(start)])

    def verdict(self, row: Candidate) -> Verdict:
        if row.is_certain:
            return Verdict.TOTALS
        counts, gaps = self._since[:, 0], [self._gaps[column] for column in row.gaps]
        has_own_gap = counts[0] > 0 and not self._since[0, gaps].all()
        some, each = self._agreeing(row)
        every = each & (counts > 0) & (some | (row.is_labelled and has_own_gap))
        if row.is_labelled:
            if (every | (some & has_own_gap)).any() and row.figures:
                return Verdict.TOTALS
            return Verdict.DOUBTFUL if has_own_gap else Verdict.LABELLED
        return Verdict.TOTALS if (every & (has_own_gap | (counts > 1))).any() else Verdict.DATA

    def rows_covered(self, row: Candidate) -> int:
        """The most rows of which each of its figures is the sum."""
        some, each = self._agreeing(row)
        return int(self._since[some & each, 0].max(initial=0))

    def _agreeing(self, row: Candidate) -> tuple[Mask, Mask]:
        """For each line, whether some figure other than zero agrees, and whether each does."""
        adds_up = np.zeros((len(row.figures), len(self._since)), bool)
        for line, (column, readings) in zip(adds_up, row.figures.items(), strict=True):
            for mark, text in readings.items():
                line |= _agrees(text, self._since[:, self._sums[column, mark]])
        # Zeros agree with too much to prove anything alone.
        telling = [any(map(Decimal, readings.values())) for readings in row.figures.values()]
        return np.asarray(adds_up[np.array(telling, bool)].any(0)), np.asarray(adds_up.all(0))


def _numbers(batch: Batch, column: int, mark: str) -> NDArray[np.float64]:
    cells = batch.columns[column]
    plain = matching(cells.text, PLAIN_NUMBER)
    if mark == "comma":
        plain &= cells.typed | ~matching(cells.text, r"\.\d\d\d$")
    others = map_distinct(only(cells.text, ~plain), lambda text: number_readings(text).get(mark))
    numbers = pc.coalesce(only(cells.text, plain), others).cast(pa.float64())
    return np.asarray(numbers.fill_null(0))


def _agrees(total: str, sums: NDArray[np.float64]) -> Mask:
    """To the last digit that the total shows."""
    figure = Decimal(total)
    if not math.isfinite(figure):
        return np.zeros(len(sums), bool)
    slack = max(0.5 * 10.0 ** int(figure.as_tuple().exponent), 1e-11 * abs(float(figure)))
    return np.abs(float(figure) - sums) <= slack
