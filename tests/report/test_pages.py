"""Rows and columns on pages: nothing lost, doubled or clipped, and each row traceable."""

import json
import os
import re
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from outlade.errors import LimitError
from outlade.pipeline.sample import contracts
from outlade.report import survey, writer
from outlade.report.origins import PageRows, page_runs, pages_of_row, rows_of_page
from outlade.tables.table import ColumnStyle
from tests.report.support import CONTRACTS, assert_tidy, found, report_of
from tests.support.pdf import page_words, poppler_pages, pypdf_pages
from tests.support.tools import run_outlade

NOTES = {"id": "text", "note": "text"}


def assert_traceable(report, pages, marker):
    """`marker` matches every line of a row, and its group is the row's number."""
    seen = {}
    for number, page in enumerate(pages, 1):
        shown = set(map(int, re.findall(marker, page)))
        for row in shown:
            seen.setdefault(row, []).append(number)
        first, last = rows_of_page(report.details, number) or (1, 0)
        assert shown == set(range(first, last + 1))
    rows = range(1, report.details["rows"] + 1)
    assert seen == {row: pages_of_row(report.details, row) for row in rows}
    assert pages_of_row(report.details, 0) == pages_of_row(report.details, len(rows) + 1) == []
    assert report.details["pages"] == len(pages)


@pytest.mark.parametrize("read", [poppler_pages, pypdf_pages])
@pytest.mark.parametrize("word", ["line", "গুদাম"])
def test_a_tall_row_runs_on_under_repeated_headers(tmp_path, read, word):
    tall = [f"{word} r1x{number}" for number in range(250)]
    report = report_of(tmp_path, NOTES, [("first", "\n".join(tall)), ("END", "r2x")])
    pages = read(report.path)
    assert found(rf"first|{word} r1x\d+|END", pages) == ["first", *tall, "END"]
    assert len(pages) > 3
    assert all(re.search("ID +Note", page) for page in pages)
    assert all("Row 1 continues" in page for page in pages[1:])
    assert_traceable(report, pages, r"r(\d+)x")


@pytest.mark.parametrize(("paper", "size"), [("a4", (595.28, 841.89)), ("letter", (612, 792))])
def test_no_row_is_clipped_or_split_at_a_page_break(tmp_path, paper, size):
    rows = [(f"r{n}x", f"top{n}" + (f"\nfoot{n}" if n % 5 == 0 else "")) for n in range(1, 131)]
    report = report_of(tmp_path, NOTES, rows, options={"paper": paper})
    pages = poppler_pages(report.path)
    assert found(r"r\d+x|top\d+|foot\d+", pages) == [
        w for row in rows for w in " ".join(row).split()
    ]
    for page in pages:
        assert set(re.findall(r"foot(\d+)", page)) <= set(re.findall(r"top(\d+)", page))
    assert found(r"Page \d+ of \d+", pages) == [f"Page {n} of {len(pages)}" for n in (1, 2, 3, 4)]
    assert {page[:2] for page in page_words(report.path)} == {size}
    assert_traceable(report, pages, r"r(\d+)x")
    assert_tidy(report.path)


@settings(max_examples=15)
@given(st.lists(st.sampled_from([1, 1, 1, 2, 12, 13, 14, 58, 130]), min_size=1, max_size=25))
def test_rows_of_any_heights_are_whole_and_traceable(tmp_path_factory, heights):
    lines = [[f"r{row}x{n}" for n in range(count)] for row, count in enumerate(heights, 1)]
    with pytest.MonkeyPatch.context() as patch:
        # So that pages are shared between chunks.
        patch.setattr(writer, "_CHUNK_BYTES", 500)
        rows = [("k", "\n".join(own)) for own in lines]
        report = report_of(tmp_path_factory.mktemp("heights"), NOTES, rows)
    pages = poppler_pages(report.path)
    assert found(r"r\d+x\d+", pages) == [line for own in lines for line in own]
    assert_traceable(report, pages, r"r(\d+)x")
    assert_tidy(report.path)


def wide_report(folder, count, rows, **described):
    columns = {f"field_{column}": "text" for column in range(count)}
    cells = [[f"r{row}c{column}value" for column in range(count)] for row in range(1, rows + 1)]
    return report_of(folder, columns, cells, **described), cells


@pytest.mark.parametrize(
    ("columns", "turned", "parts"), [(8, False, 0), (13, True, 0), (30, True, 3)]
)
def test_columns_turn_the_page_and_then_form_parts(tmp_path, columns, turned, parts):
    report, cells = wide_report(tmp_path, columns, 60, key="field_3")
    pages = poppler_pages(report.path)
    assert all((page.width > page.height) == turned for page in page_words(report.path))
    assert len(found(r"Part \d of \d: columns", pages)) == parts
    keys = [row[3] for row in cells] * max(parts - 1, 0)
    assert sorted(found(r"r\d+c\d+value", pages)) == sorted([c for r in cells for c in r] + keys)
    assert_traceable(report, pages, r"r(\d+)c")
    assert_tidy(report.path)


def test_200_columns_without_a_key_repeat_the_row_number_and_the_first_column(tmp_path):
    report, cells = wide_report(tmp_path, 200, 3)
    lines = [line.split() for line in found(r"(?m)^.*r\d+c\d+value.*", poppler_pages(report.path))]
    for number, row in enumerate(cells, 1):
        own = [line for line in lines if line[:2] == [str(number), row[0]]]
        assert [cell for line in own for cell in line[2:]] == row[1:]
    assert_tidy(report.path)


@pytest.mark.parametrize("letters", ["JKQVWXYZqz", "কখগঘচছজঝটঠ", "仓库东京都大阪市北海"])
def test_a_long_word_is_wrapped_inside_its_column(tmp_path, letters):
    columns = {f"c{column}": "text" for column in range(30)}
    report = report_of(tmp_path, columns, [["7"] * 12 + [letters * 12] + ["7"] * 17])
    assert "".join(found(f"[{letters}]", pypdf_pages(report.path))) == letters * 12
    assert_tidy(report.path)


def test_wide_characters_stay_inside_crowded_columns(tmp_path):
    columns = {f"c{column}": "json" for column in range(40)}
    rows = [["1"] * 40] * 60 + [["\U0010fff0", "📦📦📦", "ஔ", "\x01"] * 10]
    report = report_of(tmp_path, columns, rows)
    assert len(found(r"\[U\+10FFF0\]", poppler_pages(report.path))) >= 10
    assert "U+0001, U+10FFF0" in report.notices["missing_glyph"]
    assert_tidy(report.path)


@pytest.mark.parametrize("value", ["a-b", "গু📦"])
def test_large_json_is_whole(tmp_path, value):
    items = [{"n": number, "k": value} for number in range(3000)]
    text = json.dumps(items, separators=(",", ":"), ensure_ascii=False)
    report = report_of(tmp_path, {"doc": "json"}, [(text,)])
    assert "".join(found(r'(?m)^.*["{}].*', poppler_pages(report.path, "-raw"))) == text


def test_bytes_depend_on_neither_batches_nor_the_order_of_styles(tmp_path):
    words = ["مخزن 12", "গুদাম", "仓库", "plain", None]
    rows = [(*row[:3], words[row[0] % 5], *row[4:]) for row in contracts(14_000)]
    values = {"signed": "Signed", "voided": "Void"}
    first, second = (
        report_of(
            tmp_path,
            CONTRACTS,
            rows,
            name=name,
            title="Same",
            batch_rows=size,
            styles={"state": ColumnStyle(values=dict(order(values.items())))},
        )
        for name, size, order in (("a", 97, iter), ("b", 20_000, reversed))
    )
    assert first.path.read_bytes() == second.path.read_bytes()


def test_the_command_gives_the_same_pages_on_any_host_and_traces_a_row(tmp_path):
    with closing(sqlite3.connect(tmp_path / "app.db")) as database, database:
        database.execute("create table notes (id integer, note text)")
        rows = [(number, f"r{number}x 直 مخزن") for number in range(1, 121)]
        database.executemany("insert into notes values (?, ?)", rows)
    out = tmp_path / "out"
    run_outlade(
        "export", "--db", tmp_path / "app.db", "--table", "notes", "--format", "pdf", "--out", out
    )
    pages = poppler_pages(out / "notes.pdf")
    [record] = [
        f
        for f in json.loads((out / "manifest.json").read_text())["predicate"]["files"]
        if "page_rows" in f
    ]
    [page] = pages_of_row(record, 100)
    assert "r100x" in pages[page - 1]
    # A deep check renders the report again, and compares the bytes.
    elsewhere = {**os.environ, "LC_ALL": "zh_CN.UTF-8", "TZ": "Asia/Tokyo", "PYTHONHASHSEED": "7"}
    run_outlade(
        "export",
        "--db",
        tmp_path / "app.db",
        "--table",
        "notes",
        "--format",
        "pdf,csv",
        "--out",
        tmp_path / "both",
    )
    run_outlade("verify", tmp_path / "both", "--deep", env=elsewhere)


def test_pages_of_equal_rows_are_recorded_as_one_run():
    pages = [PageRows(1, 1, 30), *(PageRows(2 + n, 31 + 50 * n, 80 + 50 * n) for n in range(900))]
    assert page_runs(pages) == [
        {"pages": [1, 1], "rows": [1, 30]},
        {"pages": [2, 901], "rows": [31, 45030]},
    ]


def test_limits_are_refused_by_name(tmp_path, monkeypatch):
    with pytest.raises(LimitError, match="Row 2, column 'note' holds"):
        report_of(tmp_path, NOTES, [("a", "b"), ("c", "d" * (survey.MAX_CELL_BYTES + 1))])
    with pytest.raises(LimitError, match="The label that starts 'word word"):
        report_of(tmp_path, NOTES, [], styles={"note": ColumnStyle("word " * 5000)})
    monkeypatch.setattr(writer, "MAX_ROWS", 100)
    with pytest.raises(LimitError, match="has 60 rows, each in 3 parts"):
        wide_report(tmp_path, 30, 60)
