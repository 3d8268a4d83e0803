"""PDF/A and PDF/UA as veraPDF judges them, and the tags as poppler reads them."""

import io
import re

import pikepdf
import pytest
from PIL import Image

from outlade.pipeline.sample import contracts
from outlade.report import writer
from outlade.tables.table import ColumnStyle
from tests.report.support import CONTRACTS, report_of
from tests.support.pdf import poppler_pages, verapdf_failures
from tests.support.tools import run_tool
from tests.typeset.samples import AWKWARD, SCRIPTS, linked_index


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("standards")
    logo = io.BytesIO()
    Image.new("RGBA", (90, 30), (200, 80, 30, 200)).save(logo, "PNG")
    texts = [*SCRIPTS.values(), *AWKWARD, "", None, "tall\n" * 90]
    described = {"styles": {"amount": ColumnStyle(total=True)}, "params": {"a": "仓库", "b": ""}}
    made = {
        "usual": report_of(
            folder,
            CONTRACTS,
            list(contracts(60)),
            name="usual",
            options={"logo": logo.getvalue(), "paper": "letter"},
            **described,
        ),
        "scripts": report_of(
            folder,
            {"仓库": "integer", "مخزن": "text", "": "text"},
            [(number, text, None) for number, text in enumerate(texts)],
            name="scripts",
            title="গুদাম <&> \x01",
            options={"language": "zh-Hans"},
        ),
        "wide": report_of(
            folder, {f"column_{n}": "date" for n in range(30)}, [["2026-01-02"] * 30], name="wide"
        ),
        "empty": report_of(folder, CONTRACTS, [], name="empty"),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "MAX_TAGGED_CELLS", 10)
        made["huge"] = report_of(folder, CONTRACTS, list(contracts(60)), name="huge", **described)
    return made


@pytest.mark.parametrize("flavour", ["2a", "ua1"])
def test_verapdf_accepts_every_kind_of_report(reports, tmp_path, flavour):
    untagged = tmp_path / "untagged.pdf"
    with pikepdf.open(reports["empty"].path) as pdf:
        del pdf.Root.StructTreeRoot
        pdf.save(untagged)
    index = tmp_path / "index.pdf"
    index.write_bytes(linked_index())
    paths = [*(report.path for report in reports.values()), index, untagged]
    failures = verapdf_failures(paths, flavour)
    assert failures.pop(untagged)
    assert failures == {}


def test_qpdf_finds_no_fault(reports):
    for report in reports.values():
        with pikepdf.open(report.path, attempt_recovery=False) as pdf:
            assert pdf.check_pdf_syntax() == []


def tagged_rows(path):
    tree = run_tool("pdfinfo", "-struct-text", path)
    rows = re.split(r"(?m)^ +TR\b", tree)[1:]
    cells = (re.split(r"(?m)^ +T[DH]\b", row)[1:] for row in rows)
    return [["".join(re.findall('(?m)^ +"(.*)"$', cell)) for cell in row] for row in cells]


def test_a_screen_reader_gets_one_header_and_each_cell(reports):
    header, *rows, total = tagged_rows(reports["usual"].path)
    assert header[:3] == ["ID", "Tenant", "Reference"]
    assert [row[:6] for row in rows] == [list(map(str, row[:6])) for row in contracts(60)]
    assert total[0] == "Total"


def test_each_mark_points_back_at_the_tag_that_holds_it(tmp_path, monkeypatch):
    # Several chunks, and object numbers that grow from four digits to five inside one.
    monkeypatch.setattr(writer, "_CHUNK_BYTES", 100_000)
    with pikepdf.open(report_of(tmp_path, CONTRACTS, list(contracts(1400))).path) as pdf:
        owners = pikepdf.NumberTree(pdf.Root.StructTreeRoot.ParentTree)
        for page in pdf.pages:
            marks = re.findall(rb"/MCID (\d+)", page.Contents[0].read_bytes())
            assert list(map(int, marks)) == list(range(len(owners[int(page.StructParents)])))
            for mark, owner in enumerate(owners[int(page.StructParents)]):
                if owner.S == "/TD":
                    assert (owner.K, owner.Pg.objgen) == (mark, page.obj.objgen)
                    assert owner.objgen in [cell.objgen for cell in owner.P.K]


def test_a_huge_report_is_tagged_by_row_and_says_so(reports):
    usual, huge = reports["usual"], reports["huge"]
    assert list(huge.notices) == ["rows_tagged_whole"]
    assert not usual.notices
    assert tagged_rows(huge.path)[1:] == [["".join(row)] for row in tagged_rows(usual.path)[1:]]
    assert "CT-2026-000060" in poppler_pages(huge.path)[-1]


def test_the_header_is_bold_and_every_font_is_embedded(reports):
    fonts = run_tool("pdffonts", reports["scripts"].path).splitlines()[2:]
    assert all(re.search("yes +yes +yes", font) for font in fonts)
    assert any("NotoSansArabic-Bold" in font for font in fonts)
    page = run_tool("pdftohtml", "-xml", "-stdout", "-i", "-f", 2, reports["usual"].path)
    assert re.search("<b>[^<]*Reference", page)
    assert not re.search("<b>[^<]*CT-2026", page)
