"""Random tables through each source and each format, compared value by value."""

import itertools
import json
from datetime import datetime

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import outlade
from tests.formats import strategies as some
from tests.formats.readback import assert_holds

# Names that every database allows, and that none takes for each other.
NAMES = st.from_regex(r"[a-cж仓] ?[a-z\"`%:,]", fullmatch=True)
RECENT = st.datetimes(*map(datetime.fromisoformat, ("1971-01-01", "2037-01-01"))) | st.datetimes(
    *some.CLOCKS_GO_BACK
)
FINITE = st.floats(allow_nan=False, allow_infinity=False)
OBJECTS = st.dictionaries(some.TEXT, some.JSON_VALUES, max_size=2).map(
    lambda value: json.dumps(value, indent=1, ensure_ascii=False)
)
EVERYWHERE = [
    ("text", some.TEXT),
    ("integer", st.integers(-(10**14), 10**14)),
    ("integer", some.INTEGERS),
    ("float", FINITE),
    (("decimal", 12, 2), some.decimals(12, st.just(2))),
    ("date", some.DAYS.map(str)),
    *(("time", values) for values in some.times(st.times())),
    *(("datetime", values) for values in some.times(some.MOMENTS)),
    *(("timestamp", values) for values in some.times(RECENT, "Z")),
    ("uuid", st.uuids(version=4).map(str)),  # MariaDB refuses some of the others.
    ("json", OBJECTS),
    ("binary", some.BASE64),
]
BOOLEANS = ("boolean", st.booleans())
LONG_DECIMALS = (("decimal", 38, 30), some.decimals(38, st.just(30)))
TYPED = [
    ("uuid", some.UUIDS),
    BOOLEANS,
    LONG_DECIMALS,
    ("float", st.floats()),
    ("json", some.json_documents()),
    *(("timestamp", values) for values in some.times(some.MOMENTS, "Z")),
    (("array", "integer"), some.arrays(some.INTEGERS)),
    (("array", "text"), some.arrays(some.TEXT)),
    (("array", "date"), some.arrays(some.DAYS.map(str))),
]
ONLY_POSTGRES = [
    ("decimal", some.decimals(45, some.ANY_SCALE) | st.sampled_from(["NaN", "-Infinity"])),
    ("decimal", some.decimals(8, some.ANY_SCALE)),
    ("date", some.DAYS.map(str) | some.INFINITE),
    ("timestamp", some.times(RECENT, "Z")[0] | some.INFINITE),
    ("interval", some.INTERVALS),
    (("array", "interval"), some.arrays(some.INTERVALS)),
    (("array", "boolean"), some.arrays(st.booleans())),
    (("array", "float"), some.arrays(FINITE | st.just("NaN"))),
    (("array", "uuid"), some.arrays(some.UUIDS)),
    (("array", "time"), some.arrays(some.times(st.times())[2])),
    (("array", "timestamp"), some.arrays(some.times(some.MOMENTS, "Z")[2] | some.INFINITE)),
    (("array", "decimal"), some.arrays(some.decimals(6, some.ANY_SCALE))),
]
KINDS = {
    "postgres": EVERYWHERE + TYPED + ONLY_POSTGRES,
    "mysql": [*EVERYWHERE, LONG_DECIMALS],
    "sqlite": [*EVERYWHERE, BOOLEANS],
    "arrow": EVERYWHERE + TYPED,
}


@pytest.mark.parametrize(("origin", "kinds"), KINDS.items(), indirect=["origin"], ids=KINDS)
def test_every_format_holds_the_values_of_the_source(origin, kinds, tmp_path):
    numbers = itertools.count()

    # Each try is a whole export, so shrinking a failure would take minutes.
    @settings(max_examples=60, phases=[Phase.generate])
    @given(some.tables(kinds, NAMES), st.sampled_from(["UTC", "Europe/London"]))
    def check(drawn, zone):
        origin.load(*drawn)
        package = origin.export(tmp_path / str(next(numbers)), timezone=zone)
        assert_holds(package, *drawn, zone=zone)
        outlade.verify(package, deep=True).require()

    check()
