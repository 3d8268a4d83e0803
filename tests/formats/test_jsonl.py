import json
import math
from decimal import Decimal

import duckdb

from outlade.tables.writers.jsonl import write_jsonl
from tests.formats.support import Rendered, json_rows, one_column, table_of


def values_of(rendered, **options):
    return [row["value"] for row in json_rows(rendered.data, **options)]


def test_values_keep_their_types():
    columns = {
        "id": "integer",
        'say "hi"\n': "text",
        "amount": "decimal",
        "paid": "boolean",
        "doc": "json",
        "tags": ("array", "text"),
        "due": "date",
    }
    row = (7000000000000000013, "", "-8.250", False, '{"a": [1.10]}', '["x",null]', "infinity")
    rendered = Rendered(write_jsonl, table_of(columns, [row, (None,) * 7]))
    first, second = json_rows(rendered.data)
    assert list(first) == list(columns)
    assert list(first.values()) == [*row[:4], {"a": [Decimal("1.10")]}, ["x", None], "infinity"]
    assert second == dict.fromkeys(columns)
    assert (rendered.record.details["rows"], rendered.codes) == (2, [])


def test_no_text_can_break_a_line():
    text = [*map(chr, range(0x100)), "\u2028\u2029", '\\"', "\\u0041", "null", "📦\ufeff"]
    assert values_of(Rendered(write_jsonl, one_column("text", text))) == text


def test_json_with_line_breaks_stays_on_its_line():
    documents = ['{\r\n\t"a": "b\\n",\n "c": [\n]}\n', " 1 "]
    rendered = Rendered(write_jsonl, one_column("json", documents))
    assert values_of(rendered) == [json.loads(document) for document in documents]


def test_the_json_value_null_gets_a_notice():
    rendered = Rendered(write_jsonl, one_column("json", ["null", None]))
    assert values_of(rendered) == [None, None]
    assert rendered.codes == ["jsonl_json_null"]


def test_floats_stay_floats_and_what_json_lacks_is_a_string():
    values = [2.0, -0.0, 1e15, 1e16, 0.1 + 0.2, 5e-324, math.nan, math.inf, -math.inf]
    rendered = Rendered(write_jsonl, one_column("float", values))
    expected = [*values[:6], "NaN", "Infinity", "-Infinity"]
    assert repr(values_of(rendered, parse_float=float)) == repr(expected)
    assert rendered.codes == ["jsonl_not_a_number"]


def test_a_mixed_column_keeps_numbers_and_words():
    rendered = Rendered(write_jsonl, one_column("mixed", ["1", "2.5", "n/a", "007", "1\n", None]))
    assert values_of(rendered) == [1, Decimal("2.5"), "n/a", "007", "1\n", None]


def test_each_table_is_a_file_and_no_rows_give_an_empty_one():
    tables = [one_column("integer", [1], name="a"), one_column("integer", [], name="b")]
    assert Rendered(write_jsonl, *tables).files == {"a.jsonl": b'{"value":1}\n', "b.jsonl": b""}


def test_duckdb_reads_it(tmp_path):
    table = table_of({"n": "float", "doc": "json"}, [(2.0, '{"a":\n1}'), (None, "null")])
    path = Rendered(write_jsonl, table).save(tmp_path)
    assert duckdb.read_json(str(path)).fetchall() == [(2.0, {"a": 1}), (None, None)]
