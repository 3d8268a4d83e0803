"""Text that nobody could read fails its row; the shipped template has room for any value."""

import io
import json

import pikepdf
import pytest
import typst

from outlade.templates import SAMPLE_TEMPLATE
from outlade.templates.compiler import render_documents
from outlade.templates.document import Document, Layout
from outlade.templates.overflow import first_overflow
from outlade.templates.pinning import pin_template
from outlade.typeset.faces import font_files
from tests.support.pdf import page_words

FOLDERS = tuple({path.parent for path in font_files()})
FONTS = typst.Fonts(include_system_fonts=False, font_paths=FOLDERS)
# Enough different glyphs that their codes include brackets, a backslash and bytes past ASCII.
ALPHABET = "".join(map(chr, [*range(0x41, 0x5B), *range(0x410, 0x450), *range(0xC0, 0x100)]))
LOGO = "<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9'><text y='8'>logo</text></svg>"


def compiled(body):
    source = '#set page(width: 200pt, height: 200pt)\n#set text(font: "Noto Sans")\n' + body
    return typst.compile(source.encode(), font_paths=FONTS, pdf_standards=["a-2b"], timestamp=1)


def overflow_in(data):
    with pikepdf.open(io.BytesIO(data)) as pdf:
        return first_overflow(pdf)


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ('#("x" * 40)', "runs off the page"),
        ('#("গুদাম" * 12)', "runs off the page"),
        ('#set text(lang: "ar")\n#("مخزن" * 12)', "runs off the page"),
        ('#block(breakable: false, "line\\n" * 20)', "runs off the page"),
        ('#set page(footer: "line\\n" * 5)\nBody', "runs off the page"),
        ('#rotate(90deg, "x" * 40)', "runs off the page"),
        ('#block(height: 20pt, clip: true, radius: 3pt, "line\\n" * 3)', "is cut off"),
        ('#box(width: 30pt, clip: true, "x" * 9)', "is cut off"),
        ('#table(columns: (1fr, 1fr), "x" * 20, "next")', "runs into other text"),
        ('#table(columns: (1fr, 1fr), "x" * 20, "1")', "runs into other text"),
        ('#block(height: 20pt, "line\\n" * 5)\n#lorem(12)', "runs into other text"),
    ],
)
def test_unreadable_text_is_found(body, fault):
    found = overflow_in(compiled(f"First #pagebreak()\n{body}"))
    assert found.startswith("page 2, ")
    assert found.endswith(fault)


@pytest.mark.parametrize(
    "body",
    [
        "#set par(justify: true, leading: 0.2em)\n#lorem(200)",
        "مَخْزَن গুদাম 仓库，「仓库」。 😀 ffi ệ #text(stroke: red)[outlined] x#super[2]#footnote[Note]",
        '$ underbrace(a + b + c, "sum") arrow(A B) $',
        "#box(place[X] + [O]) Ticked",
        "$ sum_(i=0)^n hat(x)_(a b c)^(d e f) / sqrt(y) $",
        '#table(columns: (1fr, 1fr), "padded" + " " * 400, "next")',
        "#set page(background: rotate(30deg, text(90pt)[DRAFTDRAFT]))\n#lorem(9)",
        "#place(text(50pt, fill: red)[PAID])\n#lorem(20)",
        '#place(pdf.artifact("x" * 90))\n#lorem(9)',
        f'#set text(font: "Libertinus Serif")\n#image(bytes("{LOGO}"))',
        "#block(clip: true, inset: 2pt)[Inside]\nAfter",
        "#pagebreak()",
        '#place[Ann Lee]#("_" * 60)',
        "#place(dy: -1pt)[Ann Lee]#repeat[.]",
        '#table(columns: (1fr, 1fr), "padded" + "\\u{a0}" * 40, "next")',
    ],
)
def test_sound_layouts_and_decoration_pass(body):
    assert overflow_in(compiled(body)) is None


@pytest.mark.parametrize(("past", "is_lost"), [(-1, False), (8, True)])
def test_a_runs_end_is_where_typst_measures_it(past, is_lost):
    body = f"""#set page(width: 2000pt, margin: 0pt)
    #let word = text(tracking: 0.3pt, "{ALPHABET}AVATAR")
    #context place(dx: 2000pt - measure(word).width + {past}pt, word)"""
    found = overflow_in(compiled(body))
    assert bool(found) == is_lost


VALUES = ["W" * 23, "W" * 500, "W\n" * 120, "W " * 250, "مخزن" * 60, "গুদাম" * 60, "仓" * 400]


@pytest.mark.parametrize("figure", ["1", "8" * 12 + ".125"])
@pytest.mark.parametrize("value", VALUES, ids=range(len(VALUES)))
def test_the_shipped_template_has_room_for_any_value(tmp_path, value, figure):
    facts = {"dataset": value, "rows": 1, "snapshot_id": "s", "snapshot_digest": "0" * 64}
    facts["captured_at"] = "2027-01-01T09:30:00Z"
    layout = Layout(pin_template(SAMPLE_TEMPLATE, tmp_path / "template"), facts, False, FOLDERS)
    items = [{"description": d, "quantity": figure, "unit_price": figure} for d in (value, "End")]
    record = dict.fromkeys(("reference", "signer", "state", "tenant", "currency"), value)
    record |= {"amount": figure.replace("8", "88"), "signed_at": None, "items": items}
    [outcome] = render_documents(layout, [(1, json.dumps(record))])
    assert isinstance(outcome, Document), outcome
    (path := tmp_path / "statement.pdf").write_bytes(outcome.data)
    words = [word for page in page_words(path) for word in page.words]
    assert 60 < min(word.left for word in words) < max(word.right for word in words) < 535
