"""Rejected rows as a CSV file that can be opened, corrected and imported again."""

from collections.abc import Callable
from itertools import groupby

import pyarrow as pa

from outlade.intake.extract import Extract
from outlade.intake.origin import REJECT_COLUMNS
from outlade.intake.report import Problem
from outlade.intake.validation import Checked
from outlade.tables.guard import guard
from outlade.tables.types import ColumnType
from outlade.tables.writers.csv import csv_lines


class Rejects:
    """The file's own columns, after two that say which row each was and what is wrong."""

    def __init__(self, table: Extract, write: Callable[[bytes], object]) -> None:
        self._write = write
        self._columns = table.own_columns
        headers = [table.headers[position] for position in self._columns]
        write("\ufeff".encode())
        self._lines([pa.array([name or None], pa.string()) for name in (*REJECT_COLUMNS, *headers)])

    def add(self, checked: Checked) -> None:
        if not (batch := checked.rejected):
            return
        by_row = groupby(checked.problems, lambda problem: problem.row)
        reasons = ["; ".join(map(_worded, problems)) for _, problems in by_row]
        cells = [batch.columns[position].text for position in self._columns]
        numbers = pa.array(batch.rows).cast(pa.string())
        self._lines([numbers, pa.array(reasons, pa.string()), *cells])

    def _lines(self, texts: list[pa.Array]) -> None:
        self._write(csv_lines([guard(text, ColumnType.MIXED)[0] for text in texts]))


def _worded(problem: Problem) -> str:
    return f"{problem.column or 'The row'} {problem.reason}"
