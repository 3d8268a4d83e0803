"""Text in many scripts, and small documents that hold it."""

import io

from outlade.typeset.document import PAPERS, Document
from outlade.typeset.lines import Typesetter

SCRIPTS = {
    "NotoSans": "Łódź (Tiếng Việt) \\ Αποθήκη Склад e\u0301",
    "NotoSansBengali": "গুদাম কোষ ক্ষ্ম কিংকর্তব্যবিমূঢ়",
    "NotoSansDevanagari": "हिंदी क्षत्रिय श्रृंखला",
    "NotoSansArabic": "مخزن السلام لا إله",
    "NotoSansHebrew": "מחסן שָׁלוֹם עולם",
    "NotoSansThai": "คลังสินค้าน้ำที่",
    "NotoSansTamil": "கிடங்கு கொடு",
    "NotoSansCJKjp": "仓库倉庫そうこ창고",
    "NotoEmoji": "📦👨\u200d👩\u200d👧",
}
AWKWARD = [
    "⼀一 か\u3099 葛\U000e0100",
    "\u200b",
    "a\x00b\x1f\ufeff\ue000\uffff\u202e",
    "z" + "\u0301" * 300,
    "می\u200cخواهم (abc) 12% 😀",
    "\u09be \u200d\u200f",
]


def one_page(texts, *, width=500, size=14, bold=False, language="en"):
    """A PDF with a paragraph for each text, from x = 50 and y = 780 down, and its typesetter."""
    typesetter = Typesetter(language)
    style = typesetter.bold if bold else typesetter.regular
    file = io.BytesIO()
    document = Document(file.write, typesetter, "Sample")
    page = document.new_page(*PAPERS["a4"])
    y = 780
    for text in texts:
        element = document.element("P")
        for line in style.wrap(text, size, width):
            page.text(line, 50, y, size, element)
            y -= size * 1.6
    document.end_page(page)
    document.finish()
    return file.getvalue(), typesetter


def linked_index():
    typesetter = Typesetter()
    file = io.BytesIO()
    document = Document(file.write, typesetter, "Index")
    page = document.new_page(*PAPERS["a4"])
    link = document.element("Link", document.element("P"))
    page.text(typesetter.regular.line("গুদাম"), 50, 700, 10, link)
    page.link((50, 697, 90, 710), link, "গুদাম", b"/Dest[%d 0 R/Fit]" % page.number)
    document.end_page(page)
    document.finish()
    return file.getvalue()
