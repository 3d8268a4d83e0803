import math
from datetime import date, datetime, time
from decimal import Decimal
from uuid import UUID

import duckdb
import polars
import pyarrow.parquet as pq
import pytest

from outlade.tables.writers.parquet import write_parquet
from tests.formats.support import Rendered, one_column, table_of

AN_ID = "0f8fad5b-d9cb-469f-a165-70867728950e"


def in_duckdb(rendered, folder):
    """The type and the values of the only column."""
    relation = duckdb.read_parquet(str(rendered.save(folder)))
    return str(relation.types[0]), [row[0] for row in relation.fetchall()]


@pytest.mark.parametrize(
    ("kind", "stored", "sql_type", "value"),
    [
        ("integer", 7000000000000000013, "BIGINT", 7000000000000000013),
        ("float", -math.inf, "DOUBLE", -math.inf),
        ("boolean", False, "BOOLEAN", False),
        ("text", "", "VARCHAR", ""),
        (("decimal", 12, 2), "-8.25", "DECIMAL(12,2)", Decimal("-8.25")),
        (("decimal", 3, 2), "1234.50", "DECIMAL(38,2)", Decimal("1234.5")),
        (("decimal", 65, 2), "1.25", "DECIMAL(38,2)", Decimal("1.25")),
        ("decimal", "0." + "0" * 29 + "1", "DECIMAL(38,30)", Decimal("1e-30")),
        ("date", "1874-06-09", "DATE", date(1874, 6, 9)),
        ("time", "08:30:00.000001", "TIME", time(8, 30, 0, 1)),
        ("datetime", "0001-01-02T03:04:05", "TIMESTAMP", datetime.fromisoformat("00010102T030405")),
        ("uuid", AN_ID, "UUID", UUID(AN_ID)),
        ("binary", "AP8=", "BLOB", b"\x00\xff"),
        ("json", '{"a":\n 1.10}', "JSON", '{"a":\n 1.10}'),
        ("interval", "P1DT2H", "VARCHAR", "P1DT2H"),
        (("array", "integer"), "[1,null]", "BIGINT[]", [1, None]),
        (("array", "text"), '["a\\"b","仓"]', "VARCHAR[]", ['a"b', "仓"]),
        (("array", "decimal"), '["1.50"]', "DECIMAL(38,2)[]", [Decimal("1.5")]),
        (("array", "date"), '["2026-01-02"]', "DATE[]", [date(2026, 1, 2)]),
        (("array", "uuid"), f'[null,"{AN_ID}"]', "UUID[]", [None, UUID(AN_ID)]),
        (("array", "boolean"), "[]", "BOOLEAN[]", []),
    ],
)
def test_each_type_is_parquets_own(kind, stored, sql_type, value, tmp_path):
    rendered = Rendered(write_parquet, one_column(kind, [None, stored]))
    assert in_duckdb(rendered, tmp_path) == (sql_type, [None, value])
    assert len(polars.read_parquet(rendered.open())) == 2
    assert rendered.codes == []


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (("decimal", 12, 2), ["1.50", "NaN"]),
        ("decimal", ["1.50", "-0.00"]),
        ("decimal", ["1" * 20, "0." + "1" * 20]),
        ("date", ["2026-01-01", "infinity"]),
        ("date", ["2026-01-01", "-0043-03-15"]),
        ("timestamp", ["2026-01-01T00:00:00Z", "-infinity"]),
        ("timestamp", ["2026-01-01T00:00:00.000000001Z", "9000-01-01T00:00:00Z"]),
        ("time", ["10:00:00", "24:00:00"]),
        (("array", "integer"), ["[1]", "[[1],[2]]"]),
        (("array", "float"), ["[1.5]", '["NaN"]']),
    ],
)
def test_a_column_that_its_type_cannot_hold_is_text(kind, values, tmp_path):
    rendered = Rendered(write_parquet, one_column(kind, values, batch_rows=1))
    assert in_duckdb(rendered, tmp_path)[1] == values
    assert rendered.codes == ["parquet_column_as_text"]


def test_decimals_of_several_scales_stay_decimals(tmp_path):
    rendered = Rendered(write_parquet, one_column("decimal", ["1.5", "100", "0.250"]))
    assert in_duckdb(rendered, tmp_path) == ("DECIMAL(38,3)", [1.5, 100, 0.25])
    assert rendered.codes == ["parquet_decimals_padded"]


def test_instants_carry_the_zone_and_every_nanosecond():
    table = one_column("timestamp", ["2026-10-25T00:30:00Z", "2026-10-25T01:30:00.000000001Z"])
    read = polars.read_parquet(Rendered(write_parquet, table, timezone="Europe/London").open())
    assert read["value"].dtype == polars.Datetime("ns", "Europe/London")
    assert read["value"].dt.to_string("%T%.f%z").to_list() == [
        "01:30:00+0100",
        "01:30:00.000000001+0000",
    ]


def test_no_rows_give_the_schema_and_the_footer_names_the_snapshot():
    table = table_of({"amount": ("decimal", 12, 2), "due": "date"}, [], policy_version="2027-01")
    rendered = Rendered(write_parquet, table)
    schema = {"amount": polars.Decimal(12, 2), "due": polars.Date}
    assert polars.read_parquet(rendered.open()).schema == schema
    footer = polars.read_parquet_metadata(rendered.open())
    assert footer["outlade.digest"] == table.snapshot.digest
    assert (footer["outlade.snapshot_id"], footer["outlade.policy_version"]) == ("s-1", "2027-01")


def test_large_cells_make_small_row_groups():
    cells = [f"{number}" + "x" * 1_000_000 for number in range(40)]
    rendered = Rendered(write_parquet, one_column("text", cells))
    assert pq.read_metadata(rendered.open()).num_row_groups == 3
    assert polars.read_parquet(rendered.open())["value"].to_list() == cells
