import json

from hypothesis import given
from hypothesis import strategies as st

from outlade.tables.types import Column, ColumnType
from outlade.templates.records import RecordEncoder


def seen(kind, value, *, nested=(), item=None):
    encoder = RecordEncoder((Column("c", ColumnType(kind), item=item),), nested)
    return json.loads(encoder.encode({"c": value}), parse_constant=lambda name: 1 / 0)["c"]


@given(st.integers(-(2**63), 2**63 - 1))
def test_an_integer_survives_a_reader_that_has_only_floats(number):
    for value in (seen("integer", number), seen("json", f"[{number}]")[0]):
        assert int(value if isinstance(value, str) else float(value)) == number


def test_each_type():
    assert seen("integer", 7) == 7
    assert seen("decimal", "-8.250") == "-8.250"
    assert seen("float", 0.1) == 0.1
    assert seen("float", float("-inf")) == "-Infinity"
    assert seen("boolean", False) is False
    assert seen("json", None) is None
    assert seen("array", '[1.5,"NaN"]', item=ColumnType.FLOAT) == [1.5, "NaN"]


def test_text_is_parsed_only_when_it_is_named_as_nested():
    items = '[{"price": 0.10, "quantity": 3}]'
    assert seen("text", items) == items
    assert seen("text", items, nested=["c"]) == [{"price": "0.10", "quantity": 3}]
