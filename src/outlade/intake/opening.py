"""A file of any format, opened as its one table."""

import re
from dataclasses import replace
from pathlib import Path

from outlade.errors import bad_option
from outlade.evidence.canonical import JsonObject
from outlade.intake.container import Container
from outlade.intake.decoding import detect_encoding, utf8_blocks
from outlade.intake.delimited import NO_DELIMITER, TextGrid, find_delimiter
from outlade.intake.extract import Extract
from outlade.intake.layout import find_layout
from outlade.intake.merged import with_merged_cells
from outlade.intake.options import ReadOptions
from outlade.intake.origin import REJECT_COLUMNS, Origin, csv_origin
from outlade.intake.report import Report
from outlade.intake.schema import Schema
from outlade.intake.sheets import choose_sheet
from outlade.intake.workbook import SheetGrid, Workbook


def open_table(
    file: Container,
    options: ReadOptions,
    schema: Schema | None,
    resource: JsonObject | None,
    folder: Path | None,
) -> Extract:
    """`resource` is the file's entry in a datapackage.json; `folder` may hold its manifest."""
    report = Report()
    if file.format == "text":
        table = _open_text(file, options, schema, csv_origin(file, resource), report)
    else:
        grid, origin = choose_sheet(Workbook(file), options.sheet, schema, folder, report)
        options = _for_origin(options, origin)
        layout = replace(find_layout(grid, file.name, options, schema), keeps_empty_strings=False)
        if isinstance(grid, SheetGrid) and not options.exact:
            grid = with_merged_cells(grid, layout.first_row - 1, report)
        table = Extract(file.name, grid, layout, options, origin, report)
    if tuple(table.layout.headers[:2]) == REJECT_COLUMNS:
        table.origin = replace(table.origin, is_guarded=True)
    report.source |= {"format": file.format, "header_row": table.layout.header_row}
    return table


def _for_origin(options: ReadOptions, origin: Origin) -> ReadOptions:
    if not origin.is_unchanged:
        return options
    return replace(
        options,
        exact=True,
        encoding="utf-8",
        delimiter=origin.delimiter,
        decimal=options.decimal or origin.decimal,
    )


def _open_text(
    file: Container, options: ReadOptions, schema: Schema | None, origin: Origin, report: Report
) -> Extract:
    if options.sheet is not None:
        raise bad_option(f"{file.name} is text, so it has no sheets.", "Leave out --sheet.")
    options = _for_origin(options, origin)
    encoding = options.encoding or detect_encoding(file, report)
    delimiter = options.delimiter or find_delimiter(file, encoding)
    grid = TextGrid(file, encoding, delimiter, pad_rows=options.pad_rows)
    layout = find_layout(grid, file.name, options, schema)
    if len(layout.headers) == 1 and not options.delimiter:
        # Under a header of one column, a comma is part of the value.
        delimiter = NO_DELIMITER
        grid = TextGrid(file, encoding, delimiter)
    # Where every cell has quotes, `""` is merely an empty one.
    layout = replace(layout, keeps_empty_strings=not _quotes_all(file, encoding, layout.headers))
    shown = None if delimiter == NO_DELIMITER else delimiter
    report.source |= {"encoding": encoding, "delimiter": shown}
    return Extract(file.name, grid, layout, replace(options, delimiter=shown), origin, report)


def _quotes_all(file: Container, encoding: str, headers: list[str | None]) -> bool:
    start = next(utf8_blocks(file, encoding, 1 << 16), b"").decode()
    plain = [name for name in headers[:10] if name and not re.search(r'[,;|"\t\r\n]', name)]
    return bool(plain) and all(f'"{name}"' in start for name in plain)
