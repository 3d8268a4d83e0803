"""The lists in a request, as a person may type them: formats, columns and parameters."""

from collections.abc import Iterable, Mapping, Sequence

from outlade.config.parameters import CALLER_PARAMETERS
from outlade.errors import InputError

Names = str | Sequence[str]
"""A list, or one string with commas."""
ColumnChoice = Names | Mapping[str, Sequence[str]]
"""For several datasets, `dataset.column` or a mapping. A dataset not mentioned keeps all."""


def names_in(names: Names) -> list[str]:
    if isinstance(names, str):
        return [name.strip() for name in names.split(",") if name.strip()]
    return list(names)


def columns_by_table(
    columns: ColumnChoice | None, tables: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    if columns is None:
        return {}
    chosen = columns if isinstance(columns, Mapping) else _grouped(names_in(columns), tables)
    for table, names in chosen.items():
        if table not in tables:
            raise _bad_columns(f"Columns are chosen for {table!r}, which is not being exported.")
        if not names:
            raise _bad_columns("The list of columns is empty.")
        if len(set(names)) < len(names):
            raise _bad_columns("The list of columns names one of them twice.")
    return {table: tuple(names) for table, names in chosen.items()}


def unknown_parameter(name: str, known: Iterable[str]) -> InputError:
    if name in CALLER_PARAMETERS:
        message = f"The {name} cannot be set as a parameter."
        remedy = f"Give --{name}, or over HTTP the Outlade-{name.title()} header."
        return InputError("unknown_parameter", message, remedy)
    listed = ", ".join(dict.fromkeys(known))
    remedy = f"The parameters are: {listed}." if listed else "Leave it out; the query takes none."
    return InputError("unknown_parameter", f"There is no parameter named {name!r}.", remedy)


def _grouped(names: list[str], tables: Sequence[str]) -> dict[str, list[str]]:
    if len(tables) == 1 or not names:
        return {tables[0]: names}
    grouped: dict[str, list[str]] = {}
    for name in names:
        table = max((t for t in tables if name.startswith(f"{t}.")), key=len, default=None)
        if table is None:
            raise _bad_columns(f"With several datasets, {name!r} must say which one it is from.")
        grouped.setdefault(table, []).append(name.removeprefix(f"{table}."))
    return grouped


def _bad_columns(message: str) -> InputError:
    remedy = "Name each column once, as id,amount or, with several datasets, contracts.id."
    return InputError("bad_columns", message, remedy)
