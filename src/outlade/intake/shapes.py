"""What a few rows look like, before anything is known of their types."""

import re
from collections import Counter
from collections.abc import Sequence

from outlade.intake.cells import Row
from outlade.intake.report import shortened

_NUMBER = re.compile(r"[-+−(]?[$€£¥₹]?[-−]?\d+([.,'\s]\d+)*([eE][-+]?\d+)?\s?[%$€£)-]?")
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([T ].*)?|\d\d?[- ][^\W\d]{3,9}[- ]\d{2,4}")
_EMAIL = re.compile(r"[^@\s]{1,64}@[^@\s]{1,200}\.\w+")
_YEAR = re.compile(r"(19|20)\d\d")
_LETTER = re.compile(r"[^\W\d_]")
_NO_VALUE = re.compile(
    r"[#=].*|n[./]?a[.n]?|null|none|nil|tb[acd]|unknown|pending|missing|k\. ?a\.", re.IGNORECASE
)


def filled(row: Row) -> dict[int, str]:
    return {n: cell.strip() for n, cell in enumerate(row.cells) if cell and not cell.isspace()}


def shown(row: Row) -> str:
    return repr(shortened(" | ".join(filled(row).values())))


def shape(text: str) -> str:
    return "date" if _DATE.fullmatch(text) else "number" if _NUMBER.fullmatch(text) else "text"


def is_year(text: str) -> bool:
    return bool(_YEAR.fullmatch(text))


def is_name(text: str) -> bool:
    """Whether it could head a column: words, but none that stand for a missing value."""
    is_value = shape(text) != "text" or _NO_VALUE.fullmatch(text) or _EMAIL.fullmatch(text)
    return not is_value and bool(_LETTER.search(text))


def column_shapes(rows: Sequence[Row]) -> dict[int, str]:
    """Each column's commonest shape."""
    counts: dict[int, Counter[str]] = {}
    for row in rows[:20]:
        for position, text in filled(row).items():
            counts.setdefault(position, Counter())[shape(text)] += 1
    return {position: own.most_common(1)[0][0] for position, own in counts.items()}


def figure_columns(rows: Sequence[Row]) -> set[int]:
    """Those that hold numbers, dates or email addresses, and never a word."""
    figures, words = set[int](), set[int]()
    for row in rows[:20]:
        for position, text in filled(row).items():
            if shape(text) != "text" or _EMAIL.fullmatch(text):
                figures.add(position)
            elif is_name(text):
                words.add(position)
    return figures - words
