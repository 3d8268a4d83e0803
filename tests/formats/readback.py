"""An exported file's rows as Python values, read by programs that did not write it."""

import base64
import json
import math
from datetime import date, datetime, time
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import openpyxl
import polars

from tests.formats.support import calamine_sheets

ROW_FORMATS = ("csv", "xlsx", "parquet", "jsonl")


def value_of(kind, cell, zone="UTC"):
    """One value for a cell, whether a format held it in its own type or as text."""
    if cell is None or (kind in ("date", "timestamp") and str(cell).endswith("infinity")):
        return cell
    match kind:
        case ("array", item):
            items = json.loads(cell) if isinstance(cell, str) else cell
            return [value_of(item, each, zone) for each in items]
        case "integer" | "decimal" | ("decimal", _, _):
            number = Decimal(str(cell))
            return "NaN" if number.is_nan() else number
        case "float":
            return "NaN" if math.isnan(float(cell)) else float(cell)
        case "boolean":
            return {"true": True, "false": False, True: True, False: False}[cell]
        case "date":
            return date.fromisoformat(str(cell))
        case "time":
            return time.fromisoformat(str(cell))
        case "datetime":
            return datetime.fromisoformat(str(cell))
        case "timestamp":
            moment = datetime.fromisoformat(str(cell))
            moment = moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone))
            return moment - datetime.fromisoformat("1970-01-01T00:00Z")
        case "uuid":
            return UUID(bytes=cell) if isinstance(cell, bytes) else UUID(str(cell))
        case "binary":
            return cell if isinstance(cell, bytes) else base64.b64decode(cell)
        case "json":
            return json.loads(cell)
    return cell


def values_of(columns, rows, zone="UTC"):
    kinds = columns.values()
    return [[value_of(k, cell, zone) for k, cell in zip(kinds, row, strict=True)] for row in rows]


def read_cells(path, columns=None):
    """The header and the rows. An empty JSON Lines file has no header, so it gets `columns`."""
    match path.suffix:
        case ".csv":
            lines = polars.read_csv(path, has_header=False, infer_schema=False).rows()
            return list(lines[0]), lines[1:]
        case ".parquet":
            frame = polars.read_parquet(path)
            return frame.columns, frame.rows()
        case ".jsonl":
            return _json_cells(path, columns or {})
    return _workbook_cells(path)


def _json_cells(path, columns):
    objects = [json.loads(line) for line in path.read_bytes().splitlines()]
    rows = [
        [json.dumps(v) if columns.get(k) == "json" and v is not None else v for k, v in row.items()]
        for row in objects
    ]
    return list(objects[0] if objects else columns), rows


def _workbook_cells(path):
    """calamine undoes escapes, and openpyxl tells an absent cell from an empty string."""
    (cells,) = calamine_sheets(path).values()
    present = openpyxl.load_workbook(path).active.values
    rows = [
        [None if there is None else cells[y][x] for x, there in enumerate(row)]
        for y, row in enumerate(present)
    ]
    return rows[0], rows[1:]


def assert_holds(package, columns, rows, *, name="rows", zone="UTC"):
    """Every row format of the package has these columns, and these rows in this order."""
    for format in ROW_FORMATS:
        header, cells = read_cells(package / f"{name}.{format}", columns)
        assert header == list(columns), format
        assert values_of(columns, cells, zone) == values_of(columns, rows), format
