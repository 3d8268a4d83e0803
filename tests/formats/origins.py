"""The same rows, given as stored values, put into each kind of source."""

import base64
import json
import sqlite3
from contextlib import closing

import psycopg
import pyarrow as pa

import outlade
from tests.formats.readback import ROW_FORMATS, value_of


class Origin:
    """Holds one table, `rows`, whose hidden first column keeps the order."""

    types: dict
    quote = '"'
    marker = "%s"

    def load(self, columns, rows):
        names = [self._quoted(name) for name in columns]
        declared = [f"{n} {self.type_of(k)}" for n, k in zip(names, columns.values(), strict=True)]
        self.query = f"select {', '.join(names)} from facts order by place"
        self.execute("drop table if exists facts")
        self.execute(f"create table facts (place integer, {', '.join(declared)})")
        given = [
            (place, *map(self.parameter, columns.values(), row, strict=True))
            for place, row in enumerate(rows)
        ]
        markers = ", ".join([self.marker] * (len(columns) + 1))
        self.execute(f"insert into facts values ({markers})", given)

    def export(self, out, formats=ROW_FORMATS, **options):
        options = {**self.rows(), "name": "rows", "csv_profile": "exact", **options}
        return outlade.export(out=out, formats=formats, **options).path

    def rows(self):
        return {"db": self.url, "query": self.query}

    def execute(self, sql, rows=None):
        with closing(self.connect()) as connection, closing(connection.cursor()) as cursor:
            cursor.execute(sql) if rows is None else cursor.executemany(sql, rows)
            connection.commit()

    def type_of(self, kind):
        match kind:
            case ("decimal", precision, scale):
                return f"decimal({precision}, {scale})"
            case ("array", item):
                return f"{self.types[item]}[]"
        return self.types[kind]

    def parameter(self, kind, cell):
        return base64.b64decode(cell) if kind == "binary" and cell is not None else cell

    def _quoted(self, name):
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote


COMMON_TYPES = {"text": "text", "integer": "bigint", "float": "double precision"}
COMMON_TYPES |= {kind: kind for kind in ("boolean", "date", "time", "json", "uuid")}


class Postgres(Origin):
    types = COMMON_TYPES | {
        "decimal": "numeric",
        "datetime": "timestamp",
        "timestamp": "timestamptz",
        "interval": "interval",
        "binary": "bytea",
    }

    def __init__(self, url):
        self.url = url

    def connect(self):
        return psycopg.connect(self.url)

    def parameter(self, kind, cell):
        if kind[0] == "array" and cell is not None:
            return [item if item is None else str(item) for item in json.loads(cell)]
        return super().parameter(kind, cell)


class Mysql(Origin):
    quote = "`"
    types = COMMON_TYPES | {
        "text": "mediumtext",
        "time": "time(6)",
        "datetime": "datetime(6)",
        "timestamp": "timestamp(6) null",
        "binary": "blob",
    }

    def __init__(self, server):
        self.server = server
        self.url = server.create_database()

    def connect(self):
        connection = self.server.connect(self.url)
        connection.query("set time_zone = '+00:00'")
        return connection

    def parameter(self, kind, cell):
        return (
            cell and cell.removesuffix("Z")
            if kind == "timestamp"
            else super().parameter(kind, cell)
        )


class Sqlite(Origin):
    marker = "?"
    types = COMMON_TYPES | {
        "datetime": "datetime",
        "timestamp": "timestamptz",
        "binary": "blob",
        "mixed": "",
    }

    def __init__(self, path):
        self.url = str(path)
        self.execute("pragma journal_mode = wal")

    def connect(self):
        connection = sqlite3.connect(self.url)
        connection.execute("pragma synchronous = off")
        return connection


ARROW_TYPES = {
    "text": pa.string(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "datetime": pa.timestamp("us"),
    "timestamp": pa.timestamp("us", "Asia/Tokyo"),
    "uuid": pa.uuid(),
    "json": pa.json_(),
    "binary": pa.binary(),
}


class Arrow(Origin):
    types = ARROW_TYPES

    def load(self, columns, rows):
        self.table = pa.table(
            {
                name: pa.array([self.parameter(kind, row[n]) for row in rows], self.type_of(kind))
                for n, (name, kind) in enumerate(columns.items())
            }
        )

    def rows(self):
        return {"data": self.table}

    def type_of(self, kind):
        match kind:
            case ("decimal", precision, scale):
                return pa.decimal128(precision, scale)
            case ("array", item):
                return pa.list_(self.types[item])
        return self.types[kind]

    def parameter(self, kind, cell):
        if cell is None or kind in ("text", "integer", "float", "json"):
            return cell
        if kind[0] == "array":
            return [self.parameter(kind[1], item) for item in json.loads(cell)]
        value = value_of(kind, cell)
        return value // value.resolution if kind == "timestamp" else value
