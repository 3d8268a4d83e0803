"""The exact sum of a column's numbers as they are printed."""

import decimal

import pyarrow as pa
import pyarrow.compute as pc

from outlade.errors import InputError
from outlade.tables.text import column_text
from outlade.tables.types import Column

_NUMBER = r"^([-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?|NaN|-?Infinity)$"
# With this precision an addition never rounds; without traps, opposite infinities give NaN.
_EXACT = decimal.Context(decimal.MAX_PREC, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, traps=[])


class Total:
    def __init__(self, column: Column) -> None:
        self._column = column
        self._rows = 0
        self._sum: decimal.Decimal | None = None

    def add(self, array: pa.Array) -> None:
        text = column_text(array, self._column)
        if (other := pc.index(pc.match_substring_regex(text, _NUMBER), False).as_py()) >= 0:
            raise InputError(
                "total_not_numeric",
                f"Column {self._column.name!r} has a total, but row {self._rows + other + 1} "
                "holds no number.",
                "Cast the column to a number in the query, or drop its total.",
            )
        self._rows += len(text)
        if numbers := text.drop_null().to_numpy(zero_copy_only=False).tolist():
            with decimal.localcontext(_EXACT):
                start = decimal.Decimal(0) if self._sum is None else self._sum
                self._sum = sum(map(decimal.Decimal, numbers), start)

    def text(self) -> str | None:
        """None if every cell is null, as in SQL."""
        return None if self._sum is None else f"{self._sum:f}"
