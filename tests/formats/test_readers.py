import io
import math

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings

from outlade.tables.readers import csv, jsonl, parquet
from outlade.tables.snapshot import write_snapshot
from outlade.tables.table import RenderOptions
from outlade.tables.writers.csv import write_csv
from outlade.tables.writers.jsonl import write_jsonl
from outlade.tables.writers.parquet import file as parquet_file
from outlade.tables.writers.parquet import write_parquet
from tests.formats.strategies import OPTIONS, tables
from tests.formats.support import Rendered, one_column, table_of

WRITERS = {"csv": write_csv, "jsonl": write_jsonl, "parquet": write_parquet}
every_format = pytest.mark.parametrize("form", WRITERS)


def read(form, data, columns, **options):
    file = io.BytesIO(data)
    if form == "csv":
        return write_snapshot(columns, csv.read_csv(file, columns, RenderOptions(**options)))
    reader = jsonl.read_jsonl if form == "jsonl" else parquet.read_parquet
    return write_snapshot(columns, reader(file, columns))


def values(snapshot):
    return repr([row for batch in snapshot.batches() for row in batch.to_pylist()])


def assert_comes_back(form, table, **options):
    data = Rendered(WRITERS[form], table, **options).data
    rebuilt = read(form, data, table.snapshot.columns, **options)
    assert values(rebuilt) == values(table.snapshot)
    assert rebuilt.digest == table.snapshot.digest


@settings(max_examples=200)
@given(tables(), OPTIONS)
@example(({"\ufeffa": "text"}, [("\ufeff",)]), {"csv_profile": "exact"})
def test_random_tables_come_back(drawn, options):
    for form in WRITERS:
        assert_comes_back(form, table_of(*drawn, batch_rows=3), **options)


@every_format
@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("decimal", ["1.5", "1.50", "100", "0", "0.000", None, "-0.010"]),
        ("decimal", ["NaN", "-Infinity", "1.0"]),
        ("float", [math.nan, -math.nan, math.inf, -0.0, 1e16, 2.0, None]),
        ("json", ["null", None, " null", "null\n", "null\t", '"null"', "-1", '\t{\r\n\t "a":1}']),
        ("json", ['{"a":"}\\\\","b":"\\",["}', '[{"a":[1,2]},{}]']),
        ("mixed", ["1", "2.5", "2,5", "n/a", "-8+1", "-1e+20", "", None, "null"]),
        ("text", ["=1", "'=1", "''=1", "'", "'a", "\ufeff", "\x00", "a\r", "\\", None, ""]),
        ("text", [None]),
        ("integer", [None, None, 1, None]),
        ("time", ["24:00:00", "00:00:00.000000001"]),
        ("time", ["10:00:00", "00:00:00.000000001"]),
        ("timestamp", ["2026-10-25T00:30:00Z", "2026-10-25T01:30:00.000000001Z"]),
        ("timestamp", ["0001-01-01T00:00:00Z", "1800-01-01T00:00:00Z", "9999-12-31T23:59:59.9Z"]),
        (("array", "decimal"), ['["1.5",null,"2.25"]', None, "[]", "[null]"]),
        (("array", "decimal"), ["[]", None]),
        (("array", "float"), ["[1,2.5,1e+16,-0]"]),
        (("array", "integer"), ["[[1],[2]]", "[1, 2]"]),
        (("array", "json"), ['[{"a": 1},null]']),
        ("uuid", []),
    ],
)
def test_what_a_format_could_lose_comes_back(form, kind, cells):
    table = one_column(kind, cells)
    assert_comes_back(form, table, decimal_comma=True, timezone="Europe/London")


@every_format
def test_rows_come_back_across_blocks(form, monkeypatch):
    monkeypatch.setattr(csv, "_BLOCK_BYTES", 7)
    monkeypatch.setattr(jsonl, "_BLOCK_BYTES", 7)
    monkeypatch.setattr(parquet_file, "_ROW_GROUP_BYTES", 100)
    rows = [("\ufeff" + '"\r\n' * number, f"1.{'0' * number}5", "[]") for number in range(20)]
    columns = {"a": "text", "b": "decimal", "c": ("array", "uuid")}
    assert_comes_back(form, table_of(columns, rows))


@pytest.mark.parametrize(
    ("form", "kind", "data"),
    [
        ("csv", "integer", b"other\r\n16\r\n"),
        ("csv", "integer", b"value\r\n0x10\r\n"),
        ("csv", "integer", b"value\r\n1,2\r\n"),
        ("csv", "integer", b""),
        ("csv", "text", b"value\r\n\xff\r\n"),
        ("jsonl", "integer", b'{"other":1}\n'),
        ("jsonl", "integer", b'{"value":"1"}\n'),
        ("jsonl", "integer", b'{"value":1,"value":2}\n'),
        ("jsonl", "integer", b'{"value":1}\n{"value":2'),
        ("jsonl", "float", b'{"value":NaN}\n'),
        ("jsonl", "decimal", b'{"value":1.50}\n'),
        ("jsonl", "text", b'{"value":"a" "b"}\n'),
        ("jsonl", "text", b'{"value":"\xff"}\n'),
        ("jsonl", "mixed", b'{"value":"1"}\n'),
        ("parquet", "integer", b"PAR1"),
    ],
)
def test_what_outlade_would_not_write_is_refused(form, kind, data):
    with pytest.raises(ValueError, match=r"\w"):
        read(form, data, one_column(kind, []).snapshot.columns)


def test_a_parquet_time_without_a_zone_is_not_taken_for_an_instant():
    file = io.BytesIO()
    pq.write_table(pa.table({"value": pa.array([0], pa.timestamp("us"))}), file)
    with pytest.raises(ValueError, match="'value' is not written as timestamp"):
        read("parquet", file.getvalue(), one_column("timestamp", []).snapshot.columns)


def test_recorded_scales_cannot_hide_a_digit():
    table = one_column("decimal", ["1.5", "2.25"])
    honest = pq.ParquetFile(Rendered(write_parquet, table).open())
    scales = {k: v for k, v in honest.metadata.metadata.items() if b"scales" in k}
    forged = pa.table({"value": pa.array(["1.59", "2.25"]).cast(pa.decimal128(38, 2))})
    file = io.BytesIO()
    pq.write_table(forged.replace_schema_metadata(scales), file)
    assert scales
    assert "1.59" in values(read("parquet", file.getvalue(), table.snapshot.columns))
