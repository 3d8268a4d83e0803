"""Any Arrow stream: a pandas or polars frame, a DuckDB result, a pyarrow table or reader."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from outlade.errors import InputError, OutladeError
from outlade.evidence.manifest import Notice
from outlade.tables.sources import base
from outlade.tables.sources.arrow_frames import prepared
from outlade.tables.sources.arrow_values import column_for, stored
from outlade.tables.sources.base import Choice, Pulse, Query, Reading
from outlade.tables.types import Column, storage_schema

_SLICE_ROWS = 16_384
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


class ArrowSession:
    def __init__(self, data: object) -> None:
        if not hasattr(data, "__arrow_c_stream__"):
            raise _bad_data(f"a {type(data).__name__} is not an Arrow stream")
        self._used = False
        with _errors():
            data, self._notices = prepared(data)
            self._reader = pa.RecordBatchReader.from_stream(data)

    def begin(self, timeout_seconds: float | None, pulse: Pulse) -> None:
        if self._used:
            raise _bad_data("a stream can be read only once")
        self._used = True

    def read(self, query: Query) -> Iterator[Reading]:
        schema = self._reader.schema
        index = [n for n, name in enumerate(schema.names) if _UNNAMED_INDEX.fullmatch(name)]
        names = ["index" if n in index else name for n, name in enumerate(schema.names)]
        choice = base.choose_columns(names, query.columns)
        notices = list(self._notices)
        if index and query.columns is None:
            # Whole numbers are the rows' places before a sort or a filter. Other labels are data.
            labels = [n for n in index if not pa.types.is_integer(schema.types[n])]
            kept = [*labels, *(n for n in choice.positions if n not in index)]
            choice = base.choose_columns(names, [choice.available[n] for n in kept])
            if labels != index:
                message = "The frame's index has no name, so it is left out. Name it to keep it."
                notices.append(Notice("index_left_out", message))
        if not choice.positions:
            raise _bad_data("it has no columns")
        columns = tuple(
            column_for(name, schema.types[position])
            for name, position in zip(choice.names, choice.positions, strict=True)
        )
        batches = base.gather(self._batches(choice, columns, query.limit))
        yield Reading(choice, columns, batches, notices)

    def end(self) -> None:
        """Nothing is held."""

    def close(self) -> None:
        self._reader.close()

    def _batches(
        self, choice: Choice, columns: tuple[Column, ...], limit: int | None
    ) -> Iterator[pa.RecordBatch]:
        left = 2**62 if limit is None else limit
        with _errors():
            for batch in self._reader:
                kept = batch.select(choice.positions).slice(0, left)
                for start in range(0, kept.num_rows, _SLICE_ROWS):
                    yield from _converted(kept.slice(start, _SLICE_ROWS), columns)
                if not (left := left - kept.num_rows):
                    return


def _converted(batch: pa.RecordBatch, columns: tuple[Column, ...]) -> Iterator[pa.RecordBatch]:
    # Views and dictionaries make a slice's size unknown until it is spelled out.
    wide = pa.record_batch(list(map(stored, batch.columns)), names=batch.schema.names)
    for piece in base.gather([wide]):
        arrays = [a.cast(c.storage) for a, c in zip(piece.columns, columns, strict=True)]
        yield pa.RecordBatch.from_arrays(arrays, schema=storage_schema(columns))


@contextmanager
def _errors() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, TypeError, OverflowError) as error:
        raise _bad_data(" ".join(map(str, error.args)).splitlines()[0]) from error


def _bad_data(reason: str) -> OutladeError:
    return InputError(
        "bad_data",
        f"The data cannot be read: {reason.rstrip('.')}.",
        "Pass a pandas or polars frame, a DuckDB result or a pyarrow table, one type to a column.",
    )
