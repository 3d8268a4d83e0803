"""CSV back into stored values, with the guard and the decimal comma undone."""

import codecs
from collections.abc import Iterator
from functools import partial
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from outlade.tables.guard import unguard
from outlade.tables.parallel import map_ahead
from outlade.tables.readers.cells import require, stored_values
from outlade.tables.table import RenderOptions
from outlade.tables.types import FRACTIONAL, Column, storage_schema

_BLOCK_BYTES = 1 << 20


def read_csv(
    file: IO[bytes], columns: tuple[Column, ...], options: RenderOptions
) -> Iterator[pa.RecordBatch]:
    header = _whole_rows(file, 0).removeprefix(codecs.BOM_UTF8)
    names = [field.to_pylist() for field in _fields(header, len(columns), options)]
    if names != [[column.name] for column in columns]:
        raise ValueError("its header does not name the dataset's columns")
    blocks = iter(partial(_whole_rows, file, _BLOCK_BYTES), b"")
    return map_ahead(partial(_batch, columns, options), blocks)


def _whole_rows(file: IO[bytes], at_least: int) -> bytes:
    """Read on to the first line end that is outside quotes."""
    pieces = [file.read(at_least) + file.readline()]
    quotes = pieces[0].count(b'"')
    while quotes % 2 and (line := file.readline()):
        pieces.append(line)
        quotes += line.count(b'"')
    return b"".join(pieces)


def _batch(columns: tuple[Column, ...], options: RenderOptions, block: bytes) -> pa.RecordBatch:
    arrays = []
    for text, column in zip(_fields(block, len(columns), options), columns, strict=True):
        if options.decimal_comma and column.type in FRACTIONAL:
            # Beside decimal commas, a point would be read as a thousands separator.
            require(not pc.match_substring(text, ".").true_count, column)
            text = pc.replace_substring(text, ",", ".")
        arrays.append(stored_values(text, column))
    return pa.RecordBatch.from_arrays(arrays, schema=storage_schema(columns))


def _fields(block: bytes, width: int, options: RenderOptions) -> list[pa.Array]:
    names = [str(number) for number in range(width)]
    # Arrow drops a BOM at the start, so it gets one of its own and the first cell keeps any.
    data = codecs.BOM_UTF8 + block
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        csv.ParseOptions(
            delimiter=options.delimiter, newlines_in_values=True, ignore_empty_lines=False
        ),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    fields = [field.combine_chunks() for field in table.columns]
    return list(map(unguard, fields)) if options.csv_profile == "spreadsheet" else fields
