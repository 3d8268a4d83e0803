"""A table as row groups, with the snapshot's identity in the footer."""

import base64
import binascii
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from outlade.evidence.manifest import Notice
from outlade.evidence.output import FileWriter, Output
from outlade.progress import Progress
from outlade.tables.chunks import even_chunks
from outlade.tables.digits import decimal_digits
from outlade.tables.parallel import map_ahead
from outlade.tables.table import RenderOptions, Table, Written
from outlade.tables.text import joined_bytes
from outlade.tables.types import Column, ColumnType
from outlade.tables.writers.identity import identity
from outlade.tables.writers.markup import join_parts
from outlade.tables.writers.parquet.forms import Form, plan_forms
from outlade.tables.writers.parquet.lists import item_column, parse_lists, with_items

_ROW_GROUP_BYTES = 16 << 20
# A column with more distinct values than fit here gains little from a dictionary.
_DICTIONARY_BYTES = 128 << 10


@dataclass(frozen=True)
class _RowGroup:
    batch: pa.RecordBatch
    scales: dict[int, bytes]
    """For each padded decimal column, the places of each value in the source."""


def write_parquet(
    tables: Sequence[Table], options: RenderOptions, output: Output, progress: Progress
) -> Written:
    files, notices = [], []
    done, total = 0, sum(table.snapshot.rows for table in tables)
    for table in tables:
        name, rows = f"{table.name}.parquet", 0
        forms = plan_forms(table.snapshot, options.timezone)
        with output.create(name) as file:
            for count in _write_groups(table, forms, file):
                rows += count
                progress("render", done + rows, total)
        done += rows
        files.append(file.record(rows=rows, datasets={table.name: rows}))
        notices += [notice for form in forms for notice in _notices(name, form)]
    return Written(tuple(files), tuple(notices), {"pyarrow": pa.__version__})


def scales_key(group: int, column: int) -> str:
    return f"outlade.scales.{group}.{column}"


def _write_groups(table: Table, forms: list[Form], file: FileWriter) -> Iterator[int]:
    labels = {f"outlade.{key}": value for key, value in identity(table).items()}
    schema = pa.schema([(form.column.name, form.type) for form in forms], labels)
    chunks = even_chunks(table.snapshot, _ROW_GROUP_BYTES)
    groups = enumerate(_row_group(forms, schema, chunk) for chunk in chunks)
    with pq.ParquetWriter(
        file,
        schema,
        compression="zstd",
        dictionary_pagesize_limit=_DICTIONARY_BYTES,
        store_decimal_as_integer=True,
    ) as writer:
        # Encoding takes longer than all the rest, so it has a thread to itself.
        yield from map_ahead(lambda numbered: _encode(writer, *numbered), groups, threads=1)


def _encode(writer: pq.ParquetWriter, number: int, group: _RowGroup) -> int:
    rows: int = group.batch.num_rows
    writer.write_batch(group.batch, row_group_size=rows)
    if scales := {scales_key(number, index): own for index, own in group.scales.items()}:
        writer.add_key_value_metadata(scales)
    return rows


def _row_group(forms: list[Form], schema: pa.Schema, chunk: pa.RecordBatch) -> _RowGroup:
    arrays, scales = [], {}
    for index, (array, form) in enumerate(zip(chunk.columns, forms, strict=True)):
        if pa.types.is_list(form.type):
            item = item_column(form.column)
            lists = parse_lists(array, item)
            values = lists.flatten()
            arrays.append(with_items(lists, _typed(values, item, form.type.value_type)))
        else:
            values = array
            arrays.append(_typed(array, form.column, form.type))
        if form.pads:
            places = decimal_digits(values.fill_null("0"))[1].astype(np.uint8)
            scales[index] = base64.b64encode(pa.compress(places, "zstd"))
    return _RowGroup(pa.RecordBatch.from_arrays(arrays, schema=schema), scales)


def _typed(array: pa.Array, column: Column, kind: pa.DataType) -> pa.Array:
    if array.type == kind:
        return array
    if column.type is ColumnType.TIME:
        return join_parts(["1970-01-01T", array]).cast(pa.timestamp(kind.unit)).cast(kind)
    if column.type is ColumnType.BINARY:
        cells = array.to_pylist()
        return pa.array([None if c is None else binascii.a2b_base64(c) for c in cells], kind)
    if column.type is ColumnType.UUID:
        return _uuids(array)
    return array.cast(kind)


def _uuids(array: pa.Array) -> pa.Array:
    digits = joined_bytes(array.fill_null("0" * 32)).tobytes().replace(b"-", b"")
    buffers = [None, pa.py_buffer(binascii.a2b_hex(digits))]
    values = pa.Array.from_buffers(pa.binary(16), len(array), buffers)
    return pc.if_else(array.is_valid(), values, None).cast(pa.uuid())


def _notices(name: str, form: Form) -> Iterator[Notice]:
    place = f"In {name}, the column {form.column.name!r}"
    if form.untyped:
        yield Notice("parquet_column_as_text", f"{place} is written as text: {form.untyped}.")
    if form.pads:
        message = f"{place} has one scale, so zeros follow the decimals that had fewer places."
        yield Notice("parquet_decimals_padded", message)
