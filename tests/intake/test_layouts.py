"""Sheets laid out for people to read: subtotals, a second table, merged cells."""

import openpyxl
import pytest

from outlade.intake import delimited
from tests.intake.support import (
    faults,
    notice_codes,
    read,
    refusal,
    schema_of,
    skipped,
    text_file,
    values,
    workbook_file,
)
from tests.support.tools import run_tool

HEADER = "region,item,sales\n"
NORTH, SOUTH = "North,a,10.10\nNorth,b,20.20\n", "South,c,5\n"


@pytest.mark.parametrize(
    "label", ["Subtotal,", ",Subtotal", "Total,", "{} Total,", "Total {},", "Zwischensumme,"]
)
def test_subtotals_that_add_up_are_skipped(tmp_path, label):
    north, south = label.format("North"), label.format("South")
    content = f"{HEADER}{NORTH}{north},30.30\n{SOUTH}{south},5\nGrand Total,,35.30\n"
    path = text_file(tmp_path, content)
    table = read(path)
    assert [row["item"] for row in table.rows] == ["a", "b", "c"]
    assert (skipped(table), faults(table)) == ([(4, 4, "totals"), (6, 7, "totals")], [])
    assert len(read(path, totals="keep").rows) == 6


@pytest.mark.parametrize("rows", ["South,c,0\nSubtotal,,0\n", "South,c,0\nTotal,EUR,30.30\n"])
def test_a_total_may_be_zero_or_have_a_unit(tmp_path, rows):
    table = read(text_file(tmp_path, f"{HEADER}{NORTH}Subtotal,,30.30\n{rows}"))
    assert ([row["item"] for row in table.rows], faults(table)) == (["a", "b", "c"], [])


def test_notes_below_an_empty_row_are_no_data(tmp_path):
    rows, notes = [["name", "n"], ["Ann Lee", 1], ["Bo Chen", 2]], [["As of May"], ["Page 1"]]
    table = read(workbook_file(tmp_path, [*rows, [], *notes]))
    assert (len(table.rows), skipped(table)) == (2, [(4, 4, "empty"), (5, 6, "notes")])
    assert len(read(workbook_file(tmp_path, [*rows, *notes])).rows) == 4
    assert len(read(workbook_file(tmp_path, [*rows, ["Cy Roe"], [], *notes])).rows) == 5


def test_nested_subtotals_are_found_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1 << 14)
    group = "North,a,2\n" * 2_000 + "Subtotal,,4000\n"
    table = read(text_file(tmp_path, HEADER + (group * 2 + "Total,,8000\n") * 2 + SOUTH * 9))
    assert len(table.rows) == 8_009
    assert (table.report.skipped_rows, faults(table)) == ({"totals": 6}, [])


def test_a_label_in_the_middle_that_does_not_add_up_is_never_dropped(tmp_path):
    rows = "Subtotal,,99\nCholesterol Total,,200\nTotal,x,1\n"
    path = text_file(tmp_path, HEADER + NORTH + rows + SOUTH * 9)
    table = read(path)
    assert faults(table) == [(4, None, "doubtful_totals")]
    assert (len(table.rows), skipped(table)) == (13, [])
    assert skipped(read(path, totals="skip")) == [(4, 4, "totals")]


@pytest.mark.parametrize("title", ["", "Returns\n"])
def test_a_second_table_is_refused_until_one_is_chosen(tmp_path, title):
    second = f"\n{title}region,reason,cost\nEast,late,7\nWest,broken,8\n"
    path = text_file(tmp_path, HEADER + NORTH + second)
    row = 5 + bool(title)
    for schema in (None, schema_of(region="string", item="string", sales="number")):
        message = refusal("several_tables", path, schema)
        assert "--last-row 3" in message
        assert f"--header-row {row}" in message
    first = read(path, last_row=3)
    assert [row["item"] for row in first.rows] == ["a", "b"]
    assert skipped(first) == [(4, row + 2, "below")]
    assert read(path, header_row=row).rows[1] == {"region": "West", "reason": "broken", "cost": "8"}
    assert "above the table" in refusal("bad_import_option", path, header_row=row, last_row=3)


def test_a_second_table_is_found_where_two_batches_meet(tmp_path):
    for count in range(58, 66):
        rows = [["id", "n"], *[["a", 1]] * count, [], ["Costs"], ["kind", "eur"], *[["b", 2]] * 9]
        assert f"row {count + 4} " in refusal("several_tables", workbook_file(tmp_path, rows))


@pytest.mark.parametrize("row", ["East,d,n/a", "East,d,", "East,,", HEADER.strip()])
def test_a_gap_in_one_table_is_no_second_table(tmp_path, row):
    table = read(text_file(tmp_path, f"{HEADER}{NORTH}\n{row}\n{NORTH}"))
    assert values(table)[-1] == ["North", "b", "20.20"]


def merged_file(folder, rows, *ranges):
    path = workbook_file(folder, rows)
    book = openpyxl.load_workbook(path)
    for cells in ranges:
        book.active.merge_cells(cells)
    book.save(path)
    return path


def test_merged_text_is_repeated_and_a_merged_number_is_not(tmp_path):
    rows = [["Orders"], [], ["region", "item", "postage"], ["North", "a", 5], [None, "b"]]
    rows += [["South", "c", 7], [], [None, "d", 8]]
    path = merged_file(tmp_path, rows, "A1:C2", "A4:A5", "C4:C5", "A6:A7", "B6:B7", "C6:C7")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    run_tool("soffice", profile, "--headless", "--convert-to", "ods", path, cwd=tmp_path)
    run_tool("soffice", profile, "--headless", "--convert-to", "xls", path, cwd=tmp_path)
    for suffix in (".xlsx", ".ods", ".xls"):
        table = read(path.with_suffix(suffix))
        assert values(table) == [
            ["North", "a", "5"],
            ["North", "b", None],
            ["South", "c", "7"],
            [None, "d", "8"],
        ]
        assert "cells_merged" in notice_codes(table)


def test_a_merged_cell_reaches_into_the_next_batch(tmp_path):
    path = merged_file(tmp_path, [["region", "n"], ["North", 0], *[[None, 1]] * 99], "A2:A100")
    assert [row["region"] for row in read(path).rows] == ["North"] * 99 + [None]
    assert read(path, exact=True).rows[1]["region"] is None
