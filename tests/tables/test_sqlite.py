from datetime import UTC, date, datetime

import pytest

from outlade.config.parameters import Untyped
from tests.support.refusals import refused
from tests.tables.support import captured, codes_of, rows_of, types_of

KEPT = ["kept_as_stored"]


@pytest.mark.parametrize(
    ("declared", "stored", "kind", "expected", "notices"),
    [
        ("", [1, 2.5, "n/a", None], "mixed", ["1", "2.5", "n/a", None], []),
        ("integer", [1, 2.5], "float", [1.0, 2.5], []),
        ("", [2**53 + 1, 2.5], "mixed", ["9007199254740993", "2.5"], []),
        ("", [1, "1.10"], "text", ["1", "1.10"], KEPT),
        ("", [b"\xff", "a"], "text", ["/w==", "a"], KEPT),
        ("blob", [b"\xff", b""], "binary", ["/w==", ""], []),
        ("text", ["a\x00b", ""], "text", ["a\x00b", ""], []),
        ("integer", [None], "integer", [None], []),
        ("numeric(12,2)", [5, -0.5, None], "decimal", ["5.00", "-0.50", None], []),
        ("numeric(12,2)", [0.1 + 0.2, 5], "decimal", ["0.30000000000000004", "5.00"], []),
        ("numeric(20,2)", [2**62 + 1], "decimal", ["4611686018427387905.00"], []),
        ("decimal", [1e21, 1e-7, 3], "decimal", [f"1{'0' * 21}", "0.0000001", "3"], []),
        ("numeric(12,2)", [1.5, "n/a"], "mixed", ["1.5", "n/a"], KEPT),
        ("boolean", [1, 0, None], "boolean", [True, False, None], []),
        ("boolean", [1, 2], "integer", [1, 2], KEPT),
        ("date", ["1900-02-28"], "date", ["1900-02-28"], []),
        ("date", ["1900-02-29"], "text", ["1900-02-29"], KEPT),
        ("time", ["10:00:00.500"], "time", ["10:00:00.5"], []),
        ("datetime", ["2026-01-01 10:00:00.000"], "datetime", ["2026-01-01T10:00:00"], []),
        ("timestamp", ["2026-01-01 10:00:00+00:00"], "timestamp", ["2026-01-01T10:00:00Z"], []),
        (
            "timestamptz",
            ["2026-01-01T00:00:00.123456789+02:00", "2026-01-01T00:00:00Z"],
            "timestamp",
            ["2025-12-31T22:00:00.123456789Z", "2026-01-01T00:00:00Z"],
            [],
        ),
        ("datetime", ["2026-01-01 10:00:00+02:00"], "text", ["2026-01-01 10:00:00+02:00"], KEPT),
        ("timestamptz", [1767225600], "integer", [1767225600], KEPT),
        ("json", ['{"a": 1}'], "json", ['{"a": 1}'], []),
        ("json", ['{"a": NaN}'], "text", ['{"a": NaN}'], KEPT),
    ],
)
def test_a_column_gets_a_type_that_changes_no_value(
    sqlite, declared, stored, kind, expected, notices
):
    sqlite.run(f"create table t (c {declared})")
    sqlite.insert("t", [(value,) for value in stored])
    table = sqlite.capture("select c from t where 1 = :one", params={"one": 1})
    assert (types_of(table), codes_of(table.snapshot)) == ([kind], notices)
    assert rows_of(table) == [(value,) for value in expected]


def test_a_decimal_that_breaks_its_declaration_no_longer_claims_it(sqlite):
    sqlite.run("create table t (c numeric(4, 2))", "insert into t values (123.5)")
    (column,) = captured(db=sqlite.url, table="t").snapshot.columns
    assert (column.type, column.precision, column.scale) == ("decimal", None, None)


def test_the_type_does_not_depend_on_where_the_odd_value_stands(sqlite):
    sqlite.run("create table t (a, b numeric(6, 2), c datetime)")
    rows = [(number, 1, "2026-01-01 10:00:00") for number in range(6000)]
    rows[3000], rows[5999] = (2.5, 1, "2026-01-01 10:00:00Z"), ("n/a", 0.125, None)
    sqlite.insert("t", rows)
    table = captured(db=sqlite.url, table="t")
    assert types_of(table) == ["mixed", "decimal", "text"]
    assert table.snapshot.rows == 6000
    assert rows_of(table)[::2999] == [
        (number, "1.00", "2026-01-01 10:00:00") for number in ("0", "2999", "5998")
    ]
    assert rows_of(table)[-1] == ("n/a", "0.125", None)


def test_table_valued_functions_and_search_tables_can_be_read(sqlite):
    sqlite.run("create virtual table f using fts5(body)", "insert into f values ('red fox')")
    assert sqlite.rows("select body from f where f match :word", word="fox") == [("red fox",)]
    assert sqlite.rows("select value from json_each(:ids)", ids=["a"]) == [("a",)]


def test_a_misspelt_quoted_column_is_not_exported_as_text(sqlite):
    sqlite.run("create table t (word)", "insert into t values ('a')")
    assert sqlite.rows('select "word" from t') == [("a",)]
    with refused("bad_query", "wrod"):
        sqlite.capture('select "wrod" from t')


def test_text_that_is_not_unicode_is_named_but_not_quoted(sqlite):
    with refused("text_not_unicode", "'c'") as caught:
        sqlite.capture("select cast(x'736563726574ff' as text) as c")
    assert "secret" not in str(caught.value)


def test_a_timestamp_parameter_compares_instants_however_they_are_spelled(sqlite):
    before = ["2026-03-01 11:59:59", "2026-03-01T13:00:00+02:00", "2026-03-01"]
    after = ["2026-03-01 23:00:00", "2026-03-01T12:00:00.5Z", "2026-03-01 12:00"]
    sqlite.run("create table t (at text)")
    sqlite.insert("t", [(text,) for text in before + after])
    noon = datetime(2026, 3, 1, 12, tzinfo=UTC)
    assert sqlite.rows("select at from t where at < :noon", noon=noon) == [(t,) for t in before]


@pytest.mark.parametrize(
    "condition",
    [
        *("at < :noon", 'id > 0 and t."at" >= :noon', "(at between :noon and '3')"),
        *("not at > :noon", "at not between :noon and '3'", ":noon > at", ":noon <= t.at limit 5"),
        *("coalesce(at, 0) / 1.5 < :noon", "id group by id having :noon > max(at)"),
        *("(select min(at) from t where id > 1) < :noon", "at /* s */ -- s\n < :noon || ''"),
        "at between 0 and :noon",
    ],
)
@pytest.mark.parametrize(
    "noon", [datetime(2026, 3, 1, 12, tzinfo=UTC), date(2026, 3, 1), Untyped("2026-03-01")]
)
def test_a_time_beside_unix_seconds_is_refused(sqlite, condition, noon):
    sqlite.run("create table t (id integer, at integer)")
    sqlite.insert("t", [(1, None), (2, 1_700_000_000), (3, 1_800_000_000)])
    with refused("bad_parameter", ":noon"):
        sqlite.capture(f"select id from t where {condition}", params={"noon": noon})
    assert sqlite.rows("select id from t where at < unixepoch(:noon)", noon=noon) == [(2,)]
    assert sqlite.rows("select id from t where :noon > date(at, 'auto')", noon=noon) == [(2,)]
    spelled = "select id, datetime(at, 'unixepoch') as at from t"
    assert sqlite.rows(f"select id from ({spelled}) where at < :noon", noon=noon) == [(2,)]


def test_zero_may_stand_in_for_a_missing_day(sqlite):
    sqlite.run("create table t (id integer, day text)")
    sqlite.insert("t", [(1, None), (2, "2026-01-05"), (3, "2026-09-05")])
    query = "select id from t where coalesce(day, 0) < :day"
    assert sqlite.rows(query, day=date(2026, 3, 1)) == [(1,), (2,)]


def test_paths(sqlite, tmp_path):
    sqlite.run("create table t as select 1 as n")
    odd = (tmp_path / "app.db").rename(tmp_path / "a b?#%.db")
    assert rows_of(captured(db=f"sqlite:///{odd}", table="t")) == [(1,)]
    with refused("no_database"):
        captured(db=tmp_path / "app.db", table="t")
    assert not (tmp_path / "app.db").exists()
    (tmp_path / "notes.txt").write_text("not a database, " * 20)
    with refused("no_database", "notes.txt"):
        captured(db=tmp_path / "notes.txt", table="t")
