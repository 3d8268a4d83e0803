"""datapackage.json: the schema and dialect of each CSV file, as Frictionless tools read them."""

import json
import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import FileRecord
from outlade.tables.table import RenderOptions, Table
from outlade.tables.text import is_ordinary, text_buffers
from outlade.tables.types import DATED, Column, ColumnType

DATAPACKAGE = "datapackage.json"

_FIELD_TYPES: dict[ColumnType, JsonObject] = {
    ColumnType.INTEGER: {"type": "integer"},
    ColumnType.FLOAT: {"type": "number"},
    ColumnType.DECIMAL: {"type": "number"},
    ColumnType.BOOLEAN: {"type": "boolean"},
    ColumnType.DATE: {"type": "date"},
    ColumnType.TIME: {"type": "time"},
    ColumnType.DATETIME: {"type": "datetime"},
    ColumnType.TIMESTAMP: {"type": "datetime"},
    ColumnType.INTERVAL: {"type": "duration"},
    ColumnType.UUID: {"type": "string", "format": "uuid"},
    ColumnType.ARRAY: {"type": "array"},
}
_STRING: JsonObject = {"type": "string"}
_NONSTANDARD = {ColumnType.TIME: "^24", ColumnType.INTERVAL: "-"}


def fits_standard_type(array: pa.Array, column: Column) -> bool:
    """False if a cell is one that Table Schema's type lacks, such as the date `infinity`."""
    if column.type in DATED:
        offsets, data = text_buffers(array)
        first_bytes = data.take(offsets[:-1][offsets[1:] > offsets[:-1]]).tobytes()
        return first_bytes.isdigit() or not is_ordinary(array).false_count
    if pattern := _NONSTANDARD.get(column.type):
        return not pc.match_substring_regex(array, pattern).true_count
    return True


def resource(
    table: Table,
    file: FileRecord,
    header: Sequence[str],
    nonstandard: set[str],
    options: RenderOptions,
) -> JsonObject:
    snapshot = table.snapshot
    fields = [
        _field(table, column, shown, column.name in nonstandard, options)
        for column, shown in zip(snapshot.columns, header, strict=True)
    ]
    spreadsheet = options.csv_profile == "spreadsheet"
    return {
        "name": re.sub(r"[^-a-z0-9._]+", "-", table.name.lower()),
        **({"title": table.title} if table.title else {}),
        "profile": "tabular-data-resource",
        "path": file.name,
        "format": "csv",
        "mediatype": "text/csv",
        "encoding": "utf-8-sig" if spreadsheet else "utf-8",
        "bytes": file.size,
        "hash": f"sha256:{file.sha256}",
        "dialect": {
            "delimiter": options.delimiter,
            "lineTerminator": "\r\n",
            "quoteChar": '"',
            "doubleQuote": True,
            "skipInitialSpace": False,
            "header": True,
        },
        "schema": {"fields": fields, "missingValues": [""]},
        "outlade": {
            "version": 1,
            "dataset": table.name,
            "rows": snapshot.rows,
            "key": table.key,
            "csv_profile": options.csv_profile,
            "timezone": options.timezone,
            "snapshot_id": snapshot.id,
            "captured_at": snapshot.captured_at,
            "digest": snapshot.digest,
            "schema_version": table.schema_version,
            "policy_version": table.policy_version,
        },
    }


def allowing_blank_rows(described: JsonObject) -> JsonObject:
    """Frictionless has no other way to accept a row of nulls, although it then skips the row."""
    return {**described, "dialect": {**described["dialect"], "skipBlankRows": True}}


def datapackage(resources: Sequence[JsonObject]) -> bytes:
    # Names that differ only outside ASCII have become equal, and must be told apart again.
    if len({entry["name"] for entry in resources}) < len(resources):
        resources = [{**r, "name": f"{r['name']}-{n}"} for n, r in enumerate(resources, 1)]
    descriptor = {"profile": "tabular-data-package", "resources": resources}
    # With `indent`, the json module leaves its C encoder, and takes longer than a small export.
    return json.dumps(descriptor, ensure_ascii=False).encode() + b"\n"


def _field(
    table: Table, column: Column, shown: str, nonstandard: bool, options: RenderOptions
) -> JsonObject:
    # Frictionless trims a header before it compares it. The true name is under `outlade`.
    field = {
        "name": shown.strip(),
        **(_STRING if nonstandard else _FIELD_TYPES.get(column.type, _STRING)),
    }
    if field["type"] == "number" and options.decimal_comma:
        field["decimalChar"] = ","
    if (style := table.styles.get(column.name)) and style.label:
        field["title"] = style.label
    return {**field, "outlade": column.to_json()}
