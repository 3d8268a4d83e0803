"""Inputs that break exports, from every source into every format."""

import json
import re

import pyarrow as pa
import pytest

import outlade
from outlade.errors import LimitError, OutladeError
from tests.formats.readback import ROW_FORMATS, assert_holds, read_cells
from tests.formats.support import calamine_sheets
from tests.support.pdf import poppler_pages

EVERY_FORMAT = (*ROW_FORMATS, "pdf")
DATABASES = ["postgres", "mysql", "sqlite"]


def sources(*names):
    return pytest.mark.parametrize("origin", names or [*DATABASES, "arrow"], indirect=True)


@pytest.fixture
def exported(origin, tmp_path):
    """Loads rows, exports them in every format, and checks every value in the row formats."""

    def run(columns, rows, zone="UTC"):
        origin.load(columns, rows)
        package = origin.export(tmp_path / "out", EVERY_FORMAT, timezone=zone)
        assert_holds(package, columns, rows, zone=zone)
        outlade.verify(package, deep=True).require()
        return package

    return run


def printed(package, name="rows"):
    return "".join(poppler_pages(package / f"{name}.pdf"))


def assert_printed(package, *values):
    """Whatever the report's wrapping and its thousands separators."""
    text = re.sub(r"[\s,]", "", printed(package))
    assert [value for value in values if value not in text] == []


def first_column(path):
    return [row[0] for row in read_cells(path)[1]]


@sources(*DATABASES)
def test_a_write_during_the_export_shows_in_no_dataset_and_ties_keep_one_order(origin, tmp_path):
    columns = {"id": "text", "state": "text"}
    origin.load(columns, [(f"id-{number:03}", "old") for number in range(120)])
    query = "select id, state from facts order by state"
    config = tmp_path / "outlade.toml"
    config.write_text(f"""
        sources.app.url = {json.dumps(origin.url)}
        datasets.first = {{ source = "app", shared = true, query = "{query}" }}
        datasets.second = {{ source = "app", shared = true, query = "{query}" }}
    """)
    writes = []

    def write_once_rows_arrive(stage, done, total):
        if stage == "capture" and done and not writes:
            origin.execute("update facts set state = 'new' where place < 60")
            writes.append(done)

    package = tmp_path / "out"
    options = {"config": config, "formats": EVERY_FORMAT, "progress": write_once_rows_arrive}
    outlade.export("first", "second", out=package, **options)
    assert writes[0] <= 120
    for name in ("first", "second"):
        rows = calamine_sheets(package / "export.xlsx")[name][1:]
        assert sorted(rows) == [[f"id-{number:03}", "old"] for number in range(120)]
        for format in ("csv", "parquet", "jsonl"):
            assert list(map(list, read_cells(package / f"{name}.{format}")[1])) == rows
        assert re.findall(r"id-\d+", printed(package, name)) == [row[0] for row in rows]


@sources()
def test_only_csv_guards_text_and_no_format_guards_a_number(exported, origin, tmp_path):
    columns, texts = {"note": "text", "amount": ("decimal", 12, 2)}, ["-8+1", "=2*3", "＝2*3"]
    assert_printed(exported(columns, [(text, "-8.25") for text in texts]), "-8.25", *texts)
    package = origin.export(tmp_path / "guarded", csv_profile="spreadsheet")
    assert read_cells(package / "rows.csv")[1] == [(f"'{text}", "-8.25") for text in texts]
    assert read_cells(package / "rows.xlsx")[1] == [[text, -8.25] for text in texts]


@sources()
def test_long_integers_keep_every_digit(exported):
    numbers = [7, 1000000000000001, 7000000000000000013]
    package = exported({"n": "integer"}, [(number,) for number in numbers])
    assert first_column(package / "rows.xlsx") == list(map(str, numbers))
    assert_printed(package, *map(str, numbers))


@sources("postgres", "mysql", "arrow")
def test_thirty_decimals_keep_every_digit(exported):
    number = "1.234567890123456789012345678901"
    package = exported({"n": ("decimal", 38, 30)}, [(number,)])
    assert first_column(package / "rows.xlsx") == [number]
    assert_printed(package, number)


@sources()
def test_a_control_character_and_what_looks_like_its_escape(exported):
    package = exported({"note": "text"}, [("left\x1fright",), ("_x0041_",)])
    assert_printed(package, "left", "right", "_x0041_")


@sources()
def test_two_instants_that_one_clock_shows_alike(exported):
    rows = [("2026-10-25T00:30:00Z",), ("2026-10-25T01:30:00Z",)]
    package = exported({"at": "timestamp"}, rows, "Europe/London")
    shown = ["2026-10-25T01:30:00+01:00", "2026-10-25T01:30:00+00:00"]
    for format in ("csv", "xlsx", "jsonl"):
        assert first_column(package / f"rows.{format}") == shown
    assert str(first_column(package / "rows.parquet")[0].tzinfo) == "Europe/London"
    assert_printed(package, "Europe/London", "+01:00", "+00:00")


@sources()
def test_days_before_excels_calendar(exported):
    days = ["1874-06-09", "1900-02-28", "1900-03-01"]
    assert_printed(exported({"day": "date"}, [(day,) for day in days]), *days)


@sources("postgres")
def test_infinity_and_nan(exported):
    rows = [("infinity", "NaN"), ("1900-03-01", "1.50")]
    assert_printed(exported({"day": "date", "amount": "decimal"}, rows), "infinity", "NaN")


@sources()
def test_a_cell_too_long_for_excel_fails_the_export_and_fits_the_rest(origin, tmp_path):
    cells = ["short", "x" * 32_768]
    origin.load({"note": "text"}, [(cell,) for cell in cells])
    with pytest.raises(LimitError, match=r"Row 2, column 'note'.* CSV"):
        origin.export(tmp_path / "out")
    assert not (tmp_path / "out").exists()
    package = origin.export(tmp_path / "out", "csv,parquet,jsonl")
    for format in ("csv", "parquet", "jsonl"):
        assert first_column(package / f"rows.{format}") == cells


@sources()
def test_seventy_thousand_urls(origin, tmp_path):
    urls = [f"https://example.test/{number}" for number in range(70_000)]
    origin.load({"url": "text"}, [(url,) for url in urls])
    package = origin.export(tmp_path / "out")
    assert calamine_sheets(package / "rows.xlsx") == {"rows": [["url"], *([url] for url in urls)]}
    for format in ("csv", "parquet", "jsonl"):
        assert first_column(package / f"rows.{format}") == urls


@sources()
@pytest.mark.parametrize(
    "cells", [[None, "", "a", None], [None], []], ids=["beside", "only", "none"]
)
def test_null_the_empty_string_and_no_rows(exported, cells):
    package = exported({"note": "text"}, [(cell,) for cell in cells])
    files = json.loads((package / "manifest.json").read_bytes())["predicate"]["files"]
    assert [file["rows"] for file in files if "rows" in file] == [len(cells)] * len(EVERY_FORMAT)


@sources("sqlite")
def test_a_column_of_numbers_and_words(origin, tmp_path):
    origin.load({"value": "mixed"}, [(1,), (2.5,), ("n/a",)])
    package = origin.export(tmp_path / "out", EVERY_FORMAT)
    for format in ("xlsx", "jsonl"):
        assert first_column(package / f"rows.{format}") == [1, 2.5, "n/a"]
    for format in ("csv", "parquet"):
        assert first_column(package / f"rows.{format}") == ["1", "2.5", "n/a"]
    assert_printed(package, "12.5n/a")
    outlade.verify(package, deep=True).require()


@pytest.mark.parametrize(
    ("origin", "fails_on_four"),
    [
        ("postgres", "1 / (id - 4)"),
        ("mysql", "exp(if(id = 4, 1000, 0))"),
        ("sqlite", "abs(-9223372036854775807 - (id = 4))"),
    ],
    indirect=["origin"],
)
def test_a_query_that_fails_after_three_rows_leaves_nothing(origin, fails_on_four, tmp_path):
    origin.load({"id": "integer"}, [(number,) for number in range(1, 6)])
    query = f"select id, {fails_on_four} as x from facts"
    with pytest.raises(OutladeError, match=r"division by zero|out of range|overflow"):
        origin.export(tmp_path / "packages" / "out", EVERY_FORMAT, query=query)
    assert list((tmp_path / "packages").iterdir()) == []


def test_a_stream_that_fails_after_three_rows_leaves_nothing(tmp_path):
    batch = pa.record_batch({"id": [1, 2, 3]})

    def batches():
        yield batch
        raise OSError("the feed is gone")

    stream = pa.RecordBatchReader.from_batches(batch.schema, batches())
    with pytest.raises(OutladeError, match="the feed is gone"):
        outlade.export(data=stream, formats=EVERY_FORMAT, out=tmp_path / "out")
    assert list(tmp_path.iterdir()) == []
