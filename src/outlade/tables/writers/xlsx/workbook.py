"""Tables become sheets, and sheets a workbook."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

import isal

from outlade.evidence.manifest import Notice
from outlade.evidence.output import FileWriter, Output
from outlade.progress import Progress, counted
from outlade.tables.chunks import even_chunks
from outlade.tables.parallel import map_ahead
from outlade.tables.snapshot import Snapshot
from outlade.tables.table import RenderOptions, Table, Written
from outlade.tables.writers.identity import identity
from outlade.tables.writers.xlsx import parts
from outlade.tables.writers.xlsx.archive import Archive, NeedsZip64, Piece, compress
from outlade.tables.writers.xlsx.layout import MAX_DIGITS, TIMES, plan_layout
from outlade.tables.writers.xlsx.parts import Sheet
from outlade.tables.writers.xlsx.rows import Placed, Rows, RowWriter
from outlade.tables.writers.xlsx.strings import excel_length

SHEET_ROWS = 1_048_576 - 1
"""Below the header."""

_NAME_LENGTH = 31
_NOT_IN_NAMES = re.compile(r"[\[\]:*?/\\\x00-\x1f\ufffe\uffff]|^'|'$")
_TOO_FINE = (
    "Excel shows times only to the millisecond. For date cells, round it in the query,"
    " as with ::timestamptz(3) in PostgreSQL."
)
_TOO_LONG = (
    f"Excel keeps only {MAX_DIGITS} digits. If it is an amount to add up, round it in the query."
)
_RESERVED_NAME = "history"
# A chunk's XML should stay in the processor's cache, yet give each call on a column enough rows.
_CHUNK_BYTES_PER_COLUMN = 128 << 10
_LEAST_CHUNK_BYTES, _MOST_CHUNK_BYTES = 1 << 20, 4 << 20


@dataclass
class _Tally:
    """What was counted as a table was written."""

    rows: int = 0
    as_text: Counter[int] = field(default_factory=Counter)


@dataclass(frozen=True)
class _Workbook:
    name: str
    tables: Sequence[Table]
    sheets: Mapping[str, list[Sheet]]
    """By the name of their table."""
    options: RenderOptions

    def write(self, output: Output, progress: Progress, *, zip64: bool) -> Written:
        sheets = [sheet for own in self.sheets.values() for sheet in own]
        styles, total = parts.number_styles(sheets), sum(sheet.rows for sheet in sheets)
        tallies = {table.name: _Tally() for table in self.tables}

        def report() -> None:
            progress("render", sum(tally.rows for tally in tallies.values()), total)

        with output.create(self.name) as file:
            archive = Archive(file)
            for path, xml in parts.package_parts(sheets, *self._description()):
                archive.add(path, [compress(xml.encode())])
            for table in self.tables:
                own = self.sheets[table.name]
                writer = RowWriter(own[0].layouts, styles, self.options.timezone)
                rows = map_ahead(writer.write, _placed_chunks(table.snapshot))
                for sheet in own:
                    pieces = _sheet_pieces(sheet, rows, tallies[table.name], report)
                    archive.add(sheet.path, pieces, large=zip64)
            archive.finish()
        return self._written(file, tallies)

    def _description(self) -> tuple[str, str, dict[str, str]]:
        """The title, the time of creation and the custom properties."""
        first = self.tables[0]
        title = (first.title or first.name) if len(self.tables) == 1 else self.options.name
        properties = {"outlade.timezone": self.options.timezone}
        for number, table in enumerate(self.tables, 1):
            properties |= {f"outlade.{number}.{key}": text for key, text in identity(table).items()}
        return title, first.snapshot.captured_at, properties

    def _written(self, file: FileWriter, tallies: Mapping[str, _Tally]) -> Written:
        rows = {table: tally.rows for table, tally in tallies.items()}
        names = {table: [sheet.name for sheet in own] for table, own in self.sheets.items()}
        notices = [
            notice
            for table, own in self.sheets.items()
            for notice in _notices(self.name, table, own, tallies[table])
        ]
        record = file.record(rows=sum(rows.values()), datasets=rows, sheets=names)
        return Written((record,), tuple(notices), {"isal": isal.__version__})


def write_xlsx(
    tables: Sequence[Table], options: RenderOptions, output: Output, progress: Progress
) -> Written:
    name = f"{tables[0].name if len(tables) == 1 else options.name}.xlsx"
    workbook = _Workbook(name, tables, _plan_sheets(tables, options.timezone), options)
    # LibreOffice 7.4 opens no file with Zip64 in it, so only a workbook that needs it gets it.
    with suppress(NeedsZip64):
        return workbook.write(output, progress, zip64=False)
    return workbook.write(output, progress, zip64=True)


def _plan_sheets(tables: Sequence[Table], timezone: str) -> dict[str, list[Sheet]]:
    taken, numbers, planned = {_RESERVED_NAME}, count(1), {}
    for table in tables:
        layouts, rows = plan_layout(table, timezone), table.snapshot.rows
        sizes = [min(SHEET_ROWS, rows - start) for start in range(0, rows, SHEET_ROWS)] or [0]
        planned[table.name] = [
            Sheet(next(numbers), _claim_name(table.name, taken), layouts, size) for size in sizes
        ]
    return planned


def _claim_name(wanted: str, taken: set[str]) -> str:
    """The name as Excel allows it, with (2), (3) and so on until it is free."""
    for number in count(1):
        suffix, stem = f" ({number})" if number > 1 else "", wanted[:_NAME_LENGTH]
        while excel_length(stem + suffix) > _NAME_LENGTH:
            stem = stem[:-1]
        name = _NOT_IN_NAMES.sub("_", stem) + suffix
        if name.casefold() not in taken:
            break
    taken.add(name.casefold())
    return name


def _sheet_pieces(
    sheet: Sheet, chunks: Iterator[Rows], tally: _Tally, report: Callable[[], None]
) -> Iterator[Piece]:
    yield compress(parts.sheet_start(sheet).encode())
    end = tally.rows + sheet.rows
    while tally.rows < end and (rows := next(chunks, None)):
        tally.rows += rows.count
        tally.as_text.update(rows.as_text)
        report()
        yield rows.piece
    yield compress(parts.sheet_end(sheet).encode())


def _placed_chunks(snapshot: Snapshot) -> Iterator[Placed]:
    """Chunks that each fit one sheet."""
    wanted = _CHUNK_BYTES_PER_COLUMN * len(snapshot.columns)
    used = 0
    for chunk in even_chunks(snapshot, min(max(wanted, _LEAST_CHUNK_BYTES), _MOST_CHUNK_BYTES)):
        while chunk.num_rows:
            fitting = chunk.slice(0, SHEET_ROWS - used)
            yield Placed(fitting, first_row=used + 2)
            chunk, used = chunk.slice(fitting.num_rows), (used + fitting.num_rows) % SHEET_ROWS


def _notices(name: str, table: str, sheets: list[Sheet], tally: _Tally) -> Iterator[Notice]:
    names = ", ".join(repr(sheet.name) for sheet in sheets)
    if len(sheets) > 1:
        message = f"In {name}, {table} has more rows than a sheet holds, and fills {names}."
        yield Notice("xlsx_sheet_continued", message)
    elif sheets[0].name != table:
        message = f"In {name}, the sheet of {table} is named {names}, as Excel's rules require."
        yield Notice("xlsx_sheet_renamed", message)
    for index, layout in enumerate(sheets[0].layouts):
        place = f"In {name}, the column {layout.column.name!r} of {table}"
        timed = layout.column.type in TIMES
        if layout.too_precise:
            reason = _TOO_FINE if timed else _TOO_LONG
            yield Notice("xlsx_column_as_text", f"{place} is text, with every digit: {reason}")
        elif cells := tally.as_text[index]:
            what = "date or time" if timed else "number"
            reason = f"where Excel has no exact {what}."
            message = f"{place} has {counted(cells, 'cell')} as text, {reason}"
            yield Notice("xlsx_cells_as_text", message)
