"""One field's cells: which are missing, which are faulty, and which break a constraint."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlade.intake.cells import Batch, Cells, Kind, Mask, mask_of, only
from outlade.intake.constraints import rules_of
from outlade.intake.extract import Extract
from outlade.intake.parsers import parser_for
from outlade.intake.parsing import first
from outlade.intake.report import Problem
from outlade.intake.schema import Field

_FAULTS = {
    Kind.ERROR: ("error_cell", "is a spreadsheet error"),
    Kind.NO_RESULT: (
        "formula_without_result",
        "is a formula with no stored result; open the workbook, recalculate and save it",
    ),
    Kind.LOST_DATE: ("date_before_1900", "is a date before 1900; enter it as text"),
    Kind.ROUNDED: (
        "long_number",
        "is stored as a number, of which a workbook keeps only 15 digits; enter it as text",
    ),
}
# Without a schema these come out as the workbook shows them, with a notice.
_SHOWN_AS_THEY_ARE = (Kind.ERROR, Kind.ROUNDED)


class ColumnReader:
    def __init__(self, field: Field, position: int | None, table: Extract, *, typed: bool) -> None:
        self.field = field
        self._position = position
        self._table = table
        options = table.options
        if field.stored == "timestamp":
            options = replace(options, timezone=options.timezone or table.origin.timezone)
        self.parser = parser_for(field, options, table.report)
        self._rules = list(rules_of(field, options))
        self._faults = [kind for kind in _FAULTS if typed or kind not in _SHOWN_AS_THEY_ARE]
        self._noted = [] if typed else list(_SHOWN_AS_THEY_ARE)
        # An amount is not spoilt by its 16th digit as an identifier is; and we round nothing.
        if field.type == "number" or table.origin.is_unchanged:
            self._faults = [kind for kind in self._faults if kind is not Kind.ROUNDED]
            self._noted = []
        is_text = field.stored in ("text", "mixed", "binary")
        spellings = set(field.missing_values if typed else ())
        if not is_text:
            spellings.add("")
        elif options.exact and not field.required:
            spellings.discard("")
        self._missing = pa.array(sorted(spellings), pa.string())

    @property
    def is_in_doubt(self) -> bool:
        return bool(self.parser.convention and self.parser.convention.is_in_doubt)

    def given(self, batch: Batch) -> Cells:
        if self._position is None:
            return Cells(pa.nulls(len(batch), pa.string()))
        return batch.columns[self._position]

    def readable(self, batch: Batch) -> Cells:
        """With null for a missing value, a faulty cell and every cell of a misshapen row."""
        cells = self.given(batch)
        unusable = self._is_missing(cells.text)
        if cells.kinds is not None:
            unusable |= np.isin(cells.kinds, np.array(self._faults, np.uint8), kind="table")
        if batch.misshapen:
            unusable |= batch.among(batch.misshapen)
        return Cells(only(cells.text, ~unusable), cells.kinds)

    def _is_missing(self, text: pa.Array) -> Mask:
        if not len(self._missing):
            return np.zeros(len(text), bool)
        if len(self._missing) == 1:
            return mask_of(pc.equal(text, self._missing[0]))
        return mask_of(pc.is_in(text, self._missing))

    def problems(
        self, batch: Batch, values: pa.Array, unfit: list[tuple[int, str]]
    ) -> Iterator[Problem]:
        cells, name = self.given(batch), self.field.name
        found = [(position, "bad_value", reason) for position, reason in unfit]
        if cells.kinds is not None:
            stated = ~self._is_missing(cells.text)
            for kind in self._faults:
                found += _marked(cells.of_kind(kind) & stated, *_FAULTS[kind])
            self._note_oddities(cells, batch)
        present = mask_of(values.is_valid()) if values.null_count else np.ones(len(batch), bool)
        if self.field.required and values.null_count:
            empty = ~present
            empty[[position for position, _, _ in found]] = False
            found += _marked(empty, "required", "is empty, but required")
        for rule in self._rules:
            found += _marked(present & ~rule.holds(values), rule.code, rule.reason)
        texts = cells.text.take(pa.array([position for position, _, _ in found], pa.int64()))
        for (position, code, reason), text in zip(found, texts.to_pylist(), strict=True):
            yield Problem(int(batch.rows[position]), name, text, code, reason)

    def _note_oddities(self, cells: Cells, batch: Batch) -> None:
        for kind in self._noted:
            if (chosen := cells.of_kind(kind)).any():
                (row, text), (code, reason) = first(chosen, cells, batch.rows), _FAULTS[kind]
                example = Problem(row, self.field.name, text, code, reason)
                message = f"{example} It and any like it are given as they stand."
                self._table.report.note_once(code, self.field.name, message)


def _marked(chosen: Mask, code: str, reason: str) -> list[tuple[int, str, str]]:
    return [(position, code, reason) for position in np.flatnonzero(chosen).tolist()]
