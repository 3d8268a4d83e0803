"""What holds for every database."""

import threading
import time
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from outlade.config.parameters import Untyped
from outlade.evidence.output import MemoryOutput
from outlade.pipeline import sources
from outlade.pipeline.capture import Limits, OverCeilingError, Rows, Selection
from outlade.pipeline.export import plan_export
from outlade.pipeline.rows import open_rows
from outlade.pipeline.stages import render_checked
from outlade.tables.sources.base import Query
from tests.support.refusals import refused
from tests.support.waiting import wait_for
from tests.tables.support import captured, codes_of, csv_cells, rows_of, types_of

ENDLESS = {
    "sqlite": "with recursive n(i) as (select 1 union all select i + 1 from n where i < 1e9)"
    " select count(*) as endless from n",
    "postgresql": "select pg_sleep(60) as endless",
    "mysql": "select sleep(60) as endless",
}
RUNNING = {
    "postgresql": "select 1 from pg_stat_activity where state = 'active'"
    " and datname = current_database() and pid <> pg_backend_pid()",
    "mysql": "select 1 from information_schema.processlist"
    " where db = database() and info is not null and id <> connection_id()",
}


@pytest.fixture
def numbers(database):
    database.run("create table t (id bigint primary key, word varchar(40))")
    database.insert("t", [(number, f"w{number}") for number in range(1, 6)])
    return database


def test_the_same_rows_have_one_digest_in_every_database(sqlite, postgresql, mysql):
    stored = [
        (7000000000000000013, "", "-8.25", "1874-06-09", "2026-10-25T00:30:00.25", 0.1),
        (1000000000000001, None, "100.00", "1900-02-28", "1900-03-01T00:00:00", 1e300),
        (None, '\ufeff"a",\r\n仓库 📦', None, None, None, None),
    ]
    digests = set()
    for database in (sqlite, postgresql, mysql):
        moment = "datetime(6)" if database is mysql else "timestamp"
        database.run(
            "create table t (n bigint, s text, d decimal(12, 2), day date,"
            f" at {moment}, f double precision)"
        )
        database.insert("t", stored)
        table = captured(db=database.url, table="t")
        assert types_of(table) == ["integer", "text", "decimal", "date", "datetime", "float"]
        assert (table.snapshot.columns[2].precision, table.snapshot.columns[2].scale) == (12, 2)
        assert rows_of(table) == stored
        digests.add(table.snapshot.digest)
    assert len(digests) == 1


def test_random_rows_come_out_as_they_went_in(database):
    database.run("create table t (id int, n bigint, s text, d decimal(15, 4), day date)")
    text = st.text(st.characters(codec="utf-8", exclude_characters="\x00"), max_size=12)
    cells = [
        st.integers(-(2**63), 2**63 - 1),
        text | st.sampled_from(["", '"', "\\.", "\\N", "NULL", "\r", "\n\n", ",", "\ufeff"]),
        st.decimals(-(10**10), 10**10, places=4).map(lambda number: f"{number + 0:.4f}"),
        st.dates().map(date.isoformat),
    ]

    @settings(max_examples=15)
    @given(st.lists(st.tuples(*(st.none() | cell for cell in cells)), min_size=1, max_size=12))
    def check(rows):
        database.run("delete from t")
        database.insert("t", [(position, *row) for position, row in enumerate(rows)])
        output = MemoryOutput()
        with open_rows(db=database.url, query="select s, n, d, day from t order by id") as request:
            render_checked(plan_export(request, csv_profile="exact").capture(None), output)
        expected = [(s, None if n is None else str(n), d, day) for n, s, d, day in rows]
        assert csv_cells(output.files["export.csv"])[1:] == expected

    check()


def test_a_writer_between_two_queries_is_not_seen(numbers):
    class Meddling(Query):
        def bound(self, dialect, write):
            numbers.run("update t set word = 'late'", "delete from t where id = 1")
            return super().bound(dialect, write)

    sql = "select id, word from t order by id"
    selections = (Selection("first", Query(sql)), Selection("second", Meddling(sql)))
    with closing(sources.database(numbers.url)) as source:
        first, second = Rows(source, selections, {}).capture(None).tables
    assert numbers.run("select count(*) from t where word = 'late'") == [(4,)]
    assert rows_of(first) == rows_of(second) == [(n, f"w{n}") for n in range(1, 6)]
    assert first.snapshot.captured_at == second.snapshot.captured_at


def test_parameters_stay_values(numbers):
    hostile = "x'); drop table t; -- \\' :id % ?"
    query = "select :word as word, ':word %s ?' as plain /* :no */ from t where id = :id; -- :no"
    assert numbers.rows(query, word=hostile, id=2) == [(hostile, ":word %s ?")]
    assert numbers.rows("select 1-:n as n", n=-5) == [(6,)]


def test_lists_and_nulls(numbers):
    def ids(condition, **params):
        return [row[0] for row in numbers.rows(f"select id from t where {condition}", **params)]

    assert ids("id in :ids", ids=[2, 4]) == ids("id IN ( :ids )", ids=[2, 4]) == [2, 4]
    assert ids("word in :words", words=["w1", "it's"]) == ids("id in :ids", ids=1) == [1]
    assert ids("id in :ids", ids=[]) == []
    assert ids("id not in :ids", ids=[]) == [1, 2, 3, 4, 5]
    assert ids(":ids is null or id in :ids", ids=None) == [1, 2, 3, 4, 5]
    assert ids(":ids is null or id in :ids", ids=[3]) == [3]


def test_typed_parameters_compare_as_their_type(database):
    moment = "timestamp" if database.kind == "mysql" else "timestamptz"
    database.run(f"create table t (d decimal(8, 2), day date, at {moment} null, ok boolean)")
    at = "2026-03-01 12:00:00" if database.kind == "mysql" else "2026-03-01T12:00:00Z"
    database.insert("t", [("10.50", "2026-03-01", at, True)])
    query = "select 1 as hit from t where d * 2 = :d and day = :day and at = :at and ok = :ok"
    values = {"d": Decimal("21.0"), "day": date(2026, 3, 1), "ok": True}
    assert database.rows(query, at=datetime(2026, 3, 1, 12, tzinfo=UTC), **values) == [(1,)]
    assert database.rows(query, at=datetime(2026, 3, 1, 13, tzinfo=UTC), **values) == []


def test_command_line_values_fit_their_place(database):
    database.run("create table t (code varchar(9), amount decimal(8, 2))")
    database.insert("t", [("007", "10.00"), ("7", "200.00"), ("1.10", "3.00"), ("1.1", "4.00")])

    def codes(rest, value):
        return [row[0] for row in database.rows(f"select code from t {rest}", x=Untyped(value))]

    for code in ("007", "7", "1.10", "1.1"):
        assert codes("where code = :x", code) == [code]
    assert codes("where amount * 2 > :x", "100.50") == ["7"]
    assert codes("group by code having sum(amount) > :x", "99") == ["7"]
    assert codes("where substr(code, 1, 1) = :x", "7") == ["7"]
    assert (
        codes("where code in :x", "007, 7")
        == codes("where code in :x", '["007",7]')
        == ["007", "7"]
    )
    assert codes("order by amount limit :x", "1") == ["1.10"]


@pytest.mark.parametrize(
    "statement",
    [
        "delete from t",
        "select 1; delete from t",
        "select * into u from t",
        "select 1) to stdout; commit; delete from t; copy (select 1",
        "with x as (select 1) delete from t",
        "with gone as (delete from t returning id) select * from gone",
        " -- nothing",
    ],
)
def test_nothing_can_write(numbers, statement):
    with pytest.raises(Exception, match=r"SELECT|refused") as caught:
        numbers.capture(statement)
    assert caught.value.exit_status == 2
    assert numbers.run("select count(*) from t") == [(5,)]


def test_columns_are_chosen_ordered_and_named_once(numbers):
    query = "select a.id, b.id, a.word from t a join t b on b.id = a.id + 1 order by a.id desc"
    table = numbers.capture(query, columns="word,id_2")
    assert [column.name for column in table.snapshot.columns] == ["word", "id_2"]
    assert rows_of(table) == [("w4", 5), ("w3", 4), ("w2", 3), ("w1", 2)]
    assert codes_of(table.snapshot) == ["column_renamed"]
    with refused("unknown_column", "id, id_2, word"):
        numbers.capture(query, columns="wrod")


def test_bad_queries_are_named(numbers):
    with refused("bad_query", "wrod"):
        numbers.capture("select wrod from t")
    with refused("bad_query", "absent"):
        captured(db=numbers.url, table="absent")
    with refused("missing_parameter", ":id"):
        numbers.capture("select * from t where id = :id")
    with refused("bad_parameter", "several"):
        numbers.capture("select * from t where id = :id", params={"id": [1, 2]})
    with refused("unknown_parameter", ":di"):
        numbers.capture("select * from t where id = :id", params={"id": 1, "di": 2})


def test_no_rows_keep_their_columns(numbers):
    table = numbers.capture("select * from t where id < 0")
    assert (table.snapshot.rows, types_of(table)) == (0, ["integer", "text"])


def test_limits_and_counts(numbers):
    with open_rows(db=numbers.url, query="select * from t order by id desc limit 4") as rows:
        (preview,) = rows.capture(None, limits=Limits(first_rows=2)).tables
        assert rows_of(preview) == [(5, "w5"), (4, "w4")]
        assert rows.capture(None, limits=Limits(first_rows=0)).tables[0].snapshot.rows == 0
        for limits in (Limits(max_rows=3), Limits(max_bytes=20)):
            with pytest.raises(OverCeilingError):
                rows.capture(None, limits=limits)
        assert rows.capture(None, limits=Limits(max_rows=4)).tables[0].snapshot.rows == 4
        assert (rows.count(3), rows.count(100)) == ({"export": 3}, {"export": 4})


def wait_until_idle(database):
    if running := RUNNING.get(database.kind):
        wait_for(lambda: not database.run(running), "the query to end on the server", seconds=20)


def test_a_slow_query_is_cancelled_at_its_time_limit(database):
    with refused("query_timeout"):
        database.capture(ENDLESS[database.kind], timeout=0.3)
    wait_until_idle(database)


def test_progress_can_cancel_a_silent_query(database):
    start = time.monotonic()

    def cancel(stage, done, total):
        if time.monotonic() > start + 0.5:
            raise InterruptedError

    endless = open_rows(db=database.url, query=ENDLESS[database.kind])
    with endless as rows, pytest.raises(InterruptedError):
        rows.capture(None, cancel)
    wait_until_idle(database)


def test_wide_cells_make_small_batches(database):
    database.run(f"create table t (s {'longtext' if database.kind == 'mysql' else 'text'})")
    database.insert("t", [("x",)] * 600 + [(letter * 1_500_000,) for letter in "abcdefgh"])
    table = captured(db=database.url, table="t")
    assert max(batch.nbytes for batch in table.snapshot.batches()) < 7 * 2**20
    assert sum(len(cell) for (cell,) in rows_of(table)) == 600 + 8 * 1_500_000


def test_connections_are_capped_and_reused(postgresql):
    source = sources.database(postgresql.url, max_connections=2)
    rows = Rows(source, (Selection("t", Query("select pg_backend_pid(), pg_sleep(0.05)")),), {})
    backends = []
    threads = [
        threading.Thread(
            target=lambda: backends.append(rows_of(rows.capture(None).tables[0])[0][0])
        )
        for _ in range(6)
    ]
    with closing(source):
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert len(backends) == 6
        assert len(set(backends)) <= 2
        postgresql.run(*(f"select pg_terminate_backend({pid}, 5000)" for pid in set(backends)))
        assert rows.capture(None, limits=Limits(attempts=1)).failures == ()
