"""The title block: what the report is of, and which snapshot it shows."""

import re
from collections.abc import Iterator

import pyarrow as pa

from outlade.report.fields import Field, readable
from outlade.report.look import ACCENT, INK, MARGIN, MUTED, NULL_MARK
from outlade.report.pages import LINE_HEIGHT, Pages
from outlade.tables.table import Table
from outlade.tables.types import Column, ColumnType
from outlade.typeset.image import Picture

_TITLE_SIZE = 19
_TEXT_SIZE = 8.5
_LABEL_WIDTH = 88
_LOGO_BOX = (150, 40)
_GAP = 9


def title_of(table: Table) -> str:
    return (table.title or "").strip() or readable(table.name)


def draw_title_block(
    pages: Pages, table: Table, timezone: str, logo: Picture | None, notes: list[str]
) -> None:
    document = pages.document
    document.bookmark(title_of(table), pages.page)
    _draw_heading(pages, title_of(table), logo)
    pages.page.fill(MARGIN, pages.top - 5, pages.width, 1.2, ACCENT)
    pages.top -= 5 + _GAP
    facts = document.element("L")
    for label, value in _facts(table, timezone):
        item = document.element("LI", facts)
        pages.make_room(2 * _TEXT_SIZE)
        top = pages.top
        pages.flow([pages.regular.line(label)], _TEXT_SIZE, document.element("Lbl", item), MUTED)
        pages.top = top
        span = (MARGIN + _LABEL_WIDTH, pages.width - _LABEL_WIDTH)
        lines = pages.regular.wrap(value, _TEXT_SIZE, span[1])
        pages.flow(lines, _TEXT_SIZE, document.element("LBody", item), INK, span)
    for note in notes:
        pages.top -= _GAP / 2
        draw_note(pages, note)
    pages.top -= 1.5 * _GAP


def draw_note(pages: Pages, text: str) -> None:
    lines = pages.regular.wrap(text, _TEXT_SIZE, pages.width)
    pages.flow(lines, _TEXT_SIZE, pages.document.element("P"), INK)


def notes_of(table: Table, fields: list[Field], has_nulls: bool) -> list[str]:
    notes = [table.note] if table.note else []
    notes += [
        "This report is a rendition of database rows, not the signed documents themselves. Each "
        f"row names its signed original by its SHA-256 hash, in the column “{field.label}”."
        for field in fields
        if field.column.name == table.artifact
    ]
    if has_nulls:
        notes.append(f"A grey dash ({NULL_MARK}) marks a cell that has no value.")
    return notes


def _draw_heading(pages: Pages, title: str, logo: Picture | None) -> None:
    page, width, logo_height = pages.page, pages.width, 0.0
    if logo:
        scale = min(_LOGO_BOX[0] / logo.width, _LOGO_BOX[1] / logo.height)
        logo_width, logo_height = logo.width * scale, logo.height * scale
        box = (MARGIN + width - logo_width, pages.top - logo_height, logo_width, logo_height)
        logo.draw(pages.document, page, box, "Logo")
        width -= logo_width + 2 * _GAP
    lines = pages.bold.wrap(title, _TITLE_SIZE, width)
    pages.top -= max(logo_height - len(lines) * _TITLE_SIZE * LINE_HEIGHT, 0)
    pages.flow(lines, _TITLE_SIZE, pages.document.element("H1"), ACCENT, (MARGIN, width))


def _facts(table: Table, timezone: str) -> Iterator[tuple[str, str]]:
    snapshot = table.snapshot
    if table.params:
        yield "Parameters", "\n".join(f"{name}: {value}" for name, value in table.params.items())
    yield "Rows", f"{snapshot.rows:,}"
    moment = Field(None, Column("captured", ColumnType.TIMESTAMP), "", timezone)
    captured = moment.cells(pa.array([re.sub(r"\.\d+", "", snapshot.captured_at)]))[0].as_py()
    yield "Captured", f"{captured} ({timezone})"
    yield "Snapshot", snapshot.id
    yield "Snapshot digest", snapshot.digest
    if table.policy_version:
        yield "Policy version", table.policy_version
    if table.schema_version:
        yield "Schema version", table.schema_version
