"""One table out of any spreadsheet: named columns of text, and only the rows that are data."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outlade.errors import LimitError
from outlade.intake import cleaning, limits, totals
from outlade.intake.cells import Batch, Cells, Grid, Mask, concatenate, mask_of
from outlade.intake.layout import Layout
from outlade.intake.options import ReadOptions
from outlade.intake.origin import REJECT_COLUMNS, Origin
from outlade.intake.report import Problem, Report
from outlade.intake.second_table import SecondTable
from outlade.intake.side_tables import lettered
from outlade.tables.guard import unguard
from outlade.tables.text import text_buffers

_NAME = re.compile(r"[^\d:*©]+")
_NO_SUM = "looks like a total, but is not the sum of the rows above"
_DOUBTS = {
    totals.Verdict.DOUBTFUL: _NO_SUM,
    totals.Verdict.MAYBE_BY_CHANCE: "has no label and equals the sum above, perhaps by chance",
}


@dataclass
class Extract:
    name: str
    grid: Grid
    layout: Layout
    options: ReadOptions
    origin: Origin
    report: Report
    doubted: dict[int, Problem] = field(default_factory=dict)
    _may_have_bare_totals: bool = field(default=True, init=False)

    @cached_property
    def headers(self) -> list[str]:
        """Each column's header, which is empty if it has none."""
        text = pa.array(self.layout.headers, pa.string())
        return [name or "" for name in self._clean(Cells(text), Report()).text.to_pylist()]

    @cached_property
    def own_columns(self) -> range:
        """All but those that we added to a file of rejected rows."""
        is_resent = tuple(self.headers[:2]) == REJECT_COLUMNS
        return range(len(REJECT_COLUMNS) if is_resent else 0, len(self.headers))

    def unnamed_with_data(self) -> list[int]:
        empty = {position for position, name in enumerate(self.headers) if not name}
        unnamed = sorted(empty)
        for batch in self.rows() if empty else ():
            sound = batch.select(~batch.among(batch.misshapen))
            empty -= {n for n in empty if sound.columns[n].text.null_count < len(sound)}
            if not empty:
                break
        return [position for position in unnamed if position not in empty]

    def batches(self) -> Iterator[Batch]:
        """The rows of data. The report is told of all that is left out."""
        layout = self.layout
        self.report.skip(range(1, layout.header_row), "title")
        self.report.skip(range(layout.header_row + 1, layout.first_row), layout.lines_below)
        if layout.columns:
            self.report.note(
                "columns_ignored", f"Only columns {lettered(layout.columns)} were read."
            )
        if self.options.exact:
            yield from self.rows(self.report)
            return
        second_table, verdicts = SecondTable(self.name, layout), None
        for batch, is_last in self._body(self.report):
            if self.options.last_row is None:
                second_table.refuse(batch)
            if verdicts is None and self.options.totals != "keep":
                verdicts = self._find_totals(batch, is_last=is_last)
            if batch := self._without_totals(batch, verdicts) if verdicts else batch:
                yield batch

    def rows(self, report: Report | None = None) -> Iterator[Batch]:
        """For a look ahead: all rows that hold anything, a totals row among them."""
        report = report or Report()
        for batch in _ahead(self.grid.batches(self.layout.first_row - 1, len(self.layout.headers))):
            limits.check_limit("too_many_rows", self.name, batch.rows[-1], limits.ROWS, "rows")
            if (last := self.options.last_row) and batch.rows[-1] > last:
                report.skip(batch.rows[batch.rows > last].tolist(), "below")
                if not (batch := batch.select(batch.rows <= last)):
                    continue
            if kept := self.layout.columns:
                empty = Cells(pa.nulls(len(batch), pa.string()))
                beside = [cells if n in kept else empty for n, cells in enumerate(batch.columns)]
                batch = replace(batch, columns=beside)
            self._check_cell_sizes(batch)
            columns = [self._clean(cells, report) for cells in batch.columns]
            if self.origin.columns:
                columns = list(map(self._restore, columns, self.headers, strict=True))
            batch = replace(batch, columns=columns)
            if batch := batch if self.options.exact else self._without_fillers(batch, report):
                yield batch

    def _check_cell_sizes(self, batch: Batch) -> None:
        for position, cells in enumerate(batch.columns):
            offsets, _ = text_buffers(cells.text)
            if offsets[-1] - offsets[0] > limits.CELL_BYTES:
                sizes = np.diff(offsets)
                place = f"Row {batch.rows[sizes.argmax()]:,}, column {position + 1} of {self.name}"
                longest = int(sizes.max())
                limits.check_limit("cell_too_long", place, longest, limits.CELL_BYTES, "bytes")

    def _clean(self, cells: Cells, report: Report) -> Cells:
        text = cells.text
        if not self.options.exact:
            if not self.layout.keeps_empty_strings:
                text = cleaning.without_empty_strings(text)
            if (tidy := cleaning.tidied(text)) is not text:
                text = tidy
                report.note(
                    "text_tidied",
                    "Spaces around values were removed, no-break spaces made ordinary, or accents"
                    " joined to their letters. --exact keeps text as it is.",
                )
        return Cells(unguard(text) if self.origin.is_guarded else text, cells.kinds)

    def _restore(self, cells: Cells, header: str) -> Cells:
        column = self.origin.columns.get(header)
        return cleaning.restored(cells, column, self.origin.timezone or "UTC") if column else cells

    def _without_fillers(self, batch: Batch, report: Report) -> Batch:
        reasons = {"empty": _rows_equal(batch, [""] * len(self.headers))}
        # In a single column, a value may well be the same word as its header.
        if self.layout.header_row and sum(map(bool, self.headers)) > 1:
            reasons["header"] = _rows_equal(batch, self.headers)
        for reason, chosen in reasons.items():
            report.skip(batch.rows[chosen].tolist(), reason)
        skipped = np.logical_or.reduce(list(reasons.values()))
        return batch.select(~skipped) if skipped.any() else batch

    def _body(self, report: Report) -> Iterator[tuple[Batch, bool]]:
        """Each batch, and whether it is the last, which holds all the rows near the end."""
        held = None
        for batch in self.rows(report):
            if held and len(batch) < totals.TAIL_ROWS:
                batch = concatenate(held, batch)
            elif held:
                yield held, False
            held = batch
        if held and self.layout.is_fenced and held.values(len(held) - 1)[0] == "```":
            report.skip([int(held.rows[-1])], "fence")
            held = held.select(slice(-1))
        if held and (notes := _count_notes(held)):
            report.skip(held.rows[-notes:].tolist(), "notes")
            held = held.select(slice(-notes))
        if held:
            yield held, True

    def _find_totals(self, batch: Batch, *, is_last: bool) -> dict[int, totals.Verdict] | None:
        """None until a batch has a row that may be a total. All such rows are then judged."""

        def found(*, bare: bool) -> Iterator[totals.Candidate]:
            for own, last in [(batch, True)] if is_last else self._body(Report()):
                yield from totals.candidates(own, is_last=last, bare=bare)

        has_totals = any(totals.candidates(batch, is_last=is_last, bare=False))
        if self._may_have_bare_totals and (has_totals or totals.bare_rows(batch).any()):
            self._may_have_bare_totals = totals.bare_rows_add_up(found(bare=True), self.rows())
            has_totals |= self._may_have_bare_totals
        if not has_totals:
            return None
        rows = list(islice(found(bare=self._may_have_bare_totals), limits.TOTALS + 1))
        if len(rows) > limits.TOTALS:
            raise LimitError(
                "too_many_totals",
                f"{self.name} has more than {limits.TOTALS:,} rows that look like totals.",
                "Read them as data with --totals keep, or save the file without them.",
            )
        if self.options.totals == "skip":
            rows = [replace(r, is_certain=True) if r.is_labelled else r for r in rows]
        return totals.judge(rows, self.rows())

    def _without_totals(self, batch: Batch, verdicts: dict[int, totals.Verdict]) -> Batch:
        skipped = []
        for row in batch.rows[batch.among(verdicts)].tolist():
            if verdicts[row] is totals.Verdict.TOTALS:
                skipped.append(row)
            elif verdicts[row] in _DOUBTS:
                reason = f"{_DOUBTS[verdicts[row]]}; use --totals skip or --totals keep"
                self.doubted[row] = Problem(row, None, None, "doubtful_totals", reason)
            elif verdicts[row] is totals.Verdict.LABELLED:
                message = (
                    f"Row {row} {_NO_SUM}, so it was read as data. --totals skip leaves it out."
                )
                self.report.note_once("totals_kept", "first", message)
        self.report.skip(skipped, "totals")
        return batch.select(~batch.among(skipped)) if skipped else batch


def _count_notes(batch: Batch) -> int:
    """Lines of prose that end the sheet, below an empty row, and lack what every other row has."""
    for count in range(1, min(totals.TAIL_ROWS + 1, len(batch) - 1)):
        first, *others = batch.values(len(batch) - count)
        if any(others) or not _is_prose(first or ""):
            break
        is_apart = batch.rows[-count] > batch.rows[-count - 1] + 1
        if is_apart and any(cells.text.null_count == count for cells in batch.columns[1:]):
            return count
    return 0


def _is_prose(text: str) -> bool:
    """Several words, and no name such as Ann Lee or Acme Ltd., which is a record with gaps."""
    return " " in text and not (text.istitle() and _NAME.fullmatch(text))


def _ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Reads the next batch while the caller works on this one."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch


def _rows_equal(batch: Batch, values: list[str]) -> Mask:
    """Null counts as empty."""
    equal = np.ones(len(batch), bool)
    for cells, value in zip(batch.columns, values, strict=True):
        if value:
            equal &= mask_of(pc.equal(cells.text, value))
        else:
            equal &= ~mask_of(pc.not_equal(cells.text, ""))
        if not equal.any():
            break
    return equal
