"""The ways in which a command or a library call names rows: a table, a query, data or datasets."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, Unpack

from outlade.config.parameters import checked_value, parameter_json
from outlade.config.sql import Dialect, Placeholder, dialect_of, parameter_names, split_query
from outlade.errors import InputError, file_errors
from outlade.evidence.canonical import JsonObject
from outlade.evidence.names import safe_stem
from outlade.pipeline.capture import Rows, Selection
from outlade.pipeline.choices import ColumnChoice, columns_by_table, unknown_parameter
from outlade.pipeline.sources import arrow_stream, database
from outlade.tables.sources.base import Query

_NAME_PART = r'"(?:[^"]|"")+"|`(?:[^`]|``)+`|[^."`]+'
_COMPARISONS = ("=", "==", "<>", "!=", "<=", ">=", "like")
_WAYS = "Give --db with --table, --query or --query-file; or name datasets from outlade.toml."


class RowOptions(TypedDict, total=False):
    db: str | Path | None
    table: str | None
    query: str | None
    query_file: str | Path | None
    data: object
    """Anything with Arrow's stream interface, such as a pandas or polars frame."""
    params: Mapping[str, object] | None
    columns: ColumnChoice | None
    name: str | None
    tenant: str | None
    actor: str | None
    config: str | Path | None
    timeout: float | None


@contextmanager
def open_rows(datasets: Sequence[str] = (), **options: Unpack[RowOptions]) -> Iterator[Rows]:
    """The validated request. Whatever connection it opens is closed when the block ends."""
    if unknown := options.keys() - RowOptions.__annotations__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if any("://" in name for name in datasets):  # Called a dataset, its password would be shown.
        raise _bad_rows("A database's URL stands where a dataset's name belongs.")
    given = [w for w in ("table", "query", "query_file", "data") if options.get(w) is not None]
    ways = len(given) + bool(datasets)
    if ways != 1:
        raise _bad_rows("Rows are named in more than one way." if ways else "No rows are named.")
    needs_db = not datasets and given != ["data"]
    if needs_db != (options.get("db") is not None):
        raise _bad_rows("No database is named." if needs_db else "--db needs a table or a query.")
    if datasets:
        rows = _named(datasets, options)
    else:
        rows = _from_database(options) if needs_db else _from_data(options)
    if (timeout := options.get("timeout")) is not None:
        if not 0 < timeout <= 2_000_000:
            raise InputError("bad_option", "The timeout is out of range.", "Give seconds above 0.")
        rows.source.timeout_seconds = timeout
    with closing(rows.source):
        yield rows


def _named(datasets: Sequence[str], options: RowOptions) -> Rows:
    from outlade.config.file import load_config
    from outlade.pipeline.datasets import Catalog

    config = load_config(options.get("config"), needed=[f"datasets.{name}" for name in datasets])
    rows = Catalog(config).rows(
        datasets,
        tenant=options.get("tenant"),
        actor=options.get("actor"),
        params=options.get("params"),
        columns=options.get("columns"),
    )
    if (name := options.get("name")) and len(rows.selections) == 1:
        return replace(rows, selections=(replace(rows.selections[0], name=safe_stem(name)),))
    return rows


def _from_data(options: RowOptions) -> Rows:
    for name in options.get("params") or {}:
        raise unknown_parameter(name, ())
    selection, request = _selection("export", Query(""), options)
    return Rows(arrow_stream(options["data"]), (selection,), {**request, "source": "arrow"})


def _from_database(options: RowOptions) -> Rows:
    url = str(options["db"])
    dialect = dialect_of(url)
    asked: JsonObject
    if (table := options.get("table")) is not None:
        parts = _name_parts(table)
        name, sql = parts[-1], f"select * from {_quoted(parts, dialect)}"
        asked = {"table": table}
    else:
        name, sql = "export", _query_text(options)
        asked = {"query": sql}
    selection, request = _selection(name, Query(sql, _values(sql, dialect, options)), options)
    return Rows(database(url), (selection,), {**request, **asked, "source": dialect})


def _selection(usual_name: str, query: Query, options: RowOptions) -> tuple[Selection, JsonObject]:
    name = safe_stem(options.get("name") or usual_name, "export")
    chosen = columns_by_table(options.get("columns"), [name])
    request = {
        "datasets": [name],
        "params": {key: parameter_json(value) for key, value in query.values.items()},
        "columns": {table: list(kept) for table, kept in chosen.items()},
    }
    query = replace(query, columns=chosen.get(name))
    return Selection(name, query, shown_params=query.values), request


def _values(sql: str, dialect: Dialect, options: RowOptions) -> dict[str, object]:
    used = parameter_names(sql, dialect)
    values = dict(options.get("params") or {})
    for name in values:
        if name not in used:
            raise InputError(
                "unknown_parameter",
                f"The query does not use :{name}, so that parameter would filter nothing.",
                "Use it in the query, or leave it out.",
            )
    for name, value in {"tenant": options.get("tenant"), "actor": options.get("actor")}.items():
        if name in used and value is not None and values.setdefault(name, value) != value:
            raise unknown_parameter(name, ())
    if missing := sorted(used - values.keys()):
        message = f"The query uses :{missing[0]}, which has no value."
        raise InputError("missing_parameter", message, f"Give --param {missing[0]}=VALUE.")
    for place in (p for p in split_query(sql, dialect) if isinstance(p, Placeholder)):
        if place.follows[-1] in _COMPARISONS and isinstance(values[place.name], list):
            message = f"The parameter {place.name} has several values, but its place takes one."
            raise InputError("bad_parameter", message, f"Give it once, or write in :{place.name}.")
    return {name: checked_value(name, value) for name, value in values.items()}


def _query_text(options: RowOptions) -> str:
    try:
        if (query := options.get("query")) is not None:
            return query.encode().decode("utf-8-sig")
        with file_errors():
            data = Path(options["query_file"] or "").read_bytes()
        # Windows editors and PowerShell's `>` save UTF-16, with its mark.
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeError:
        raise InputError("bad_query", "The query is not UTF-8 text.", "Save it as UTF-8.") from None


def _name_parts(table: str) -> list[str]:
    if not re.fullmatch(rf"(?:{_NAME_PART})(?:\.(?:{_NAME_PART})){{0,2}}", table):
        raise InputError(
            "bad_table_name",
            f"{table!r} is not a table's name.",
            'Write TABLE or SCHEMA.TABLE, with "double quotes" around a part that holds a dot.',
        )
    return [
        part[1:-1].replace(part[0] * 2, part[0]) if part[0] in '"`' else part
        for part in re.findall(_NAME_PART, table)
    ]


def _quoted(parts: list[str], dialect: Dialect) -> str:
    mark = '"' if dialect == "postgresql" else "`"
    return ".".join(f"{mark}{part.replace(mark, mark * 2)}{mark}" for part in parts)


def _bad_rows(message: str) -> InputError:
    return InputError("bad_usage", message, _WAYS)
