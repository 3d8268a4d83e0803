import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outlade.intake import delimited, limits
from tests.intake.support import (
    faults,
    notice_codes,
    read,
    refusal,
    schema_of,
    skipped,
    text_file,
    values,
)

CLEAN = 'code,name,qty\n0042,"Köln, Nord",3\n0007,Müller,4\n'
ROWS = [["0042", "Köln, Nord", "3"], ["0007", "Müller", "4"]]
SEMICOLONS = "code;name;qty\n0042;Köln, Nord;3\n0007;Müller;4\n"
SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bars": SEMICOLONS.replace(";", "|"),
    "sep line": "sep=:\r\n" + SEMICOLONS.replace(";", ":"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "code page": CLEAN.encode("cp1252"),
    "loose accents": CLEAN.replace("ö", "o\u0308"),
    "no-break space": CLEAN.replace(" ", "\u00a0"),
    "spaces": 'code , name, qty\n0042, "Köln, Nord" , 3\n0007, Müller ,4\n',
    "title": "Stock, north\n\n" + CLEAN,
    "title with a comma": "Stock, north\n" + CLEAN,
    "details": "Report,Stock\nExported,2026-01-05\n\n" + CLEAN,
    "empty columns": ";code;;name;qty;\n;0042;;Köln, Nord;3;\n;0007;;Müller;4;\n",
    "delimiter after data only": 'code,name,qty\n0042,"Köln, Nord",3,\n0007,Müller,4,\n',
    "empty rows": CLEAN.replace("\n0007", "\n\n,,\n  \n0007") + ",,\n\n",
    "totals": CLEAN + "Total,,7\n",
    "units": CLEAN.replace("qty\n", "qty\n,,(kg)\n"),
    "units and dashes": CLEAN.replace("qty\n", "qty\n-,-,kg\n"),
    "header again": CLEAN.replace("0007", "code,name,qty\n0007"),
    "fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("schema", [None, schema_of(code="string", name="string", qty="string")])
def test_a_file_as_people_save_it_gives_the_clean_rows(tmp_path, name, schema):
    table = read(text_file(tmp_path, SAVED[name]), schema)
    assert (table.columns, values(table)) == (("code", "name", "qty"), ROWS)
    assert not table.report.rejected


def test_a_mark_before_a_quoted_header_is_no_part_of_it(tmp_path):
    table = read(text_file(tmp_path, '\ufeff"code",qty\n0042,3\n'))
    assert table.rows == [{"code": "0042", "qty": "3"}]


def test_every_skipped_row_is_reported_by_its_number(tmp_path):
    table = read(text_file(tmp_path, 'Stock\n\nname,qty\n"two\nlines",1\n\nb,2\nTotal,3\n'))
    assert table.row_numbers == [4, 6]
    assert skipped(table) == [(1, 2, "title"), (5, 5, "empty"), (7, 7, "totals")]


@pytest.mark.parametrize(
    ("last", "kept", "problems"),
    [
        ("Total,FR,999", True, []),
        ("Total Energies,,600", True, []),
        (",,601", True, []),
        ("Total,,999", False, [(5, None, "doubtful_totals")]),
        ("Grand total:,,600", False, []),
        (",,600", False, []),
    ],
)
def test_only_a_row_that_adds_up_is_taken_for_totals(tmp_path, last, kept, problems):
    path = text_file(tmp_path, f"firm,land,sales\nShell,GB,100\nBP,GB,200\nEni,IT,300\n{last}\n")
    table = read(path)
    assert (len(table.rows), faults(table)) == (3 + kept, problems)
    assert len(read(path, totals="keep").rows) == 4


def test_a_firm_called_total_is_data_unless_the_caller_says_otherwise(tmp_path):
    path = text_file(tmp_path, "firm,sales\nShell,100\nBP,200\nTotal,250\n")
    assert values(read(path))[-1] == ["Total", "250"]
    assert "totals_kept" in notice_codes(read(path))
    assert len(read(path, totals="skip").rows) == 2


def test_totals_are_summed_with_decimal_commas_and_above_a_footnote(tmp_path):
    path = text_file(tmp_path, "wer;betrag\na;1.000,50\nb;2.000\nSumme;3.000,50\nStand Mai;\n")
    assert skipped(read(path)) == [(4, 4, "totals")]


@pytest.mark.parametrize("content", ["1,Ann,2.5\n2,Bob,3.5\n", "name,\nAnn,Rome\nBob,Oslo\n"])
def test_a_doubtful_header_is_asked_about(tmp_path, content):
    path = text_file(tmp_path, content)
    assert "--header-row" in refusal("ambiguous_header", path)
    assert len(read(path, header_row=0).rows) == content.count("\n")
    assert len(read(path, header_row=1).rows) == content.count("\n") - 1


@pytest.mark.parametrize(
    "content", ["name,city,\n\nAnn,Rome,vip\nBob,Oslo,vip\n", "Report, May\n\nid,qty\n1,3\n2,4\n"]
)
def test_an_empty_row_alone_does_not_show_where_the_header_is(tmp_path, content):
    assert "row 1 or 3" in refusal("ambiguous_header", text_file(tmp_path, content))


def test_a_title_above_a_sparse_table(tmp_path):
    table = read(text_file(tmp_path, "Staff,,,\n,,,\nname,a,b,c\nAnn,,,\nBob,,,\nCy,,,\n"))
    assert (table.columns, table.row_numbers) == (("name", "a", "b", "c"), [4, 5, 6])


def test_an_index_may_have_no_name(tmp_path):
    table = read(text_file(tmp_path, ",price\nRome,3.5\nOslo,4\n"))
    assert table.rows[0] == {"column_1": "Rome", "price": "3.5"}


def test_years_can_be_headers(tmp_path):
    table = read(text_file(tmp_path, "land,2024,2025\nPeru,1,2\n"))
    assert table.rows == [{"land": "Peru", "2024": "1", "2025": "2"}]


def test_no_column_is_lost_for_want_of_a_name(tmp_path):
    table = read(text_file(tmp_path, "a,,a,b\nw,1,y,z\n"))
    assert table.rows == [{"a": "w", "column_2": "1", "a_3": "y", "b": "z"}]


def test_commas_under_a_single_header_are_text(tmp_path):
    table = read(text_file(tmp_path, "name\nAnn\nLee, Bo, Jr\nCy\nname\n"))
    assert values(table) == [["Ann"], ["Lee, Bo, Jr"], ["Cy"], ["name"]]


def test_rows_of_the_wrong_length_are_rejected(tmp_path):
    path = text_file(tmp_path, "id,city,note\n1,Rome,x\n2,Köln, Nord,\n3,Oslo\n4,Bern,y\n")
    assert faults(read(path)) == [(3, None, "extra_cells"), (4, None, "missing_cells")]
    assert values(read(path, pad_rows=True))[1] == ["3", "Oslo", None]


def test_quotes_inside_text_are_text_but_an_open_one_is_refused(tmp_path):
    table = read(text_file(tmp_path, 'id,item\n1,5" pipe\n2,"Big" Jim\n3,"a ""b"""\n'))
    assert [row["item"] for row in table.rows] == ['5" pipe', '"Big" Jim', 'a "b"']
    for rest in ("3,c\n", '3,"c"\n'):
        assert "row 3" in refusal("bad_quotes", text_file(tmp_path, f'id,item\n1,a\n2,"b\n{rest}'))


def test_an_empty_string_differs_from_null_unless_all_cells_have_quotes(tmp_path):
    assert values(read(text_file(tmp_path, 'a,b,c\nx,"",\n'))) == [["x", "", None]]
    assert values(read(text_file(tmp_path, '"a","b"\n"x",""\n'))) == [["x", None]]


def test_an_accent_far_down_decides_the_encoding(tmp_path):
    content = "id,name\n" + "1,Ann\n" * 60_000 + "2,Cañada Köln\n"
    table = read(text_file(tmp_path, content, "cp1252"))
    assert table.rows[-1]["name"] == "Cañada Köln"
    assert "Cañada" in table.report.notices[0].message


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1252", "Müller José Zürich Café"),
        ("cp1252", "5 €"),
        ("cp1252", "Chloé"),
        ("cp1254", "Ayşe Yılmaz"),
        ("cp1250", "Novák Jiří"),
        ("cp1250", "Łódź Wałęsa Kraków Gdańsk Wiśniewski"),
        ("cp1251", "Иван Петров"),
        ("cp932", "さくら商事 C:\\a~b"),
        ("gbk", "北京仓库 上海分公司"),
    ],
)
def test_windows_code_pages(tmp_path, encoding, name):
    path = text_file(tmp_path, f"id,name,day\n1,{name},2025-08-23\n", encoding)
    assert read(path).rows[0]["name"] == name


@pytest.mark.parametrize(
    "names", ["Málaga crème Malmö Åberg", "Ærø Simões Tromsø", "½ µg", "Niccolò"]
)
def test_a_code_page_in_doubt_is_asked_for_and_not_guessed(tmp_path, names):
    path = text_file(tmp_path, f"id,name\n1,{names}\n", "cp1252")
    assert "--encoding" in refusal("ambiguous_encoding", path)
    assert values(read(path, encoding="cp1252")) == [["1", names]]


def test_spanish_names_are_not_taken_for_hungarian(tmp_path):
    names = ["Fabián Mariño", "Nicolás Abellán", "Ramón Cañizares", "Pedro Falcón", "Lucía Ortega"]
    content = "nombre,ciudad\n" + "".join(f"{name},Guipúzcoa\n" for name in names)
    assert [row["nombre"] for row in read(text_file(tmp_path, content, "cp1252")).rows] == names


def test_turkish_that_could_pass_for_cp1252_is_asked_about(tmp_path):
    content = "id,name,city,amount\n1,İzmir,London,5\n2,John Smith,Paris,6\n"
    assert "'İzmir'" in refusal("ambiguous_encoding", text_file(tmp_path, content, "cp1254"))


@pytest.mark.parametrize("shift", ["", "a", "aa"])
def test_utf8_is_known_wherever_the_sample_ends(tmp_path, shift):
    table = read(text_file(tmp_path, f"{shift}name\n" + f"{'仓' * 999}\n" * 30))
    assert values(table) == [["仓" * 999]] * 30


def test_the_encoding_can_be_named_and_is_never_forced(tmp_path):
    path = text_file(tmp_path, "id,name\n1,台北\n", "big5")
    assert values(read(path, encoding="big5")) == [["1", "台北"]]
    assert "line 2" in refusal("bad_encoding", path, encoding="utf-8")


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", "no_table"),
        (b"\xef\xbb\xbf\n,,\n", "no_table"),
        (b"%PDF-1.7\n", "not_a_spreadsheet"),
        (b"<html><table><tr><td>1,2</td></tr></table>", "not_a_spreadsheet"),
        (bytes(range(256)), "not_a_spreadsheet"),
        (b"PK\x03\x04 cut short", "damaged_workbook"),
        (b"a," * 5_000 + b"\n", "too_many_columns"),
    ],
    ids=range(7),
)
def test_what_is_no_table_is_refused(tmp_path, content, code):
    refusal(code, text_file(tmp_path, content))


@pytest.mark.parametrize(
    ("limit", "code"),
    [
        ("TEXT_BYTES", "file_too_large"),
        ("ROWS", "too_many_rows"),
        ("CELL_BYTES", "cell_too_long"),
        ("ROW_BYTES", "row_too_long"),
    ],
)
def test_each_limit_holds(tmp_path, monkeypatch, limit, code):
    monkeypatch.setattr(limits, limit, 50)
    refusal(code, text_file(tmp_path, "a,b\n" + "x,y\n" * 60 + f"{'x' * 20_000},y\n"))


@given(
    rows=st.lists(st.lists(st.text('a,;" \r\né\ufeff', max_size=5), min_size=2, max_size=2)),
    block=st.integers(3, 40),
    end=st.sampled_from(["\r\n", "\n", "\r"]),
)
def test_what_the_csv_module_writes_is_read_wherever_the_blocks_end(
    tmp_path_factory, rows, block, end
):
    text = io.StringIO()
    csv.writer(text, lineterminator=end, quoting=csv.QUOTE_ALL).writerows([["a", "b"], *rows])
    path = text_file(tmp_path_factory.mktemp("blocks"), text.getvalue())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_BYTES", block)
        table = read(path, exact=True, encoding="utf-8", delimiter=",")
    assert values(table) == rows


def test_row_numbers_run_on_through_quick_and_slow_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1 << 10)
    odd = {200: "", 500: '500,5" pipe', 900: "900,a,b"}
    lines = [odd.get(number, f'{number},"x\ny"') for number in range(2, 1_200)]
    table = read(text_file(tmp_path, "\r\n".join(["row,item", *lines])))
    assert [int(row["row"]) for row in table.rows] == table.row_numbers
    assert (skipped(table), faults(table)) == ([(200, 200, "empty")], [(900, None, "extra_cells")])
    assert table.report.read == 1_197
