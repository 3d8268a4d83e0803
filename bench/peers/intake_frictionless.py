"""FILE SCHEMA OUT: frictionless types and validates each row, and orjson writes it."""

import json
import sys
from pathlib import Path

import orjson
from frictionless import Schema
from frictionless.resources import TableResource

source, schema_file, out = map(Path, sys.argv[1:])
schema = Schema.from_descriptor(json.loads(schema_file.read_text()))
table = TableResource(source.name, basepath=str(source.parent), schema=schema, encoding="utf-8")
with table, out.open("wb") as file:
    for row in table.row_stream:
        if not row.valid:
            sys.exit(f"rejected: {row.errors}")
        file.write(orjson.dumps(dict(row.items()), default=str, option=orjson.OPT_APPEND_NEWLINE))
