"""Text in every script: how it looks, which way it runs, and what readers get back."""

import io
from unicodedata import normalize

import pikepdf
import pyarrow as pa
import pypdfium2
import pytest
import typst
from fontTools.ttLib import TTFont
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageChops, ImageFilter

from outlade.typeset import fonts
from outlade.typeset.breaks import WordFinder
from outlade.typeset.bulk import ColumnSetter
from outlade.typeset.document import fonts_pdf
from outlade.typeset.faces import font_files
from outlade.typeset.lines import Typesetter
from tests.support.pdf import page_image, page_words, poppler_pages, pypdf_pages
from tests.typeset.samples import AWKWARD, SCRIPTS, one_page


@pytest.fixture
def saved(tmp_path):
    def save(data, name="sample.pdf"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


def pdfium_pages(path):
    with pypdfium2.PdfDocument(path) as pdf:
        return [page.get_textpage().get_text_range() for page in pdf]


@pytest.mark.parametrize("bold", [False, True])
@pytest.mark.parametrize("read", [poppler_pages, pypdf_pages, pdfium_pages])
def test_every_word_can_be_found_again(saved, read, bold):
    data, typesetter = one_page([*SCRIPTS.values(), AWKWARD[0]], bold=bold)
    [text] = read(saved(data))
    # pdfium gives two marks on one Hebrew letter in the other, equivalent order.
    words = normalize("NFC", " ".join(SCRIPTS.values())).split()
    assert [word for word in words if word not in normalize("NFC", text)] == []
    assert typesetter.notices("sample.pdf") == ()
    assert set(typesetter.versions()["fonts"]) == set(SCRIPTS)


def test_characters_that_share_a_glyph_stay_apart(saved):
    assert pypdf_pages(saved(one_page(AWKWARD[:1])[0]))[0].strip() == AWKWARD[0]


def ink(path):
    grey = page_image(path, dpi=144).crop((0, 0, 1190, 220)).convert("L")
    return grey.point(lambda level: 255 * (level < 128))


def strays(one, other):
    """Pixels of ink that are more than two pixels from any ink of the other picture."""
    return ImageChops.subtract(one, other.filter(ImageFilter.MaxFilter(5))).histogram()[255]


@pytest.fixture(scope="module")
def typst_fonts():
    return typst.Fonts(False, False, sorted({path.parent for path in font_files()}))


@pytest.mark.parametrize(
    ("family", "text"),
    [
        ("Noto Sans Bengali", "কিংকর্তব্যবিমূঢ় কোষ ক্ষ্ম"),
        ("Noto Sans Devanagari", "हिंदी क्षत्रिय श्रृंखला"),
        ("Noto Sans Arabic", "مخزن السَّلَامُ لا"),
        ("Noto Sans Hebrew", "שָׁלוֹם עולם"),
        ("Noto Sans Thai", "คลังสินค้าน้ำที่ปี่"),
        ("Noto Sans CJK JP", "仓库倉庫そうこ창고"),
        ("Noto Emoji", "📦👨\u200d👩\u200d👧"),
    ],
)
def test_shapes_and_order_match_another_typesetter(saved, typst_fonts, family, text):
    direction = "rtl" if family.endswith(("Arabic", "Hebrew")) else "ltr"
    source = f"""
        #set page(paper: "a4", margin: 0pt)
        #set text(font: "{family}", size: 30pt, stretch: 90%, top-edge: "baseline")
        #place(dx: 50pt, dy: 61.89pt, box(text(dir: {direction}, "{text}")))
    """
    theirs = ink(saved(typst.compile(source.encode(), font_paths=typst_fonts), "typst.pdf"))
    ours = ink(saved(one_page([text], size=30)[0]))
    assert strays(ours, theirs) + strays(theirs, ours) < 20
    assert strays(ink(saved(one_page([text[::-1]], size=30)[0])), theirs) > 100


@pytest.mark.parametrize(
    ("text", "left_to_right"),
    [
        ("مخزن 12", ["12", "نزخم"]),
        ("a مخزن 12 שלום b", ["a", "םולש", "12", "نزخم", "b"]),
        ("שלום 😀 big box עולם", ["םלוע", "big", "box", "😀", "םולש"]),
        ("ab\u202ecd ef", ["ab[U+202E]cd", "ef"]),
    ],
)
def test_mixed_directions_are_laid_out_by_the_bidirectional_rules(saved, text, left_to_right):
    [page] = page_words(saved(one_page([text])[0]))
    assert [word.text for word in sorted(page.words, key=lambda w: w.left)] == left_to_right


def test_right_to_left_text_wraps_from_its_start(saved):
    [page] = page_words(saved(one_page(["אחד 11 שתיים 22 שלוש 33"], width=60)[0]))
    numbers = sorted((word for word in page.words if word.text.isdigit()), key=lambda w: w.top)
    assert [word.text for word in numbers] == ["11", "22", "33"]


def test_thai_and_chinese_break_where_their_readers_expect():
    finder = WordFinder()
    assert finder.words("ภาษาไทยง่าย").texts == ["ภาษา", "ไทย", "ง่าย"]
    assert finder.words("𠮷仓库。东").texts == ["𠮷", "仓", "库。", "东"]


def test_the_language_picks_the_form_of_a_chinese_character(saved):
    forms = [ink(saved(one_page(["直骨"], size=40, language=tag)[0])) for tag in ("ja", "zh-Hans")]
    assert strays(*forms) > 20


def test_a_character_that_no_font_has_is_spelled_out_with_a_notice(saved):
    data, typesetter = one_page(["a\U00013000b\x1fc"])
    assert poppler_pages(saved(data))[0].strip() == "a[U+13000]b[U+001F]c"
    [notice] = typesetter.notices("sample.pdf")
    assert notice.code == "missing_glyph"
    assert notice.message.endswith("U+001F, U+13000.")


def test_a_full_font_goes_on_in_another(saved, monkeypatch):
    text = SCRIPTS["NotoSansBengali"]
    whole = saved(one_page([text])[0], "whole.pdf")
    monkeypatch.setattr(fonts, "_MOST_CODES", 5)
    data, typesetter = one_page([text])
    assert len(typesetter.fonts.fonts) > 5
    assert poppler_pages(saved(data))[0].strip() == text
    assert ink(saved(data)) == ink(whole)


def test_embedded_fonts_are_sound():
    with pikepdf.open(io.BytesIO(one_page([*SCRIPTS.values(), *AWKWARD])[0])) as pdf:
        described = [
            f.DescendantFonts[0].FontDescriptor for f in pdf.pages[0].Resources.Font.values()
        ]
        programs = [own.FontFile2.read_bytes() for own in described if "/FontFile2" in own]
    assert len(programs) > 7
    for program in programs:
        font = TTFont(io.BytesIO(program), checkChecksums=2)
        for name in font.getGlyphOrder():
            glyph = font["glyf"][name]
            if glyph.isComposite():
                assert font["hmtx"][name][1] == glyph.xMin
                assert (
                    glyph.getCompositeMaxpValues(font["glyf"])[0] <= font["maxp"].maxCompositePoints
                )


def test_lines_can_be_stamped_on_another_pdf(saved):
    typesetter = Typesetter(prefix="Stamp")
    content = typesetter.bold.line("仓库-গুদাম-0001").show(100, 100, 10)
    with pikepdf.open(io.BytesIO(fonts_pdf(typesetter))) as source, pikepdf.new() as target:
        page = target.add_blank_page()
        page.Resources = target.copy_foreign(source.pages[0].Resources)
        page.Contents = target.make_stream(content)
        target.save(file := io.BytesIO())
    assert poppler_pages(saved(file.getvalue()))[0].strip() == "仓库-গুদাম-0001"


MIXED = "ab W-,\n\r\té12.Яমুক্مخزשלไทย仓。😀\u200d\u0301\x01\u2067"


@given(st.text(MIXED, max_size=80), st.integers(5000, 12000))
def test_no_line_is_wider_than_asked(text, limit):
    style = Typesetter().regular
    space = 300
    assert all(line.width <= limit + space * line.rtl for line in style.fit(text, limit))


@given(st.lists(st.text("ab W-,/()\\éЯ\n", max_size=60), min_size=1), st.integers(1500, 9000))
def test_a_column_is_wrapped_without_loss_and_within_its_width(cells, limit):
    style = Typesetter().regular
    lines = ColumnSetter(style).set(pa.array(["before", *cells])[1:], limit)
    glyphs = style.font.glyphs
    for cell, first, count in zip(cells, lines.firsts, lines.counts, strict=True):
        own = [
            [glyphs[int.from_bytes(codes[at : at + 2])] for at in range(0, len(codes), 2)]
            for codes in lines.codes[first : first + count].to_pylist()
        ]
        assert "".join(glyph.text for line in own for glyph in line) == cell.replace("\n", " ")
        assert count > cell.count("\n")
        for line in own:
            shown = line[:-1] if line and line[-1].text == " " else line
            assert sum(glyph.advance for glyph in shown) <= limit
