import json
import pickle
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

import outlade
from outlade.config.file import load_config
from outlade.config.parameters import Untyped, parse_parameter
from outlade.evidence.output import MemoryOutput
from outlade.pipeline.capture import with_columns
from outlade.pipeline.datasets import Catalog
from outlade.pipeline.export import plan_export
from outlade.pipeline.stages import render_checked
from outlade.tables.table import Table
from tests.support.refusals import refused
from tests.tables.support import captured, rows_of, types_of

CONFIG = """
[sources.app]
url = "app.db"
[sources.other]
url = "sqlite:///app.db"

[datasets.contracts]
source = "app"
title = "Contract report"
query = '''select id, state, amount from contracts where tenant = :tenant and signed_at < :cutoff
           and (:ids is null or id in :ids) order by id'''
count_query = "select 40 + count(*) from contracts where tenant = :tenant"
key = "id"
policy_version = "2027-01"
params.cutoff = { type = "timestamp", default = 9999-01-01T00:00:00Z, label = "Signed before" }
params.ids = { type = "integer", list = true, optional = true }
columns.state = { label = "Status", values = { signed = "Signed" } }
columns.amount = { total = true }

[datasets.mine]
source = "app"
query = "select id, amount from contracts where tenant = :tenant and owner = :actor and id > :after"
params.after = { type = "integer" }
formats = ["jsonl", "csv"]
decimal_comma = true

[datasets.states]
source = "other"
shared = true
query = "select distinct state from contracts order by 1"
formats = ["jsonl"]
"""


@pytest.fixture
def config(sqlite, tmp_path):
    sqlite.run(
        "create table contracts (id int, tenant, owner, state, amount decimal(8,2), signed_at)"
    )
    rows = [
        (1, "north", "ann", "signed", 10.5),
        (2, "north", "bo", "void", 3),
        (3, "south", "ann", "signed", 7),
    ]
    sqlite.insert("contracts", [(*row, f"2026-0{row[0]}-01T00:00:00Z") for row in rows])
    (tmp_path / "outlade.toml").write_text(CONFIG)
    return tmp_path / "outlade.toml"


@pytest.fixture
def catalog(config):
    with closing(Catalog(load_config(config))) as catalog:
        yield catalog


def test_a_tenant_gets_its_own_rows_with_the_datasets_wording(config):
    table = captured("contracts", config=config, tenant="north")
    assert rows_of(table) == [(1, "signed", "10.50"), (2, "void", "3.00")]
    assert (table.title, table.key, table.policy_version) == ("Contract report", "id", "2027-01")
    assert table.styles["state"].values == {"signed": "Signed"}
    assert table.params["Signed before"] == "9999-01-01T00:00:00Z"
    for params in ({"cutoff": "2026-02-01T00:30:00+01:00"}, {"ids": [1, "3"]}):
        assert (
            captured("contracts", config=config, tenant="north", params=params).snapshot.rows == 1
        )


def test_several_datasets_share_parameters_and_choose_their_columns(config, tmp_path):
    result = outlade.export(
        *("mine", "contracts"),
        config=config,
        tenant="north",
        actor="ann",
        params={"after": 0, "ids": [2]},
        columns="contracts.amount,contracts.state",
        out=tmp_path / "out",
    )
    assert (result.path / "mine.csv").read_text("utf-8-sig") == "id;amount\n1;10,50\n"
    assert (result.path / "contracts.csv").read_text("utf-8-sig") == "amount;state\n3,00;void\n"
    predicate = result.manifest["predicate"]
    assert (predicate["tenant"], predicate["actor"]) == ("north", "ann")
    expected = {"after": "0", "cutoff": "9999-01-01T00:00:00Z", "ids": ["2"]}
    assert predicate["request"]["params"] == expected
    assert "select" not in json.dumps(predicate)


@pytest.mark.parametrize(
    ("names", "asked", "code"),
    [
        (["contract"], {}, "unknown_dataset"),
        (["contracts"], {"tenant": None}, "missing_tenant"),
        (["mine"], {"params": {"after": 1}}, "missing_actor"),
        (["mine"], {"actor": "ann"}, "missing_parameter"),
        (["contracts"], {"params": {"tenant": "south"}}, "unknown_parameter"),
        (["contracts"], {"params": {"after": 1}}, "unknown_parameter"),
        (["contracts"], {"params": {"cutoff": "2026-01-01T00:00:00"}}, "bad_parameter"),
        (["contracts"], {"params": {"ids": [0] * 30_001}}, "parameter_too_large"),
        (["contracts"], {"columns": ["id", "id"]}, "bad_columns"),
        (["contracts", "states"], {}, "several_sources"),
    ],
)
def test_a_bad_request_is_refused_without_the_database(catalog, tmp_path, names, asked, code):
    (tmp_path / "app.db").unlink()
    with refused(code):
        catalog.rows(names, **{"tenant": "north", **asked})


def test_formats_can_be_restricted(catalog):
    rows = catalog.rows(["states"], tenant=None)
    assert plan_export(rows).formats == ("jsonl",)
    with refused("format_not_allowed", "jsonl"):
        plan_export(rows, ["csv"])


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("shared = true", "", "dataset_lacks_tenant"),
        ("tenant = :tenant and owner", "/* :tenant */ ':tenant' and owner", "dataset_lacks_tenant"),
        ('contracts where tenant = :tenant"', 'contracts"', "dataset_lacks_tenant"),
        ("id > :after", "id > :before", "bad_config"),
        (" and id > :after", "", "bad_config"),
        ("params.after =", "params.tenant =", "bad_config"),
        ('source = "other"', 'source = "another"', "bad_config"),
        ("00:00:00Z, label", "00:00:00, label", "bad_parameter"),
        ("order by 1", "; drop table contracts", "not_a_query"),
        ("decimal_comma = true", 'timezone = "Mars/Base"', "bad_timezone"),
        ("decimal_comma = true", 'logo = "absent.png"', "bad_path"),
    ],
)
def test_a_bad_dataset_is_refused_at_start_up(config, old, new, code):
    config.write_text(CONFIG.replace(old, new))
    with refused(code):
        Catalog(load_config(config))


def test_versions_follow_the_query_and_columns(config):
    def versions(old="", new="", **options):
        config.write_text(CONFIG.replace(old, new))
        table = captured("contracts", config=config, tenant="north", **options)
        return table.definition_version, table.schema_version

    definition, schema = versions()
    assert versions("Contract report", "Contracts") == (definition, schema)
    for change in (("order by id", "order by 1"), ('"Status"', '"State"')):
        assert not {definition, schema} & set(versions(*change))
    assert versions(columns="id")[0] == definition
    assert versions(columns="id")[1] != schema


def test_counting_and_describing(catalog):
    assert catalog.rows(["contracts"], tenant="north").count(5) == {"contracts": 42}
    described = catalog.describe("mine")
    assert (described.snapshot.rows, types_of(described)) == (0, ["integer", "decimal"])


def test_a_stored_capture_renders_the_same_bytes_and_shows_damage(catalog, tmp_path):
    capture = plan_export(catalog.rows(["contracts"], tenant="north")).capture(tmp_path)
    (table,) = capture.tables
    assert b"app.db" not in pickle.dumps(capture)
    stored = Table.from_json(json.loads(json.dumps(table.to_json())), table.snapshot.data)
    assert stored == table
    outputs = MemoryOutput(), MemoryOutput()
    render_checked(capture, outputs[0])
    render_checked(pickle.loads(pickle.dumps(replace(capture, tables=(stored,)))), outputs[1])
    assert outputs[0].files == outputs[1].files

    narrow = with_columns(stored, ["amount"])
    fresh = catalog.rows(["contracts"], tenant="north", columns="amount").capture(None).tables[0]
    assert replace(narrow, snapshot=None) == replace(fresh, snapshot=None)
    assert narrow.snapshot.digest == fresh.snapshot.digest

    table.snapshot.check()
    whole = table.snapshot.data.read_bytes()
    for damaged in (whole.replace(b"void", b"paid"), whole[:-40]):
        table.snapshot.data.write_bytes(damaged)
        with refused("snapshot_damaged"):
            table.snapshot.check()


def test_a_file_that_lacks_rows_fails_the_check(catalog):
    capture = plan_export(catalog.rows(["contracts"], tenant="north")).capture(None)
    (table,) = capture.tables
    claims_more = replace(table, snapshot=replace(table.snapshot, rows=3))
    with refused("rows_differ", "csv"):
        render_checked(replace(capture, tables=(claims_more,)), MemoryOutput())


@pytest.mark.parametrize(
    ("kind", "good", "parsed", "bad"),
    [
        ("text", 7, "7", ["a\x00", "\ud800", {"a": 1}, ["a"]]),
        ("integer", "-7", -7, [True, 1.5, "1_0", "٣", 2**63]),
        ("decimal", "1250.50", Decimal("1250.50"), ["NaN", "1,5", "1e99999", ""]),
        ("boolean", "TRUE", True, ["yes", 1]),
        (
            "date",
            "2027-01-31",
            date(2027, 1, 31),
            ["2027-02-30", "31/01/2027", "2027-01-31T00:00Z"],
        ),
        (
            "timestamp",
            "2027-01-31 18:00+01:00",
            datetime(2027, 1, 31, 17, tzinfo=UTC),
            ["2027-01-31", "2027-01-31T17:00:00", "2027-01-31T17:00:00.1234567Z"],
        ),
    ],
)
def test_parameter_types(kind, good, parsed, bad):
    assert parse_parameter("p", good, kind) == parsed
    assert parse_parameter("p", Untyped(f"{good}, {good}"), kind, many=True) == [parsed] * 2
    for value in bad:
        with refused("bad_parameter"):
            parse_parameter("p", value, kind)


def test_only_the_variables_that_a_command_uses_must_be_set(config, tmp_path, monkeypatch):
    monkeypatch.delenv("UNSET", raising=False)
    text = CONFIG.replace("sqlite:///app.db", "${UNSET}") + '[service]\ndatabase = "${UNSET}"\n'
    config.write_text(text)
    outlade.export("contracts", tenant="north", config=config, out=tmp_path / "named")
    outlade.export(db=tmp_path / "app.db", table="contracts", config=config, out=tmp_path / "own")
    with refused("missing_variable", "UNSET"):
        outlade.export("states", config=config, out=tmp_path / "states")
    with refused("missing_variable", "UNSET"):
        load_config(config)
    for section in ("signing", "singing"):
        config.write_text(f'{text}[{section}]\nkey = "${{UNSET}}"\n')
        with refused("missing_variable"):
            outlade.export("contracts", tenant="north", config=config, out=tmp_path / "signed")
