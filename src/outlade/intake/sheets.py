"""Which sheet of a workbook holds the table."""

import re
from dataclasses import dataclass
from pathlib import Path

from outlade.errors import InputError
from outlade.intake.cells import Grid, Row
from outlade.intake.container import no_table
from outlade.intake.header import matching_header
from outlade.intake.origin import Origin, manifest_columns
from outlade.intake.report import Report
from outlade.intake.schema import Schema, loosely
from outlade.intake.shapes import filled
from outlade.intake.workbook import ContinuedGrid, SheetGrid, Workbook

_NOTES = re.compile(r"notes?|readme|cover|about|info|instructions|help")
_NOTES_ROWS = 30


@dataclass(frozen=True)
class _Exported:
    """A table that one of our workbooks lists in its properties."""

    sheets: list[str]
    rows: int
    digest: str | None


def choose_sheet(
    book: Workbook, wanted: str | None, schema: Schema | None, folder: Path | None, report: Report
) -> tuple[Grid, Origin]:
    application, properties = book.properties()
    zone = properties.get("outlade.timezone")
    # A spreadsheet program keeps our properties when it saves the file, but adds its own name.
    exported = _exported(book, properties) if application in (None, "Outlade") else {}
    names = list(exported) or book.names
    if wanted is None:
        sheet = _with_data(book, names, schema, report)
    else:
        sheet = book.sheet(_named(book, wanted))
    report.source["sheet"] = sheet.name
    if not (table := exported.get(sheet.name)):
        return sheet, Origin(timezone=zone)
    grid = ContinuedGrid([sheet, *map(book.sheet, table.sheets[1:])], table.rows, _sheet_rows())
    columns = manifest_columns(folder, table.digest)
    return grid, Origin(is_unchanged=True, decimal="point", timezone=zone, columns=columns)


def _exported(book: Workbook, properties: dict[str, str]) -> dict[str, _Exported]:
    tables: dict[str, _Exported] = {}
    names = book.names
    while names and (rows := properties.get(f"outlade.{len(tables) + 1}.rows", "")).isdecimal():
        count = max(-(-int(rows) // _sheet_rows()), 1)
        if count > len(names):
            return {}
        digest = properties.get(f"outlade.{len(tables) + 1}.digest")
        tables[names[0]], names = _Exported(names[:count], int(rows), digest), names[count:]
    return {} if names else tables


def _sheet_rows() -> int:
    from outlade.tables.writers.xlsx.workbook import SHEET_ROWS

    return SHEET_ROWS


def _named(book: Workbook, wanted: str) -> str:
    alike = [name for name in book.names if loosely(name) == loosely(wanted)]
    if wanted in book.names or len(alike) == 1:
        return wanted if wanted in book.names else alike[0]
    raise InputError(
        "unknown_sheet",
        f"{book.file.name} has no sheet {wanted!r}.",
        f"Give --sheet one of {_listed(book.names)}.",
    )


def _with_data(
    book: Workbook, names: list[str], schema: Schema | None, report: Report
) -> SheetGrid:
    best: tuple[bool, ...] = ()
    rivals: list[str] = []
    used: list[str] = []
    chosen = None
    for name in names:
        sheet = book.sheet(name)
        if not (head := sheet.head()):
            continue
        used.append(name)
        is_shown = name not in book.hidden
        rank = (_fits(head, schema), not _is_notes(name, head), len(head) > 1, is_shown)
        if rank > best:
            best, chosen, rivals = rank, sheet, []
        rivals += [name] if rank == best else []
    if chosen is None:
        raise no_table(book.file.name)
    if len(rivals) > 1:
        raise InputError(
            "ambiguous_sheet",
            f"{book.file.name} has data on more than one sheet: {_listed(rivals)}.",
            "Name one with --sheet.",
        )
    if others := [name for name in used if name != chosen.name]:
        report.note("sheets_skipped", f"Read the sheet {chosen.name!r}, not {_listed(others)}.")
    return chosen


def _fits(head: list[Row], schema: Schema | None) -> bool:
    """Whether it could be the schema's table: only what plainly is not may be passed over."""
    if schema is None:
        return True
    return 2 * matching_header(head, schema)[1] > len(schema.fields)


def _is_notes(name: str, head: list[Row]) -> bool:
    """A few lines of prose, one to a row."""
    rows = [list(filled(row).values()) for row in head]
    if len(rows) > _NOTES_ROWS:
        return False
    if _NOTES.fullmatch(loosely(name)):
        return all(len(cells) <= 2 for cells in rows)
    return all(len(cells) == 1 for cells in rows) and (len(rows) == 1 or " " in rows[0][0])


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))
