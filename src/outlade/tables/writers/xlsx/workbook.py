"""Tables become sheets, and sheets a workbook."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

import isal
import pyarrow as pa

from outlade.evidence.manifest import Notice
from outlade.evidence.output import Output
from outlade.progress import Progress
from outlade.tables.chunks import even_chunks, in_parallel
from outlade.tables.snapshot import Snapshot
from outlade.tables.table import RenderOptions, Table, Written
from outlade.tables.writers.identity import identity
from outlade.tables.writers.xlsx import parts
from outlade.tables.writers.xlsx.archive import ZIP32_LIMIT, Archive, Piece, compress
from outlade.tables.writers.xlsx.layout import MAX_DIGITS, TIMES, plan_layout
from outlade.tables.writers.xlsx.parts import Sheet
from outlade.tables.writers.xlsx.rows import Rows, RowWriter
from outlade.tables.writers.xlsx.strings import excel_length

SHEET_ROWS = 1_048_576 - 1
"""Below the header."""

_NAME_LENGTH = 31
_NOT_IN_NAMES = re.compile(r"[\[\]:*?/\\\x00-\x1f\ufffe\uffff]|^'|'$")
_RESERVED_NAME = "history"
# A chunk's XML should stay in the processor's cache, yet give each call on a column enough rows.
_CHUNK_BYTES_PER_COLUMN = 128 << 10
_LEAST_CHUNK_BYTES, _MOST_CHUNK_BYTES = 1 << 20, 4 << 20
# Bounds on a sheet's XML: a cell's markup with a number in it, and one byte as _x001F_.
_MOST_PER_CELL, _MOST_PER_BYTE = 128, 7


@dataclass
class _TableSheets:
    """A table's sheets, and what was counted as they were written."""

    table: Table
    sheets: list[Sheet]
    rows: int = 0
    as_text: dict[int, int] = field(default_factory=dict)

    def count(self, written: Rows) -> None:
        self.rows += written.count
        for index, cells in enumerate(written.as_text):
            self.as_text[index] = self.as_text.get(index, 0) + cells


def write_xlsx(
    tables: Sequence[Table], options: RenderOptions, output: Output, progress: Progress
) -> Written:
    only = tables[0] if len(tables) == 1 else None
    name = f"{only.name if only else options.name}.xlsx"
    title = only.title or only.name if only else options.name
    planned = _plan_sheets(tables, options.timezone)
    sheets = [sheet for own in planned for sheet in own.sheets]
    styles, total = parts.number_styles(sheets), sum(sheet.rows for sheet in sheets)
    created, properties = tables[0].snapshot.captured_at, _properties(tables, options)

    def report() -> None:
        progress("render", sum(own.rows for own in planned), total)

    with output.create(name) as file:
        archive = Archive(file)
        for path, xml in parts.package_parts(sheets, title, created, properties):
            archive.add(path, [compress(xml.encode())])
        for own in planned:
            writer = RowWriter(own.sheets[0].layouts, styles, options.timezone)
            _write_sheets(archive, own, writer, report)
        archive.finish()
    rows = {own.table.name: own.rows for own in planned}
    names = {own.table.name: [sheet.name for sheet in own.sheets] for own in planned}
    return Written(
        (file.record(rows=sum(rows.values()), datasets=rows, sheets=names),),
        tuple(notice for own in planned for notice in _notices(name, own)),
        {"isal": isal.__version__},
    )


def _plan_sheets(tables: Sequence[Table], timezone: str) -> list[_TableSheets]:
    taken, numbers, planned = {_RESERVED_NAME}, count(1), []
    for table in tables:
        layouts, rows = plan_layout(table, timezone), table.snapshot.rows
        sizes = [min(SHEET_ROWS, rows - start) for start in range(0, rows, SHEET_ROWS)] or [0]
        sheets = [Sheet(next(numbers), _claim_name(table.name, taken), layouts, n) for n in sizes]
        planned.append(_TableSheets(table, sheets))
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


def _write_sheets(
    archive: Archive, own: _TableSheets, writer: RowWriter, report: Callable[[], None]
) -> None:
    chunks = in_parallel(lambda placed: writer.write(*placed), _placed_chunks(own.table.snapshot))

    def pieces(sheet: Sheet) -> Iterator[Piece]:
        yield compress(parts.sheet_start(sheet).encode())
        end = own.rows + sheet.rows
        while own.rows < end and (rows := next(chunks, None)):
            own.count(rows)
            report()
            yield rows.piece
        yield compress(parts.sheet_end(sheet).encode())

    for sheet in own.sheets:
        archive.add(sheet.path, pieces(sheet), large=_may_need_zip64(sheet))


def _placed_chunks(snapshot: Snapshot) -> Iterator[tuple[pa.RecordBatch, int]]:
    """Chunks that each fit one sheet, with the number that their first row has there."""
    wanted = _CHUNK_BYTES_PER_COLUMN * len(snapshot.columns)
    used = 0
    for chunk in even_chunks(snapshot, min(max(wanted, _LEAST_CHUNK_BYTES), _MOST_CHUNK_BYTES)):
        while chunk.num_rows:
            fitting = chunk.slice(0, SHEET_ROWS - used)
            yield fitting, used + 2
            chunk, used = chunk.slice(fitting.num_rows), (used + fitting.num_rows) % SHEET_ROWS


def _may_need_zip64(sheet: Sheet) -> bool:
    cells = (sheet.rows + 1) * (len(sheet.layouts) + 1)
    text = sum(layout.text_bytes + len(layout.column.name) for layout in sheet.layouts)
    return cells * _MOST_PER_CELL + text * _MOST_PER_BYTE >= ZIP32_LIMIT


def _properties(tables: Sequence[Table], options: RenderOptions) -> dict[str, str]:
    properties = {"outlade.timezone": options.timezone}
    for number, table in enumerate(tables, 1):
        properties |= {f"outlade.{number}.{key}": value for key, value in identity(table).items()}
    return properties


def _notices(name: str, own: _TableSheets) -> Iterator[Notice]:
    table, sheets = own.table.name, ", ".join(repr(sheet.name) for sheet in own.sheets)
    if len(own.sheets) > 1:
        message = f"In {name}, {table} has more rows than a sheet holds, and fills {sheets}."
        yield Notice("xlsx_sheet_continued", message)
    elif own.sheets[0].name != table:
        message = f"In {name}, the sheet of {table} is named {sheets}, as Excel's rules require."
        yield Notice("xlsx_sheet_renamed", message)
    for index, layout in enumerate(own.sheets[0].layouts):
        place = f"In {name}, the column {layout.column.name!r} of {table}"
        timed = layout.column.type in TIMES
        if layout.too_precise:
            limit = "times to the millisecond" if timed else f"{MAX_DIGITS} digits"
            yield Notice("xlsx_column_as_text", f"{place} is text: Excel keeps only {limit}.")
        elif cells := own.as_text.get(index):
            what = "date or time" if timed else "number"
            counted = f"{cells:,} {'cell' if cells == 1 else 'cells'}"
            message = f"{place} has {counted} as text, where Excel has no exact {what}."
            yield Notice("xlsx_cells_as_text", message)
