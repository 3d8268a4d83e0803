"""Stamps, labels, the index and amendments."""

import io

import pyarrow as pa
import pytest
from pikepdf import Dictionary, Name
from PIL import Image

import outlade
from outlade.casefile.numbering import section_codes
from outlade.casefile.request import Bates, Document
from outlade.pipeline.merge import MergeWork
from tests.support import casefiles as make
from tests.support.casefiles import bundle, first_lines, new_pdf, plain, read, save
from tests.support.pdf import page_image, page_words, poppler_pages
from tests.support.refusals import refused
from tests.support.tools import run_outlade, run_tool


def stamps(path):
    """The words at the foot of each page."""
    pages = page_words(path)
    return [" ".join(w.text for w in page.words if w.top > page.height - 50) for page in pages]


def corner_picture(path, page):
    """The bottom right corner, as it is seen."""
    options = ("-cropbox", "-gray", "-r", 72, "-f", page, "-l", page)
    image = Image.open(io.BytesIO(run_tool("pdftoppm", *options, path, text=False)))
    return image.crop((image.width - 120, image.height - 40, image.width, image.height))


@pytest.mark.parametrize("rotation", [0, 90, 180, 270, -90])
def test_the_number_is_upright_at_the_visible_bottom_right(tmp_path, merge, rotation):
    upright = bundle(merge(save(new_pdf(""), tmp_path / "upright.pdf"), bates="AB"))
    expected = corner_picture(upright, 1)
    assert expected.getextrema()[0] < 100
    for crop in (None, [400, 700, 50, 100]):
        pdf = new_pdf("")
        pdf.pages[0].Rotate = rotation
        if crop:
            pdf.pages[0].CropBox = crop
        assert (
            corner_picture(bundle(merge(save(pdf, tmp_path / "a.pdf"), bates="AB")), 1) == expected
        )


@pytest.mark.parametrize(
    "mess",
    [b"2 0 0 2 0 0 cm 1 g 3 Tr", b"0 0 9 9 re W n q q", b"Q Q 0.1 0 0 0.1 0 0 cm", b"/OC /L0 BDC"],
)
def test_no_state_that_a_page_leaves_behind_reaches_its_number(tmp_path, merge, mess):
    clean = bundle(merge(plain(tmp_path / "clean.pdf"), numbering="pages"))
    make.layer(pdf := new_pdf("text"), 0, "Off", "x", on=False)
    make.append(pdf, 0, mess)
    messy = bundle(merge(save(pdf, tmp_path / "a.pdf"), numbering="pages"))
    assert corner_picture(messy, 1) == corner_picture(clean, 1)


def test_a_page_without_content_or_resources_is_numbered(tmp_path, merge, split):
    pdf = new_pdf("", "")
    del pdf.pages[0].obj.Contents, pdf.pages[0].obj.Resources
    path = save(pdf, tmp_path / "a.pdf")
    assert stamps(bundle(merge(path, numbering="pages"))) == ["1", "2"]
    assert stamps(bundle(split(path, pages="1"))) == [""]


def test_bates_numbers_and_labels_agree_as_digits_are_added(tmp_path):
    options = ("--bates", "ДЕЛО-", "--bates-start", 98, "--bates-width", 4, "--out", tmp_path / "x")
    run_outlade("merge", plain(tmp_path / "a.pdf", 3), "--bates-corner", "top-left", *options)
    path, numbers = tmp_path / "x/bundle.pdf", ["ДЕЛО-0098", "ДЕЛО-0099", "ДЕЛО-0100"]
    assert read(path).page_labels == numbers
    found = [[w.text for w in p.words if w.top < 40 and w.left < 40] for p in page_words(path)]
    assert found == [[number] for number in numbers]


def test_a_second_bundles_numbers_do_not_cover_the_first(tmp_path, merge):
    first = merge(plain(tmp_path / "a.pdf"), bates="OLD", numbering="pages")
    [page] = page_words(bundle(merge(bundle(first), bates="NEW")))
    words = {word.text: word for word in page.words}
    assert words["NEW000001"].bottom <= words["OLD000001"].top + 1


def test_sections_and_a_linked_index_in_any_script(tmp_path, merge):
    titles = ["仓库 lease", "مخزن", "গুদাম", "(Reply) \\ " + "long " * 40]
    sections = ["Pleadings", None, "D - Orders", "pleadings"]
    documents = [
        Document(plain(tmp_path / f"{n}.pdf", 2), title=title, section=section, date="3 May 2026")
        for n, (title, section) in enumerate(zip(titles, sections, strict=True))
    ]
    path = bundle(merge(*documents, numbering="sections", index=True))
    labels = ["i", "A1", "A2", "A3", "A4", "D1", "D2", "A5", "A6"]
    assert read(path).page_labels == stamps(path) == labels
    assert make.link_targets(read(path))[0] == [2, 4, 6, 8]
    index = poppler_pages(path)[0]
    for words in (*titles[:3], "A. Pleadings", "D - Orders", "A3–A4", "3 May 2026"):
        assert words in index
    assert index.count("long") == 40
    assert [entry[1:] for entry in make.outline_of(path)][:2] == [("Index", 1), (titles[0], 2)]


def test_a_long_index_is_counted_in_the_page_numbers(tmp_path, merge):
    path = plain(tmp_path / "a.pdf")
    documents = [Document(path, title=f"Exhibit {n}") for n in range(70)]
    merged = bundle(merge(*documents, numbering="pages", index=True, check="structure"))
    assert stamps(merged) == [str(n) for n in range(1, 74)]
    assert [t for page in make.link_targets(read(merged)) for t in page] == list(range(4, 74))
    rows = [line.split() for text in poppler_pages(merged) for line in text.splitlines()]
    assert [row[-1] for row in rows if "Exhibit" in row] == [str(n) for n in range(4, 74)]


def test_section_codes():
    assert section_codes([None] * 27)[-2:] == ["Z", "AA"]
    assert section_codes(["b", "Witnesses", None, "2. Orders"]) == ["B", "A", "A", "2"]
    assert section_codes(["A letter", "US cases"]) == ["A", "B"]
    assert section_codes(["orders", "New", None], [("Orders", "A")]) == ["A", "B", "B"]


def test_late_documents_leave_old_numbers_alone(tmp_path, merge):
    pdf = new_pdf("one", "two")
    make.signature(pdf, 0)
    make.annotate(pdf, 0, "Link", Dest=make.fit(pdf, 1))
    make.tag(pdf)
    claim, late = save(pdf, tmp_path / "claim.pdf"), plain(tmp_path / "late.pdf", 2)
    first = merge(claim, plain(tmp_path / "reply.pdf"), numbering="pages", index=True, name="trial")
    second = merge(late, amend=first.path, after="3")
    third = merge(plain(tmp_path / "later.pdf"), amend=second.path, after="3")
    last = merge(plain(tmp_path / "last.pdf"), amend=third.path)
    path, labels = last.path / "trial.pdf", ["1", "2", "3", "3.1", "3.2", "3.3", "4", "5"]
    assert read(path).page_labels == stamps(path) == labels
    order = ["Index", "claim", "late", "later", "reply", "last"]
    assert [title for _, title, _ in make.outline_of(path)] == order
    rows = [line.split()[1:] for line in poppler_pages(path)[0].splitlines() if line.strip()]
    ranges = ["2–3", "3.1–3.2", "3.3", "4", "5"]
    assert rows[2:-1] == [list(row) for row in zip(order[1:], ranges, strict=True)]
    assert make.link_targets(read(path))[:2] == [[2, 4, 6, 7, 8], [3]]
    assert [page for page, _, _ in make.tagged_content(read(path)) if page > 1] == [2, 3]
    assert run_tool("pdfinfo", "-struct", path).count("H1") == 1
    predicate = last.manifest["predicate"]
    assert predicate["parent"] == third.manifest_sha256
    assert len(predicate["inputs"]) == 5
    assert (last.path / "originals/claim.pdf").read_bytes() == claim.read_bytes()
    assert outlade.trace(last.path, label="3.2")["source"]["name"] == "late.pdf"
    with refused("amendment_differs", "--bates"):
        merge(late, amend=last.path, bates="X")
    with refused("no_such_label", "'45'"):
        merge(late, amend=last.path, after="45")


def test_an_index_that_grows_moves_no_number(tmp_path, merge):
    path = plain(tmp_path / "a.pdf")
    first = merge(path, bates=Bates("X", 7, 2), index=True)
    second = merge(*[path] * 35, amend=first.path, bates="X", check="structure")
    assert stamps(bundle(second))[:4] == ["X07", "X07.1", "X08", "X09"]


def test_a_late_document_joins_its_section(tmp_path, merge):
    path = plain(tmp_path / "a.pdf")
    first = merge(*(Document(path, section=name) for name in "AB"), numbering="sections")
    late = (Document(path, section=name) for name in ("A", "Orders"))
    assert stamps(bundle(merge(*late, amend=first.path))) == ["A1", "A2", "B1", "C1"]


def test_an_index_without_numbers_gives_positions_and_keeps_labels(tmp_path, merge):
    pdf = new_pdf("a", "b")
    pdf.Root.PageLabels = Dictionary(Nums=[0, Dictionary(S=Name.D, St=40)])
    path = save(pdf, tmp_path / "a.pdf")
    merged = bundle(merge(path, path, index=True))
    assert read(merged).page_labels == ["Index 1", "40", "41", "40", "41"]
    assert "4–5" in poppler_pages(merged)[0]
    assert page_image(merged, 2) == page_image(path)


@pytest.mark.parametrize("options", [{}, {"index": True, "numbering": "pages"}])
def test_a_preview_is_the_bundles_first_two_pages(tmp_path, merge, options):
    documents = [Document(plain(tmp_path / f"{n}.pdf", 3)) for n in "abc"]
    (tmp_path / "preview.pdf").write_bytes(MergeWork(documents, **options).preview(tmp_path))
    whole = bundle(merge(*documents, **options))
    assert poppler_pages(tmp_path / "preview.pdf") == poppler_pages(whole)[:2]
    assert len(first_lines(tmp_path / "preview.pdf")) == 2


def test_a_number_can_be_read_on_a_black_picture(tmp_path, merge, split):
    black = make.form_xobject(pdf := make.new_pdf("", ""), b"0 0 595 842 re f")
    make.resource(pdf.pages[0], "/XObject", "/Photo", black)
    make.append(pdf, 0, b"/Photo Do")
    stamped = merge(make.save(pdf, tmp_path / "night.pdf"), bates="X")
    for result in (stamped, split(stamped.path, pages="1")):
        corner = page_image(make.bundle(result), 1, 144).convert("L").crop((1050, 1630, 1130, 1650))
        darkest, lightest = corner.getextrema()
        assert darkest < 30 < 140 < lightest < 170


def test_two_numbers_on_a_full_report_page_leave_its_text_as_it_was(tmp_path, merge):
    rows = pa.table({"id": range(100), "note": ["wide" * 25] * 100})
    report = outlade.export(data=rows, formats="pdf", out=tmp_path / "report").path / "export.pdf"
    once = make.bundle(merge(report, bates="A"))
    twice = make.bundle(merge(once, bates="B"))
    # poppler draws in grey, where a patch over text would make pixels paler.
    before, after = (
        run_tool("pdftoppm", "-gray", "-f", 2, "-l", 2, path, text=False)
        for path in (report, twice)
    )
    assert all(new <= old for old, new in zip(before, after, strict=True))
    first, second = (w for w in page_words(twice)[1].words if w.text in ("A000002", "B000002"))
    assert first.bottom <= second.top or second.bottom <= first.top


def test_footers_are_found_after_a_cover_and_on_a_late_page_of_another_size(tmp_path, merge):
    with_footer = {2, 4, 6, 8, 16}
    pdf = make.new_pdf(*["body"] * 17)
    shared = pdf.pages[0].Resources.Font
    for index, page in enumerate(pdf.pages):
        page.Resources.Font = shared
        page.MediaBox = [0, 0, 595, 842 - (index > 8) - (index == 16)]
        if index in with_footer:
            make.append(pdf, index, b"BT /F1 8 Tf 545 18 Td (1/3) Tj ET\n")
    pages = page_words(make.bundle(merge(make.save(pdf, tmp_path / "a.pdf"), bates="X")))
    insets = [p.height - w.bottom for p in pages for w in p.words if w.text.startswith("X0")]
    assert {index for index, inset in enumerate(insets) if inset > 25} == with_footer


@pytest.mark.parametrize("footer_lines", [1, 9])
def test_a_number_makes_way_for_a_footer(tmp_path, merge, footer_lines):
    pdf = make.new_pdf("body")
    for line in range(footer_lines):
        make.append(pdf, 0, b"BT /F1 8 Tf 545 %d Td (1/3) Tj ET\n" % (18 + 10 * line))
    [page] = page_words(make.bundle(merge(make.save(pdf, tmp_path / "a.pdf"), bates="X")))
    [number] = (word for word in page.words if word.text == "X000001")
    footers = [word for word in page.words if word.text == "1/3"]
    assert len(footers) == footer_lines
    assert all(word.bottom <= number.top + 2 or number.bottom <= word.top for word in footers)
    assert page.height - 50 < number.top < number.bottom < page.height
