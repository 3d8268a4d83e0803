"""Rows from a database whose declared types promise little: SQLite, and at its edges MySQL.

Each column has a list of candidate types, and gets the first that holds all of its values
unchanged. Rows stream under the best guess so far. If a later row rules that guess out, the rest
is read only to learn from, and the query runs again in the same transaction.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from types import NoneType
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from outlade.evidence.manifest import Notice
from outlade.tables.sources import base
from outlade.tables.sources.base import Choice, Reading
from outlade.tables.sources.spelling import is_json, iso_datetimes, trim_fraction
from outlade.tables.types import Column, storage_schema

DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
CLOCK = r"([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\.[0-9]{1,9})?"

# Few enough that Python's objects stay in the processor's cache, and that rows which suddenly
# grow wide still fit in memory.
_MOST_ROWS = 2048
_FIRST_ROWS = 512

Rows = Sequence[Sequence[Any]]
Fetch = Callable[[int], Rows]
"""Gives up to that many further rows of a running query, and none at its end."""


class Cells:
    """One column of a few rows, as the driver gave them."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.values = values

    @cached_property
    def kinds(self) -> set[type]:
        return set(map(type, self.values)) - {NoneType}


@dataclass(frozen=True)
class Candidate:
    column: Column
    convert: Callable[[Cells], pa.Array | None]
    """None if any value does not fit."""
    notice: Notice | None = None


def read_loosely(
    choice: Choice,
    candidates: Sequence[Sequence[Candidate]],
    running: Fetch,
    run_again: Callable[[], Fetch],
    limit: int | None,
) -> Iterator[Reading]:
    guess = _Guess(choice, candidates)
    while True:
        pieces = _pieces(running, guess, limit)
        first = next(pieces)
        chosen = guess.chosen()
        notices = [candidate.notice for candidate in chosen if candidate.notice]
        columns = tuple(candidate.column for candidate in chosen)
        yield Reading(choice, columns, base.gather(_while_right(first, pieces, guess)), notices)
        if guess.chosen() == chosen:
            return
        running = run_again()


class _Guess:
    def __init__(self, choice: Choice, candidates: Sequence[Sequence[Candidate]]) -> None:
        self._positions, self._width = choice.positions, len(choice.available)
        self._remaining = [list(own) for own in candidates]
        self._schema: pa.Schema | None = None
        self.changes = 0

    def chosen(self) -> list[Candidate]:
        return [remaining[0] for remaining in self._remaining]

    def batches(self, rows: Rows) -> Iterator[pa.RecordBatch]:
        cells = list(chain.from_iterable(rows))
        arrays = [
            self._convert(Cells(cells[position :: self._width]), remaining)
            for position, remaining in zip(self._positions, self._remaining, strict=True)
        ]
        if self._schema is None:
            self._schema = storage_schema(tuple(candidate.column for candidate in self.chosen()))
        # Arrow cuts a column into chunks when it passes 2 GiB.
        yield from pa.Table.from_arrays(arrays, schema=self._schema).to_batches()

    def _convert(self, cells: Cells, remaining: list[Candidate]) -> pa.Array:
        values = cells.values
        # Wide tables have many unused columns, and every type holds nulls.
        if values and values[0] is values[-1] is None and values.count(None) == len(values):
            return pa.nulls(len(values), remaining[0].column.storage)
        while (array := remaining[0].convert(cells)) is None:
            del remaining[0]
            self._schema = None
            self.changes += 1
        return array


def _pieces(fetch: Fetch, guess: _Guess, limit: int | None) -> Iterator[list[pa.RecordBatch]]:
    """At least one list, so that a result with no rows still gets its types."""
    wanted, done = _FIRST_ROWS, 0
    while True:
        wanted = wanted if limit is None else min(wanted, limit - done)
        rows = fetch(wanted) if wanted else ()  # To sqlite3, zero means all.
        if rows or not done:
            batches = list(guess.batches(rows))
            yield batches
        done += len(rows)
        if not rows or done == limit:
            return
        size = sum(batch.get_total_buffer_size() for batch in batches)
        wanted = max(1, min(_MOST_ROWS, len(rows) * base.BATCH_BYTES // max(size, 1)))


def _while_right(
    first: list[pa.RecordBatch], rest: Iterable[list[pa.RecordBatch]], guess: _Guess
) -> Iterator[pa.RecordBatch]:
    changes = guess.changes
    yield from first
    for batches in rest:
        if guess.changes == changes:
            yield from batches


def all_match(text: pa.Array, pattern: str) -> bool:
    return not pc.match_substring_regex(text, f"^(?:{pattern})$").false_count


def as_json(text: pa.Array) -> pa.Array | None:
    return text if all(map(is_json, text.drop_null().to_pylist())) else None


def as_dates(text: pa.Array) -> pa.Array | None:
    return text if _parses(text, pa.date32()) else None


def as_times(text: pa.Array) -> pa.Array | None:
    return trim_fraction(text) if all_match(text, CLOCK) else None


def as_datetimes(text: pa.Array, suffix: str = "") -> pa.Array | None:
    lengths = pc.min_max(pc.binary_length(text)).as_py()
    # Arrow would also take a date alone, or a time without its seconds.
    if lengths["min"] is not None and lengths["min"] < len("2026-10-25T00:30:00"):
        return None
    micros = len("2026-10-25T00:30:00.000000")
    if (lengths["max"] or 0) > micros and not all_match(text, f"{DATE}[T ]{CLOCK}"):
        return None
    valid = _parses(pc.utf8_slice_codeunits(text, 0, micros), pa.timestamp("us"))
    return iso_datetimes(text, suffix) if valid else None


def _parses(text: pa.Array, kind: pa.DataType) -> bool:
    try:
        text.cast(kind)
    except pa.ArrowInvalid:
        return False
    return not pc.starts_with(text, "0000").true_count
