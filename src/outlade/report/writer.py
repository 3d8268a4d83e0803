"""The PDF report: a title block and a table, from a snapshot that is read twice."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from outlade.errors import LimitError
from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import FileRecord, Notice
from outlade.evidence.output import FileWriter, Output
from outlade.progress import Progress
from outlade.report.fields import ROW_NUMBER, Field, fields_of
from outlade.report.grid import Grid
from outlade.report.layout import Layout, Need, Part, choose_layout, need_of
from outlade.report.look import ACCENT
from outlade.report.origins import page_runs
from outlade.report.pages import Pages
from outlade.report.survey import Measure, survey
from outlade.report.title import draw_note, draw_title_block, notes_of, title_of
from outlade.tables.chunks import even_chunks
from outlade.tables.table import RenderOptions, Table, Written
from outlade.typeset.bulk import ColumnSetter
from outlade.typeset.document import PAPERS, Document
from outlade.typeset.image import Picture, read_logo
from outlade.typeset.lines import Typesetter

# PDF/A allows a file 8,388,607 objects, and each tag is one.
MAX_TAGGED_CELLS = 3_000_000
MAX_ROWS = 3_000_000

_CHUNK_BYTES = 2**20
_TOTAL = "Total"
_PART_HEADING_SIZE = 10.5
_PART_ROOM = 150
_WIDEST_GUESSED_KEY = 24_000


def write_pdf(
    tables: Sequence[Table], options: RenderOptions, output: Output, progress: Progress
) -> Written:
    for table in tables:
        _check_rows(table, parts=1)
    logo = read_logo(options.logo) if options.logo else None
    files: list[FileRecord] = []
    notices: list[Notice] = []
    renderer: JsonObject = {"fonts": {}, **({"pillow": logo.pillow} if logo else {})}
    for table in tables:
        name = f"{table.name}.pdf"
        report = _Report(table, options, progress)
        with output.create(name) as file:
            details = report.write(file, logo)
        files.append(file.record(**details))
        notices += report.notices(name)
        versions = report.typesetter.versions()
        renderer |= {**versions, "fonts": renderer["fonts"] | versions["fonts"]}
    return Written(tuple(files), tuple(notices), renderer)


class _Report:
    def __init__(self, table: Table, options: RenderOptions, progress: Progress) -> None:
        self._table = table
        self._options = options
        self._progress = progress
        self.typesetter = Typesetter(options.language)
        self._regular = ColumnSetter(self.typesetter.regular)
        self._bold = ColumnSetter(self.typesetter.bold)
        self._fields = fields_of(table, options.timezone)
        self._measures = survey(table.snapshot, self._fields, self._regular, progress)
        self._layout = self._lay_out()
        _check_rows(table, len(self._layout.parts))
        cells = table.snapshot.rows * sum(map(len, self._layout.parts))
        self._cell_tags = cells <= MAX_TAGGED_CELLS

    def write(self, file: FileWriter, logo: Picture | None) -> JsonObject:
        table, snapshot = self._table, self._table.snapshot
        document = Document(file.write, self.typesetter, title_of(table), snapshot.captured_at)
        pages = Pages(document, self._layout.page, title_of(table), f"Snapshot {snapshot.id}")
        notes = notes_of(table, self._fields, any(own.nulls for own in self._measures.values()))
        draw_title_block(pages, table, self._options.timezone, logo, notes)
        grids: list[Grid] = []
        for number in range(len(self._layout.parts)):
            # Only parts that fit on one page share it, so a page's rows are always one range.
            if grids and len(grids[-1].page_rows) > 1:
                pages.turn()
            grids.append(self._draw_part(pages, number))
        if not snapshot.rows:
            draw_note(pages, "There are no rows.")
        pages.finish()
        # A row counts once all its columns are on pages.
        rows = min(grid.rows for grid in grids)
        return {
            "rows": rows,
            "datasets": {table.name: rows},
            "pages": document.page_count,
            "page_rows": page_runs(page for grid in grids for page in grid.page_rows),
        }

    def notices(self, name: str) -> Iterator[Notice]:
        yield from self.typesetter.notices(name)
        if not self._cell_tags:
            yield Notice(
                "rows_tagged_whole",
                f"{name} has more than {MAX_TAGGED_CELLS:,} cells, so screen readers get each "
                "row as one cell. The pages look the same.",
            )

    def _lay_out(self) -> Layout:
        fields = self._fields
        self._measures[ROW_NUMBER] = Measure()
        last_row = pa.array([str(self._table.snapshot.rows)])
        self._measures[ROW_NUMBER].add(self._regular.measure(last_row, grouped=False, words=False))
        # The word Total stands in the first column, so that cannot hold a sum.
        shown = [ROW_NUMBER, *fields] if not fields or fields[0].total else fields
        declared = [own for own in fields if own.column.name == self._table.key and not own.total]
        keys = declared or [ROW_NUMBER, *(own for own in fields[:1] if self._identifies(own))]
        needs = {own: self._need(own, own in (shown[0], keys[0])) for own in self._measures}
        return choose_layout(PAPERS[self._options.paper], shown, keys, needs)

    def _identifies(self, field: Field) -> bool:
        """Whether a first column is worth repeating where no key is declared."""
        return not field.total and 0 < self._measures[field].widest <= _WIDEST_GUESSED_KEY

    def _need(self, field: Field, leads: bool) -> Need:
        measure = self._measures[field]
        label = self._bold.measure(pa.array([field.label]), grouped=False, words=True)
        last = _TOTAL if leads and any(own.total for own in self._fields) else measure.total
        total = self._bold.measure(pa.array([last or ""]), grouped=field.grouped, words=False)
        return need_of(field, measure, label.widest, label.word, total.widest)

    def _draw_part(self, pages: Pages, number: int) -> Grid:
        parts, rows = self._layout.parts, self._table.snapshot.rows
        part = parts[number]
        name = f"Part {number + 1} of {len(parts)}" if len(parts) > 1 else ""
        if name:
            self._draw_part_heading(pages, number, name)
        grid = Grid(pages, part, self._layout.size, name, self._cell_tags)
        for cells in self._cells(part):
            grid.add_rows(cells, self._regular)
            self._progress("render", (number * rows + grid.rows) // len(parts), rows)
        if rows and any(own.total for own in part):
            totals = [self._measures[own].total if own.total else "" for own in part]
            grid.add_totals([_TOTAL, *totals[1:]], self._bold)
        grid.finish()
        return grid

    def _draw_part_heading(self, pages: Pages, number: int, name: str) -> None:
        pages.make_room(_PART_ROOM)
        shown = [field for field in self._layout.parts[number] if field not in self._layout.keys]
        own = [field.index + 1 for field in shown if field.index is not None]
        first, last = own[0] if number else 1, own[-1]
        columns = f"columns {first} to {last}" if first < last else f"column {last}"
        heading = f"{name}: {columns} of {len(self._fields)}"
        pages.document.bookmark(heading, pages.page)
        element = pages.document.element("H2")
        pages.flow([pages.bold.line(heading)], _PART_HEADING_SIZE, element, ACCENT)
        pages.top -= _PART_HEADING_SIZE / 3

    def _cells(self, part: Part) -> Iterator[list[pa.Array]]:
        indexes = sorted(field.index for field in part if field.index is not None)
        rows = 0
        for chunk in even_chunks(self._table.snapshot, _CHUNK_BYTES, indexes):
            arrays: dict[int | None, pa.Array] = dict(zip(indexes, chunk.columns, strict=True))
            arrays[None] = pa.arange(rows + 1, rows + chunk.num_rows + 1)
            rows += chunk.num_rows
            yield [field.cells(arrays[field.index]) for field in part]


def _check_rows(table: Table, parts: int) -> None:
    if table.snapshot.rows * parts > MAX_ROWS:
        each = f", each in {parts} parts" if parts > 1 else ""
        raise LimitError(
            "pdf_too_large",
            f"{table.name} has {table.snapshot.rows:,} rows{each}; "
            f"a PDF report holds {MAX_ROWS:,}.",
            "Ask for fewer rows or columns, or for another format.",
        )
