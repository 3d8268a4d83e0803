"""Whether a row at the end sums up the rows above it. Its label alone never decides that."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlade.intake.cells import Batch, Kind, map_distinct, matching, only
from outlade.intake.numbers import PLAIN_NUMBER, number_readings

_LABEL = re.compile(
    r"(grand |sub-? ?)?totals?( (amount|due|general|général))?|sum|summe|gesamt(summe)?|somme"
    r"|tota(le|al|ux)|summa|suma|razem|toplam|итого|всего|合计|合計|总计|總計|합계|মোট|المجموع",
    re.IGNORECASE,
)
_SUM_FORMULA = re.compile(r"=\s*(SUM|SUBTOTAL)\(", re.IGNORECASE)
_MARKS = ("point", "comma")


class Verdict(Enum):
    DATA = auto()
    TOTALS = auto()
    LABELLED = auto()
    """It has the label and does not add up, but is as complete as the rows above."""
    DOUBTFUL = auto()
    """It has the label and the gaps of a totals row, but does not add up."""


@dataclass(frozen=True)
class Candidate:
    row: int
    is_labelled: bool
    figures: dict[int, dict[str, str]]
    """For each column with a number, its reading under each decimal mark."""
    gaps: list[int]
    has_sum_formula: bool


def candidate(batch: Batch, position: int) -> Candidate | None:
    """The row, if it holds only numbers, and has gaps or a label such as Total before them."""
    values = batch.values(position)
    cells = {column: text for column, text in enumerate(values) if text}
    if not cells:
        return None
    first = min(cells)
    if is_labelled := bool(_LABEL.fullmatch(cells[first].strip(" :*"))):
        del cells[first]
    formulas = [c for c in cells if batch.columns[c].of_kind(Kind.NO_RESULT)[position]]
    has_sum = is_labelled and any(_SUM_FORMULA.match(cells[column]) for column in formulas)
    figures = {c: number_readings(text) for c, text in cells.items() if c not in formulas}
    gaps = [column for column, text in enumerate(values) if not text]
    if not cells or not all(figures.values()) or not (is_labelled or 0 in gaps):
        return None
    return Candidate(int(batch.rows[position]), is_labelled, figures, gaps, has_sum)


def judge(row: Candidate, batches: Iterable[Batch]) -> Verdict:
    if row.has_sum_formula:
        return Verdict.TOTALS
    sums = {(column, mark): 0.0 for column in row.figures for mark in _MARKS}
    always_filled, count = set(row.gaps), 0
    for batch in batches:
        above = batch.select(slice(int(np.searchsorted(batch.rows, row.row))))
        count += len(above)
        always_filled -= {c for c in always_filled if above.columns[c].text.null_count}
        if not row.is_labelled and 0 not in always_filled:
            return Verdict.DATA
        for column, mark in sums:
            sums[column, mark] += _sum(above, column, mark)
    adds_up = [
        any(_agrees(text, sums[column, mark]) for mark, text in readings.items())
        for column, readings in row.figures.items()
    ]
    if not row.is_labelled:
        return Verdict.TOTALS if count > 2 and adds_up and all(adds_up) else Verdict.DATA
    if count and any(adds_up) and (all(adds_up) or always_filled):
        return Verdict.TOTALS
    return Verdict.DOUBTFUL if count and always_filled else Verdict.LABELLED


def _sum(batch: Batch, column: int, mark: str) -> float:
    cells = batch.columns[column]
    plain = matching(cells.text, PLAIN_NUMBER)
    if mark == "comma":
        plain &= cells.typed | ~matching(cells.text, r"\.\d\d\d$")
    others = map_distinct(only(cells.text, ~plain), lambda text: number_readings(text).get(mark))
    numbers = pc.coalesce(only(cells.text, plain), others).cast(pa.float64())
    return float(pc.sum(numbers).as_py() or 0)


def _agrees(total: str, summed: float) -> bool:
    """To the last digit that the total shows."""
    figure = Decimal(total)
    if not figure.is_finite() or not figure:
        return False
    slack = max(0.5 * 10.0 ** int(figure.as_tuple().exponent), 1e-11 * abs(summed))
    return abs(float(figure) - summed) <= slack
