"""Fonts and JBIG2 tables serve many pages. A part has only the shapes that its own pages show."""

import io
import struct

import pikepdf
import pytest
import typst
from fontTools.cffLib import CFFFontSet
from fontTools.misc import eexec
from fontTools.pens.recordingPen import RecordingPen
from fontTools.ttLib import TTFont
from pikepdf import Dictionary, Name

from outlade.casefile import font_programs
from outlade.typeset.faces import font_files
from tests.support import casefiles as make
from tests.support.casefiles import SECRET, bundle, new_pdf, save
from tests.support.pdf import page_image, poppler_pages
from tests.support.refusals import refused
from tests.support.tools import run_tool

FONTS = typst.Fonts(include_system_fonts=False, font_paths=[p.parent for p in font_files()])


def typeset(path, font, *pages, redrawn=False):
    """Typst writes composite fonts. Cairo writes them again as simple ones."""
    source = f'#set text(font: "{font}")\n' + "#pagebreak()".join(pages)
    path.write_bytes(typst.compile(source.encode(), font_paths=FONTS))
    if redrawn:
        run_tool("pdftocairo", "-pdf", path, path := path.with_suffix(".cairo.pdf"))
    return path


def fonts_of(path):
    return [font.get_object() for font in make.read(path).pages[0]["/Resources"]["/Font"].values()]


def outlines(path):
    """How many glyphs with an outline each of the first page's fonts has."""
    counts = []
    for font in fonts_of(path):
        descriptor = font.get("/DescendantFonts", [font])[0].get_object()["/FontDescriptor"]
        if "/FontFile2" in descriptor:
            table = TTFont(io.BytesIO(descriptor["/FontFile2"].get_data()))["glyf"]
            drawn = [table[name].numberOfContours for name in table.glyphOrder[1:]]
        else:
            (cff := CFFFontSet()).decompile(io.BytesIO(descriptor["/FontFile3"].get_data()), None)
            drawn = [RecordingPen() for _ in cff[0].charset[1:]]
            for name, pen in zip(cff[0].charset[1:], drawn, strict=True):
                cff[0].CharStrings[name].draw(pen)
            drawn = [pen.value for pen in drawn]
        counts.append(sum(map(bool, drawn)))
    return counts


def assert_looks_the_same(part, source, page=1):
    assert page_image(part).tobytes() == page_image(source, page).tobytes()
    assert poppler_pages(part)[0] == poppler_pages(source)[page - 1]


@pytest.mark.parametrize("redrawn", [False, True])
@pytest.mark.parametrize(
    ("font", "mine", "other"),
    [
        ("Noto Sans", "public", "WITHELD"),
        ("Libertinus Serif", "public", "WITHELD"),
        ("Noto Sans CJK JP", "公開", "秘密情報"),
    ],
)
def test_a_part_has_no_glyph_of_another_page(tmp_path, split, font, mine, other, redrawn):
    source = typeset(tmp_path / "a.pdf", font, other, mine, redrawn=redrawn)
    assert outlines(source) == [len(mine + other)]
    part = bundle(result := split(source, pages="2", check="structure"))
    assert outlines(part) == [len(mine)]
    [table] = (font["/ToUnicode"].get_data().upper() for font in fonts_of(part))
    assert {letter for letter in mine + other if b"> <%04X>" % ord(letter) in table} == set(mine)
    assert_looks_the_same(part, source, 2)
    assert result.manifest["predicate"]["check"]["rendered_pages"] == 1
    assert not result.notices


def test_a_glyph_that_is_lost_in_the_cut_fails_the_split(tmp_path, split, monkeypatch):
    source = typeset(tmp_path / "a.pdf", "Noto Sans", "ab", "ba", "ac", "d")
    cut = font_programs.cut_truetype
    monkeypatch.setattr(font_programs, "cut_truetype", lambda data, ids: cut(data, ids - {3}))
    with refused("pixels_differ", "Page 3"):
        split(source, pages="1-3", check="structure")


def test_a_whole_document_keeps_its_fonts_as_they_are(tmp_path, merge, split):
    sources = [typeset(tmp_path / f"{n}.pdf", "Noto Sans", "one", "two") for n in "ab"]
    result = split(merge(*sources, bates="X").path, by_document=True, check="structure")
    assert result.manifest["predicate"]["check"]["rendered_pages"] == 0
    assert outlines(bundle(result))[-1] == outlines(sources[0])[0]


def test_a_hidden_layer_takes_its_glyphs_along(tmp_path, merge):
    with pikepdf.open(typeset(tmp_path / "a.pdf", "Noto Sans", "ab", "cde")) as pdf:
        make.layer(pdf, 1, "hidden", "", on=False)
        [name] = pdf.pages[1].Resources.Properties.keys()
        content = pdf.pages[1].Contents.read_bytes()
        pdf.pages[1].Contents.write(b"/OC %b BDC %b EMC" % (name.encode(), content))
        source = save(pdf, tmp_path / "layered.pdf")
    assert outlines(bundle(merge(source))) == [5]
    assert outlines(bundle(merge(source, profile="us-efiling"))) == [2]


def test_a_font_that_cannot_be_read_is_named(tmp_path, split):
    pdf = new_pdf("public", "other")
    pdf.pages[0].Resources.Font.F1.FontDescriptor = Dictionary(FontFile2=pdf.make_stream(b"junk"))
    assert make.codes(split(save(pdf, tmp_path / "a.pdf"), pages="1")) == {"font_kept_whole"}


def test_a_fields_font_keeps_the_letters_that_may_be_typed(tmp_path, split):
    with pikepdf.open(typeset(tmp_path / "a.pdf", "Noto Sans", "ab", "cd", redrawn=True)) as pdf:
        [font] = pdf.pages[0].Resources.Font.values()
        make.text_field(pdf, 0, "name", "x").DA = "/Typed 9 Tf"
        pdf.Root.AcroForm.DR = Dictionary(Font=Dictionary(Typed=font))
        source = save(pdf, tmp_path / "form.pdf")
    result = split(source, pages="1")
    assert (outlines(bundle(result)), make.codes(result)) == ([4], {"font_kept_whole"})


def test_poppler_finds_the_same_lines_in_a_cut_type_3_font(tmp_path, split):
    pdf = new_pdf("", "")
    glyph = pdf.make_stream(b"500 0 d0 0 0 400 700 re f")
    font = Dictionary(
        Type=Name.Font,
        Subtype=Name.Type3,
        FontBBox=[0, 0, 1000, 1000],
        FontMatrix=[0.001, 0, 0, 0.001, 0, 0],
        CharProcs=Dictionary(g0=glyph, g1=glyph),
        Encoding=Dictionary(Differences=[97, Name.g0, Name.g1]),
        FirstChar=97,
        LastChar=98,
        Widths=[500, 100],
    )
    make.resource(pdf.pages[0], "/Font", "/T3", pdf.make_indirect(font))
    make.append(pdf, 0, b"BT /T3 20 Tf 72 300 Td [(bb) -60 (bb)] TJ ET")
    source = save(pdf, tmp_path / "a.pdf")
    part = bundle(split(source, pages="1"))
    assert_looks_the_same(part, source)
    assert list(fonts_of(part)[-1]["/CharProcs"]) == ["/g1"]


def test_a_type_1_font_keeps_the_pieces_of_its_accented_letters():
    names = (".notdef", "W", "acute", "e", "eacute", "minus")
    glyphs = b"".join(b"/%b 9 RD /x 1 RD  ND\n" % name.encode() for name in names)
    private = eexec.encrypt(b"salt/CharStrings 6 dict dup begin\n%bend" % glyphs, 55665)[0]
    clear = b"%!\ndup 0 /minus put\ndup 87 /W put\ncurrentfile eexec\n"
    trailer = (b"0" * 64 + b"\n") * 8 + b"cleartomark\n"
    wanted = font_programs.Wanted({0, 200}, {200: "eacute"})
    parts = font_programs.cut_type1(clear + private + trailer, wanted)
    assert (parts[0], parts[2]) == (clear.replace(b"dup 87 /W put\n", b""), trailer)
    kept = eexec.decrypt(parts[1], 55665)[0]
    assert [name for name in names if b"/%b 9 RD" % name.encode() not in kept] == ["W"]
    assert b"/CharStrings 5 dict" in kept


def bits(text):
    text = text.replace(" ", "")
    return int(text + "0" * (-len(text) % 8), 2).to_bytes(-(-len(text) // 8))


def segment(number, kind, data, *, refers=b"", page=1):
    header = struct.pack(">IBB", number, kind, len(refers) << 5) + refers
    return header + struct.pack(">BI", page, len(data)) + data


def scanned(path):
    """Each page shows one symbol, whose rows are stored plainly (ITU-T T.88, Huffman coding)."""
    symbols = struct.pack(">HII", 1, 2, 2)
    for taller_by, rows in (("1110 100", SECRET.encode()), ("0", b"my symbol")):
        symbols += bits(f"{taller_by} 1110 101 111111 0 0000") + rows
    pdf = new_pdf("", "")
    table = pdf.make_stream(segment(0, 0, symbols + bits("00000 00010"), page=0))
    for index, symbol in enumerate("10"):
        region = struct.pack(">4IBHHI", 13, 9, 0, 0, 0, 0x11, 0, 1)
        region += bits("0000 0001" + "0000" * 33 + "0 0") + bits(f"0 0 00 0000010 {symbol} 01")
        data = segment(1, 48, struct.pack(">4IBH", 13, 9, 0, 0, 0, 0))
        image = pdf.make_stream(
            data + segment(2, 6, region, refers=b"\0"),
            Subtype=Name.Image,
            Width=13,
            Height=9,
            ImageMask=True,
            Decode=[1, 0],
            Filter=[Name.JBIG2Decode],
            DecodeParms=[Dictionary(JBIG2Globals=table)],
        )
        make.resource(pdf.pages[index], "/XObject", "/I", image)
        make.append(pdf, index, b"1 0 0 rg 260 0 0 180 72 400 cm /I Do\n")
    return save(pdf, path, compress_streams=False)


def test_a_part_of_a_scan_has_no_symbol_of_another_page(tmp_path, split):
    source = scanned(tmp_path / "scan.pdf")
    assert page_image(source, 1).tobytes() != page_image(source, 2).tobytes()
    assert SECRET.encode() in source.read_bytes()
    result = split(source, pages=["1", "2"], check="structure")
    for page, part in enumerate(make.parts(result), 1):
        assert_looks_the_same(part, source, page)
    assert make.files_holding(result.path) == []
    assert result.manifest["predicate"]["check"]["rendered_pages"] == 2


def test_a_whole_scan_keeps_its_compression(tmp_path, merge, split):
    parent = merge(scanned(tmp_path / "scan.pdf"), make.plain(tmp_path / "other.pdf"))
    assert bundle(split(parent.path, by_document=True)).read_bytes().count(b"JBIG2Decode") == 2
