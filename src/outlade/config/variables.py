"""${NAME} in a setting stands for that environment variable."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from outlade.errors import InputError

_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_OF_NAMED_TABLES = ("sources", "datasets", "templates")


def expand(value: Any, path: Path) -> Any:
    if isinstance(value, dict):
        return {key: expand(item, path) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(item, path) for item in value]
    if isinstance(value, str):
        return _VARIABLE.sub(lambda match: _variable(match[1], path), value)
    return value


def _variable(name: str, path: Path) -> str:
    if name not in os.environ:
        raise InputError(
            "missing_variable",
            f"{path} uses the environment variable {name}, which is not set.",
            f"Set {name} and try again.",
        )
    return os.environ[name]


def needed_tables(
    tables: dict[str, Any], needed: Collection[str], sections: Collection[str]
) -> dict[str, Any]:
    """Those that are `needed`, and the other sources, datasets and templates that lack no variable.

    A table that is not among the known `sections` stays, so that a misspelt one is still refused.
    """
    datasets = _named(tables, "datasets")
    sources = {name: dataset.get("source") for name, dataset in datasets.items()}
    needed = {*needed, *(f"sources.{s}" for n, s in sources.items() if f"datasets.{n}" in needed)}
    kept = {}
    for section, table in tables.items():
        if section in _OF_NAMED_TABLES and isinstance(table, dict):
            kept[section] = {
                name: own
                for name, own in table.items()
                if f"{section}.{name}" in needed or not _lacks_variable(own)
            }
        elif section in needed or section not in sections:
            kept[section] = table
    lost = [*_named(tables, "sources").keys() - _named(kept, "sources").keys()]
    for name in (name for name, source in sources.items() if source in lost):
        kept["datasets"].pop(name, None)
    return kept


def _named(tables: dict[str, Any], section: str) -> dict[str, dict[str, Any]]:
    """What is not of this shape is left for validation to refuse."""
    table = tables.get(section)
    entries = table.items() if isinstance(table, dict) else ()
    return {name: own for name, own in entries if isinstance(own, dict)}


def _lacks_variable(table: object) -> bool:
    return any(name not in os.environ for name in _VARIABLE.findall(repr(table)))
