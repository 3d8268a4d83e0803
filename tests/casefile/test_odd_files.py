"""Files written byte by byte, as no library would write them."""

import io

import pikepdf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pikepdf import Dictionary, Name

from outlade import Document
from outlade.casefile import prepared
from outlade.casefile.inspection import inspect_pdf
from outlade.evidence.output import MemoryOutput
from outlade.pipeline.merge import MergeWork
from outlade.pipeline.stages import render_checked
from outlade.progress import no_progress
from tests.support import casefiles as make
from tests.support.casefiles import codes, show
from tests.support.pdf import poppler_pages
from tests.support.refusals import refused

FORM = b"/Subtype/Form/BBox[0 0 595 842]/Resources<</Font<</F1 7 0 R>>>>"
JUNK = b" a b c d e f g h i j"


def stream(data, entries=b""):
    return b"<<%b/Length %d>>stream\n%b\nendstream" % (entries, len(data), data)


def written(path, changes, *, page=b"", trailer=b""):
    """Two pages that say "one" and "two". `changes` gives other objects by number."""
    objects = {
        1: b"<</Type/Catalog/Pages 2 0 R>>",
        2: b"<</Type/Pages/Count 2/Kids[3 0 R 4 0 R]/MediaBox[0 0 595 842]>>",
        3: b"<</Type/Page/Parent 2 0 R/Resources 8 0 R/Contents 5 0 R%b>>" % page,
        4: b"<</Type/Page/Parent 2 0 R/Resources 8 0 R/Contents 6 0 R>>",
        5: stream(show("one")),
        6: stream(show("two")),
        7: b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
        8: b"<</Font<</F1 7 0 R>>/XObject<</X 9 0 R>>>>",
        9: stream(b"", FORM),
    } | changes
    data, index = b"%PDF-1.7\n", b"0000000000 65535 f \n"
    for number, body in objects.items():
        index += b"%010d 00000 n \n" % (len(data) if body else 0)
        data += b"%d 0 obj\n%b\nendobj\n" % (number, body) if body else b""
    size = len(objects) + 1
    ending = b"xref\n0 %d\n%btrailer\n<</Size %d/Root 1 0 R%b>>\nstartxref\n%d\n%%%%EOF\n"
    path.write_bytes(data + ending % (size, index, size, trailer, len(data)))
    return path


def words(result):
    return [page.strip() for part in make.parts(result) for page in poppler_pages(part)]


NOTE = b"/Annots[<</Subtype/Text/Rect[0 0 9 9]/Contents 10 0 R>>]"
ODD = {
    "a form typed as a page": (
        {5: stream(b"/X Do"), 9: stream(show("one"), b"/Type/Page" + FORM)},
        b"",
    ),
    "a string that names resources": ({10: b"(see /Resources/a)"}, NOTE),
    "a tag key that is a real": ({}, b"/StructParents 0.0"),
    "an unused entry at offset 0": ({10: b""}, b""),
}


@pytest.mark.parametrize("case", ODD)
def test_an_odd_file_loses_nothing_and_is_not_called_damaged(tmp_path, merge, split, case):
    path = written(tmp_path / "a.pdf", ODD[case][0], page=ODD[case][1])
    for result in (merge(path), split(path, pages=["1", "2"])):
        assert (words(result), codes(result)) == (["one", "two"], set())


def test_a_page_may_draw_another_pages_content(tmp_path, split, monkeypatch):
    changes = {5: stream(b"/X Do"), 6: stream(show("two"), FORM), 8: b"<</XObject<</X 6 0 R>>>>"}
    path = written(tmp_path / "a.pdf", changes)
    assert words(split(path, pages="1")) == ["two"]
    monkeypatch.setattr(prepared.Prepared, "of_any_page", {b"6 0 R"})
    with refused("pixels_differ"):
        split(path, pages="1", check="structure")


@pytest.mark.parametrize(
    "changes",
    [
        {7: b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica"},
        {8: b"<</Font<</F1 7 0 R>>%b>>" % JUNK},
        {
            5: stream(b"/X Do"),
            9: stream(b"/Y Do", b"/Subtype/Form/BBox[0 0 595 842]/Resources<</XObject 10 0 R>>"),
            10: b"<</Y 11 0 R>>",
            11: stream(show("one"), FORM + JUNK),
        },
    ],
)
def test_a_repair_that_would_blank_a_page_is_refused(tmp_path, merge, split, changes):
    path = written(tmp_path / "a.pdf", changes)
    assert poppler_pages(path)[0].strip() == "one"
    with refused("pdf_unreadable", "a.pdf"):
        merge(path, check="structure")
    with refused("pdf_unreadable", "a.pdf"):
        split(path, pages="1", check="structure")
    assert inspect_pdf(path).refusal.code == "pdf_unreadable"


def test_damage_in_a_locked_file_is_seen_before_it_is_unlocked(tmp_path, merge):
    pdf = make.new_pdf("one")
    descriptor = Dictionary(Type=Name.FontDescriptor, Spoilt=Name("/" + "x" * len(JUNK)))
    pdf.pages[0].Resources.Font.F1.FontDescriptor = pdf.make_indirect(descriptor)
    path = make.save(pdf, tmp_path / "a.pdf", encryption=pikepdf.Encryption(user="u", owner="o"))
    path.write_bytes(path.read_bytes().replace(b"x" * len(JUNK), JUNK))
    with refused("pdf_unreadable", "a.pdf"):
        merge(path, passwords="u")


def test_unreadable_properties_are_no_loss(tmp_path, merge):
    path = written(tmp_path / "a.pdf", {10: b"<</Title%b>>" % JUNK}, trailer=b"/Info 10 0 R")
    assert words(merge(path)) == ["one", "two"]


def test_an_index_numbered_from_one_is_repaired_and_the_pages_are_drawn(tmp_path, merge):
    path = written(tmp_path / "scan.pdf", {})
    path.write_bytes(path.read_bytes().replace(b"xref\n0 ", b"xref\n1 "))
    result = merge(path, check="structure")
    assert (words(result), codes(result)) == (["one", "two"], {"pdf_repaired"})
    assert result.manifest["predicate"]["check"]["rendered_pages"] == 2


def test_a_wrong_repair_is_caught_by_a_second_reader(tmp_path, merge, monkeypatch):
    path = written(
        tmp_path / "a.pdf", {7: b"<</Type/Font/Subtype/Type1/BaseFont/Courier%b>>" % JUNK}
    )
    monkeypatch.setattr("outlade.casefile.source._UNPARSED", ())
    monkeypatch.setattr("outlade.casefile.source.Source.require_content", lambda *_: None)
    with refused("pixels_differ", "a.pdf"):
        merge(path, check="structure")


PIECES = [b" R", b" 7 0 R", b"(", b")", b"\\", b"\0", b"\r", b"/StructParent 1", b"null ", b"\xff"]
TEXTS = st.lists(st.sampled_from([*PIECES, b"plain words", b"#", b"/Crypt"])).map(b"".join)


def test_any_string_or_name_is_copied_byte_for_byte(tmp_path):
    @settings(max_examples=40, deadline=None, derandomize=True)
    @given(st.lists(TEXTS, min_size=1, max_size=4))
    def copied(texts):
        names = [b"N" + text.replace(b"\0", b"") for text in texts]
        strings = b" 7 0 R ".join(b"<%b>" % text.hex().encode() for text in texts)
        spelt = b"".join(b"/" + b"".join(b"#%02x" % c for c in name) for name in names)
        page = b"/Odd[%b]/Names[%b]/Far 10 0 R" % (strings, spelt)
        path = written(tmp_path / "a.pdf", {10: b"<%b>" % texts[0].hex().encode()}, page=page)
        capture = MergeWork([Document(path)]).capture(tmp_path, no_progress)
        render_checked(capture, output := MemoryOutput())
        with pikepdf.open(io.BytesIO(output.files["bundle.pdf"])) as pdf:
            found = pdf.pages[0].obj
            assert [bytes(item) for item in list(found.Odd)[::2]] == texts
            assert all(item.BaseFont == "/Helvetica" for item in list(found.Odd)[1::2])
            assert [bytes(name)[1:] for name in found.Names] == names
            assert bytes(found.Far) == texts[0]

    copied()
