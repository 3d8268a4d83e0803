"""The table's rows, typed and checked: each is either accepted or rejected with its reasons."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from outlade.intake.cells import Batch, flags, mask_of
from outlade.intake.column_reader import ColumnReader
from outlade.intake.constraints import comparable
from outlade.intake.extract import Extract
from outlade.intake.parse_numbers import IntegerParser, NumberParser
from outlade.intake.placing import matched_fields, text_fields
from outlade.intake.report import Problem, Report
from outlade.intake.schema import Schema, bad_schema
from outlade.intake.unique import Repeats, SeenKeys, joint_key
from outlade.tables.types import Column, ColumnType, storage_schema
from outlade.tables.zones import load_zone

Key = tuple[str, ...]


@dataclass(frozen=True)
class Checked:
    accepted: pa.RecordBatch
    accepted_rows: NDArray[np.int64]
    rejected: Batch | None
    """As they stand in the file, with all of its columns."""
    problems: list[Problem]


class Validation:
    def __init__(self, table: Extract, schema: Schema | None) -> None:
        self.table = table
        self.report = table.report
        if table.options.timezone:
            load_zone(table.options.timezone)
        placed = matched_fields(table, schema) if schema else text_fields(table)
        self._readers = [ColumnReader(*entry, table, typed=bool(schema)) for entry in placed]
        self._schema = schema or Schema(())
        try:
            self.columns = tuple(Column(f.name, ColumnType(f.stored)) for f, _ in placed)
        except ValueError as error:
            raise bad_schema(str(error)) from None

    def batches(self) -> Iterator[Checked]:
        with ExitStack() as stack:
            seen = {key: stack.enter_context(closing(SeenKeys())) for key in self._schema.keys}
            targets = {
                key: stack.enter_context(closing(SeenKeys())) for _, key in self._schema.references
            }
            if targets:
                self._gather(targets)
            for batch in self.table.batches():
                checked = self._check(batch, seen, targets)
                self.report.read += len(batch)
                self.report.accepted += checked.accepted.num_rows
                self.report.rejected += len(checked.rejected or ())
                self.report.add_problems(checked.problems)
                yield checked

    def _gather(self, targets: dict[Key, SeenKeys]) -> None:
        """A row may refer to a later one, so the whole file is read once beforehand."""
        ahead = Validation(replace(self.table, report=Report(), doubted={}), self._schema)
        for batch in ahead.table.batches():
            stored, _ = ahead._typed(batch)
            for key, seen in targets.items():
                _add(seen, self._keys(key, stored).cast(pa.string()), batch)

    def _check(
        self, batch: Batch, seen: dict[Key, SeenKeys], targets: dict[Key, SeenKeys]
    ) -> Checked:
        stored, problems = self._typed(batch)
        problems += [
            self._key_problem(batch, row, key, "duplicate", f"is also in row {earlier}")
            for key, keys in seen.items()
            for row, earlier in _add(keys, self._keys(key, stored), batch)
        ]
        for key, target in self._schema.references:
            dangling = targets[target].lacks(self._keys(key, stored).cast(pa.string()))
            reason = f"is the {', '.join(target)} of no row"
            for row in batch.rows[dangling].tolist():
                problems.append(self._key_problem(batch, row, key, "bad_reference", reason))
        typed = pa.record_batch(list(stored.values()), storage_schema(self.columns))
        if not problems:
            return Checked(typed, batch.rows, None, [])
        problems.sort(key=lambda problem: problem.row)
        bad = batch.among(problem.row for problem in problems)
        return Checked(typed.filter(flags(~bad)), batch.rows[~bad], batch.select(bad), problems)

    def _typed(self, batch: Batch) -> tuple[dict[str, pa.Array], list[Problem]]:
        faulty = batch.misshapen | self.table.doubted
        whole_rows = {row: faulty[row] for row in batch.rows[batch.among(faulty)].tolist()}
        batch = replace(batch, misshapen=whole_rows)
        surveys = [r.parser.survey(r.readable(batch), batch.rows) for r in self._readers]
        self._settle_doubts()
        values: dict[str, pa.Array] = {}
        problems: list[Problem] = []
        for reader, survey in zip(self._readers, surveys, strict=True):
            values[reader.field.name], unfit = reader.parser.values(survey)
            problems += reader.problems(batch, values[reader.field.name], unfit)
        stored = {c.name: values[c.name].cast(c.storage) for c in self.columns}
        return stored, [*whole_rows.values(), *(p for p in problems if p.row not in whole_rows)]

    def _settle_doubts(self) -> None:
        """Read ahead until a cell shows how each doubtful column is written."""
        if not any(reader.is_in_doubt for reader in self._readers):
            return
        for batch in self.table.rows():
            for reader in self._readers:
                if reader.parser.convention and len(reader.parser.convention.open) > 1:
                    reader.parser.survey(reader.readable(batch), batch.rows)
            if not any(reader.is_in_doubt for reader in self._readers):
                return
        self._follow_other_numbers()
        if not any(reader.is_in_doubt for reader in self._readers):
            return
        doubtful = next(r.parser.convention for r in self._readers if r.is_in_doubt)
        assert doubtful
        raise doubtful.doubt()

    def _follow_other_numbers(self) -> None:
        """Whole numbers never show a decimal mark, so the file's fractions speak for them."""
        parsers = [reader.parser for reader in self._readers]
        known = [p.convention.open for p in parsers if type(p) is NumberParser]
        if len(marks := {min(own) for own in known if len(own) == 1}) == 1:
            for parser in parsers:
                if isinstance(parser, IntegerParser) and parser.convention.is_in_doubt:
                    parser.convention.open = marks

    def _keys(self, key: Key, stored: dict[str, pa.Array]) -> pa.Array:
        fields = {field.name: field for field in self._schema.fields}
        parts = [
            values if values.type == pa.int64() else comparable(values.cast(pa.string()), fields[n])
            for n in key
            for values in [stored[n]]
        ]
        return parts[0] if len(parts) == 1 else joint_key(parts)

    def _key_problem(self, batch: Batch, row: int, key: Key, code: str, reason: str) -> Problem:
        position = int(np.searchsorted(batch.rows, row))
        cells = {r.field.name: r.given(batch).text for r in self._readers if r.field.name in key}
        text = ", ".join(cells[name][position].as_py() for name in key)
        return Problem(row, ", ".join(key), text, code, reason)


def _add(seen: SeenKeys, keys: pa.Array, batch: Batch) -> Repeats:
    return seen.add(keys.drop_null(), batch.rows[mask_of(keys.is_valid())])
