"""Profiles, list files, the dry run and the inspection of an upload."""

import hashlib
import io
import json

import pikepdf
import pytest
from pikepdf import Dictionary, Name
from PIL import Image

import outlade
from outlade.casefile.inspection import inspect_pdf
from outlade.casefile.pixels import thumbnails
from outlade.casefile.request import Document
from outlade.pipeline.dry_run import dry_run
from tests.support import casefiles as make
from tests.support.casefiles import SECRET, bundle, codes, new_pdf, plain, read, save, show
from tests.support.pdf import page_image, poppler_pages
from tests.support.refusals import refused
from tests.support.tools import run_outlade


def marked_up(path):
    pdf = new_pdf("one", "two", "three")
    note = make.annotate(pdf, 0, "Text", Contents=SECRET)
    note.Popup = make.annotate(pdf, 0, "Popup", Parent=note)
    make.annotate(pdf, 0, "Link", Dest=make.fit(pdf, 2))
    off = make.layer(pdf, 1, SECRET, SECRET, on=False)
    make.layer(pdf, 1, "Shown", "shown", on=True, y=650)
    make.resource(pdf.pages[1], "/XObject", "/Off", make.form_xobject(pdf, show(SECRET))).OC = off
    inner = make.form_xobject(
        pdf, b"/OC /R BDC 1 0 0 rg %bEMC %b" % (show(SECRET), show("red", y=300))
    )
    make.resource(inner, "/Properties", "/R", Dictionary(Type=Name.OCMD, VE=[Name.And, off]))
    make.resource(pdf.pages[1], "/XObject", "/On", inner)
    make.append(pdf, 1, b"/Off Do /On Do\n")
    off.Name = "Draft"
    make.text_field(pdf, 2, "total", "11")
    make.attach(pdf, "data.csv", b"ATTACHED")
    make.annotate(pdf, 2, "FileAttachment", FS=pdf.attachments["data.csv"].obj)
    return save(pdf, path)


@pytest.mark.parametrize("profile", ["england-wales", "us-efiling"])
def test_both_profiles_remove_comments_and_hidden_content(tmp_path, merge, profile):
    result = merge(marked_up(tmp_path / "a.pdf"), profile=profile)
    assert make.files_holding(result.path) == make.files_holding(result.path, "Draft") == []
    assert poppler_pages(bundle(result))[-2].split()[:3] == ["two", "shown", "red"]
    assert {"comments_removed", "hidden_layers_removed"} <= codes(result)
    kinds = [a["/Subtype"] for a in make.annotations_of(read(bundle(result)).pages[-3])]
    assert kinds == ["/Link"]


def test_an_e_bundle_is_numbered_and_indexed(tmp_path, merge):
    path = bundle(merge(marked_up(tmp_path / "a.pdf"), profile="england-wales"))
    assert [text.split()[-1] for text in poppler_pages(path)] == ["1", "2", "3", "4"]
    assert (make.first_lines(path)[0], set(read(path).attachments)) == ("Index", {"data.csv"})


def test_an_e_filing_has_no_attachments_or_fields_but_their_values(tmp_path, merge):
    pdf = new_pdf("Form")
    make.text_field(pdf, 0, "who", "Łukasz 仓库", shown=False)
    make.text_field(pdf, 0, "what", "new", shown="stale", y=400)
    pdf.Root.AcroForm.NeedAppearances = True
    path = marked_up(tmp_path / "a.pdf")
    result = merge(path, save(pdf, tmp_path / "b.pdf"), profile="us-efiling")
    assert "/AcroForm" not in read(bundle(result)).root_object
    assert (
        make.files_holding(result.path, "ATTACHED")
        == make.files_holding(result.path, "/Widget")
        == []
    )
    texts = [text.split() for text in poppler_pages(bundle(result))]
    assert texts[2:] == [["three", "11"], ["Form", "Łukasz", "仓库", "new"]]
    assert page_image(bundle(result), 2) == page_image(path, 2)
    assert {"attachments_removed", "form_flattened"} <= codes(result)


def test_a_bundle_over_its_profiles_cap_comes_in_parts(tmp_path, merge):
    (profile := tmp_path / "court.toml").write_text('max_size = "50kB"\nnumbering = "pages"\n')
    result = merge(make.scan(tmp_path / "a.pdf", 6, 100), profile=str(profile))
    later = merge(plain(tmp_path / "late.pdf"), amend=result.path)
    for each, count in ((result, 6), (later, 7)):
        assert max(part.stat().st_size for part in make.parts(each)) <= 50_000
        printed = [text.split()[-1] for part in make.parts(each) for text in poppler_pages(part)]
        assert printed == [str(n + 1) for n in range(count)]
    assert "split_by_size" in codes(result)
    assert outlade.trace(later.path, label="6")["source"]["page"] == 6


@pytest.mark.parametrize("text", ["colour = 1", 'remove = ["ink"]', "index = 3", "= ="])
def test_a_wrong_profile_is_named(tmp_path, merge, text):
    (profile := tmp_path / "court.toml").write_text(text)
    with refused("bad_profile", "court.toml"):
        merge(plain(tmp_path / "a.pdf"), profile=profile)
    with refused("unknown_profile", "us-efiling"):
        merge(plain(tmp_path / "a.pdf"), profile="../court")


def test_a_list_as_excel_saves_it(tmp_path, merge):
    (tmp_path / "docs").mkdir()
    plain(tmp_path / "docs/a.pdf"), plain(tmp_path / "b, final.pdf")
    rows = "File;Title;Date;Section\r\n"
    rows += "docs\\a.pdf;Réponse à l'été;03/04/2026;A\r\nb, final.pdf;;;B\r\n;;;\r\n"
    (listed := tmp_path / "list.csv").write_bytes(rows.encode("utf-8-sig"))
    result = merge(list_file=listed, index=True, numbering="sections")
    documents = result.manifest["predicate"]["documents"]
    told = [(d["title"], d["date"], d["section"]) for d in documents]
    assert told == [("Réponse à l'été", "03/04/2026", "A"), ("b, final", None, "B")]
    assert read(bundle(result)).page_labels == ["i", "A1", "B1"]
    listed.write_text("path,title\ndocs/a.pdf,A\ngone.pdf,B\n")
    with refused("bad_path", "Row 3", "gone.pdf"):
        merge(list_file=listed)


def test_a_dry_run_reports_by_page_and_writes_nothing(tmp_path):
    make.signature(pdf := new_pdf("one", "two"), 1)
    make.annotate(pdf, 0, "Redact")
    damaged = make.scan(tmp_path / "scan.pdf", 2, 10)
    damaged.write_bytes(damaged.read_bytes().replace(b"startxref\n", b"startxref\n1"))
    files = [
        marked_up(tmp_path / "a.pdf"),
        save(pdf, tmp_path / "signed.pdf"),
        damaged,
        save(
            new_pdf("x"),
            tmp_path / "locked.pdf",
            encryption=pikepdf.Encryption(user="u", owner="o"),
        ),
        tmp_path / "gone.pdf",
    ]
    options = ("--dry-run", "--out", tmp_path / "out")
    report = json.loads(run_outlade("merge", *files, *options, "--json").stdout)
    assert [{f["code"]: f["pages"] for f in entry["findings"]} for entry in report["inputs"]] == [
        {"commented": [1], "hidden": [2], "attached": [3], "form": [3]},
        {"signed": [2], "redaction": [1]},
        {"repaired": [], "no_text": [1, 2]},
        {"locked": []},
        {},
    ]
    refusals = [entry["refusal"] and entry["refusal"]["code"] for entry in report["inputs"]]
    assert refusals == [None, "redaction_not_applied", None, "pdf_locked", "bad_path"]
    assert "without text (scanned) (pages 1-2)" in run_outlade("merge", *files, *options).stdout
    assert not report["ready"]
    assert not (tmp_path / "out").exists()


def test_an_upload_is_unlocked_once_and_merged_without_its_password(tmp_path, merge):
    make.signature(pdf := new_pdf("one"), 0)
    stored = save(pdf, tmp_path / "0af3", encryption=pikepdf.Encryption(user="u", owner="o"))
    with refused("pdf_locked", "Deed.pdf"):
        inspect_pdf(stored, name="Deed.pdf").require()
    found = inspect_pdf(stored, name="Deed.pdf", passwords=["u"], unlocked=tmp_path / "copy")
    result = merge(Document(stored, name="Deed.pdf", unlocked=found.require().unlocked))
    assert result.notices == found.notices
    digest = hashlib.sha256(stored.read_bytes()).hexdigest()
    assert result.manifest["predicate"]["inputs"][0]["sha256"] == found.sha256 == digest
    assert (result.path / "originals/Deed.pdf").read_bytes() == stored.read_bytes()
    picture = Image.open(io.BytesIO(*thumbnails(found.unlocked, [1], 200))).convert("L")
    assert picture.width == 200
    assert picture.crop((0, 200, 200, 280)).getextrema()[0] < 200, "the signature is drawn"
    with refused("no_such_page"):
        thumbnails(found.unlocked, [2])


def test_a_hidden_layer_leaves_no_private_copy_and_no_field(tmp_path, merge):
    hidden = make.layer(pdf := new_pdf("one"), 0, "Draft", SECRET, on=False)
    make.text_field(pdf, 0, "note", SECRET).OC = hidden
    private = Dictionary(Private=pdf.make_stream(SECRET.encode()))
    pdf.pages[0].PieceInfo = Dictionary(Illustrator=private)
    result = merge(save(pdf, tmp_path / "a.pdf"), profile="england-wales")
    assert make.files_holding(result.path) == []


def test_a_redaction_mark_in_a_hidden_layer_still_fails_the_job(tmp_path, merge):
    hidden = make.layer(pdf := new_pdf(SECRET), 0, "Review", "draft", on=False)
    make.annotate(pdf, 0, "Redact", OC=hidden)
    with refused("redaction_not_applied", "a.pdf"):
        merge(save(pdf, tmp_path / "a.pdf"), profile="england-wales")


def test_a_dry_run_of_an_amendment_follows_its_parent(tmp_path, merge):
    parent = merge(make.plain(tmp_path / "a.pdf"), profile="england-wales").path
    make.annotate(pdf := new_pdf("late"), 0, "Text", Contents="Weak point")
    late = save(pdf, tmp_path / "late.pdf")
    [found] = dry_run([late], amend=parent, after="2")
    assert [notice.code for notice in found.notices] == ["comments_removed"]
    with refused("no_such_label", "9"):
        dry_run([late], amend=parent, after="9")
