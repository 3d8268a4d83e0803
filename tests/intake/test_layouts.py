"""Sheets laid out for people to read: subtotals, more tables, long headers, merged cells."""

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
    "label", ["Subtotal,", ",Subtotal", "Total,", "{} Total,", "Total {},", "Zwischensumme,", ","]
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


def test_subtotals_with_no_label_are_known_by_adding_up(tmp_path):
    group = [["North", "a", 10], *[[None, "b", 20]] * 99, [None, None, 1990]]
    rows = [["region", "item", "sales"], *group, *group, [None, None, 7], *group[:9]]
    table = read(workbook_file(tmp_path, rows))
    assert skipped(table) == [(102, 102, "totals"), (203, 203, "totals")]
    assert (len(table.rows), faults(table)) == (209, [(204, None, "doubtful_totals")])


@pytest.mark.parametrize(
    "rows", ["a,1 b,1 ,2 c,5 d,7", "a,1 ,1 b,2 ,2 c,3 ,3", "a,1 b,2 c,3 ,6 d,1 ,9 e,2 ,4"]
)
def test_a_row_with_no_name_may_equal_a_sum_by_chance(tmp_path, rows):
    table = read(text_file(tmp_path, "\n".join(["name,qty", *rows.split()])))
    assert (len(table.rows), faults(table)) == (len(rows.split()), [])


def test_one_small_sum_with_no_name_amid_the_rows_is_left_to_the_user(tmp_path):
    path = text_file(tmp_path, "name,qty\na,1\nb,2\nc,3\n,6\nd,4\n")
    assert (faults(read(path)), skipped(read(path))) == ([(5, None, "doubtful_totals")], [])
    assert read(path, totals="keep").row_numbers == [2, 3, 4, 5, 6]
    assert read(path, totals="skip").row_numbers == [2, 3, 4, 6]


@pytest.mark.parametrize("rows", ["a,1 b,2 c,3 ,6", "a,10.25 b,2 c,3 ,15.25 d,4"])
def test_a_sum_with_no_name_is_believed_at_the_end_or_by_its_digits(tmp_path, rows):
    table = read(text_file(tmp_path, "\n".join(["name,qty", *rows.split()])))
    assert (faults(table), skipped(table)) == ([], [(5, 5, "totals")])


@pytest.mark.parametrize(
    "last", [[None, 4, 6], ["All", 4, 6], [None, "=SUM(B2:B3)", "=SUM(C2:C3)"]]
)
def test_the_totals_of_a_short_table(tmp_path, last):
    table = read(workbook_file(tmp_path, [["name", "a", "b"], ["x", 1, 2], ["y", 3, 4], last]))
    assert (skipped(table), faults(table)) == ([(4, 4, "totals")], [])


def test_notes_below_an_empty_row_are_no_data(tmp_path):
    rows, notes = [["name", "n"], ["Ann Lee", 1], ["Bo Chen", 2]], [["As of May"], ["Page 1"]]
    table = read(workbook_file(tmp_path, [*rows, [], *notes]))
    assert (len(table.rows), skipped(table)) == (2, [(4, 4, "empty"), (5, 6, "notes")])
    assert len(read(workbook_file(tmp_path, [*rows, *notes])).rows) == 4
    assert len(read(workbook_file(tmp_path, [*rows, ["Cy Roe"], [], *notes])).rows) == 5
    assert len(read(workbook_file(tmp_path, [*rows, [], ["Cy Roe"], ["Acme Ltd."]])).rows) == 4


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
    assert "above the table" in refusal("bad_option", path, header_row=row, last_row=3)


def test_a_second_table_is_found_where_two_batches_meet(tmp_path):
    for count in range(58, 66):
        rows = [["id", "n"], *[["a", 1]] * count, [], ["Costs"], ["kind", "eur"], *[["b", 2]] * 9]
        assert f"row {count + 4} " in refusal("several_tables", workbook_file(tmp_path, rows))


@pytest.mark.parametrize("row", ["East,d,n/a", "East,d,", "East,,", "North,d,free", HEADER.strip()])
def test_a_gap_in_one_table_is_no_second_table(tmp_path, row):
    table = read(text_file(tmp_path, f"{HEADER}{NORTH}\n{row}\n{NORTH}"))
    assert values(table)[-1] == ["North", "b", "20.20"]


STAFF = [["Name", "Team", "Age"], ["Ann", "Sales", 31], ["Bob", "Legal", 45]]
WORDS = [row[:2] for row in STAFF]


@pytest.mark.parametrize(
    ("first", "header"),
    [
        (STAFF, ["Office", "Manager"]),
        (STAFF, ["Office", "Manager", "Country"]),
        (WORDS, ["Name", "Office"]),
        ([["name", "team"], *WORDS[1:]], ["office", "manager"]),
    ],
)
def test_a_second_table_of_words_is_refused_too(tmp_path, first, header):
    second = [row[: len(header)] for row in (["Rome", "Cy", "Italy"], ["Oslo", "Di", "Norway"])]
    path = workbook_file(tmp_path, [*first, [], header, *second])
    assert "--header-row 5" in refusal("several_tables", path)
    assert values(read(path, header_row=5)) == second


@pytest.mark.parametrize("age", [[], ["unknown"]])
def test_more_words_below_a_gap_are_the_same_table(tmp_path, age):
    more = [[name, "Legal", *age] for name in ("Cy", "Di", "Ed")]
    assert len(read(workbook_file(tmp_path, [*(STAFF if age else WORDS), [], *more])).rows) == 5


def test_tables_side_by_side_are_read_one_at_a_time(tmp_path):
    path = text_file(tmp_path, "name,age,,item,qty\nAnn,31,,a,1\n,,,b,2\n,,,c,3\n")
    assert "--column-range A:B" in refusal("several_tables", path)
    assert read(path, column_range="a:b").rows == [{"name": "Ann", "age": "31"}]
    assert values(read(path, column_range="D:E")) == [["a", "1"], ["b", "2"], ["c", "3"]]
    assert read(path, column_range="A:E").columns == ("name", "age", "item", "qty")
    assert values(read(path, schema_of(name="string", age="integer"))) == [["Ann", 31]]
    assert len(read(path, schema_of(name="string", qty="integer")).rows) == 3
    refusal("bad_option", path, column_range="C:A")
    refusal("several_tables", text_file(tmp_path, "name,may,,Name,june\nAnn,1,,Bob,2\n"))


def test_an_empty_column_alone_does_not_part_a_table(tmp_path):
    content = "name,age,,team,site\nAnn,31,,a,x\nBob,45,,,\nCy,20,,b,y\nTotal,96,,,\n"
    assert len(read(text_file(tmp_path, content)).rows) == 3


@pytest.mark.parametrize(
    "header",
    [
        "name,Sales,,Costs,\n,net,gross,net,gross",
        ",Sales,,Costs,\nname,net,gross,net,gross",
        "name,Sales,Sales,Costs,Costs\nname,net,gross,net,gross",
        ",Sales,Sales,Costs,Costs\n,net,gross,net,gross\nname,,,,",
        ",Sales,,Costs,\n,net,gross,net,gross\nname,,,,",
    ],
)
def test_a_header_of_two_lines_is_joined(tmp_path, header):
    path = text_file(tmp_path, f"{header}\nAnn,1,2,3,4\nBob,5,6,7,8\n")
    table = read(path)
    assert table.columns == ("name", "Sales net", "Sales gross", "Costs net", "Costs gross")
    assert [row["name"] for row in table.rows] == ["Ann", "Bob"]
    typed = read(path, schema_of(name="string", costs_net="integer"))
    assert (values(typed), faults(typed)) == ([["Ann", 3], ["Bob", 7]], [])


def test_a_group_of_a_header_may_stand_above_words(tmp_path):
    content = "No,Name,,Sales,\n,First,Last,net,gross\n1,Ann,Lee,1,2\n2,Bob,Ray,3,4\n"
    columns = read(text_file(tmp_path, content)).columns
    assert columns == ("No", "Name First", "Name Last", "Sales net", "Sales gross")


@pytest.mark.parametrize("first", ["Ann,", "Ann,-"])
def test_a_first_row_with_a_gap_is_no_line_of_a_schemas_header(tmp_path, first):
    path = text_file(tmp_path, f"name, city\n{first}\nBob,Oslo\n")
    assert read(path, schema_of(name="string", city="string", age="year")).row_numbers == [2, 3]


def test_a_schema_may_name_a_column_by_its_lower_line(tmp_path):
    path = text_file(tmp_path, "name,Sales,\n,net,gross\nAnn,1,2\n")
    schema = schema_of(name="string", net="integer", gross="integer")
    assert values(read(path, schema)) == [["Ann", 1, 2]]


@pytest.mark.parametrize("line", [",tonnes,", ",in kg,yyyy-mm-dd", ",EUR/kg,"])
def test_a_line_of_units_is_skipped(tmp_path, line):
    table = read(text_file(tmp_path, f"name,load,day\n{line}\na,1,2026-01-05\nb,2,2026-01-06\n"))
    assert (table.row_numbers, skipped(table)) == ([3, 4], [(2, 2, "units")])


@pytest.mark.parametrize(
    "lines", ["name,load,age\nNom,Poids,Âge\na,1,2\nb,3,4", "id,Name,\n,first,last\nx,a,b\ny,c,d"]
)
def test_a_second_line_in_doubt_is_asked_about(tmp_path, lines):
    path = text_file(tmp_path, lines)
    assert "--first-row 3" in refusal("ambiguous_header", path)
    assert read(path, first_row=2).row_numbers == [2, 3, 4]
    assert read(path, first_row=3).row_numbers == [3, 4]
    assert read(path, first_row=3).columns[-1] in ("age", "Name last")


def test_a_record_with_words_for_two_like_columns_is_never_taken_for_a_header(tmp_path):
    path = text_file(tmp_path, "name,phone,phone\nAnn,home,work\nBob,5550101,5550102\nCy,1,2\n")
    assert "--first-row 2" in refusal("ambiguous_header", path)
    assert values(read(path, first_row=2))[0] == ["Ann", "home", "work"]
    assert read(path, first_row=3).columns[1:] == ("phone home", "phone work")


@pytest.mark.parametrize("row", ["Ann,absent,absent,x", "Ann,n/a,unknown,x", "Ann,absent,3,x"])
@pytest.mark.parametrize("last", ["note", ""])
def test_a_first_row_with_words_for_numbers_is_data(tmp_path, row, last):
    table = read(text_file(tmp_path, f"name,a,b,{last}\n{row}\nBob,1,2,y\nCy,3,4,z\n"))
    assert table.row_numbers == [2, 3, 4]


def test_a_first_record_may_lack_its_first_value_and_have_a_word_for_a_figure(tmp_path):
    content = "id,task,due\n,Write,ASAP\n2,Call,2026-01-05\n3,Post,2026-01-06\n"
    assert read(text_file(tmp_path, content)).row_numbers == [2, 3, 4]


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
