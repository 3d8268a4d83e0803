"""What a merge keeps, drops and refuses."""

import hashlib
import os
import pickle
import re
import resource
import shutil

import pikepdf
import pypdf
import pytest
from pikepdf import Array, Dictionary, Name

import outlade
from outlade.casefile import source
from outlade.casefile.request import Bates, Document
from outlade.evidence.output import MemoryOutput
from outlade.pipeline.merge import MergeWork
from outlade.pipeline.stages import render_checked
from outlade.progress import no_progress
from tests.support import casefiles as make
from tests.support.casefiles import bundle, codes, new_pdf, plain, read, save
from tests.support.pdf import page_image, poppler_pages
from tests.support.refusals import refused
from tests.support.tools import run_outlade, run_tool


def test_order_is_as_given_and_the_manifest_names_each_input(tmp_path, merge):
    second, first = plain(tmp_path / "a.pdf", 1), plain(tmp_path / "z.pdf", 2)
    os.utime(first, (0, 1_700_000_000))
    before = first.read_bytes()
    result = merge(first, second, first)
    assert make.first_lines(bundle(result)) == [
        "z page 1",
        "z page 2",
        "a page 1",
        "z page 1",
        "z page 2",
    ]
    inputs = result.manifest["predicate"]["inputs"]
    assert [entry["name"] for entry in inputs] == ["z.pdf", "a.pdf", "z.pdf"]
    assert inputs[0] == {
        "name": "z.pdf",
        "sha256": hashlib.sha256(before).hexdigest(),
        "media_type": "application/pdf",
        "pages": 2,
        "source_time": "2023-11-14T22:13:20.000Z",
    }
    assert first.read_bytes() == before
    assert not result.notices
    assert outlade.verify(result.path).ok
    run_tool("qpdf", "--check", bundle(result))


def test_inherited_boxes_and_rotation_reach_the_page(tmp_path, merge):
    pdf = new_pdf("one")
    page = pdf.pages[0].obj
    pdf.Root.Pages.MediaBox, pdf.Root.Pages.Rotate = [0, 0, 700, 900], 90
    pdf.Root.Pages.Resources = page.Resources
    del page.MediaBox, page.Resources
    page.TrimBox = [5, 5, pdf.make_indirect(600), 800]
    [merged] = read(bundle(merge(save(pdf, tmp_path / "a.pdf")))).pages
    assert (merged.mediabox, merged.trimbox) == ([0, 0, 700, 900], [5, 5, 600, 800])
    assert (merged.rotation, merged.extract_text()) == (90, "one")


def test_text_that_looks_like_a_reference_stays_text(tmp_path, merge):
    pdf, text = new_pdf("one"), r"see (1) 4 0 R \ /StructParent 3 /Type /Page null )"
    make.annotate(pdf, 0, "Text", Contents=text)
    page = read(bundle(merge(plain(tmp_path / "a.pdf"), save(pdf, tmp_path / "b.pdf")))).pages[1]
    assert make.annotations_of(page)[0]["/Contents"] == text


def test_bookmarks_are_nested_under_each_title(tmp_path, merge):
    pdf = new_pdf("1", "2", "3")
    make.bookmarks(pdf, ("Facts", 0, ("Dates", 1), ("Notes", None)), ("Law", 2))
    path = save(pdf, tmp_path / "claim.pdf")
    result = merge(Document(path, title="Иск (first)"), path)
    inner = [(1, "Facts", 1), (2, "Dates", 2), (2, "Notes", None), (1, "Law", 3)]
    again = [(depth, title, page and page + 3) for depth, title, page in inner]
    assert make.outline_of(bundle(result)) == [
        (0, "Иск (first)", 1),
        *inner,
        (0, "claim", 4),
        *again,
    ]


def test_each_link_to_annex_lands_in_its_own_document(tmp_path, merge):
    new, old = new_pdf("1", "2", "3"), new_pdf("4", "5")
    make.name_tree(new, "/Dests", {"annex": Dictionary(D=make.fit(new, 2))})
    make.annotate(new, 0, "Link", A=Dictionary(S=Name.GoTo, D="annex"))
    old.Root.Dests = Dictionary(annex=make.fit(old, 1))
    make.annotate(old, 0, "Link", Dest=Name.annex)
    make.annotate(old, 1, "Link", Dest=Array([0, Name.Fit]))
    result = merge(save(new, tmp_path / "a.pdf"), save(old, tmp_path / "b.pdf"))
    reader = read(bundle(result))
    assert make.link_targets(reader) == [[3], [], [], [5], [4]]
    named = {n: reader.get_destination_page_number(d) for n, d in reader.named_destinations.items()}
    assert named == {"annex": 2, "annex_2": 4}
    assert codes(result) == {"destinations_renamed"}


def form(path, value, **options):
    pdf = new_pdf("Form")
    make.text_field(pdf, 0, "total", value, **options)
    make.text_field(pdf, 0, "net", f"net {value}", parent=make.field_group(pdf, "sums"), y=400)
    reset = Dictionary(S=Name.ResetForm, Fields=["total", "sums.net"])
    make.annotate(pdf, 0, "Link", (0, 0, 9, 9), A=reset)
    if options:
        pdf.Root.AcroForm.NeedAppearances = True
    return save(pdf, path)


def test_fields_of_one_name_keep_their_own_values(tmp_path, merge):
    result = merge(form(tmp_path / "a.pdf", "11"), form(tmp_path / "b.pdf", "99"))
    reader = read(bundle(result))
    values = {name: field.get("/V") for name, field in reader.get_fields().items() if "/V" in field}
    assert values == {"total": "11", "sums.net": "net 11", "total_2": "99", "sums_2.net": "net 99"}
    assert make.annotations_of(reader.pages[1])[-1]["/A"]["/Fields"] == ["total_2", "sums_2.net"]
    assert [text.split()[1] for text in poppler_pages(bundle(result))] == ["11", "99"]
    assert codes(result) == {"fields_renamed"}


def test_form_fonts_of_one_name_stay_apart(tmp_path, merge):
    first = form(tmp_path / "a.pdf", "11", shown=False)
    with pikepdf.open(first) as pdf:
        pdf.Root.AcroForm.DR.Font.Helv.BaseFont = Name.Courier
        second = save(pdf, tmp_path / "b.pdf")
    merged = bundle(merge(first, second))
    assert page_image(first) != page_image(second)
    assert [page_image(merged, n) for n in (1, 2)] == [page_image(first), page_image(second)]


def test_one_form_cannot_have_another_redrawn(tmp_path, merge):
    formatted = new_pdf("Invoice")
    make.text_field(formatted, 0, "due", "1000", shown="$1,000.00")
    asking = form(tmp_path / "b.pdf", "new", shown="stale")
    result = merge(save(formatted, tmp_path / "a.pdf"), asking)
    assert [text.split()[1] for text in poppler_pages(bundle(result))] == ["$1,000.00", "new"]
    assert "form_redrawn" in codes(result)


def test_a_signature_keeps_its_picture_and_its_original(tmp_path, merge):
    pdf = new_pdf("Deed")
    pdf.pages[0].Rotate = 90
    make.append(pdf, 0, b"0.5 0 0 0.5 0 0 cm q")
    make.signature(pdf, 0)
    signed = save(pdf, tmp_path / "deed.pdf")
    result = merge(signed, form(tmp_path / "form.pdf", "11", shown=False), check="structure")
    assert page_image(bundle(result)) == page_image(signed)
    assert "Signed by Ada" in poppler_pages(bundle(result))[0]
    assert b"/Sig" not in make.all_bytes(bundle(result))
    assert (result.path / "originals/deed.pdf").read_bytes() == signed.read_bytes()
    assert codes(result) == {"signature_removed"}
    assert result.manifest["predicate"]["check"]["rendered_pages"] == 1


def test_page_labels_are_kept(tmp_path, merge):
    pdf = new_pdf(*"abcd")
    runs = [0, Dictionary(S=Name.r), 2, Dictionary(P="Anhang Ü-", S=Name.A, St=26)]
    pdf.Root.PageLabels = Dictionary(Nums=runs)
    result = merge(plain(tmp_path / "a.pdf", 2), save(pdf, tmp_path / "b.pdf"))
    assert read(bundle(result)).page_labels == ["1", "2", "i", "ii", "Anhang Ü-Z", "Anhang Ü-AA"]


def test_attachments_of_one_name_are_both_kept(tmp_path, merge):
    paths = []
    for data in (b"first", b"second"):
        make.attach(pdf := new_pdf("x"), "data.csv", data)
        paths.append(save(pdf, tmp_path / f"{data.decode()}.pdf"))
    result = merge(*paths)
    run_tool("pdfdetach", "-saveall", "-o", tmp_path, bundle(result))
    assert (tmp_path / "data.csv").read_bytes() == b"first"
    assert (tmp_path / "data (2).csv").read_bytes() == b"second"
    assert codes(result) == {"attachments_renamed"}


def test_hidden_layers_stay_hidden(tmp_path, merge):
    first, second = new_pdf("one"), new_pdf("two")
    make.layer(first, 0, "Shown", "visible", on=True)
    make.layer(second, 0, "Draft", "unseen", on=True)
    second.Root.OCProperties.D.BaseState = Name.OFF
    paths = save(first, tmp_path / "a.pdf"), save(second, tmp_path / "b.pdf")
    merged = bundle(merge(*paths))
    assert [page_image(merged, n) for n in (1, 2)] == list(map(page_image, paths))
    off = read(merged).root_object["/OCProperties"]["/D"]["/OFF"]
    assert [group.get_object()["/Name"] for group in off] == ["Draft"]
    assert b"unseen" in make.all_bytes(merged)


def test_tag_trees_are_joined_with_their_roles_and_ids_apart(tmp_path, merge):
    paths = []
    for role in ("H1", "Note"):
        pdf = new_pdf(f"{role} one", f"{role} two")
        _, elements = make.tag(pdf, "Custom")
        elements[0].ID, elements[1].A = "id", Dictionary(O=Name.Table, Headers=["id"])
        pdf.Root.StructTreeRoot.IDTree = Dictionary(Names=["id", elements[0]])
        pdf.Root.StructTreeRoot.RoleMap = Dictionary(Custom=Name(f"/{role}"))
        paths.append(save(pdf, tmp_path / f"{role}.pdf"))
    merged = bundle(merge(paths[0], plain(tmp_path / "untagged.pdf"), paths[1]))
    reader = read(merged)
    root, marks = reader.root_object["/StructTreeRoot"], make.tagged_content(reader)
    roles = [(page, root["/RoleMap"][element["/S"]]) for page, _, element in marks]
    assert roles == [(1, "/H1"), (2, "/H1"), (4, "/Note"), (5, "/Note")]
    numbers = root["/ParentTree"]["/Nums"]
    parents = dict(zip(numbers[::2], numbers[1::2], strict=True))
    for page, mark, element in marks:
        assert (
            parents[reader.pages[page - 1]["/StructParents"]].get_object()[mark].get_object()
            is element
        )
    assert root["/IDTree"]["/Names"][::2] == ["id", "id_2"]
    assert marks[3][2]["/A"][0]["/Headers"] == [marks[2][2]["/ID"]] == ["id_2"]
    told = run_tool("pdfinfo", "-struct-text", merged)
    assert (
        told.index("H1 one")
        < told.index("H1 two")
        < told.index("Note one")
        < told.index("Note two")
    )


def test_scripts_and_launches_go_and_other_actions_stay(tmp_path, merge):
    pdf = new_pdf("one")

    def script(**entries):
        return Dictionary(S=Name.JavaScript, JS="EVIL()", **entries)

    pdf.Root.OpenAction = script()
    make.name_tree(pdf, "/JavaScript", {"start": script()})
    pdf.pages[0].AA = Dictionary(O=script())
    make.annotate(pdf, 0, "Link", A=script(Next=Dictionary(S=Name.URI, URI="https://example.org/")))
    make.annotate(pdf, 0, "Link", A=Dictionary(S=Name.Launch, F="EVIL.exe"))
    group = make.field_group(pdf, "group", AA=Dictionary(C=script()))
    make.text_field(pdf, 0, "f", "1", parent=group).AA = Dictionary(K=script())
    make.bookmarks(pdf, ("Run", None))
    pdf.Root.Outlines.First.A = script()
    result = merge(save(pdf, tmp_path / "a.pdf"))
    assert make.files_holding(result.path, "EVIL") == []
    link = make.annotations_of(read(bundle(result)).pages[0])[0]
    assert link["/A"]["/URI"] == "https://example.org/"
    assert codes(result) == {"scripts_removed"}


def test_a_deleted_page_does_not_come_along_with_a_link_to_it(tmp_path, merge):
    pdf = new_pdf("kept", make.SECRET)
    make.annotate(pdf, 0, "Link", Dest=make.fit(pdf, 1), Private=pdf.pages[1].obj)
    del pdf.Root.Pages.Kids[1]
    pdf.Root.Pages.Count = 1
    path = save(pdf, tmp_path / "a.pdf")
    assert make.SECRET.encode() in make.all_bytes(path)
    assert make.files_holding(merge(path).path) == []


def test_an_owner_password_is_no_obstacle_and_a_user_password_must_be_given(tmp_path, merge):
    owner = save(new_pdf("open"), tmp_path / "a.pdf", encryption=pikepdf.Encryption(owner="o"))
    lock = pikepdf.Encryption(owner="o", user="sésame")
    user = save(new_pdf("shut"), tmp_path / "private.pdf", encryption=lock)
    for passwords in ([], ["wrong"]):
        with refused("pdf_locked", "private.pdf"):
            merge(owner, user, passwords=passwords)
    assert not list(tmp_path.glob("package*"))
    result = merge(owner, user, passwords=["wrong", "sésame"])
    assert make.first_lines(bundle(result)) == ["open", "shut"]
    assert not read(bundle(result)).is_encrypted
    assert [notice.code for notice in result.notices] == ["encryption_removed"] * 2
    inputs = result.manifest["predicate"]["inputs"]
    assert inputs[1]["sha256"] == hashlib.sha256(user.read_bytes()).hexdigest()
    assert make.files_holding(result.path, "sésame") == []


@pytest.mark.parametrize("algorithm", ["RC4-128", "AES-128", "AES-256"])
def test_a_password_with_accents_opens_every_cipher(tmp_path, merge, algorithm):
    writer = pypdf.PdfWriter(clone_from=plain(tmp_path / "a.pdf"))
    writer.encrypt("sésame", algorithm=algorithm)
    writer.write(locked := tmp_path / "locked.pdf")
    assert make.first_lines(bundle(merge(locked, passwords="se\u0301same"))) == ["a page 1"]


def test_a_damaged_index_is_repaired_with_a_notice(tmp_path, merge):
    path = plain(tmp_path / "a.pdf", 2)
    path.write_bytes(path.read_bytes().replace(b"startxref\n", b"startxref\n1"))
    result = merge(path)
    assert make.first_lines(bundle(result)) == ["a page 1", "a page 2"]
    assert codes(result) == {"pdf_repaired"}


def without_object(path, choose):
    with pikepdf.open(path) as pdf:
        number = choose(pdf.pages[1]).objgen[0]
    data = path.read_bytes()
    start = data.index(b"\n%d 0 obj" % number)
    return data[:start] + data[data.index(b"endobj", start) + 6 :]


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda path: b"", "not_a_pdf"),
        (lambda path: b"PK\x03\x04 a Word file", "not_a_pdf"),
        (lambda path: path.read_bytes()[:-400], "pdf_cut_short"),
        (lambda path: path.read_bytes() + b"9 0 obj\n<< /Type /Annot", "pdf_cut_short"),
        (lambda path: b"%PDF-1.7\nnothing\n%%EOF\n", "pdf_unreadable"),
        (lambda path: without_object(path, lambda page: page.Contents), "pdf_unreadable"),
        (lambda path: without_object(path, lambda page: page.obj), "pdf_unreadable"),
        (
            lambda path: re.sub(rb"/Length \d+|endstream|endobj", b"", path.read_bytes()),
            "pdf_unreadable",
        ),
    ],
)
def test_a_broken_file_fails_the_job_by_name(tmp_path, merge, spoil, code):
    broken = plain(tmp_path / "broken.pdf", 3)
    broken.write_bytes(spoil(broken))
    with refused(code, "broken.pdf"):
        merge(plain(tmp_path / "good.pdf"), broken)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken.pdf", "good.pdf"]


def test_limits_are_named(tmp_path, merge, monkeypatch):
    path = plain(tmp_path / "long.pdf", 3)
    monkeypatch.setattr(source, "MAX_PAGES", 2)
    with refused("too_many_pages", "long.pdf"):
        merge(path)
    monkeypatch.setattr(source, "MAX_FILE_BYTES", 100)
    with refused("pdf_too_large", "long.pdf"):
        merge(path)


def test_a_redaction_that_was_only_marked_fails_the_job(tmp_path, merge, split):
    make.annotate(pdf := new_pdf("one", "two"), 1, "Redact")
    path = save(pdf, tmp_path / "marked.pdf")
    for profile in (None, "us-efiling"):
        with refused("redaction_not_applied", "marked.pdf", "page 2"):
            merge(path, profile=profile)
    with refused("redaction_not_applied"):
        split(path, pages="2")
    assert make.first_lines(bundle(split(path, pages="1"))) == ["one"]


def test_a_dynamic_form_is_refused(tmp_path, merge):
    (pdf := new_pdf("Please wait...")).Root.NeedsRendering = True
    with refused("dynamic_form", "a.pdf"):
        merge(save(pdf, tmp_path / "a.pdf"))


def test_an_input_that_changes_after_capture_is_not_merged(tmp_path):
    path = plain(tmp_path / "a.pdf")
    capture = MergeWork([Document(path)]).capture(tmp_path, no_progress)
    save(new_pdf("other"), path)
    with refused("input_changed", "a.pdf"):
        render_checked(capture, MemoryOutput())


def test_work_and_capture_can_be_pickled_and_give_the_same_bytes(tmp_path, merge):
    lock = pikepdf.Encryption(owner="o", user="hunter2")
    stored = save(new_pdf("one", "two"), tmp_path / "0af3", encryption=lock)
    documents = [Document(stored, name="Claim.pdf", source_time="2026-01-02T03:04:05.000Z")]
    work = MergeWork(documents, bates=Bates("X"), index=True, passwords=["hunter2"])
    capture = pickle.dumps(pickle.loads(pickle.dumps(work)).capture(tmp_path, no_progress))
    assert b"hunter2" not in capture
    contents = render_checked(pickle.loads(capture), output := MemoryOutput())
    assert contents.inputs[0]["name"] == "Claim.pdf"
    assert contents.inputs[0]["source_time"] == "2026-01-02T03:04:05.000Z"
    again = merge(*documents, bates="X", index=True, passwords="hunter2")
    assert output.files["bundle.pdf"] == bundle(again).read_bytes()


def test_two_thousand_inputs_need_few_open_files(tmp_path):
    first = plain(tmp_path / "0.pdf")
    files = [first, *(shutil.copyfile(first, tmp_path / f"{n}.pdf") for n in range(1, 2000))]

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    run_outlade("merge", *files, "--out", tmp_path / "out", preexec_fn=limit)
    assert "Pages:           2000" in run_tool("pdfinfo", tmp_path / "out/bundle.pdf")


def test_links_to_attachments_and_relative_addresses_keep_their_targets(tmp_path, merge):
    paths = []
    for name in ("a", "b"):
        make.attach(pdf := new_pdf(name), "annex.pdf", name.encode())
        pdf.Root.URI = Dictionary(Base=f"https://{name}.example/cases/")
        inside = Dictionary(R=Name.C, N="annex.pdf")
        make.annotate(pdf, 0, "Link", A=Dictionary(S=Name.GoToE, D=[0, Name.Fit], T=inside))
        for address in ("12.html", "java\tscript:app.alert(1)"):
            make.annotate(pdf, 0, "Link", A=Dictionary(S=Name.URI, URI=address))
        paths.append(save(pdf, tmp_path / f"{name}.pdf"))
    reader = read(bundle(merge(*paths)))
    for name, page in zip("ab", reader.pages, strict=True):
        into, relative, script = make.annotations_of(page)
        assert reader.attachments[into["/A"]["/T"]["/N"]] == [name.encode()]
        assert relative["/A"]["/URI"] == f"https://{name}.example/cases/12.html"
        assert "/A" not in script
