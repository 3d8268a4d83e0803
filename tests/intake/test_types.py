from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outlade.intake import delimited, unique
from tests.intake.support import faults, notice_codes, read, refusal, schema_of, text_file, values


def column_file(folder, cells):
    lines = [f"{number}\t{cell}" for number, cell in enumerate(cells)]
    return text_file(folder, "\n".join(["n\tv", *lines]))


def typed(folder, field, cells, **options):
    """Each cell's value, or the code for which its row was rejected."""
    table = read(column_file(folder, cells), schema_of(v=field), **options)
    found = dict(zip(table.row_numbers, (row["v"] for row in table.rows), strict=True))
    found |= {problem.row: problem.code for problem in table.report.problems}
    return [found[row] for row in sorted(found)]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.234", "2.5"], "1.234 2.5"),
        (["1.234", "2,5"], "1234 2.5"),
        (["1,234", "0,125"], "1.234 0.125"),
        (["1,234", "1,234,567"], "1234 1234567"),
        (["1.234", "1234.567"], "1.234 1234.567"),
        (["1 234,50", "1\u202f000", "-,5"], "1234.50 1000 -0.5"),
        (["1'234.5", "12,34,567.8"], "1234.5 1234567.8"),
        (["(7.10)", "7.10-", "−7.1", "+7", "007"], "-7.10 -7.10 -7.1 7 7"),
        (["$1,200.00", "-$3.5", "($4)"], "1200.00 -3.5 -4"),
        (["１２．５", "১২", "1.5E+03", "1e-7"], "12.5 12 1500 0.0000001"),
        (["0.123456789012345678901234567890"], "0.123456789012345678901234567890"),
    ],
)
def test_numbers_are_read_with_one_decimal_mark_for_the_column(tmp_path, cells, numbers):
    assert [f"{n:f}" for n in typed(tmp_path, "number", cells)] == numbers.split()


@pytest.mark.parametrize(
    "cell", ["about 5", "12%", "5 kg", "1,23,4", "10²", "--5", "-5-", ".", "$"]
)
def test_what_is_no_number_is_rejected(tmp_path, cell):
    assert typed(tmp_path, "number", ["1.5", cell]) == [Decimal("1.5"), "bad_value"]


def test_units_go_only_where_the_schema_says_so_and_currencies_never_mix(tmp_path):
    bare = {"type": "number", "bareNumber": False}
    assert typed(tmp_path, bare, ["12.5%", "about 5 kg", "-3 m"]) == [Decimal("12.5"), 5, -3]
    assert typed(tmp_path, "number", ["$5", "€6"]) == [5, "bad_value"]


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("number", ["7", "1.234"]),
        ("number", ["7", "1,234"]),
        ("number", ["1.5", "2,5"]),
        ("integer", ["7", "1.500"]),
    ],
)
def test_a_doubtful_decimal_mark_is_asked_about(tmp_path, kind, cells):
    message = refusal("ambiguous_number", column_file(tmp_path, cells), schema_of(v=kind))
    assert all(part in message for part in (cells[1], "row 3", "--decimal"))


def test_the_option_or_the_schema_settles_the_decimal_mark(tmp_path):
    assert typed(tmp_path, "number", ["1.234", "1.5"], decimal="comma") == [1234, "bad_value"]
    assert typed(tmp_path, {"type": "number", "decimalChar": ","}, ["1,234"]) == [Decimal("1.234")]
    assert typed(tmp_path, {"type": "number", "groupChar": ","}, ["1,234"]) == [1234]


def test_whole_numbers_follow_the_decimal_mark_of_the_other_columns(tmp_path):
    path = text_file(tmp_path, "price;count\n8,25;1.500\n3;2.000\n")
    table = read(path, schema_of(price="number", count="integer"))
    assert [row["count"] for row in table.rows] == [1500, 2000]
    refusal("ambiguous_number", path, schema_of(price="string", count="integer"))


def test_whole_numbers_keep_every_digit_or_are_rejected(tmp_path):
    cells = ["7000000000000000013", "12.0", "1,234", "1E+03", "1.5", "1.23457E+18", "9" * 20, "NaN"]
    assert (
        typed(tmp_path, "integer", cells)
        == [7000000000000000013, 12, 1234, 1000] + ["bad_value"] * 4
    )


@given(st.lists(st.decimals(-(10**12), 10**12, places=3), min_size=1, max_size=8), st.booleans())
def test_grouped_numbers_come_back(tmp_path_factory, numbers, swapped):
    numbers = [*numbers, Decimal("0.5")]
    marks = str.maketrans(".,", ",.") if swapped else {}
    cells = [f"{number:,f}".translate(marks) for number in numbers]
    assert typed(tmp_path_factory.mktemp("numbers"), "number", cells) == numbers


def test_one_date_order_holds_for_the_whole_column(tmp_path):
    assert typed(tmp_path, "date", ["08/02/2025", "08/23/2025"])[0] == date(2025, 8, 2)
    assert typed(tmp_path, "date", ["08/02/2025", "23/08/2025"])[0] == date(2025, 2, 8)
    assert typed(tmp_path, "date", ["08/08/2025"]) == [date(2025, 8, 8)]


@pytest.mark.parametrize("cells", [["08/02/2025"], ["08/23/2025", "23/08/2025"], ["23/08/25"]])
def test_a_doubtful_date_order_is_asked_about(tmp_path, cells):
    message = refusal("ambiguous_date", column_file(tmp_path, cells), schema_of(v="date"))
    assert all(part in message for part in (cells[-1], "--date-order"))


def test_the_option_or_the_schema_settles_the_date_order(tmp_path):
    cells, days = ["08/02/2025", "08/23/2025"], [date(2025, 2, 8), "bad_value"]
    assert typed(tmp_path, "date", cells, date_order="dmy") == days
    assert typed(tmp_path, {"type": "date", "format": "%d/%m/%Y"}, cells) == days


def test_the_last_row_of_a_long_file_can_settle_or_upset_its_first(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1 << 10)
    assert typed(tmp_path, "date", ["08/02/2025"] * 500 + ["13/02/2025"])[0] == date(2025, 2, 8)
    assert typed(tmp_path, "number", ["1.234"] * 500 + ["0,5"])[0] == 1234
    path = column_file(tmp_path, ["1.5"] * 500 + ["0,5"])
    refusal("ambiguous_number", path, schema_of(v="number"))


def test_dates_in_other_spellings(tmp_path):
    cells = ["2024/2/29", "20240229", "29 Feb 2024", "February 29th, 2024", "29-Feb-24"]
    cells += ["Thu, 29 February 2024", "29. Februar 2024", "2024年2月29日", "2024-02-29 00:00"]
    assert typed(tmp_path, "date", cells) == [date(2024, 2, 29)] * len(cells)
    wrong = ["2025-02-29", "2025-04-31", "45892", "2025-01-02 09:30", "May 2025"]
    assert typed(tmp_path, "date", wrong) == ["bad_value"] * len(wrong)


def test_a_year_that_could_be_in_either_century_is_asked_about(tmp_path):
    cells = ["8/23/25", "8/23/68"]
    refusal("ambiguous_year", column_file(tmp_path, cells), schema_of(v="date"))
    assert [day.year for day in typed(tmp_path, "date", cells, first_year=1930)] == [2025, 1968]


def test_times_with_an_offset_become_instants_and_others_need_a_zone_to(tmp_path):
    instant = datetime(2025, 8, 23, 13, 30, tzinfo=UTC)
    cells = ["2025-08-23 13:30:00+00:00", "2025-08-23T19:00+0530", "8/23/2025 9:30 AM -04"]
    assert typed(tmp_path, "datetime", cells) == [instant] * 3
    local = ["2025-08-23 14:30:00", "2026-10-25 01:30:00"]
    assert typed(tmp_path, "datetime", local)[0].isoformat() == "2025-08-23T14:30:00"
    assert typed(tmp_path, "datetime", local, timezone="Europe/London") == [instant, "bad_value"]
    assert typed(tmp_path, "datetime", ["2025-08-23T13:30:00"], timezone="UTC") == [instant]


@pytest.mark.parametrize(
    ("field", "cells", "expected"),
    [
        ("time", ["12:05 am", "9:30:00.250", "25:00"], [time(0, 5), time(9, 30, 0, 250_000)]),
        ("boolean", ["TRUE", "no", "maybe"], [True, False]),
        ({"type": "boolean", "trueValues": ["ja"]}, ["Ja", "true"], [True]),
        ("year", ["2025", "25"], [2025]),
        ("duration", ["P1DT2H", "2 days"], ["P1DT2H"]),
        ("array", ["[1.10]", "{}"], [[Decimal("1.10")]]),
        ({"format": "email"}, ["a@example.org", "a@"], ["a@example.org"]),
        ({"type": "integer", "missingValues": ["n/a"]}, ["n/a", "", "-"], [None, None]),
    ],
)
def test_other_types(tmp_path, field, cells, expected):
    assert typed(tmp_path, field, cells) == [*expected, "bad_value"]


@pytest.mark.parametrize(
    ("kind", "constraints", "good", "bad", "code"),
    [
        ("string", {"required": True}, "x", " ", "required"),
        ("string", {"enum": ["a", "b"]}, "a", "A", "not_allowed"),
        ("number", {"enum": [1.5]}, "1.50", "1.51", "not_allowed"),
        ("number", {"unique": True}, "1.5", "1.50", "duplicate"),
        ("number", {"maximum": 0.1}, "0.10", "0.1000000000000000000001", "out_of_range"),
        ("number", {"minimum": 0}, "0", "NaN", "out_of_range"),
        ("integer", {"exclusiveMinimum": 2**60}, str(2**60 + 1), str(2**60), "out_of_range"),
        ("date", {"minimum": "2025-01-01"}, "1 Jan 2025", "2024-12-31", "out_of_range"),
        ("string", {"pattern": "a|b+"}, "bb", "ab", "bad_pattern"),
        ("string", {"maxLength": 2}, "éé", "abc", "bad_length"),
    ],
)
def test_constraints(tmp_path, kind, constraints, good, bad, code):
    schema = schema_of(v={"type": kind, "constraints": constraints})
    table = read(column_file(tmp_path, [good, bad]), schema)
    assert (table.row_numbers, faults(table)) == ([2], [(3, "v", code)])


@pytest.mark.parametrize("memory", [1 << 30, 40_000])
@pytest.mark.parametrize("kind", ["integer", "string"])
def test_a_repeated_key_is_found_however_far_apart(tmp_path, monkeypatch, memory, kind):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1 << 10)
    monkeypatch.setattr(unique, "_MEMORY_BYTES", memory)
    path = column_file(tmp_path, [*range(1_000, 2_000), 1_003, "", "", 1_999])
    table = read(path, schema_of(v={"type": kind, "constraints": {"unique": True}}))
    found = [(problem.row, problem.value, problem.reason) for problem in table.report.problems]
    assert found == [(1_002, "1003", "is also in row 5"), (1_005, "1999", "is also in row 1001")]


def test_a_primary_key_of_two_columns(tmp_path):
    path = text_file(tmp_path, "a,b\nx,yz\nxy,z\nx,yz\nx,\n")
    table = read(path, schema_of(a="string", b="string") | {"primaryKey": ["a", "b"]})
    assert faults(table) == [(4, "a, b", "duplicate"), (5, "b", "required")]


def test_columns_are_matched_by_name_or_label_in_any_order(tmp_path):
    schema = schema_of(signed_on="string", state={"title": "Status"}, id={"aliases": ["No"]})
    table = read(text_file(tmp_path, "NO.,Extra, status ,Signed On\n1,x,ok,May\n"), schema)
    assert table.rows == [{"signed_on": "May", "state": "ok", "id": "1"}]
    assert "columns_ignored" in notice_codes(table)


def test_a_column_that_may_be_misnamed_is_not_read_as_empty(tmp_path):
    schema = schema_of(id="integer", amount="number")
    path = text_file(tmp_path, "id,amuont\n1,5\n")
    assert "'amuont'" in refusal("missing_column", path, schema)
    assert values(read(path, schema | {"fieldsMatch": "partial"})) == [[1, None]]
    assert values(read(text_file(tmp_path, "id\n1\n"), schema)) == [[1, None]]
    refusal("ambiguous_column", text_file(tmp_path, "id,amount,amount\n1,2,3\n"), schema)


@pytest.mark.parametrize(
    "schema",
    [
        {},
        {"fields": [{"type": "string"}]},
        schema_of(v="money"),
        schema_of(v={"constraints": {"requierd": True}}),
        schema_of(v={"constraints": {"pattern": "("}}),
        schema_of(v={"type": "date", "constraints": {"minimum": "01/02/2025"}}),
        schema_of(v="string") | {"primaryKey": "w"},
    ],
)
def test_a_schema_that_cannot_be_honoured_is_refused(tmp_path, schema):
    refusal("bad_schema", column_file(tmp_path, ["x"]), schema)


@pytest.mark.parametrize("memory", [0, 1 << 20])
def test_a_foreign_key_is_checked_against_every_row(tmp_path, monkeypatch, memory):
    monkeypatch.setattr(unique, "_MEMORY_BYTES", memory)
    link = {"fields": "boss", "reference": {"resource": "", "fields": "id"}}
    schema = {**schema_of(id="integer", boss="number"), "foreignKeys": [link]}
    table = read(text_file(tmp_path, "id,boss\n1,3.0\n2,9\n3,\n4,1\n"), schema)
    assert (table.row_numbers, faults(table)) == ([2, 4, 5], [(3, "boss", "bad_reference")])


def test_a_foreign_key_pairs_its_fields_in_order(tmp_path):
    link = {"fields": ["a", "b"], "reference": {"resource": "edges", "fields": ["b", "a"]}}
    schema = {**schema_of(a="string", b="string"), "foreignKeys": [link]}
    path = text_file(tmp_path, "a,b\nx,y\ny,x\nx,z\n")
    package = {"resources": [{"name": "edges", "path": "in.csv", "schema": schema}]}
    assert faults(read(path, package)) == [(4, "a, b", "bad_reference")]
    assert "'edges'" in refusal("bad_schema", path, schema)
