import json

import pytest

import outlade
from tests.support.postgres import PASSWORD
from tests.support.refusals import refused
from tests.support.tools import free_port
from tests.tables.support import captured, codes_of, rows_of, types_of

LONG = "123456789012.123456789012345678901234567890"
VALUES = [
    (f"{LONG}::numeric", "decimal", LONG),
    ("0::numeric(20, 8)", "decimal", "0.00000000"),
    ("'NaN'::numeric", "decimal", "NaN"),
    ("'-Infinity'::numeric", "decimal", "-Infinity"),
    ("1234::numeric(5, -2)", "decimal", "1200"),
    ("(-9223372036854775808)::bigint", "integer", -(2**63)),
    ("0.1::float4", "float", 0.1),
    ("0.1::float8 + 0.2", "float", 0.30000000000000004),
    ("'-Infinity'::float8", "float", float("-inf")),
    ("true", "boolean", True),
    ("'infinity'::date", "date", "infinity"),
    ("'0044-03-15 BC'::date", "date", "-000043-03-15"),
    ("'10000-01-01'::date", "date", "+010000-01-01"),
    ("'2026-10-25 01:30:00.250+01'::timestamptz", "timestamp", "2026-10-25T00:30:00.25Z"),
    ("'-infinity'::timestamptz", "timestamp", "-infinity"),
    ("'0001-01-01 12:00Z BC'::timestamptz", "timestamp", "+000000-01-01T12:00:00Z"),
    ("'1874-06-09 10:00'::timestamp", "datetime", "1874-06-09T10:00:00"),
    ("'24:00'::time", "time", "24:00:00"),
    ("'1 day 2 hours'::interval", "interval", "P1DT2H"),
    ("'\\x00ff10'::bytea", "binary", "AP8Q"),
    ("''::bytea", "binary", ""),
    ("""'{"a": 1.10, "b": "\\n"}'::json""", "json", '{"a": 1.10, "b": "\\n"}'),
    (f"'{'AB' * 16}'::uuid", "uuid", "abababab-abab-abab-abab-abababababab"),
    ("'10.0.0.1'::inet", "text", "10.0.0.1"),
    ("array[[1, null], [3, 4]]", "array", "[[1,null],[3,4]]"),
    ("'{}'::text[]", "array", "[]"),
    ("""array['NULL', null, '', 'a,"{é}\\']""", "array", '["NULL",null,"","a,\\"{é}\\\\"]'),
    ("array['é', 'b']", "array", '["é","b"]'),
    ("array['a', null]", "array", '["a",null]'),
    ("array[chr(1)]", "array", '["\\u0001"]'),
    ("array[1.50, 'NaN']::numeric[]", "array", '["1.50","NaN"]'),
    ("array[1.5, 'NaN']::float8[]", "array", '[1.5,"NaN"]'),
    ("array[true, false]", "array", "[true,false]"),
    ("array['2026-01-01 10:00Z']::timestamptz[]", "array", '["2026-01-01T10:00:00Z"]'),
    ("""array['{"a": [1]}', 'null']::jsonb[]""", "array", '[{"a": [1]},null]'),
    ("array['\\x01']::bytea[]", "array", '["AQ=="]'),
    ("array['calm']::mood[]", "array", '["calm"]'),
    ("array[5]::positive[]", "array", "[5]"),
    ("5::positive", "integer", 5),
    ("array['(1,1),(0,0)'::box]", "text", "{(1,1),(0,0)}"),
]


def test_every_type_is_exact_whatever_the_database_has_set(postgresql):
    name = postgresql.url.rpartition("/")[2]
    odd = "timezone='Asia/Tokyo' datestyle='SQL,DMY' intervalstyle=sql_standard"
    odd += " extra_float_digits=-5 bytea_output=escape standard_conforming_strings=off"
    postgresql.run(
        "create type mood as enum ('calm')",
        "create domain positive as int check (value > 0)",
        *(f"alter database {name} set {setting}" for setting in odd.split()),
    )
    expressions, kinds, values = zip(*VALUES, strict=True)
    row = ", ".join(f"{sql} as c{number}" for number, sql in enumerate(expressions))
    then_nulls = f"(values (1), (2)) v(n) left join (select {row}) q on n = 1 order by n"
    table = postgresql.capture(f"select q.* from {then_nulls}")
    assert types_of(table) == list(kinds)
    assert rows_of(table) == [values, (None,) * len(values)]
    for kind, value in zip(kinds, values, strict=True):
        if kind == "array":
            json.loads(value)


def test_ordinary_times_beside_special_ones(postgresql):
    query = "select unnest(array['2026-01-01 10:00Z', 'infinity', null]::timestamptz[])"
    assert postgresql.rows(query) == [("2026-01-01T10:00:00Z",), ("infinity",), (None,)]


def test_an_array_that_starts_at_zero_gets_a_notice(postgresql):
    table = postgresql.capture("select '[0:1]={7,8}'::int[] as a")
    assert (rows_of(table), codes_of(table.snapshot)) == ([("[7,8]",)], ["array_rebased"])


def test_a_lone_column_loses_no_row_at_any_chunk_edge(postgresql):
    query = """select (array[null, '', E'\\uFEFFx', '\\.', repeat(E'\\n', 99)])[n % 5 + 1] as s
               from generate_series(0, 199999) n"""
    cycle = [(None,), ("",), ("\ufeffx",), ("\\.",), ("\n" * 99,)]
    assert postgresql.rows(query) == cycle * 40_000
    assert postgresql.rows("select null::text") == [(None,)]
    assert postgresql.rows("select E'\\uFEFF'") == [("\ufeff",)]


def test_its_own_syntax_is_not_mistaken_for_parameters(postgresql):
    query = """select :day::date + 1, $q$:a$q$, E'\\':b', (array[1,2,3])[2:n], 7 % 4,
               '{"a":1}'::jsonb #>> '{a}', 2 = any(:ids) /* /* :c */ :d */ from (select 2 n) x"""
    expected = ("2026-01-02", ":a", "':b", "[2]", 3, "1", True)
    assert postgresql.rows(query, day="2026-01-01", ids=[1, 2]) == [expected]


def test_a_function_that_writes_is_refused(postgresql):
    postgresql.run("create sequence s")
    with refused("not_a_query", "nextval"):
        postgresql.capture("select nextval('s')")


def test_an_error_does_not_quote_a_rows_value(postgresql):
    with refused("bad_query", "invalid input syntax for type integer") as caught:
        postgresql.capture("select s::int from (values ('secret'), ('1')) v(s)")
    assert "secret" not in str(caught.value)


def test_names_with_schemas_and_capitals(postgresql):
    postgresql.run("create schema s", 'create table s."A.b""c" as select 1 as n')
    assert captured(db=postgresql.url, table='s."A.b""c"').name == "A.b_c"


@pytest.fixture
def failing(postgresql):
    """Row 4 of 5 fails as a replica would, until the clock passes the moment given."""
    postgresql.run(
        """create function row_or_fail(n int, until timestamptz) returns int as $$ begin
               if n = 4 and now() < until then
                   raise 'canceling statement due to conflict' using errcode = '40001';
               end if;
               return n;
           end $$ language plpgsql"""
    )
    return "select row_or_fail(n, :until) as n from generate_series(1, 5) n"


def test_a_read_that_breaks_off_starts_again(postgresql, failing, tmp_path, monkeypatch):
    mend = "create or replace function row_or_fail(n int, until timestamptz) returns int return n"
    monkeypatch.setattr("outlade.pipeline.capture.sleep", lambda _: postgresql.run(mend))
    params = {"until": "infinity"}
    result = outlade.export(db=postgresql.url, query=failing, params=params, out=tmp_path / "out")
    assert (result.path / "export.csv").read_text("utf-8-sig").split() == list("n12345")
    attempts = result.manifest["predicate"]["attempts"]
    assert [attempt["error_class"] for attempt in attempts] == ["source_interrupted", None]


def test_retries_are_bounded_and_leave_nothing(postgresql, failing, tmp_path, monkeypatch):
    waits = []
    monkeypatch.setattr("outlade.pipeline.capture.sleep", waits.append)
    params = {"until": "infinity"}
    with refused("source_interrupted", "40001") as caught:
        outlade.export(db=postgresql.url, query=failing, params=params, out=tmp_path / "out")
    assert caught.value.retryable
    assert len(waits) == 2
    assert not list(tmp_path.iterdir())


def test_a_connection_that_dies_in_the_middle_is_no_success(postgresql, monkeypatch):
    monkeypatch.setattr("outlade.pipeline.capture.sleep", lambda _: None)
    query = """select n, case when n = 150000 then pg_terminate_backend(pg_backend_pid()) end
               from generate_series(1, 300000) n"""
    with refused("source_interrupted"):
        postgresql.capture(query)


@pytest.mark.parametrize(
    ("url", "code"),
    [
        ("postgresql://outlade:hunter2@127.0.0.1:{port}/postgres", "source_unreachable"),
        ("postgresql+psycopg://outlade:hunter2@127.0.0.1:{closed}/x", "source_unreachable"),
        ("mysql://outlade:hunter2@127.0.0.1:{closed}/x", "source_unreachable"),
        ("postgresql://outlade:a@hunter2@127.0.0.1:{port}/x", "bad_database_url"),
        ("postgresql://outlade:hunter2/a@127.0.0.1:{port}/x", "bad_database_url"),
        ("postgresql://outlade:hunter2%zz@127.0.0.1:{port}/x", "bad_database_url"),
        ("mysql://outlade:hunter2/a@127.0.0.1:{closed}/x", "bad_database_url"),
        ("oracle://outlade:hunter2@127.0.0.1/x", "bad_database_url"),
        ("postgresql:/outlade:hunter2@127.0.0.1", "bad_database_url"),
        ("u:hunter2@127.0.0.1:{port}", "bad_database_url"),
        ("host=127.0.0.1 password=hunter2", "bad_database_url"),
        ("postgresql:/outlade:hunter2@127.0.0.1/x", "bad_database_url"),
    ],
)
def test_no_error_holds_the_password(postgres, url, code):
    with refused(code) as caught:
        captured(db=url.format(port=postgres.port, closed=free_port()), table="t")
    assert "hunter2" not in str(caught.value)


def test_no_file_holds_the_password(postgresql, tmp_path):
    result = outlade.export(db=postgresql.url, query="select 1 as n", out=tmp_path / "out")
    assert not any(PASSWORD.encode() in path.read_bytes() for path in result.path.iterdir())
