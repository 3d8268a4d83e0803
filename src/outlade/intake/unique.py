"""The keys that rows have had, in memory that does not grow with the file."""

import pickle
import sqlite3
import tempfile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from outlade.errors import PassingError
from outlade.intake.cells import mask_of
from outlade.tables.text import joined_bytes

_MEMORY_BYTES = 48 << 20
_ASIDE_BYTES = 8 << 20
_BYTES_PER_KEY = 140

Repeats = list[tuple[int, int]]
"""Each repeating row, and the row that had its key first."""


class SeenKeys:
    """Keys that only ever rise, as most ids do, are merely put aside until one does not."""

    def __init__(self) -> None:
        self._aside = tempfile.SpooledTemporaryFile(_ASIDE_BYTES)  # noqa: SIM115
        self._highest: Any = None
        self._first_rows: dict[Any, int] = {}
        self._size = 0
        self._disk: sqlite3.Connection | None = None

    def add(self, keys: pa.Array, rows: NDArray[np.int64]) -> Repeats:
        """`keys` are whole numbers or text, with no null."""
        if not len(keys):
            return []
        if not self._aside.closed:
            if self._rises(keys):
                pickle.dump((keys, rows), self._aside)
                self._highest = keys[-1].as_py()
                return []
            self._take_up()
        return self._look_up(keys, rows)

    def lacks(self, keys: pa.Array) -> NDArray[np.bool_]:
        """Which of these no row has had. A null is not looked for."""
        if not self._aside.closed:
            self._take_up()
        if disk := self._disk:
            find = "select 1 from seen where key = ?"
            unknown = [
                k for k in keys.unique().to_pylist() if not disk.execute(find, (k,)).fetchone()
            ]
        else:
            unknown = [k for k in keys.unique().to_pylist() if k not in self._first_rows]
        return mask_of(pc.is_in(keys, pa.array(unknown, keys.type), skip_nulls=True))

    def _take_up(self) -> None:
        with self._aside as aside:
            end = aside.tell()
            aside.seek(0)
            while aside.tell() < end:
                self._look_up(*pickle.load(aside))

    def _look_up(self, keys: pa.Array, rows: NDArray[np.int64]) -> Repeats:
        is_text = keys.type == pa.string()
        self._size += len(keys) * _BYTES_PER_KEY + (len(joined_bytes(keys)) if is_text else 0)
        if self._size < _MEMORY_BYTES:
            return self._add_in_memory(keys, rows)
        try:
            return self._add_on_disk(keys.to_pylist(), rows.tolist())
        except sqlite3.OperationalError as error:
            raise PassingError(
                "disk_full",
                f"There is no room for the temporary file that holds the keys ({error}).",
                "Free some space, or set TMPDIR to another disk, then try again.",
            ) from None

    def close(self) -> None:
        self._aside.close()
        if self._disk:
            self._disk.close()

    def _rises(self, keys: pa.Array) -> bool:
        if self._highest is not None and keys[0].as_py() <= self._highest:
            return False
        return not pc.less(keys[:-1], keys[1:]).false_count

    def _add_in_memory(self, keys: pa.Array, rows: NDArray[np.int64]) -> Repeats:
        numbers = rows.tolist()
        firsts = list(map(self._first_rows.setdefault, keys.to_pylist(), numbers, strict=True))
        if firsts == numbers:
            return []
        return [(row, first) for row, first in zip(numbers, firsts, strict=True) if row != first]

    def _add_on_disk(self, keys: list[Any], rows: list[int]) -> Repeats:
        if self._disk is None:
            # An empty name gives a temporary file, which goes with the connection.
            self._disk = sqlite3.connect("", check_same_thread=False)
            self._disk.execute("pragma cache_size = -32768")
            self._disk.execute("create table seen (key primary key, row) without rowid")
            self._disk.executemany("insert into seen values (?, ?)", self._first_rows.items())
            self._first_rows = {}
        pairs = list(zip(keys, rows, strict=True))
        added = self._disk.executemany("insert or ignore into seen values (?, ?)", pairs).rowcount
        if added == len(pairs):
            return []
        find = "select row from seen where key = ?"
        firsts = [(row, self._disk.execute(find, (key,)).fetchone()[0]) for key, row in pairs]
        return [(row, first) for row, first in firsts if row != first]


def joint_key(parts: list[pa.Array]) -> pa.Array:
    """One text for several columns; each part's length keeps them apart. Null if any is."""
    texts = [part.cast(pa.string()) for part in parts]
    sized = [piece for text in texts for piece in (pc.binary_length(text).cast(pa.string()), text)]
    return pc.binary_join_element_wise(*sized, ":")
