import csv
import re
import zipfile
from datetime import date, datetime, time

import openpyxl
import pyarrow as pa
import pytest

from outlade.errors import LimitError
from outlade.tables.snapshot import write_snapshot
from outlade.tables.table import Table
from outlade.tables.writers.xlsx import archive, workbook, write_xlsx
from tests.formats.support import Rendered, calamine_sheets, column_of, one_column, table_of
from tests.support.tools import run_tool

HARD_TEXT = [
    "=2*3",
    "＝2*3",
    "-8+1",
    "0042",
    "left\x1fright",
    "_x0041_",
    "_x0041_x0042_",
    "_x0041\x01",
    "_x41_",
    " both sides ",
    "two\nlines",
    "a\tb",
    "<b>&amp;</b>]]>",
    "https://example.test/a?b=1&c=2",
    "仓库 مخزن গুদাম 📦",
]
TYPED = {
    "id": "integer",
    "amount": ("decimal", 12, 2),
    "ratio": "float",
    "paid": "boolean",
    "due": "date",
    "opens": "time",
    "seen": "datetime",
    "signed": "timestamp",
}
TYPED_ROW = (
    123456789012345,
    "-8.20",
    0.25,
    True,
    "1900-03-01",
    "08:30:00",
    "2026-02-03T04:05:06.789",
    "2026-07-01T23:30:00Z",
)


def wall_clock(text):
    return datetime.fromisoformat(text)


def values_of(rendered):
    (rows,) = calamine_sheets(rendered.open()).values()
    return [row[0] for row in rows[1:]]


def test_cells_are_typed():
    rendered = Rendered(write_xlsx, table_of(TYPED, [TYPED_ROW]))
    assert calamine_sheets(rendered.open())["rows"] == [
        list(TYPED),
        [
            *(123456789012345, -8.2, 0.25, True, date(1900, 3, 1), time(8, 30)),
            *(wall_clock("2026-02-03T04:05:06.789"), wall_clock("2026-07-01T23:30")),
        ],
    ]
    assert rendered.codes == []


def test_the_header_is_bold_frozen_and_filters_and_widths_fit():
    table = table_of({"n": "integer", "note": "text", "long": "text"}, [(1, "x" * 30, "y" * 900)])
    sheet = openpyxl.load_workbook(Rendered(write_xlsx, table).open()).active
    assert [cell.font.b for cell in sheet[1]] == [True] * 3
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", "A1:C2")
    assert [sheet.column_dimensions[letter].width for letter in "ABC"] == [10, 32, 62]


def test_text_comes_back_and_is_never_a_formula_or_link():
    text = [*HARD_TEXT, "a\r\nb", "\x00"]
    rendered = Rendered(write_xlsx, one_column("text", text))
    assert values_of(rendered) == text
    cells = [row[0] for row in openpyxl.load_workbook(rendered.open()).active]
    assert {(cell.data_type, cell.hyperlink, cell.number_format) for cell in cells} == {
        ("s", None, "@")
    }


def test_libreoffice_shows_every_value(tmp_path):
    names = ["_x0041_ <&>", "=1+1"]
    tables = [
        table_of(TYPED, [TYPED_ROW], name="typed"),
        one_column("text", [*HARD_TEXT, "\ufffe\uffff"], name="text"),
        table_of(dict.fromkeys(names, "integer"), [(7000000000000000013, None)], name="it's"),
    ]
    Rendered(write_xlsx, *tables, name="book", timezone="Europe/London").save(tmp_path)
    every_sheet_as_shown = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,,,true,,,-1"
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert = ("--headless", "--convert-to", every_sheet_as_shown, "--outdir", tmp_path)
    run_tool("soffice", profile, *convert, *tmp_path.glob("*.xlsx"))

    def shown(name):
        with (tmp_path / f"{name}.csv").open(encoding="utf-8", newline="") as file:
            return list(csv.reader(file))

    assert shown("book-typed")[1] == [
        *("123456789012345", "-8.20", "0.25", "TRUE", "1900-03-01", "08:30:00"),
        *("2026-02-03 04:05:06.789", "2026-07-02 00:30:00 Europe/London"),
    ]
    assert [row[0] for row in shown("book-text")[1:]] == [*HARD_TEXT, "\ufffe\uffff"]
    assert shown("book-it's") == [names, ["7000000000000000013", ""]]


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("integer", [7, 1000000000000001, 7000000000000000013]),
        ("integer", [7, -(2**63)]),
        ("decimal", ["1.5", "0." + "0" * 29 + "1"]),
        ("decimal", ["1.5", "1234567890123.456"]),
        ("decimal", ["1.5", "1" + "0" * 400]),
        ("time", ["08:30:00", "08:30:00.0001"]),
        ("timestamp", ["2026-01-01T00:00:00Z", "2026-01-01T00:00:00.123456Z"]),
    ],
)
def test_one_value_that_excel_would_round_makes_its_column_text(kind, values):
    rendered = Rendered(write_xlsx, one_column(kind, values, batch_rows=1))
    assert values_of(rendered) == [str(value) for value in values]
    assert rendered.codes == ["xlsx_column_as_text"]
    assert "round it in the query" in rendered.written.notices[0].message


def test_zeros_that_pad_a_decimal_leave_it_a_number():
    rendered = Rendered(write_xlsx, one_column(("decimal", 38, 18), ["1200.5" + "0" * 17]))
    assert values_of(rendered) == [1200.5]


@pytest.mark.parametrize(
    ("kind", "held", "value", "lacking"),
    [
        ("date", "9999-12-31", date(9999, 12, 31), ["1874-06-09", "1900-02-28", "+12000-01-01"]),
        ("date", "1900-03-01", date(1900, 3, 1), ["infinity", "-infinity", "-0043-03-15"]),
        ("datetime", "2026-01-01T10:00:00", wall_clock("2026-01-01T10:00"), ["infinity"]),
        ("time", "23:59:59.999", time(23, 59, 59, 999000), ["24:00:00"]),
        ("decimal", "-8.25", -8.25, ["NaN", "Infinity", "-Infinity"]),
        ("mixed", "2.5", 2.5, ["12345678901234567", "1.50", "1e3"]),
    ],
)
def test_a_value_that_excel_lacks_is_a_text_cell(kind, held, value, lacking):
    rendered = Rendered(write_xlsx, one_column(kind, [held, *lacking]))
    assert values_of(rendered) == [value, *lacking]
    (notice,) = rendered.written.notices
    assert notice.code == "xlsx_cells_as_text"
    assert f"has {len(lacking)} cell" in notice.message


def test_floats_keep_every_bit():
    values = [0.1 + 0.2, 1e300, -1e-300, float("nan"), float("-inf"), 5e-324]
    rendered = Rendered(write_xlsx, one_column("float", values))
    assert values_of(rendered) == [*values[:3], "NaN", "-Infinity", "5e-324"]


def test_a_mixed_column_keeps_numbers_and_words():
    rendered = Rendered(write_xlsx, one_column("mixed", ["1", "2.5", "n/a", "007"]))
    assert values_of(rendered) == [1, 2.5, "n/a", "007"]
    assert rendered.codes == []


def test_instants_in_a_repeated_hour_keep_their_offsets():
    clocks = ["24T23:59:59", "25T00:00:00", "25T00:30:00", "25T01:30:00", "25T02:00:00"]
    table = one_column("timestamp", [f"2026-10-{clock}Z" for clock in clocks])
    assert values_of(Rendered(write_xlsx, table, timezone="Europe/London")) == [
        wall_clock("2026-10-25T00:59:59"),
        "2026-10-25T01:00:00+01:00",
        "2026-10-25T01:30:00+01:00",
        "2026-10-25T01:30:00+00:00",
        wall_clock("2026-10-25T02:00"),
    ]


def test_a_zone_cannot_push_an_instant_out_of_excels_calendar():
    table = one_column("timestamp", ["1900-03-01T01:00:00Z", "9999-12-31T23:59:59Z"])
    assert values_of(Rendered(write_xlsx, table, timezone="America/New_York")) == [
        "1900-02-28T20:00:00-05:00",
        "9999-12-31T23:59:59Z",
    ]


def test_null_is_no_cell_and_the_empty_string_is_one():
    table = table_of({"a": "text", "b": "text"}, [(None, ""), ("", None), (None, None)])
    rendered = Rendered(write_xlsx, table)
    rows = list(openpyxl.load_workbook(rendered.open()).active.values)
    assert rows == [("a", "b"), (None, ""), ("", None), (None, None)]
    xml = zipfile.ZipFile(rendered.open()).read("xl/worksheets/sheet1.xml").decode()
    assert re.findall(r'<c r="(\w+)"', xml) == ["A1", "B1", "B2", "A3", "A4"]


def test_no_rows_give_a_header():
    rendered = Rendered(write_xlsx, table_of(TYPED, []))
    assert calamine_sheets(rendered.open()) == {"rows": [list(TYPED)]}
    assert rendered.record.details["datasets"] == {"rows": 0}


@pytest.mark.parametrize("cell", ["x" * 32_768, "📦" * 16_384], ids=["letters", "emoji"])
def test_a_cell_past_the_limit_is_refused_by_row_and_column(cell):
    with pytest.raises(LimitError, match=r"Row 3, column 'value', .* 32,768 .* CSV") as raised:
        Rendered(write_xlsx, one_column("text", ["a", None, cell], batch_rows=2))
    assert raised.value.code == "xlsx_cell_too_long"


def test_a_cell_at_the_limit_is_whole():
    cells = ["x" * 32_767, "仓" * 32_767, "\x01" * 32_767]
    assert values_of(Rendered(write_xlsx, one_column("text", cells))) == cells


def test_too_many_columns_are_refused():
    table = table_of({f"c{number}": "boolean" for number in range(16_385)}, [])
    with pytest.raises(LimitError, match="16,385 columns"):
        Rendered(write_xlsx, table)


def test_columns_past_z_land_in_their_places():
    row = tuple(None if number % 7 == 3 else number for number in range(710))
    rendered = Rendered(write_xlsx, table_of({f"c{n}": "integer" for n in range(710)}, [row]))
    assert list(openpyxl.load_workbook(rendered.open()).active.values)[1] == row


def test_seventy_thousand_urls_stay_text():
    urls = [f"https://example.test/{number}" for number in range(70_000)]
    assert values_of(Rendered(write_xlsx, one_column("text", urls))) == urls


def test_rows_past_the_limit_go_on_under_another_header():
    batch = pa.record_batch({"id": pa.arange(0, 1_100_000)})
    table = Table("big", write_snapshot((column_of("id", "integer"),), [batch]))
    rendered = Rendered(write_xlsx, table)
    sheets = calamine_sheets(rendered.open())
    assert {name: (rows[0], len(rows)) for name, rows in sheets.items()} == {
        "big": (["id"], 1_048_576),
        "big (2)": (["id"], 51_426),
    }
    assert [row[0] for rows in sheets.values() for row in rows[1:]] == list(range(1_100_000))
    assert rendered.record.details["rows"] == 1_100_000
    assert rendered.codes == ["xlsx_sheet_continued"]


def test_a_full_sheet_is_followed_by_no_empty_one(monkeypatch):
    monkeypatch.setattr(workbook, "SHEET_ROWS", 2)
    rendered = Rendered(write_xlsx, one_column("integer", [1, 2, 3, 4]))
    assert calamine_sheets(rendered.open()) == {
        "rows": [["value"], [1], [2]],
        "rows (2)": [["value"], [3], [4]],
    }


def test_each_table_has_a_sheet_with_a_name_that_excel_allows():
    names = ["'q[1]'", "History", "x" * 31 + "a", "X" * 31 + "b", "📦" * 20]
    tables = [one_column("integer", [number], name=name) for number, name in enumerate(names)]
    rendered = Rendered(write_xlsx, *tables, name="books")
    allowed = ["_q_1__", "History (2)", "x" * 31, "X" * 27 + " (2)", "📦" * 15]
    assert rendered.record.name == "books.xlsx"
    assert calamine_sheets(rendered.open()) == {
        name: [["value"], [number]] for number, name in enumerate(allowed)
    }
    assert rendered.codes == ["xlsx_sheet_renamed"] * 5


def test_the_properties_name_the_snapshot():
    table = one_column("integer", [1], title='Q1 <"all">', policy_version="2027-01")
    book = openpyxl.load_workbook(Rendered(write_xlsx, table).open())
    properties = {entry.name: entry.value for entry in book.custom_doc_props}
    assert book.properties.title == 'Q1 <"all">'
    assert properties["outlade.1.digest"] == table.snapshot.digest
    assert properties["outlade.1.snapshot_id"] == "s-1"
    assert properties["outlade.1.policy_version"] == "2027-01"


def test_zip64_is_used_only_when_it_is_needed(monkeypatch):
    table = one_column("integer", range(100))
    assert {
        m.extract_version for m in zipfile.ZipFile(Rendered(write_xlsx, table).open()).infolist()
    } == {20}
    monkeypatch.setattr(archive, "ZIP32_LIMIT", 2500)
    rendered = Rendered(write_xlsx, table)
    with zipfile.ZipFile(rendered.open()) as opened:
        assert opened.testzip() is None
        assert opened.getinfo("xl/worksheets/sheet1.xml").extract_version == 45
    assert b"PK\x06\x06" in rendered.data
    assert values_of(rendered) == list(range(100))
