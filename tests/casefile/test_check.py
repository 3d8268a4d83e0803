"""Faults are planted in the writing of a bundle, and the check must stop each."""

import json

import pytest
from pikepdf import Dictionary, Name
from PIL import Image

from outlade.casefile import assembly, flatten
from outlade.typeset.objects import PdfFile
from tests.support import casefiles as make
from tests.support.casefiles import new_pdf, save
from tests.support.refusals import refused


@pytest.fixture
def path(tmp_path):
    pdf = new_pdf("one", "two")
    make.layer(pdf, 1, "Draft", "unseen", on=False)
    make.tag(pdf)
    make.text_field(pdf, 1, "total", "11")
    make.annotate(pdf, 0, "Link", Dest=make.fit(pdf, 1))
    make.bookmarks(pdf, ("Two", 1))
    make.name_tree(pdf, "/Dests", {"two": make.fit(pdf, 1)})
    make.attach(pdf, "data.csv", b"1,2")
    pdf.Root.PageLabels = Dictionary(Nums=[0, Dictionary(S=Name.r)])
    return save(pdf, tmp_path / "a.pdf", compress_streams=False)


@pytest.mark.parametrize(
    ("old", "new", "what"),
    [
        (b"(two) Tj", b"(owt) Tj", "content"),
        (b"595 842 ] /Parent", b"595 840 ] /Parent", "size or rotation"),
        (b"/V (11)", b"/V (99)", "form values"),
        (b"/Annots", b"/Annals", "annotations"),
        (b"/Helvetica", b"/Courier", "fonts"),
        (b"/Count 2/Kids[", b"/Count 2/Kidz[", "structure"),
        (b"/S/r/", b"/S/R/", "page labels"),
        (b"/Outlines ", b"/Outliers ", "bookmarks"),
        (b"/Dests ", b"/Tests ", "named destinations"),
        (b"/EmbeddedFiles", b"/Files", "attachments"),
        (b"/OFF[", b"/ON[", "hidden layers"),
        (b"/ParentTree ", b"/Tree ", "tags"),
    ],
)
def test_a_fault_in_the_output_is_never_published(
    tmp_path, merge, monkeypatch, path, old, new, what
):
    def spoilt(real):
        return lambda self, data, *a, **k: real(self, data.replace(old, new), *a, **k)

    monkeypatch.setattr(PdfFile, "add", spoilt(PdfFile.add))
    monkeypatch.setattr(PdfFile, "add_stream", spoilt(PdfFile.add_stream))
    with refused("output_differs", what):
        merge(path, check="structure")
    assert not (tmp_path / "package-1").exists()


def test_an_edit_that_loses_something_is_caught_too(split, monkeypatch, path):
    monkeypatch.setattr(assembly.known_keys, "PAGE", assembly.known_keys.PAGE - {"/StructParents"})
    with refused("output_differs", "tags"):
        split(path, pages="2", check="structure")


def test_a_mismatch_is_kept_for_a_person_who_may_accept_it(tmp_path, merge, monkeypatch):
    make.signature(pdf := new_pdf("one", "two"), 1)
    path = save(pdf, tmp_path / "deed.pdf")
    monkeypatch.setattr(flatten, "spell_matrix", lambda matrix: b"1 0 0 1 300 100")
    with refused("pixels_differ", "Page 2", "deed.pdf", "--accept-difference 2"):
        merge(path, check="structure")
    kept = tmp_path / "package-1.mismatch"
    report = json.loads((kept / "mismatch.json").read_text())
    [difference] = report["differences"]
    left, top, right, bottom = difference["region"]
    assert (70 < left < 80, 715 < top < bottom < 742, 400 < right < 430) == (True, True, True)
    assert report["renderer"].startswith("PDFium 1")
    assert (kept / difference["input"]["file"]).read_bytes() == path.read_bytes()
    with Image.open(kept / "page-2-input.png") as a, Image.open(kept / "page-2-output.png") as b:
        assert a.size == b.size
        assert a.tobytes() != b.tobytes()
    assert not (tmp_path / "package-1").exists()
    with refused("bad_option", "--reason"):
        merge(path, accept_differences=[2])
    with refused("pixels_differ"):
        merge(path, accept_differences=[1], reason="The wrong page")
    result = merge(path, accept_differences=[2], reason="Only moved")
    [accepted] = result.manifest["predicate"]["check"]["accepted_differences"]
    assert (accepted["page"], accepted["reason"]) == (2, "Only moved")
    assert accepted["region"] == difference["region"]
