"""Random tables of stored values: every type, hard text, and nulls."""

import base64
import json
from datetime import date, datetime

from hypothesis import strategies as st

HARD_PIECES = [
    *"=+-@'\"\\,;|\t\r\n <>&{}[]＝\x01\x1f\x7f\x85\xa0\u2028\u202e\ufeff\ufffd",
    *("\r\n", "_x0041_", "_x", "null", "NaN", "1", "2.5", "2,5", "仓库", "مخزن", "গুদাম", "👩‍👧"),
]
CHARACTERS = st.characters(codec="utf-8", exclude_characters="\x00\ufffe\uffff")
TEXT = st.lists(st.sampled_from(HARD_PIECES) | CHARACTERS, max_size=5).map("".join)
NAMES = TEXT.filter(bool)
INTEGERS = st.integers(-1000, 1000) | st.integers(-(2**63), 2**63 - 1)
DAYS = st.dates() | st.dates(date(1899, 12, 1), date(1900, 4, 1))
CLOCKS_GO_BACK = [datetime.fromisoformat(f"2026-10-25T0{hour}:00") for hour in (0, 3)]
MOMENTS = st.datetimes() | st.datetimes(*CLOCKS_GO_BACK)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | INTEGERS | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)


def decimals(digits, scales):
    def spell(number, scale):
        text = str(abs(number)).rjust(scale + 1, "0")
        return "-" * (number < 0) + (f"{text[:-scale]}.{text[-scale:]}" if scale else text)

    return st.builds(spell, st.integers(1 - 10**digits, 10**digits - 1), scales)


def iso(moment, precision):
    text = moment.isoformat(timespec=precision)
    return text.rstrip("0").rstrip(".") if "." in text else text


def times(moments, suffix=""):
    """A choice of strategies, since a format picks one type for a whole column."""
    return [
        moments.map(lambda moment, precision=precision: iso(moment, precision) + suffix)
        for precision in ("seconds", "milliseconds", "microseconds")
    ]


def arrays(items):
    lists = st.lists(st.none() | items, max_size=3)
    return lists.map(lambda value: json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def json_documents():
    def spell(value, indent, escaped, line_end):
        return json.dumps(value, indent=indent, ensure_ascii=escaped).replace("\n", line_end)

    indents = st.sampled_from([None, 1, "\t"])
    return st.builds(spell, JSON_VALUES, indents, st.booleans(), st.sampled_from(["\n", "\r\n"]))


INFINITE = st.sampled_from(["infinity", "-infinity"])
ANY_SCALE = st.integers(0, 4)
INTERVALS = st.sampled_from(["PT0S", "P1Y2M3DT4H5M6.5S", "P-1DT-2H"])
UUIDS = st.uuids().map(str)
BASE64 = st.binary(max_size=6).map(lambda data: base64.b64encode(data).decode())
COLUMNS = [
    ("text", TEXT),
    ("integer", st.integers(-(10**14), 10**14)),
    ("integer", INTEGERS),
    ("float", st.floats()),
    ("boolean", st.booleans()),
    (("decimal", 12, 2), decimals(12, st.just(2))),
    ("decimal", decimals(8, ANY_SCALE)),
    ("decimal", decimals(8, st.just(30))),
    ("decimal", decimals(45, ANY_SCALE)),
    ("decimal", decimals(3, ANY_SCALE) | st.sampled_from(["NaN", "Infinity", "-Infinity"])),
    ("date", DAYS.map(str)),
    ("date", DAYS.map(str) | INFINITE | st.just("-000043-03-15")),
    *(("time", values) for values in times(st.times())),
    *(("datetime", values) for values in times(MOMENTS)),
    *(("timestamp", values) for values in times(MOMENTS, "Z")),
    ("timestamp", times(MOMENTS, "Z")[0] | INFINITE),
    ("interval", INTERVALS),
    ("uuid", UUIDS),
    ("json", json_documents()),
    ("binary", BASE64),
    ("mixed", TEXT | INTEGERS.map(str) | st.floats(-1e20, 1e20).map(repr)),
    (("array", "integer"), arrays(INTEGERS)),
    (("array", "boolean"), arrays(st.booleans())),
    (("array", "text"), arrays(TEXT)),
    (("array", "decimal"), arrays(decimals(6, ANY_SCALE))),
    (("array", "uuid"), arrays(UUIDS)),
    (("array", "date"), arrays(DAYS.map(str) | INFINITE)),
]


@st.composite
def tables(draw, kinds=COLUMNS, names=NAMES):
    """Columns as `table_of` takes them, and rows."""
    chosen = draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=6))
    named = draw(st.lists(names, min_size=len(chosen), max_size=len(chosen), unique=True))
    row = st.tuples(*(values | st.none() for _, values in chosen))
    columns = {name: kind for name, (kind, _) in zip(named, chosen, strict=True)}
    return columns, draw(st.lists(row, max_size=8))


OPTIONS = st.fixed_dictionaries(
    {
        "csv_profile": st.sampled_from(["spreadsheet", "exact"]),
        "delimiter": st.sampled_from(",;\t|"),
        "decimal_comma": st.booleans(),
        "timezone": st.sampled_from(["UTC", "Europe/London", "Asia/Kathmandu"]),
    }
)
