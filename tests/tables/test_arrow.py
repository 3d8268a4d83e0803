import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pandas
import polars
import pyarrow as pa
import pytest

import outlade
from tests.support.refusals import refused
from tests.tables.support import captured, codes_of, rows_of, types_of

MOMENT = datetime(2026, 10, 25, 0, 30, 0, 250000, UTC)
WIDE = "1" * 40 + "." + "2" * 30


@pytest.mark.parametrize(
    ("kind", "value", "ours", "expected"),
    [
        (pa.int8(), -5, "integer", -5),
        (pa.uint64(), 2**64 - 1, "decimal", str(2**64 - 1)),
        (pa.float32(), 0.1, "float", 0.1),
        (pa.decimal128(20, 8), Decimal(0), "decimal", "0.00000000"),
        (pa.decimal256(70, 30), Decimal(WIDE), "decimal", WIDE),
        (pa.decimal32(5, 2), Decimal("-0.05"), "decimal", "-0.05"),
        (pa.decimal128(5, -2), Decimal("12e2"), "decimal", "1200"),
        (pa.string_view(), "longer than twelve bytes", "text", "longer than twelve bytes"),
        (pa.dictionary(pa.int8(), pa.string()), "a", "text", "a"),
        (pa.null(), None, "text", None),
        (pa.large_binary(), b"\xff", "binary", "/w=="),
        (pa.date64(), date(1874, 6, 9), "date", "1874-06-09"),
        (pa.date32(), -735_160, "date", "-000043-03-15"),
        (pa.time64("ns"), time(1, 2, 3, 500000), "time", "01:02:03.5"),
        (pa.timestamp("ns", "Asia/Tokyo"), MOMENT, "timestamp", "2026-10-25T00:30:00.25Z"),
        (pa.timestamp("ns"), 1, "datetime", "1970-01-01T00:00:00.000000001"),
        (pa.timestamp("ms", "UTC"), 253402300800500, "timestamp", "+010000-01-01T00:00:00.5Z"),
        (pa.duration("ms"), -timedelta(minutes=90, seconds=0.5), "interval", "PT-1H-30M-0.5S"),
        (pa.month_day_nano_interval(), (14, 1, 0), "interval", "P1Y2M1D"),
        (pa.uuid(), uuid.UUID(int=1).bytes, "uuid", str(uuid.UUID(int=1))),
        (pa.json_(), '{"a": 1}', "json", '{"a": 1}'),
        (
            pa.list_(pa.list_(pa.float64())),
            [[float("nan"), None], []],
            "array",
            '[["NaN",null],[]]',
        ),
        (pa.list_(pa.decimal128(4, 2), 1), [Decimal("1.5")], "array", '["1.50"]'),
        (
            pa.struct({"é": pa.string(), "b": pa.bool_()}),
            ('"', None),
            "json",
            '{"é":"\\"","b":null}',
        ),
        (pa.map_(pa.int8(), pa.date32()), [(1, date(2026, 1, 1))], "json", '{"1":"2026-01-01"}'),
    ],
    ids=str,
)
def test_each_type(kind, value, ours, expected):
    sliced = pa.table({"c": pa.array([value, None, value, None], kind)}).slice(1)
    table = captured(data=sliced)
    assert (types_of(table), rows_of(table)) == ([ours], [(None,), (expected,), (None,)])


def test_frames_and_results_give_one_snapshot(tmp_path):
    columns = {"id": [1, 2], "word": ["a", None], "at": [MOMENT, MOMENT]}
    arrow = pa.table(columns)
    with duckdb.connect() as connection:
        streams = [
            pandas.DataFrame(columns),
            polars.DataFrame(columns),
            connection.from_arrow(arrow),
        ]
        digests = {captured(data=stream).snapshot.digest for stream in streams}
    result = outlade.export(data=arrow.to_reader(1), out=tmp_path / "out", name="words")
    assert digests == {result.manifest["predicate"]["datasets"][0]["digest"]}
    assert (result.path / "words.csv").read_text("utf-8-sig").splitlines() == [
        "id,word,at",
        "1,a,2026-10-25T00:30:00.25Z",
        "2,,2026-10-25T00:30:00.25Z",
    ]


def test_duckdbs_infinity():
    with duckdb.connect() as connection:
        result = connection.sql("select 'infinity'::date a, '-infinity'::timestamp b")
        assert rows_of(captured(data=result)) == [("infinity", "-infinity")]


def test_only_a_named_index_is_a_column():
    frame = pandas.DataFrame({"n": [5, 6, 7, 8]}).iloc[[0, 1, 3]]
    table = captured(data=frame)
    assert (rows_of(table), codes_of(table.snapshot)) == ([(5,), (6,), (8,)], ["index_left_out"])
    assert rows_of(captured(data=frame.rename_axis("row")))[-1] == (3, 8)
    stepped = pandas.DataFrame({"n": [5, 6]}).rename_axis("row")
    assert rows_of(captured(data=stepped)) == [(0, 5), (1, 6)]


def test_empty_and_repeated_names():
    table = captured(data=pa.table([[1], [2], [3], [4]], names=["a", "", "a", "a_2"]))
    assert [column.name for column in table.snapshot.columns] == ["a", "column_2", "a_3", "a_2"]


def test_a_stream_that_fails_publishes_nothing(tmp_path):
    def batches():
        yield pa.record_batch({"n": [1, 2, 3]})
        raise RuntimeError("gone")

    reader = pa.RecordBatchReader.from_batches(pa.schema({"n": pa.int64()}), batches())
    with refused("bad_data", "gone"):
        outlade.export(data=reader, out=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_what_cannot_be_exported_is_named():
    with refused("bad_data", "list"):
        captured(data=[{"n": 1}])
    with refused("unsupported_type", "numbers and text"):
        captured(data=pandas.DataFrame({"n": [1, "n/a"]}))
    with refused("bad_data", "JSON"):
        captured(data=pa.table({"j": pa.array(["{"], pa.json_())}))
    with refused("unsupported_type", "'month'"):
        captured(
            data=pandas.DataFrame({"month": pandas.period_range("2026-01", periods=1, freq="M")})
        )


def test_a_frames_labels_are_kept():
    frame = pandas.DataFrame({"r": ["n", "s"], "v": [1, 2]})

    def columns(data):
        table = captured(data=data)
        return [column.name for column in table.snapshot.columns], rows_of(table)[0]

    assert columns(frame.describe()) == (["index", "v"], ("count", 2.0))
    assert columns(frame.groupby("r").agg(["sum"])) == (["r", "v sum"], ("n", 1))
    assert columns(frame.set_index("r", drop=False)) == (["r", "v"], ("n", 1))
    assert columns(frame.set_index(frame.r.str.upper())) == (["r", "r_2", "v"], ("N", "n", 1))


@pytest.mark.parametrize(
    "cells",
    [
        [date(2020, 1, 1), datetime.fromisoformat("2020-01-01T05:06")],
        [datetime.fromisoformat(f"2020-01-01T05:00{zone}") for zone in ("", "+02:00")],
        ["é", b"x"],
        [2.5, True],
    ],
)
def test_values_that_arrow_would_make_alike_are_refused(cells):
    with refused("unsupported_type", "mixes"):
        captured(data=pandas.DataFrame({"m": pandas.Series([*cells, None], dtype=object)}))


@pytest.mark.parametrize("value", ["'12:00:00+02'::timetz", "'101'::bit"])
def test_what_duckdb_would_change_is_refused(value):
    with duckdb.connect() as connection, refused("unsupported_type", "DuckDB"):
        captured(data=connection.sql(f"select {value} as v"))
