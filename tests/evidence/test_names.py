import pytest
from hypothesis import given
from hypothesis import strategies as st

from outlade.evidence.names import UniqueNames, folded, safe_stem, stays_inside


@pytest.mark.parametrize(
    ("text", "stem"),
    [
        ('Склад "B" / 📦', "Склад _B_ _ 📦"),
        ("../../etc", "_.._etc"),
        ("NUL", "_NUL"),
        ("~$HOME US$5", "__HOME US$5"),
        (" . ", "file"),
        ("invoice\u202efdp.exe", "invoice_fdp.exe"),
        ("গ" * 100, "গ" * 60),
    ],
)
def test_text_becomes_a_safe_stem(text, stem):
    assert safe_stem(text) == stem


@given(st.lists(st.text() | st.sampled_from(["a", "A", "a~2", "a/", "a\\", "é", "e\u0301"])))
def test_claimed_names_are_safe_and_distinct(texts):
    names = UniqueNames()
    claimed = [names.claim(text, "pdf") for text in texts]
    assert len({folded(name) for name in claimed}) == len(texts)
    assert all(stays_inside(n) and "/" not in n and len(n.encode()) < 255 for n in claimed)
