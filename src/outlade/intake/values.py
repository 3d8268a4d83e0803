"""Stored values as Python's own."""

import json
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from outlade.evidence.canonical import JsonObject

_MICROSECONDS = len(".000000")


def read_rows(
    path: Path, columns: tuple[JsonObject, ...]
) -> tuple[list[dict[str, Any]], list[int]]:
    """The rows of an import's Arrow file, and their numbers."""
    names = [column["name"] for column in columns]
    rows: list[dict[str, Any]] = []
    numbers: list[int] = []
    with pa.OSFile(str(path)) as file:
        for batch in pa.ipc.open_stream(file):
            values = [_values(array, c["type"]) for array, c in zip(batch, columns, strict=False)]
            rows += map(dict, map(partial(zip, names), zip(*values, strict=True)))
            numbers += batch.column(len(columns)).to_pylist()
    return rows, numbers


def _values(array: pa.Array, stored: str) -> list[Any]:
    cells: list[Any] = array.to_pylist()
    if read := _READERS.get(stored):
        return [None if text is None else read(text) for text in cells]
    return cells


def _exactly(read: Callable[[str], Any], text: str) -> Any:
    """What Python's types cannot hold, such as `infinity` or nanoseconds, stays text."""
    try:
        return text if len(text.partition(".")[2].rstrip("Z")) >= _MICROSECONDS else read(text)
    except ValueError:
        return text


_READERS: dict[str, Callable[[str], Any]] = {
    "decimal": Decimal,
    "date": partial(_exactly, date.fromisoformat),
    "time": partial(_exactly, time.fromisoformat),
    "datetime": partial(_exactly, datetime.fromisoformat),
    "timestamp": partial(_exactly, datetime.fromisoformat),
    "json": partial(json.loads, parse_float=Decimal),
    "array": partial(json.loads, parse_float=Decimal),
}
