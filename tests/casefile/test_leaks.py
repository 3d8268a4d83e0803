"""Page 2 alone holds a word, by one route after another. A part with page 1 must not."""

import pikepdf
import pytest
from pikepdf import Array, Dictionary, Name

from tests.support import casefiles as make
from tests.support.casefiles import SECRET, bundle, new_pdf, read, save, show
from tests.support.refusals import refused

ROUTES = []


def route(function):
    ROUTES.append(function)
    return function


def share_resources(pdf):
    shared = pdf.make_indirect(pdf.pages[1].Resources)
    for page in pdf.pages:
        page.Resources = shared
    return shared


def secret_form(pdf):
    """Drawn on page 2."""
    make.append(pdf, 1, b"/X2 Do\n")
    return make.resource(pdf.pages[1], "/XObject", "/X2", make.form_xobject(pdf, show(SECRET)))


@route
def shared_resources(pdf):
    secret_form(pdf)
    share_resources(pdf)


@route
def inherited_resources(pdf):
    secret_form(pdf)
    pdf.Root.Pages.Resources = pdf.pages[1].Resources
    for page in pdf.pages:
        del page.obj.Resources


@route
def a_name_only_in_a_string_or_comment(pdf):
    shared_resources(pdf)
    make.append(pdf, 0, b"% /X2 Do\n" + show("/X2 Do", y=50) + b"/X2 MP\n")


@route
def one_name_in_two_categories(pdf):
    make.resource(pdf.pages[1], "/XObject", "/F1", secret_form(pdf))
    share_resources(pdf)


@route
def resources_shared_with_a_form(pdf):
    secret_form(pdf)
    own = make.resource(pdf.pages[1], "/XObject", "/X#1", make.form_xobject(pdf, show("mine", y=9)))
    own.Resources = share_resources(pdf)
    make.append(pdf, 0, b"/X#231 Do\n")


@route
def a_form_that_borrows_the_pages_resources(pdf):
    secret_form(pdf)
    make.resource(pdf.pages[1], "/XObject", "/Inner", make.form_xobject(pdf, show("mine", y=9)))
    outer = pdf.make_stream(b"/Inner Do", Subtype=Name.Form, BBox=make.A4)
    make.resource(pdf.pages[1], "/XObject", "/Outer", outer)
    share_resources(pdf)
    make.append(pdf, 0, b"/Outer Do\n")


@route
def resources_shared_with_an_appearance(pdf):
    secret_form(pdf)
    field = make.text_field(pdf, 0, "mine", "mine")
    field.AP.N.Resources = field.DR = pdf.Root.AcroForm.DR = share_resources(pdf)


@route
def a_pattern_and_a_soft_mask(pdf):
    pattern = make.form_xobject(pdf, show(SECRET))
    pattern.PatternType = pattern.PaintType = pattern.TilingType = 1
    pattern.XStep = pattern.YStep = 900
    make.resource(pdf.pages[1], "/Pattern", "/P2", pattern)
    mask = Dictionary(S=Name.Alpha, G=make.form_xobject(pdf, show(SECRET)))
    make.resource(pdf.pages[1], "/ExtGState", "/G2", Dictionary(SMask=mask))
    make.append(pdf, 1, b"/G2 gs /Pattern cs /P2 scn 0 0 99 99 re f\n")
    share_resources(pdf)


@route
def a_font(pdf):
    make.resource(pdf.pages[1], "/Font", "/F2", make.helvetica(pdf)).BaseFont = Name(f"/{SECRET}")
    make.append(pdf, 1, show("x", font="F2"))
    make.append(pdf, 0, show("/F2 9 Tf", y=9))
    share_resources(pdf)


@route
def a_glyph_that_is_a_drawing(pdf):
    glyphs = Dictionary(
        a=pdf.make_stream(b"9 0 d0 0 0 9 9 re f"), b=pdf.make_stream(b"9 0 d0 " + show(SECRET))
    )
    font = Dictionary(
        Type=Name.Font,
        Subtype=Name.Type3,
        FontBBox=[0, 0, 9, 9],
        FontMatrix=[0.1, 0, 0, 0.1, 0, 0],
        CharProcs=glyphs,
        Encoding=Dictionary(Differences=[97, Name.a, Name.b]),
        FirstChar=97,
        LastChar=98,
        Widths=[9, 9],
    )
    make.resource(pdf.pages[1], "/Font", "/T3", pdf.make_indirect(font))
    make.append(pdf, 0, show("a", y=300, font="T3"))
    make.append(pdf, 1, show("b", y=300, font="T3"))
    share_resources(pdf)


@route
def a_glyph_that_borrows_the_pages_resources(pdf):
    a_glyph_that_is_a_drawing(pdf)
    secret_form(pdf)
    pdf.pages[1].Resources.Font.T3.CharProcs.b.write(b"9 0 d0 /X2 Do")


@route
def marked_content_properties(pdf):
    make.resource(pdf.pages[1], "/Properties", "/M2", Dictionary(ActualText=SECRET))
    make.append(pdf, 1, b"/Span /M2 BDC EMC\n")
    share_resources(pdf)


@route
def a_sibling_field(pdf):
    group = make.field_group(pdf, "group")
    make.text_field(pdf, 0, "mine", "public", parent=group)
    other = make.text_field(pdf, 1, SECRET, SECRET, parent=group)
    pdf.Root.AcroForm.CO = [other]
    pdf.Root.AcroForm.XFA = pdf.make_stream(SECRET.encode())
    reset = Dictionary(S=Name.ResetForm, Fields=[other, f"group.{SECRET}", "group.mine"])
    make.annotate(pdf, 0, "Link", A=reset)


@route
def a_value_that_only_the_other_field_inherits(pdf):
    group = make.field_group(pdf, "group", V=SECRET, DV=SECRET)
    make.text_field(pdf, 0, "mine", "public", parent=group).DV = "public"
    make.text_field(pdf, 1, "other", None, shown="x", parent=group)


@route
def a_radio_button(pdf):
    chosen = Name(f"/{SECRET}")
    group = make.field_group(pdf, "choice", FT=Name.Btn, Ff=1 << 15, V=chosen, Opt=["mine", SECRET])
    for index, state in enumerate(["/mine", f"/{SECRET}"]):
        states = Dictionary(N=Dictionary({state: make.form_xobject(pdf, b"")}))
        button = make.annotate(pdf, index, "Widget", AP=states, AS=chosen if index else Name.Off)
        make.adopt(pdf, button, group)


@route
def a_signature_field_that_locks_another(pdf):
    make.text_field(pdf, 1, SECRET, "x")
    unsigned = make.text_field(pdf, 0, "sign", None, shown="here")
    unsigned.FT, unsigned.Lock = Name.Sig, Dictionary(Action=Name.Include, Fields=[SECRET])


@route
def a_field_on_no_page(pdf):
    make.field_group(pdf, "unplaced", FT=Name.Tx, V=SECRET)


@route
def a_note_with_a_reply_and_a_popup_here(pdf):
    note = make.annotate(pdf, 1, "Text", Contents=SECRET)
    make.annotate(pdf, 0, "Text", Contents="reply", IRT=note)
    note.Popup = make.annotate(pdf, 0, "Popup", Parent=note, Contents=SECRET)


@route
def actions_and_destinations(pdf):
    make.append(pdf, 1, show(SECRET))
    make.name_tree(pdf, "/Dests", {SECRET: make.fit(pdf, 1), "mine": make.fit(pdf, 0)})
    pdf.Root.OpenAction = make.fit(pdf, 1)
    away = Dictionary(S=Name.GoTo, D=SECRET)
    make.annotate(pdf, 0, "Link", A=away, Contents=SECRET)
    make.annotate(pdf, 0, "Link", A=Dictionary(S=Name.URI, URI="https://example.org", Next=away))
    make.text_field(pdf, 0, "button", "go").AA = pdf.pages[0].AA = Dictionary(O=away)


@route
def bookmarks(pdf):
    make.bookmarks(pdf, (SECRET, 1, ("mine", 0, (SECRET, 1), (SECRET, None))), (SECRET, None))


@route
def tags(pdf):
    section, (mine, other) = make.tag(pdf)
    other.Alt = other.ActualText = other.T = other.ID = section.ActualText = section.T = SECRET
    section.A = Dictionary(O=Name.Table, Summary=SECRET)
    other.S = other.C = Name(f"/{SECRET}")
    mine.Ref, mine.A = [other], Dictionary(O=Name.Table, Headers=[SECRET])
    section.K.append(pdf.make_indirect(Dictionary(S=Name.Figure, P=section, Alt=SECRET)))
    root = pdf.Root.StructTreeRoot
    root.IDTree = Dictionary(Names=[SECRET, other])
    root.RoleMap = Dictionary({f"/{SECRET}": Name.P})
    root.ClassMap = Dictionary({f"/{SECRET}": Dictionary(O=Name.Layout)})


@route
def a_tag_that_is_not_in_the_tree(pdf):
    _, (mine, other) = make.tag(pdf)
    stray = pdf.make_indirect(Dictionary(S=Name.P, K=[other], Alt=SECRET))
    mine.P, mine.Ref = stray, [stray]
    pdf.Root.StructTreeRoot.ParentTree.Nums[1].append(stray)


@route
def one_tag_over_both_pages(pdf):
    section, (mine, _) = make.tag(pdf)
    mine.K = [0, Dictionary(Type=Name.MCR, Pg=pdf.pages[1].obj, MCID=0)]
    mine.ActualText, section.K = f"public {SECRET}", [mine]


@route
def attachments(pdf):
    make.attach(pdf, f"{SECRET}.txt", SECRET.encode())
    pdf.Root.AF = pdf.pages[0].AF = [pdf.attachments[f"{SECRET}.txt"].obj]
    make.annotate(pdf, 1, "FileAttachment", FS=pdf.Root.AF[0])


@route
def a_layer(pdf):
    mine = make.layer(pdf, 0, "mine", "mine", on=True)
    other = make.layer(pdf, 1, SECRET, SECRET, on=False)
    pdf.Root.OCProperties.D.Order = [mine, [SECRET, other]]
    pdf.Root.OCProperties.Configs = [Dictionary(Name=SECRET, ON=[other])]
    make.resource(pdf.pages[1], "/Properties", "/L0", mine)
    share_resources(pdf)


@route
def a_label_and_metadata(pdf):
    pdf.Root.PageLabels = Dictionary(Nums=[0, Dictionary(S=Name.D), 1, Dictionary(P=SECRET)])
    pdf.docinfo[Name.Subject] = SECRET
    with pdf.open_metadata() as metadata:
        metadata["dc:description"] = SECRET
    pdf.pages[0].Metadata = pdf.Root.Metadata


@route
def an_article_thread(pdf):
    make.append(pdf, 1, show(SECRET))
    thread = pdf.make_indirect(Dictionary(I=Dictionary(Title=SECRET)))
    beads = [pdf.make_indirect(Dictionary(T=thread, P=page.obj, R=make.A4)) for page in pdf.pages]
    for page, bead, other in zip(pdf.pages, beads, beads[::-1], strict=True):
        page.B, bead.N, bead.V = [bead], other, other
    thread.F, pdf.Root.Threads = beads[0], [thread]


@route
def private_data(pdf):
    make.append(pdf, 1, show(SECRET))
    data = Dictionary(Editor=Dictionary(Private=pdf.make_stream(SECRET.encode())))
    own = make.resource(pdf.pages[0], "/XObject", "/X1", make.form_xobject(pdf, b""))
    make.append(pdf, 0, b"/X1 Do\n")
    own.PieceInfo = pdf.pages[0].PieceInfo = data
    other = pdf.pages[1]
    own.Private = Array([other.obj, other.Contents, pdf.Root, pdf.Root.Pages])


@route
def private_keys_that_point_at_the_other_pages_drawing(pdf):
    drawn = secret_form(pdf)
    pdf.pages[1].Resources = pdf.make_indirect(pdf.pages[1].Resources)
    make.annotate(pdf, 0, "Text", Contents="mine", Private=[drawn, pdf.pages[1].Resources])


@pytest.mark.parametrize("plant", ROUTES)
def test_a_part_holds_nothing_of_another_page(tmp_path, split, merge, plant):
    pdf = new_pdf("public", "other")
    make.annotate(pdf, 0, "Link", (0, 0, 9, 9), Dest=make.fit(pdf, 1))
    plant(pdf)
    path = save(pdf, tmp_path / "source.pdf")
    assert SECRET.encode() in make.all_bytes(path)
    for source in (path, merge(path, bates="X").path):
        result = split(source, pages="1")
        assert make.files_holding(result.path) == []
        assert "public" in read(bundle(result)).pages[0].extract_text()
        assert make.link_targets(read(bundle(result))) == [[]]
        assert "links_removed" in make.codes(result)


@pytest.mark.parametrize("plant", ROUTES)
def test_parts_cut_in_one_run_hold_nothing_of_each_other(tmp_path, split, plant):
    plant(pdf := new_pdf("public", "other"))
    result = split(save(pdf, tmp_path / "source.pdf"), pages=["2", "1"])
    assert SECRET.encode() not in make.all_bytes(make.parts(result)[1])


def test_two_crops_of_one_sheet_cannot_be_parted(tmp_path, split):
    pdf = new_pdf("public", "")
    make.append(pdf, 0, show(SECRET, y=100))
    pdf.pages[1].Contents = pdf.pages[0].Contents
    pdf.pages[0].CropBox, pdf.pages[1].CropBox = [0, 421, 595, 842], [0, 0, 595, 421]
    make.bookmarks(pdf, ("Top", 0), ("Bottom", 1))
    path = save(pdf, tmp_path / "spread.pdf")
    with refused("pages_inseparable", "Pages 1 and 2"):
        split(path, by_document=True)
    with refused("pages_inseparable", "Pages 1 and 2"):
        split(path, pages="1")
    with refused("pages_inseparable", "Pages 2 and 1"):
        split(path, pages=["2", "1"])
    assert len(make.parts(split(path, pages="1-2"))) == 1


def test_a_splits_package_names_only_what_supplies_its_pages(tmp_path, merge, split):
    make.signature(pdf := new_pdf(SECRET), 0)
    make.attach(pdf, f"{SECRET}.txt", b"x")
    other = save(pdf, tmp_path / f"{SECRET}.pdf", encryption=pikepdf.Encryption(owner="o"))
    parent = merge(other, make.plain(tmp_path / "mine.pdf", 2), index=True, numbering="pages")
    result = split(parent.path, pages="3-4")
    assert make.files_holding(result.path) == []
    assert [file.name for file in result.files] == ["bundle-001.pdf", "VERIFY.txt"]
    assert [entry["name"] for entry in result.manifest["predicate"]["inputs"]] == ["mine.pdf"]
