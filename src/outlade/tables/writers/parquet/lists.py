"""Stored arrays, which are JSON text, as Arrow lists of stored items, and back."""

import pyarrow as pa
import pyarrow.compute as pc

from outlade.tables.text import column_text, joined_bytes
from outlade.tables.types import Column, ColumnType
from outlade.tables.writers.jsonl import json_strings
from outlade.tables.writers.markup import join_parts


def item_column(column: Column) -> Column:
    return Column(column.name, column.item or ColumnType.TEXT, column.precision, column.scale)


def parse_lists(array: pa.Array, item: Column) -> pa.Array:
    """Raises ArrowInvalid unless every array has one dimension, and items of this type."""
    from pyarrow import json

    kind = pa.list_(item.storage)
    if array.null_count == len(array):
        return pa.nulls(len(array), kind)
    lines = joined_bytes(join_parts(['{"a":', array, "}\n"], null="null"))
    table = json.read_json(
        pa.BufferReader(pa.py_buffer(lines)),
        json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
        json.ParseOptions(explicit_schema=pa.schema({"a": kind})),
    )
    return table["a"].combine_chunks()


def spell_lists(lists: pa.Array, item: Column) -> pa.Array:
    items = lists.flatten()
    tokens = json_strings(items) if items.type == pa.string() else column_text(items, item)
    joined = pc.binary_join(with_items(lists, tokens.fill_null("null")), ",")
    return join_parts(["[", joined, "]"])


def with_items(lists: pa.Array, items: pa.Array) -> pa.Array:
    """Lists of the same lengths that hold other items."""
    lengths = pc.list_value_length(lists).fill_null(0)
    offsets = pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(lengths)])
    return pa.ListArray.from_arrays(offsets, items, mask=lists.is_null())
