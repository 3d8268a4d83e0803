"""A column of text as values of its field's type, in the form in which snapshots hold them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from outlade.intake.cells import Cells, Mask, flags, mask_of, only
from outlade.intake.convention import Convention, Unfit
from outlade.intake.options import ReadOptions
from outlade.intake.report import Report
from outlade.intake.schema import Field


@dataclass(frozen=True)
class Survey:
    """A column's cells in two parts: those read at once, and the different texts of the rest."""

    ready: pa.Array
    distinct: list[tuple[str, bool]]
    """Each text, and whether a workbook stores it as a typed value."""
    indices: pa.Array | None
    """For each cell of the rest, its place in `distinct`."""


class Parser:
    """Reads text as it is. A subclass reads the usual spelling in Arrow, and others in Python."""

    convention: Convention | None = None

    def __init__(self, field: Field, options: ReadOptions, report: Report) -> None:
        self.field = field
        self.options = options
        self.report = report

    def at_once(self, cells: Cells, rows: NDArray[np.int64]) -> pa.Array:
        """The values of the cells that need no closer look, and null for the others."""
        return cells.text

    def observe(self, row: int, text: str) -> None:
        """Learn what a cell's text shows of the column's convention."""

    def parse(self, text: str, is_typed: bool) -> str:
        """Raises Unfit."""
        return text

    def survey(self, cells: Cells, rows: NDArray[np.int64]) -> Survey:
        ready = self.at_once(cells, rows)
        if ready.null_count == cells.text.null_count:
            return Survey(ready, [], None)
        rest = mask_of(ready.is_null()) & mask_of(cells.text.is_valid())
        # One more character tells typed from text, which may read differently.
        marks = pc.if_else(flags(cells.typed), "1", "0")
        coded = pc.binary_join_element_wise(marks, only(cells.text, rest), "").dictionary_encode()
        distinct = [(text[1:], text[0] == "1") for text in coded.dictionary.to_pylist()]
        if self.convention:
            _, firsts = np.unique(coded.indices.drop_null().to_numpy(), return_index=True)
            for row, (text, is_typed) in zip(rows[rest][firsts].tolist(), distinct, strict=True):
                if not is_typed:
                    self.observe(row, text)
        return Survey(ready, distinct, coded.indices)

    def values(self, survey: Survey) -> tuple[pa.Array, list[tuple[int, str]]]:
        """The values, null where there is none, and each unfit cell's position and reason."""
        if survey.indices is None:
            return survey.ready, []
        values, reasons = zip(*self._outcomes(survey), strict=True)
        parsed = pc.coalesce(survey.ready, pa.array(values, pa.string()).take(survey.indices))
        unfit = pa.array(reasons, pa.string()).take(survey.indices)
        positions = np.flatnonzero(mask_of(unfit.is_valid())).tolist()
        return parsed, list(zip(positions, unfit.drop_null().to_pylist(), strict=True))

    def _outcomes(self, survey: Survey) -> Iterator[tuple[str | None, str | None]]:
        for text, is_typed in survey.distinct:
            try:
                yield self.parse(text, is_typed), None
            except Unfit as unfit:
                yield None, str(unfit)


def first(chosen: Mask, cells: Cells, rows: NDArray[np.int64]) -> tuple[int, str]:
    """The row and text of the first chosen cell."""
    position = int(chosen.argmax())
    return int(rows[position]), cells.text[position].as_py()
