"""What pandas and DuckDB would lose on their way to Arrow, without a word."""

from datetime import date, datetime
from numbers import Number
from typing import Any

from outlade.errors import InputError
from outlade.evidence.manifest import Notice
from outlade.tables.sources.base import choose_columns

# Arrow takes a column's type from its first value, and makes the others fit if it can.
_KINDS = {bool: "booleans", Number: "numbers", str: "text", bytes: "bytes", datetime: "times"}
_LOSSY_IN_DUCKDB = ("TIME WITH TIME ZONE", "BIT")


def prepared(data: Any) -> tuple[Any, tuple[Notice, ...]]:
    libraries = {kind.__module__.partition(".")[0].lstrip("_") for kind in type(data).__mro__}
    if "pandas" in libraries and hasattr(data, "columns"):
        return _flat(data)
    for name, kind, *_ in getattr(data, "description", None) or () if "duckdb" in libraries else ():
        if str(kind).removesuffix("[]") in _LOSSY_IN_DUCKDB:
            raise _unsupported(f"The column {name!r} is {kind}, which DuckDB hands over changed.")
    return data, ()


def _flat(frame: Any) -> tuple[Any, tuple[Notice, ...]]:
    """With its named index as columns: pandas leaves out one of consecutive numbers."""
    index = frame.index
    levels = [n for n, name in enumerate(index.names) if name is not None]
    repeated = [n for n in levels if _is_also_column(frame, index.get_level_values(n))]
    frame = frame.reset_index(repeated, drop=True) if repeated else frame
    if levels := [n for n, name in enumerate(frame.index.names) if name is not None]:
        frame = frame.reset_index(levels, allow_duplicates=True)
    given = (name if isinstance(name, tuple) else (name,) for name in frame.columns)
    choice = choose_columns([" ".join(filter(None, map(str, parts))) for parts in given], None)
    frame = frame.set_axis(choice.names, axis="columns")
    for name, column in frame.items():
        if column.dtype == object and len(kinds := _kinds(column.dropna())) > 1:
            raise _unsupported(f"The column {name!r} mixes {' and '.join(sorted(kinds))}.")
    return frame, choice.notices


def _is_also_column(frame: Any, level: Any) -> bool:
    return any(name == level.name and list(level) == list(c) for name, c in frame.items())


def _kinds(values: Any) -> set[str]:
    kinds = {
        next((word for kind, word in _KINDS.items() if issubclass(found, kind)), None)
        or ("dates" if issubclass(found, date) else "")
        for found in set(map(type, values))
    } - {""}
    if kinds == {"times"}:
        return {"times with a zone" if getattr(v, "tzinfo", None) else "times" for v in values}
    return kinds


def _unsupported(message: str) -> InputError:
    return InputError("unsupported_type", message, "Cast it to text or one plain type.")
