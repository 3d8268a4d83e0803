"""XLSX, XLS and ODS, read with calamine."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from functools import cached_property
from itertools import chain, islice, repeat
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from outlade.intake import limits
from outlade.intake.cells import HEAD_ROWS, Batch, Cells, Kind, Row, Span, holds_text
from outlade.intake.container import Container, damaged, locked
from outlade.intake.sheet_values import cells_of, corrected, spell, with_midnights
from outlade.intake.stored_cells import Stored, stored_cells

_BATCH_CELLS = 1 << 17
_BATCH_ROWS = 1 << 14
# Rows this near the top hold titles; apart from them, most columns are of one type.
_TOP_ROWS = 64
_FAULTS = (
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    ParseError,
    KeyError,
    ValueError,
    EOFError,
)


@contextmanager
def _reading(file: Container) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        # calamine has no class for its own cap on a sheet's area.
        if "limit exceeded" in str(error):
            _check_area(file, limits.WORKBOOK_CELLS + 1)
        raise damaged(file.name, error) from None


def _open(file: Container) -> CalamineWorkbook:
    try:
        # From a stream, since calamine would go by a path's extension.
        with file.path.open("rb") as stream:
            return CalamineWorkbook.from_filelike(stream)
    except CalamineError:
        _refuse_locked(file)
        raise


def _refuse_locked(file: Container) -> None:
    """calamine tells of a password only where an extension names the format."""
    # A locked XLSX is wrapped in the container of an XLS.
    extensions = ("xlsx", "xls") if file.format == "xls" else (file.format,)
    with tempfile.TemporaryDirectory(prefix="outlade-") as folder:
        for extension in extensions:
            try:
                CalamineWorkbook.from_path(shutil.copyfile(file.path, f"{folder}/a.{extension}"))
            except PasswordError:
                raise locked(file.name) from None
            except CalamineError:
                continue


def _check_area(file: Container, cells: int) -> None:
    subject = f"The area from the first to the last cell of a sheet in {file.name}"
    limits.check_limit("too_many_cells", subject, cells, limits.WORKBOOK_CELLS, "cells")


class Workbook:
    def __init__(self, file: Container) -> None:
        self.file = file
        with _reading(file):
            self._book = _open(file)
        sheets = [s for s in self._book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        self.names = [sheet.name for sheet in sheets]
        self.hidden = {s.name for s in sheets if s.visible != SheetVisibleEnum.Visible}

    def properties(self) -> tuple[str | None, dict[str, str]]:
        """The program that saved it, and its custom properties."""
        with _reading(self.file):
            found = self._book.workbook_properties
        return found.application, found.custom_properties

    def sheet(self, name: str) -> SheetGrid:
        with _reading(self.file), ThreadPoolExecutor(1) as searcher:
            searched = searcher.submit(stored_cells, self.file, name)
            is_binary = self.file.format in ("xls", "xlsb")
            sheet = self._book.get_sheet_by_name(name, load_merged_cells=is_binary)
            stored = searched.result()
            for (top, column), (bottom, _) in sheet.merged_cell_ranges if is_binary else ():
                stored.merged.add(Span(top + 1, bottom + 1, column))
            return SheetGrid(self.file, sheet, stored)


class SheetGrid:
    def __init__(self, file: Container, sheet: Any, stored: Stored) -> None:
        self.name: str = sheet.name
        self._file = file
        self._sheet = sheet
        self._stored = stored.corrections
        self.merged = stored.merged
        corners = [*self._stored, *([sheet.end] if sheet.end else [])]
        self._height = max((row + 1 for row, _ in corners), default=0)
        self._width = max((column + 1 for _, column in corners), default=0)

    def head(self, count: int = HEAD_ROWS) -> list[Row]:
        filled = ((n, row) for n, row in enumerate(self._rows(), 1) if row.count(None) < len(row))
        spelled = (Row(number, [spell(value)[0] for value in row]) for number, row in filled)
        return list(islice((row for row in spelled if holds_text(row.cells)), count))

    def batches(self, after: int, width: int) -> Iterator[Batch]:
        for batch in self._batches:
            if batch.rows[-1] > after:
                yield batch.select(slice(max(after + 1 - int(batch.rows[0]), 0), None))

    @cached_property
    def _batches(self) -> list[Batch]:
        _check_area(self._file, self._height * self._width)
        batches, types = self._convert()
        if self._file.format == "xlsx" and any(time in own for own in types):
            # calamine shows a date before 1900, which is a negative number, as a time of day.
            with _reading(self._file):
                stored = stored_cells(self._file, self.name, negatives=True).corrections
            if any(time in types[column] for _, column in stored.keys() - self._stored.keys()):
                self._stored = stored
                batches, types = self._convert()
        return [
            replace(b, columns=list(map(self._finish, b.columns, types, strict=True)))
            for b in batches
        ]

    def _finish(self, cells: Cells, types: set[type]) -> Cells:
        if self._file.format in ("xls", "xlsb") and time in types and types & {date, datetime}:
            cells = _without_lost_dates(cells)
        return with_midnights(cells) if {date, datetime} <= types else cells

    def _convert(self) -> tuple[list[Batch], list[set[type]]]:
        """The whole sheet as text, and the types that each column holds."""
        batches: list[Batch] = []
        types: list[set[type]] = [set() for _ in range(self._width)]
        rows, number = self._rows(), 1
        step = min(max(_BATCH_CELLS // max(self._width, 1), _TOP_ROWS), _BATCH_ROWS)
        while chunk := list(islice(rows, step if batches else _TOP_ROWS)):
            columns = []
            for values, seen in zip(zip(*chunk, strict=True), types, strict=True):
                seen |= (own := set(map(type, values)))
                columns.append(cells_of(values, own))
            batches.append(Batch(np.arange(number, number := number + len(chunk)), columns))
        return batches, types

    def _rows(self) -> Iterator[list[Any]]:
        """From A1 on. calamine leaves out the empty columns on the left."""
        sheet = self._sheet
        rows: Iterator[list[Any]] = iter(())
        if sheet.start:
            rows = sheet.iter_rows(preserve_errors=True, empty_as_none=True)
            left, right = [None] * sheet.start[1], [None] * (self._width - sheet.end[1] - 1)
            rows = (left + row + right for row in rows) if left or right else rows
        return self._corrected(rows) if self._stored else rows

    def _corrected(self, rows: Iterator[list[Any]]) -> Iterator[list[Any]]:
        columns: dict[int, list[int]] = {}
        for row, column in self._stored:
            columns.setdefault(row, []).append(column)
        padded = chain(rows, map(list, repeat([None] * self._width)))
        for position, values in enumerate(islice(padded, self._height)):
            for column in columns.get(position, ()):
                values[column] = corrected(values[column], self._stored[position, column])
            yield values


def _without_lost_dates(cells: Cells) -> Cells:
    """A bare midnight among dates is what calamine leaves of a date before 1900."""
    lost = cells.of_kind(Kind.VALUE) & (np.array(cells.text.to_pylist()) == "00:00:00")
    if cells.kinds is None or not lost.any():
        return cells
    return Cells(cells.text, np.where(lost, np.uint8(Kind.LOST_DATE), cells.kinds))


@dataclass(frozen=True)
class ContinuedGrid:
    """A table of one of our exports: so many rows, on sheets that each repeat the header."""

    sheets: Sequence[SheetGrid]
    rows: int
    sheet_rows: int

    def head(self, count: int = HEAD_ROWS) -> list[Row]:
        return self.sheets[0].head(count)

    def batches(self, after: int, width: int) -> Iterator[Batch]:
        for position, sheet in enumerate(self.sheets):
            before, last = position * self.sheet_rows, 1
            for batch in sheet.batches(1 if position else after, width):
                last = int(batch.rows[-1])
                yield replace(batch, rows=batch.rows + before)
            # calamine drops the rows at the end that hold only nulls.
            rows = np.arange(last + 1, min(self.rows - before, self.sheet_rows) + 2) + before
            if len(rows):
                yield Batch(rows, [Cells(pa.nulls(len(rows), pa.string()))] * width)
