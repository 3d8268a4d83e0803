"""What a reader finds in the cells, the totals and the title block."""

import io
from decimal import Decimal

import pytest
from PIL import Image

from outlade.errors import InputError
from outlade.pipeline.sample import contracts
from outlade.tables.table import ColumnStyle
from tests.report.support import CONTRACTS, assert_tidy, found, report_of
from tests.support.pdf import page_image, page_words, poppler_pages, pypdf_pages
from tests.support.tools import run_tool

READERS = pytest.mark.parametrize("read", [poppler_pages, pypdf_pages])
TOTAL = ColumnStyle(total=True)


def body(path, read=poppler_pages):
    """The table's lines, each as a list of words, from the header down."""
    lines = [line.split() for line in read(path)[0].splitlines()]
    lines = [line for line in lines if line and line[0] not in ("Snapshot", "Page")]
    return lines[next(i for i, line in enumerate(lines) if line[0] in ("ID", "Row")) :]


def word_named(path, text):
    return next(word for word in page_words(path)[0].words if word.text == text)


@READERS
def test_every_cell_of_every_row_is_there_in_order(tmp_path, read):
    rows = list(contracts(300))
    report = report_of(tmp_path, CONTRACTS, rows)
    lines = [" ".join(line.split()) for line in found(r"(?m)^ *\d+ +acme .*", read(report.path))]
    moments = [(row[-1] or "–").replace("T", " ").removesuffix("Z") for row in rows]
    assert lines == [" ".join([*map(str, r[:-1]), m]) for r, m in zip(rows, moments, strict=True)]
    assert report.details["rows"] == 300
    assert report.details["datasets"] == {"report": 300}


@READERS
def test_numbers_keep_every_digit(tmp_path, read):
    rows = [
        (7, "0.123456789012345678901234567890", 0.1),
        (1000000000000001, "-1234567.25", 1e300),
        (7000000000000000013, "NaN", -12345678901.5),
    ]
    report = report_of(tmp_path, {"id": "integer", "exact": "decimal", "near": "float"}, rows)
    assert body(report.path, read)[1:] == [[str(cell) for cell in row] for row in rows]


def test_numbers_are_right_aligned_and_amounts_have_gaps_between_thousands(tmp_path):
    rows = [(1234567, "7654321", "left"), (5, "1.5", "leftmost")]
    path = report_of(tmp_path, {"id": "integer", "amount": "decimal", "side": "text"}, rows).path
    long, short, heading = (word_named(path, text) for text in ("7654321", "1.5", "Amount"))
    assert long.right == pytest.approx(short.right, abs=0.15)
    assert long.right == pytest.approx(heading.right, abs=0.15)
    assert word_named(path, "left").left == pytest.approx(word_named(path, "leftmost").left)
    plain = word_named(path, "1234567")
    assert (long.right - long.left) - (plain.right - plain.left) == pytest.approx(3.6, abs=0.05)


def test_a_column_of_right_to_left_text_is_aligned_with_its_heading(tmp_path):
    rows = [("שלום", "x"), ("מחסן גדול מאוד", "y"), (None, "z")]
    path = report_of(tmp_path, {"name": "text", "other": "text"}, rows).path
    rights = [word_named(path, text).right for text in ("Name", "םולש", "ןסחמ")]
    assert rights == pytest.approx([rights[0]] * 3, abs=0.15)


def test_a_repeated_hour_stays_two_instants_in_a_named_zone(tmp_path):
    rows = [(1, "2026-10-25T00:30:00Z"), (2, "2026-10-25T01:30:00Z")]
    options = {"timezone": "Europe/London"}
    report = report_of(tmp_path, {"id": "integer", "seen_at": "timestamp"}, rows, options=options)
    assert body(report.path) == [
        ["ID", "Seen", "at", "(Europe/London)"],
        ["1", "2026-10-25", "01:30:00+01:00"],
        ["2", "2026-10-25", "01:30:00+00:00"],
    ]


def test_old_and_infinite_dates_are_shown_as_they_are(tmp_path):
    days = ["1874-06-09", "1900-02-28", "1900-03-01", "infinity", "-infinity"]
    rows = [(number, day, "infinity") for number, day in enumerate(days)]
    report = report_of(tmp_path, {"id": "integer", "day": "date", "at": "timestamp"}, rows)
    assert [line[1:] for line in body(report.path)[1:]] == [[day, "infinity"] for day in days]


def test_null_is_told_from_the_empty_string_and_from_a_dash(tmp_path):
    rows = [(1, None), (2, ""), (3, "–")]
    path = report_of(tmp_path, {"id": "integer", "note": "text"}, rows).path
    assert body(path)[1:] == [["1", "–"], ["2"], ["3", "–"]]
    assert "marks a cell that has no value" in poppler_pages(path)[0]
    image = page_image(path, dpi=288).convert("L")
    dashes = [word for word in page_words(path)[0].words if word.text == "–"]
    null, dash = (image.crop([4 * edge for edge in w[1:]]).getextrema()[0] for w in dashes)
    assert null > 120 > 60 > dash


def test_a_lone_null_is_a_row(tmp_path):
    report = report_of(tmp_path, {"id": "text"}, [(None,), ("a",), (None,)])
    assert body(report.path) == [["ID"], ["–"], ["a"], ["–"]]
    assert report.details["rows"] == 3


def test_no_rows_give_a_header_and_a_count_of_0(tmp_path):
    report = report_of(tmp_path, CONTRACTS, [], styles={"amount": TOTAL})
    [page] = poppler_pages(report.path)
    assert found(r"Rows +(\d+)", [page]) == ["0"]
    assert found(r"ID +Tenant +Reference", [page])
    assert "There are no rows." in page
    assert (report.details["rows"], report.details["page_rows"]) == (0, [])


def test_labels_and_values_are_worded_for_people(tmp_path):
    columns = {"id": "integer", "state": "text", "customer_vat_id": "text", "paidUp": "boolean"}
    styles = {"state": ColumnStyle("Status", {"awaiting": "Open"})}
    rows = [(1, "awaiting", "x", True), (2, "unlisted", "y", False)]
    assert body(report_of(tmp_path, columns, rows, styles=styles).path) == [
        ["ID", "Status", "Customer", "VAT", "ID", "paidUp"],
        ["1", "Open", "x", "Yes"],
        ["2", "unlisted", "y", "No"],
    ]


@pytest.mark.parametrize(
    ("kind", "cells", "total"),
    [
        ("integer", [2**63 - 1, 2**63 - 1, None], "18446744073709551614"),
        ("decimal", ["1" + "0" * 30, "0." + "0" * 19 + "1"], "1" + "0" * 30 + "." + "0" * 19 + "1"),
        ("decimal", ["8.25", "-8.25"], "0.00"),
        ("decimal", ["1", "NaN"], "NaN"),
        ("decimal", [None], "–"),
        ("float", [0.1, 0.2], "0.3"),
        ("float", [1e16, 1.0, -1e16], "1"),
        ("float", [float("inf"), float("-inf")], "NaN"),
        ("mixed", ["1", "2.5"], "3.5"),
    ],
)
def test_totals_are_exact(tmp_path, kind, cells, total):
    columns = {"id": "integer", "amount": kind}
    report = report_of(tmp_path, columns, list(enumerate(cells)), styles={"amount": TOTAL})
    assert body(report.path)[-1] == ["Total", total]
    assert report.details["rows"] == len(cells)


def test_a_total_covers_every_page_and_stands_once_on_the_last(tmp_path):
    rows = [(row[5],) for row in contracts(500)]
    report = report_of(tmp_path, {"amount": "decimal"}, rows, styles={"amount": TOTAL})
    pages = poppler_pages(report.path)
    expected = [str(sum(Decimal(amount) for (amount,) in rows))]
    assert found(r"Total +(\S+)", pages) == found(r"Total +(\S+)", pages[-1:]) == expected


def test_a_total_of_text_is_refused_by_row(tmp_path):
    with pytest.raises(InputError, match="'amount' has a total, but row 3 ") as caught:
        report_of(
            tmp_path, {"amount": "mixed"}, [("1",), (None,), ("n/a",)], styles={"amount": TOTAL}
        )
    assert caught.value.code == "total_not_numeric"


@READERS
def test_the_title_block_says_what_was_captured(tmp_path, read):
    report = report_of(
        tmp_path,
        {"id": "integer", "sha256": "text"},
        [(1, "ab" * 32)],
        title="Signed <contracts> (2026)",
        params={"tenant": "acme", "cutoff": "2027-01-01"},
        policy_version="2027-01",
        artifact="sha256",
        note="For the audit.",
        options={"timezone": "Asia/Dhaka"},
    )
    text = " ".join(read(report.path)[0].split())
    for fact in (
        "Signed <contracts> (2026)",
        "Parameters tenant: acme cutoff: 2027-01-01",
        "Rows 1",
        "Captured 2027-01-01 15:30:00+06:00 (Asia/Dhaka)",
        f"Snapshot {report.table.snapshot.id}",
        f"Snapshot digest {report.table.snapshot.digest}",
        "Policy version 2027-01",
        "For the audit.",
        "a rendition of database rows, not the signed documents",
        f"Signed original (SHA-256) 1 {'ab' * 32}",
    ):
        assert fact in text
    assert "Signed <contracts> (2026)" in run_tool("pdfinfo", "-meta", report.path).replace(
        "&lt;", "<"
    ).replace("&gt;", ">")


def test_a_long_title_and_parameter_run_on_over_pages(tmp_path):
    ids = ", ".join(f"p{number}" for number in range(3000))
    described = {"title": "Long title " * 40, "params": {"ids": ids}}
    report = report_of(tmp_path, {"id": "text"}, [("only",)], **described)
    pages = poppler_pages(report.path)
    assert found(r"p\d+", pages) == ids.split(", ")
    assert report.details["page_rows"] == [{"pages": [len(pages)] * 2, "rows": [1, 1]}]
    assert_tidy(report.path)


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "seen"),
    [
        ("RGB", (200, 30, 30), "JPEG", (200, 30, 30)),
        ("RGBA", (0, 0, 0, 128), "PNG", (127, 127, 127)),
        ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0)),
        ("I;16", 0x4040, "PNG", (64, 64, 64)),
    ],
)
def test_a_logo_is_drawn_at_the_top_right(tmp_path, mode, colour, kind, seen):
    file = io.BytesIO()
    Image.new(mode, (300, 100), colour).save(file, kind)
    report = report_of(tmp_path, {"id": "integer"}, [(1,)], options={"logo": file.getvalue()})
    assert page_image(report.path).getpixel((500, 70)) == pytest.approx(seen, abs=4)


def test_a_broken_logo_is_refused(tmp_path):
    file = io.BytesIO()
    Image.effect_noise((200, 200), 50).save(file, "PNG")
    with pytest.raises(InputError, match="The logo cannot be read"):
        report_of(tmp_path, {"id": "integer"}, [(1,)], options={"logo": file.getvalue()[:2000]})
