"""Writing one format from stored values, and reading it with programs that did not write it."""

import io
import json
from decimal import Decimal

import pyarrow as pa
from python_calamine import CalamineWorkbook

from outlade.evidence.output import MemoryOutput
from outlade.progress import no_progress
from outlade.tables.snapshot import write_snapshot
from outlade.tables.table import RenderOptions, Table
from outlade.tables.types import Column, ColumnType, storage_schema


def table_of(columns, rows, *, name="rows", batch_rows=1000, **described):
    """`columns` maps names to a type's name, or to that with its precision and scale or item."""
    typed = tuple(column_of(*entry) for entry in columns.items())
    cells = list(zip(*rows, strict=True)) or [[] for _ in typed]
    batches = pa.table(cells, schema=storage_schema(typed)).to_batches(batch_rows)
    snapshot = write_snapshot(typed, batches, snapshot_id="s-1", captured_at="2027-01-01T09:30:00Z")
    return Table(name, snapshot, **described)


def column_of(name, kind):
    match kind:
        case ("decimal", precision, scale):
            return Column(name, ColumnType.DECIMAL, precision, scale)
        case ("array", item):
            return Column(name, ColumnType.ARRAY, item=ColumnType(item))
    return Column(name, ColumnType(kind))


def one_column(kind, values, **options):
    return table_of({"value": kind}, [(value,) for value in values], **options)


class Rendered:
    def __init__(self, writer, *tables, progress=no_progress, **options):
        output = MemoryOutput()
        self.written = writer(tables, RenderOptions(**options), output, progress)
        self.files = output.files
        self.record = self.written.files[0]
        self.data = output.files[self.record.name]
        self.codes = [notice.code for notice in self.written.notices]

    def open(self):
        return io.BytesIO(self.data)

    def save(self, folder):
        path = folder / self.record.name
        path.write_bytes(self.data)
        return path


def calamine_sheets(file):
    book = CalamineWorkbook.from_object(file)
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
    return {sheet.name: sheet.to_python() for sheet in sheets}


def json_rows(data, **options):
    """As strict as RFC 8259, and cut into lines at all that Python takes for a line break."""

    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    options = {"parse_float": Decimal, "parse_constant": refuse, **options}
    return [json.loads(line, **options) for line in data.decode().splitlines()]
