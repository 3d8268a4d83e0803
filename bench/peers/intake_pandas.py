"""FILE SCHEMA OUT ENGINE: pandas types the sheet, checks it a column at a time, and writes it."""

import json
import sys
from pathlib import Path

import pandas as pd

TYPES = {"integer": "int64", "number": "float64", "string": "str", "datetime": "datetime64[us]"}

source, schema_file, out, engine = sys.argv[1:]
fields = json.loads(Path(schema_file).read_text())["fields"]
frame = pd.read_excel(source, engine=engine).astype({f["name"]: TYPES[f["type"]] for f in fields})
for field in fields:
    column, rules = frame[field["name"]], field.get("constraints", {})
    assert not rules.get("required") or column.notna().all()
    assert not rules.get("unique") or column.is_unique
    assert "enum" not in rules or column.isin(rules["enum"]).all()
    assert "minimum" not in rules or (column >= rules["minimum"]).all()
frame.to_json(out, orient="records", lines=True, date_format="iso")
