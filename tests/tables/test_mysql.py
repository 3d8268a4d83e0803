from itertools import product

import pytest

import outlade
from outlade.config.parameters import Untyped
from tests.support.mysql import PASSWORD, SERVERS
from tests.support.refusals import refused
from tests.tables.support import captured, codes_of, rows_of, types_of

LONG = "123456789012.123456789012345678901234567890"
VALUES = [
    ("decimal(42, 30)", LONG, "decimal", LONG),
    ("decimal(6, 2) zerofill", "0.5", "decimal", "0.50"),
    ("bigint unsigned", "7", "integer", 7),
    ("bigint unsigned", str(2**64 - 1), "decimal", str(2**64 - 1)),
    ("int(5) zerofill", "42", "integer", 42),
    ("bit(9)", "b'100000001'", "integer", 257),
    ("double", "0.30000000000000004", "float", 0.30000000000000004),
    ("timestamp(3) null", "'2026-10-25 02:30:00.250'", "timestamp", "2026-10-25T00:30:00.25Z"),
    ("datetime", "'1874-06-09 10:00:00'", "datetime", "1874-06-09T10:00:00"),
    ("date", "'0000-00-00'", "text", "0000-00-00"),
    ("time(2)", "'10:00:00.50'", "time", "10:00:00.5"),
    ("time", "'-838:59:00'", "interval", "PT-838H-59M"),
    ("varbinary(9)", "x'00ff10'", "binary", "AP8Q"),
    ("varchar(9) character set latin1", "'é'", "text", "é"),
    ("enum('a', 'b')", "'b'", "text", "b"),
]


def numbers(mysql, last):
    """A table whose column `seq` counts from 1."""
    mysql.run("create table numbers (seq bigint unsigned primary key)")
    mysql.insert("numbers", [(number,) for number in range(1, last + 1)])
    return "numbers"


def test_every_type_is_exact(mysql):
    declared, literals, kinds, values = zip(*VALUES, strict=True)
    columns = ", ".join(f"c{number} {kind}" for number, kind in enumerate(declared))
    mysql.run(
        "set time_zone = '+02:00', sql_mode = ''",
        f"create table t ({columns})",
        f"insert into t values ({', '.join(literals)}), ({', '.join(['null'] * len(VALUES))})",
    )
    table = captured(db=mysql.url, table="t")
    assert types_of(table) == list(kinds)
    assert rows_of(table) == [values, (None,) * len(values)]
    assert codes_of(table.snapshot) == ["kept_as_stored"]


def test_the_servers_own_settings_change_nothing(mysql):
    odd = "sql_select_limit = 1, group_concat_max_len = 4, sql_mode = 'NO_BACKSLASH_ESCAPES'"
    mysql.run(*(f"set global {setting}" for setting in odd.split(", ")))
    try:
        query = f"select group_concat(:s) as s from {numbers(mysql, 4)} group by seq % 2"
        assert mysql.rows(query, s="a\\'b") == [("a\\'b,a\\'b",)] * 2
    finally:
        mysql.run(*(f"set global {setting.split()[0]} = default" for setting in odd.split(", ")))


def test_a_late_value_changes_the_type_of_all(mysql):
    query = f"select seq + 9223372036854772000 as n from {numbers(mysql, 4000)}"
    table = mysql.capture(query)
    assert types_of(table) == ["decimal"]
    assert rows_of(table) == [(str(9223372036854772000 + n),) for n in range(1, 4001)]


def test_a_value_that_the_server_drops_fails_the_export(mysql):
    with refused("value_cut", "max_allowed_packet"):
        mysql.capture("select repeat('x', 2000000000) as s")


def test_other_warnings_become_notices(mysql):
    (notice,) = mysql.capture("select '1secret' = 1 as n").snapshot.notices
    assert notice.code == "source_warning"
    assert "Truncated incorrect" in notice.message
    assert "secret" not in notice.message


def test_a_float_keeps_the_digits_that_the_server_does_not_print(mysql):
    mysql.run("create table t (f float)", "insert into t values (1234567), (0.1), (null)")
    table = captured(db=mysql.url, table="t")
    assert rows_of(table) == [(1234567.0,), (0.1,), (None,)]
    for ending in ("", " limit 9"):
        query = f"with u as (select f from t) select f, f from u order by f desc{ending}"
        assert mysql.rows(query) == [(1234567.0,) * 2, (0.1,) * 2, (None,) * 2]


def test_no_query_writes_a_file(mysql, tmp_path):
    for clause in (f"into outfile '{tmp_path}/f'", f"/*!50000into outfile '{tmp_path}/f' */"):
        with refused("not_a_query"):
            mysql.capture(f"select 1 {clause}")


def test_a_connection_that_dies_in_the_middle_is_no_success(mysql, tmp_path):
    killed = []

    def kill_once(stage, done, total):
        if stage == "capture" and done and not killed:
            others = "select id from information_schema.processlist where info like 'select seq%'"
            killed.extend(mysql.run(others))
            mysql.run(f"kill {killed[0][0]}")

    query = f"select seq, repeat('x', 4000) as s from {numbers(mysql, 10_000)}"
    result = outlade.export(db=mysql.url, query=query, out=tmp_path / "out", progress=kill_once)
    assert len(result.manifest["predicate"]["attempts"]) == 2
    lines = (result.path / "export.csv").read_text().splitlines()[1:]
    assert [int(line.partition(",")[0]) for line in lines] == list(range(1, 10001))


def test_a_wrong_password_is_not_repeated(mysql):
    with refused("source_unreachable", "Access denied") as caught:
        captured(db=mysql.url.replace(PASSWORD, "hunter2"), table="t")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("mysql", ["mariadb"], indirect=True)
@pytest.mark.parametrize("ending", ["", "limit 1"])
def test_mariadbs_json_is_told_from_its_longtext(mysql, ending):
    mysql.run("create table `a``b` (j json, t longtext)")
    mysql.run("insert into `a``b` values ('{\"a\": 1}', '{}')")
    query = f"select j as k, t, u from `a``b`, (select j as u from `a``b` limit 1) as d {ending}"
    table = captured(db=mysql.url, query=query)
    assert [column.type for column in table.snapshot.columns] == ["json", "text", "text"]
    assert rows_of(table) == [('{"a": 1}', "{}", '{"a": 1}')]


@pytest.mark.parametrize("name", ["n", "tenant"])
@pytest.mark.parametrize(
    "condition",
    [
        "whole = :n",
        "whole + 0 = :n",
        "whole + 0 between :n and :n",
        "exact in (:n, '1')",
        "coalesce(exact, 0) in :n",
        "digits = :n",
        "concat(digits) = :n and whole - :n = 0",
    ],
)
def test_a_long_number_is_compared_with_every_digit(mysql, condition, name):
    mysql.run("create table t (whole bigint, exact decimal(30, 2), digits varchar(30))")
    mysql.insert("t", [(str(7 * 10**18 + last),) * 3 for last in (12, 13, 14)])
    query = f"select whole from t where {condition.replace(':n', f':{name}')}"
    table = mysql.capture(query, params={name: Untyped("7000000000000000013")})
    assert (rows_of(table), codes_of(table.snapshot)) == ([(7000000000000000013,)], [])


def test_a_cut_value_is_noticed_after_many_other_warnings(mysql):
    query = "select concat(seq, 'x') + 0 as n, repeat('x', seq div 999 * 2000000000) as s"
    with refused("value_cut"):
        mysql.capture(f"{query} from {numbers(mysql, 999)}")


@pytest.mark.parametrize(
    ("mysql", "engine"),
    [*product(SERVERS, ["myisam", "memory"]), ("mariadb", "aria")],
    indirect=["mysql"],
)
def test_a_table_outside_the_snapshot_is_read_only_on_its_own(mysql, engine, tmp_path):
    mysql.run(
        f"create table loose (id int) engine = {engine}",
        "create table firm (id int) engine = innodb",
        *(f"insert into {table} values (1)" for table in ("loose", "firm")),
        "create view seen as select id from loose",
    )
    alone = captured(db=mysql.url, table="seen")
    assert (rows_of(alone), codes_of(alone.snapshot)) == ([(1,)], [])
    joined = "select id from firm join seen using (id)"
    for query in (joined, f"{joined} limit 5"):
        with refused("not_one_instant", "snapshot=partial"):
            mysql.capture(query)
    allowed = captured(db=f"{mysql.url}?snapshot=partial", query=joined)
    assert (rows_of(allowed), codes_of(allowed.snapshot)) == ([(1,)], ["not_one_instant"])

    config = tmp_path / "outlade.toml"
    datasets = [
        f'[datasets.{name}]\nsource = "app"\nshared = true\nquery = "select * from {name}"'
        for name in ("loose", "firm")
    ]
    config.write_text("\n".join([f'[sources.app]\nurl = "{mysql.url}"', *datasets]))
    for names in (["loose", "firm"], ["firm", "loose"]):
        with refused("not_one_instant"):
            captured(*names, config=config)
