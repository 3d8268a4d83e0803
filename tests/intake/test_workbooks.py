import shutil
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pytest
import xlsxwriter
from openpyxl.utils.datetime import CALENDAR_MAC_1904

import outlade
from outlade.intake import limits
from tests.intake.support import (
    edit_part,
    faults,
    notice_codes,
    read,
    refusal,
    schema_of,
    skipped,
    values,
    workbook_file,
)
from tests.support.tools import run_tool

TABLE = [["id", "name"], [1, "Ann"], [2, "Bob"]]
READ = [["1", "Ann"], ["2", "Bob"]]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """One workbook as LibreOffice saves it in each format, with its formulas calculated."""
    folder = tmp_path_factory.mktemp("office")
    source = workbook_file(
        folder,
        [
            [None, "Stock on 5 January"],
            [],
            [None, "code", "price", "day", "seen", "share"],
            [None, "0042", 1.234, date(2025, 8, 2), datetime.fromisoformat("2025-08-02"), "=1/4"],
            [None, "Köln", 1e10, None, datetime.fromisoformat("2025-08-02T09:30:15"), "=1/0"],
            [None, "Total", "=SUM(C4:C5)"],
        ],
    )
    spans = [timedelta(hours=hours) for hours in (30, 0, 1.5, -2)]
    times = [["span", "at"], *([span, time(0)] for span in spans * 20)]
    (folder / "times").mkdir()
    timed = workbook_file(folder / "times", times).rename(folder / "times.xlsx")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    for kind in ("xls", "ods"):
        arguments = ["--headless", "--convert-to", kind, "--outdir", folder / "out", source, timed]
        run_tool("soffice", profile, *arguments)
    return folder / "out"


@pytest.mark.parametrize("kind", ["xls", "ods"])
def test_other_formats_give_the_same_rows_under_any_name(saved, tmp_path, kind):
    path = shutil.copy(saved / f"in.{kind}", tmp_path / "upload.xlsx")
    table = read(path)
    assert values(table) == [
        ["0042", "1.234", "2025-08-02", "2025-08-02T00:00:00", "0.25"],
        ["Köln", "10000000000", None, "2025-08-02T09:30:15", "#DIV/0!"],
    ]
    assert skipped(table) == [(1, 2, "title"), (6, 6, "totals")]
    table = read(path, schema_of(price="number", share="string"))
    assert (values(table), faults(table)) == (
        [[Decimal("1.234"), "0.25"]],
        [(5, "share", "error_cell")],
    )


@pytest.mark.parametrize("name", ["times.xlsx", "out/times.xls", "out/times.ods"])
def test_a_duration_is_no_time_of_day_in_any_format(saved, name):
    spans = ["PT30H0M0S", "PT0H0M0S", "PT1H30M0S", "-PT2H0M0S"]
    assert values(read(saved.parent / name)) == [[span, "00:00:00"] for span in spans * 20]


def test_an_ods_cell_is_neither_emptied_nor_rounded(saved, tmp_path):
    path = shutil.copy(saved / "in.ods", tmp_path / "in.ods")
    edit_part(path, 'value="1.234"', 'value="7000000000000000013"', "content.xml")
    assert read(path, totals="skip").rows[0]["price"] == "7000000000000000013"
    result = ' office:value-type="float" office:value="0.25" calcext:value-type="float">'
    edit_part(path, f"{result}<text:p>0.25</text:p>", ">", "content.xml")
    assert faults(read(path, totals="skip")) == [(4, "share", "formula_without_result")]


def test_values_come_out_in_their_plain_forms(tmp_path):
    moment = datetime.fromisoformat("2025-01-02T03:04:05.250")
    cells = [42, -0.5, 1e-7, 1.5e14, True, date(2025, 1, 2), moment, time(9, 30), timedelta(1.25)]
    texts = "42 -0.5 0.0000001 150000000000000 true 2025-01-02 2025-01-02T03:04:05.25 09:30:00"
    # Columns of one type, further down, take another way than those under the header.
    table = read(workbook_file(tmp_path, [list("abcdefghi"), *[cells] * 70]))
    assert values(table) == [[*texts.split(), "PT30H0M0S"]] * 70


def test_a_wrong_declared_size_and_the_1904_calendar(tmp_path):
    rows = [["id", "day"], [1, date(2025, 8, 23)], [2, date(1950, 1, 1)]]
    path = workbook_file(tmp_path, rows, epoch=CALENDAR_MAC_1904)
    edit_part(path, '<dimension ref="A1:B3"', '<dimension ref="A1:A1"')
    assert values(read(path)) == [["1", "2025-08-23"], ["2", "1950-01-01"]]


def test_a_formula_with_no_result_is_not_an_empty_cell(tmp_path):
    path = workbook_file(tmp_path, [["id", "double"], [1, "=A2*2"], [2, 4], ["=A3+1", "=A4*2"]])
    table = read(path)
    assert values(table) == [["2", "4"]]
    assert [(p.row, p.value) for p in table.report.problems] == [
        (2, "=A2*2"),
        (4, "=A3+1"),
        (4, "=A4*2"),
    ]


def test_a_placeholder_is_not_a_formulas_result(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["id", "double"], [1, "=A2*2"], [2], [3, 0]]):
            sheet.write_row(number, 0, row)
        sheet.write_formula("B3", "=A3*2", value=4)
    table = read(tmp_path / "in.xlsx")
    assert values(table) == [["2", "4"], ["3", "0"]]
    assert faults(table) == [(2, "double", "formula_without_result")]


def test_long_numbers_keep_their_stored_digits_or_are_called_out(tmp_path):
    path = workbook_file(tmp_path, [["id"], [111], [222], [333]])
    edit_part(path, ">111<", ">7000000000000000013<")
    edit_part(path, ">222<", ">4111111111111110<")
    edit_part(path, ">333<", ">1234.5599999999999<")
    assert values(read(path)) == [["7000000000000000013"], ["4111111111111110"], ["1234.56"]]
    assert "long_number" in notice_codes(read(path))
    assert faults(read(path, schema_of(id="string"))) == [(3, "id", "long_number")]


def test_a_date_before_1900_is_not_read_as_midnight(tmp_path):
    path = workbook_file(tmp_path, [["born", "wakes"], [date(1874, 6, 9), time(7)]])
    assert faults(read(path)) == [(2, "born", "date_before_1900")]


def test_a_stored_number_says_nothing_of_the_text_beside_it(tmp_path):
    schema = schema_of(price="number")
    table = read(workbook_file(tmp_path, [["price"], [1.234], ["1.234"], ["2,5"]]), schema)
    assert values(table) == [[Decimal("1.234")], [1234], [Decimal("2.5")]]
    refusal("ambiguous_number", workbook_file(tmp_path, [["price"], [1.5], ["1.234"]]), schema)


def test_the_sheet_with_data_is_found_and_a_rival_is_asked_about(tmp_path):
    path = workbook_file(tmp_path, Empty=[], Intro=[["Sent by finance"], ["May"]], Rows=TABLE)
    assert values(read(path)) == READ
    assert "sheets_skipped" in notice_codes(read(path))
    path = workbook_file(tmp_path, Rates=[["code", "rate"], ["EUR", 1]], People=TABLE)
    assert "'Rates', 'People'" in refusal("ambiguous_sheet", path)
    assert values(read(path, sheet="people")) == READ
    assert values(read(path, schema_of(id="string", name="string"))) == READ
    refusal("unknown_sheet", path, sheet="Staff")
    refusal("ambiguous_sheet", workbook_file(tmp_path, May=TABLE, June=TABLE), schema_of(id="any"))


def test_a_damaged_workbook_is_refused(tmp_path):
    path = workbook_file(tmp_path, TABLE)
    edit_part(path, "</sheetData>", "<row><c")
    refusal("damaged_workbook", path)


def test_a_workbook_that_inflates_too_far_is_refused_unread(tmp_path, monkeypatch):
    path = workbook_file(tmp_path, TABLE)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/media/blank", bytes(2 << 20))
    monkeypatch.setattr(limits, "INFLATED_BYTES", 1 << 20)
    refusal("inflated_too_large", path)


@pytest.mark.parametrize(
    ("corner", "code"), [("XFD1048576", "too_many_cells"), ("AV1000000", "memory_limit")]
)
def test_a_tiny_workbook_cannot_take_the_machines_memory(tmp_path, corner, code):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[corner] = "x"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(outlade.OutladeError) as caught:
        outlade.read_table(tmp_path / "far.xlsx")
    assert caught.value.code == code


LOCKING_MACRO = """<script:module xmlns:script="http://openoffice.org/2000/script"
script:name="Module1" script:language="StarBasic">
Sub Protect(source, target, filter)
    Dim lock_data(1) As New com.sun.star.beans.NamedValue
    lock_data(0).Name = "CryptoType" : lock_data(0).Value = "Standard"
    lock_data(1).Name = "OOXPassword" : lock_data(1).Value = "secret"
    Dim options(1) As New com.sun.star.beans.PropertyValue
    options(0).Name = "FilterName" : options(0).Value = filter
    options(1).Name = "Password" : options(1).Value = "secret"
    If InStr(filter, "XML") Then options(1).Name = "EncryptionData" : options(1).Value = lock_data()
    book = StarDesktop.loadComponentFromURL(source, "_blank", 0, Array())
    book.storeToURL(target, options())
    book.close(True)
End Sub</script:module>"""


@pytest.mark.parametrize("kind", ["calc8", "MS Excel 97", "Calc Office Open XML"])
def test_a_locked_workbook_is_not_called_damaged(saved, tmp_path, kind):
    profile, path = saved.parent / "profile", tmp_path / "upload"
    (profile / "user/basic/Standard/Module1.xba").write_text(LOCKING_MACRO)
    arguments = f'"{(saved / "in.ods").as_uri()}","{path.as_uri()}","{kind}"'
    macro = f"macro:///Standard.Module1.Protect({arguments})"
    run_tool("soffice", f"-env:UserInstallation={profile.as_uri()}", "--headless", macro)
    refusal("workbook_locked", path)


def test_an_ods_that_is_locked_as_a_whole_is_known_by_its_one_part(tmp_path):
    with zipfile.ZipFile(tmp_path / "upload", "w") as archive:
        archive.writestr("encrypted-package", b"")
    refusal("workbook_locked", tmp_path / "upload")
