"""Parquet back into stored values."""

import base64
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from outlade.tables.chunks import cell_lengths
from outlade.tables.parallel import map_ahead
from outlade.tables.readers.arrow import stored_text
from outlade.tables.readers.cells import require
from outlade.tables.types import Column, ColumnType, storage_schema
from outlade.tables.writers.markup import join_parts
from outlade.tables.writers.parquet.file import scales_key
from outlade.tables.writers.parquet.lists import item_column, spell_lists, with_items


def read_parquet(file: IO[bytes], columns: tuple[Column, ...]) -> Iterator[pa.RecordBatch]:
    with pq.ParquetFile(file) as parquet:
        if parquet.schema_arrow.names != [column.name for column in columns]:
            raise ValueError("its columns are not those of the dataset")
        footer = parquet.metadata.metadata or {}

        def batch(group: tuple[int, pa.Table]) -> pa.RecordBatch:
            number, table = group
            arrays = [
                _values(table[i].combine_chunks(), c, footer.get(scales_key(number, i).encode()))
                for i, c in enumerate(columns)
            ]
            return pa.RecordBatch.from_arrays(arrays, schema=storage_schema(columns))

        groups = (
            parquet.read_row_group(n, use_threads=False) for n in range(parquet.num_row_groups)
        )
        yield from map_ahead(batch, enumerate(groups), threads=1)


def _values(array: pa.Array, column: Column, scales: bytes | None) -> pa.Array:
    if array.type == column.storage:
        return array
    if column.type is ColumnType.ARRAY and pa.types.is_list(array.type):
        item = item_column(column)
        return spell_lists(with_items(array, _values(array.flatten(), item, scales)), item)
    require(_is_form_of(array.type, column.type), column)
    text = stored_text(array)
    return _unpadded(text, array.type.scale, scales, column) if scales else text


def _is_form_of(kind: pa.DataType, wanted: ColumnType) -> bool:
    if pa.types.is_timestamp(kind):
        return wanted is (ColumnType.TIMESTAMP if kind.tz else ColumnType.DATETIME)
    forms = {
        ColumnType.DECIMAL: pa.types.is_decimal128(kind),
        ColumnType.DATE: kind == pa.date32(),
        ColumnType.TIME: pa.types.is_time64(kind),
        ColumnType.UUID: kind == pa.uuid(),
        ColumnType.BINARY: kind == pa.binary(),
        ColumnType.JSON: kind == pa.json_(),
        ColumnType.ARRAY: kind == pa.json_(),
    }
    return bool(forms.get(wanted))


def _unpadded(text: pa.Array, scale: int, scales: bytes, column: Column) -> pa.Array:
    """Each decimal with the places that it had in the source. Only zeros can go."""
    require(scale > 0, column)
    places = np.frombuffer(pa.decompress(base64.b64decode(scales), len(text), "zstd"), np.uint8)
    shortest = pc.ascii_rtrim(text, "0")
    needed = scale - (cell_lengths(text) - cell_lengths(shortest))
    zeros = pc.binary_repeat("0", np.maximum(places - needed, 0))
    return pc.ascii_rtrim(join_parts([shortest, zeros]), ".")
