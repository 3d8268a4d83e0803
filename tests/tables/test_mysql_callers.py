"""In MySQL, a tenant or an actor gets no rows of another whose name only looks the same."""

from itertools import product

import pytest

from tests.support.mysql import SERVERS
from tests.support.refusals import refused
from tests.tables.support import captured, rows_of

UUID = "0191b2c4-7e55-7c3a-9d10-5a4f3e2b1c00"


@pytest.mark.parametrize("comparison", ["= :tenant", "= :actor", "in (:tenant)"])
@pytest.mark.parametrize("charset", ["utf8mb4", "utf8mb3", "latin1"])
def test_names_that_the_default_collation_confuses_stay_apart(mysql, comparison, charset):
    caller = "actor" if "actor" in comparison else "tenant"
    names = ["acme", "Acme", "acmé", "acme "]
    mysql.run(
        f"create table t (id int, who varchar(9) character set {charset}, index (who))",
        "insert into t values (0, 'acme'), (1, 'Acme'), (2, 'acmé'), (3, 'acme ')",
    )
    assert len(mysql.rows("select id from t where who = :other", other="acme")) > 1
    query = f"select id from t where who {comparison}"
    found = [rows_of(captured(db=mysql.url, query=query, **{caller: name})) for name in names]
    assert found == [[(0,)], [(1,)], [(2,)], [(3,)]]


@pytest.mark.parametrize(
    ("mysql", "declared", "tenant"),
    [
        *product(SERVERS, ["bigint"], ["7000000000000000013"]),
        *product(SERVERS, ["varbinary(9)"], ["é"]),
        ("mariadb", "uuid", UUID),
    ],
    indirect=["mysql"],
)
def test_a_column_of_another_type_still_matches(mysql, declared, tenant):
    mysql.run(f"create table t (id int, who {declared})", f"insert into t values (1, '{tenant}')")
    query = "select id from t where who = :tenant"
    assert rows_of(captured(db=mysql.url, query=query, tenant=tenant)) == [(1,)]


@pytest.mark.parametrize("kind", ["varchar(9)", "enum('acme', 'beta')", "set('acme', 'beta')"])
@pytest.mark.parametrize(
    "condition",
    [
        *("who = :tenant", "id > 0 and (:tenant = t.`who`)", "who in (:tenant)"),
        *("who <=> :tenant", "true && who = :tenant lock in share mode"),
    ],
)
def test_an_index_gives_nothing_of_another_tenant(mysql, kind, condition):
    mysql.run(
        f"create table t (id int, who {kind} collate utf8mb4_general_ci, index (who, id))",
        "insert into t values (1, 'acme'), (2, 'beta')",
    )
    query = f"select id from t where {condition}"
    names = ["acme", "ACME", "acme ", "2", "acme,other"]
    assert [mysql.rows(query, tenant=name) for name in names] == [[(1,)], [], [], [], []]
    query = f"select max(id) from t where {condition}"
    assert [mysql.rows(query, tenant=name)[0][0] for name in names] == [1, None, None, None, None]


@pytest.mark.parametrize(
    ("condition", "ids"),
    [("not who = :tenant", [2]), ("id = 2 or who = :tenant", [1, 2]), ("who = :tenant = 0", [2])],
)
def test_a_condition_on_the_tenant_keeps_its_meaning(mysql, condition, ids):
    mysql.run("create table t (id int, who text)")
    mysql.insert("t", [(1, "acme"), (2, "beta"), (3, None)])
    rows = mysql.rows(f"select id from t where {condition} order by id", tenant="acme")
    assert rows == [(number,) for number in ids]


def test_a_query_can_still_ignore_case(mysql):
    query = "select 1 as one where lower('ACME') = lower(:tenant)"
    assert rows_of(captured(db=mysql.url, query=query, tenant="Acme")) == [(1,)]


@pytest.mark.parametrize("tenant", ["acme", "7b", "7😀", "7" + "b" * 190])
@pytest.mark.parametrize("index", ["", ", index (who)"])
def test_a_name_is_not_turned_into_another_tenants_number(mysql, tenant, index):
    mysql.run(f"create table t (who int {index})", "insert into t values (0), (7)")
    with refused("bad_parameter", ":tenant"):
        captured(db=mysql.url, query="select who from t where who = :tenant", tenant=tenant)


def test_a_tenant_given_as_a_number_is_compared_as_its_text(mysql):
    mysql.run("create table t (who varchar(9))", "insert into t values ('7'), ('07'), ('7b')")
    assert mysql.rows("select who from t where who = :tenant", tenant=7) == [("7",)]


def test_a_query_may_refuse_every_other_name(mysql):
    query = "select (select 1 union select 2 from dual where :tenant <> 'acme') as one"
    assert mysql.rows(query, tenant="acme") == [(1,)]
