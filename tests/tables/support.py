"""Small steps that the tests of capture and CSV share."""

import re
import sqlite3
from contextlib import closing

import psycopg

from outlade.pipeline.rows import open_rows

_FIELD = re.compile(r'(?:"((?:[^"]|"")*)"|([^",\r\n]*))(,|\r\n)')


class Database:
    """Runs statements on any of the three databases, each in its own connection."""

    def __init__(self, kind, url, connect):
        self.kind, self.url, self.connect = kind, url, connect

    def run(self, *statements):
        with closing(self.connect()) as connection, closing(connection.cursor()) as cursor:
            for statement in statements:
                cursor.execute(statement)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else None

    def insert(self, table, rows):
        marks = ", ".join(["?" if self.kind == "sqlite" else "%s"] * len(rows[0]))
        with closing(self.connect()) as connection, closing(connection.cursor()) as cursor:
            cursor.execute("begin")
            cursor.executemany(f"insert into {table} values ({marks})", rows)
            cursor.execute("commit")

    def capture(self, query, **options):
        return captured(db=self.url, query=query, **options)

    def rows(self, query, **params):
        return rows_of(self.capture(query, params=params))


def sqlite_database(path):
    database = Database("sqlite", str(path), lambda: sqlite3.connect(path, isolation_level=None))
    database.run("pragma journal_mode = wal")
    return database


def postgres_database(url):
    return Database("postgresql", url, lambda: psycopg.connect(url, autocommit=True))


def mysql_database(server):
    url = server.create_database()
    return Database("mysql", url, lambda: server.connect(url))


def captured(*datasets, **options):
    with open_rows(datasets, **options) as rows:
        return rows.capture(None).tables[0]


def rows_of(table):
    batches = table.snapshot.batches()
    return [row for b in batches for row in zip(*(c.to_pylist() for c in b.columns), strict=True)]


def types_of(table):
    return [str(column.type) for column in table.snapshot.columns]


def codes_of(holder):
    return [notice.code for notice in holder.notices]


def csv_cells(data):
    """RFC 4180 read strictly. Unlike the csv module, it tells null from the empty string."""
    text, rows, row, position = data.decode("utf-8"), [], [], 0
    while position < len(text):
        match = _FIELD.match(text, position)
        assert match, f"not CSV from position {position}"
        row.append(match[2] or None if match[1] is None else match[1].replace('""', '"'))
        if match[3] != ",":
            rows.append(tuple(row))
            row = []
        position = match.end()
    assert not row
    return rows
