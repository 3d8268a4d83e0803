import json
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import psycopg
import pytest

import outlade
from outlade.evidence.output import MemoryOutput
from outlade.pipeline.intake import plan_import
from outlade.tables.writers.xlsx import workbook
from tests.intake.support import faults, read, refusal, text_file, values

TEXTS = ["=2*3", "'=2*3", "'plain", "-8+1", " padded ", "", None, "0042", "e\u0301", "a\r\nb"]
TEXTS += ["left\x1fright", "_x0041_", "#N/A", "text", "Total", None, None]

TYPED = """
select "=id", amount::numeric(9, 3), ratio, ok, day, wall, instant, clock, span, doc, list, bytes
from (values
  (7000000000000000013, 1.234, 0.1::float8, true, date '1874-06-09',
   timestamp '2026-01-02 00:00', timestamptz '2026-10-25 00:30Z', time '24:00',
   interval '-1 day 2 hours', '{"a": [1.10]}'::jsonb, array[1, 2], '\\x00ff'::bytea),
  (7, -8.25, 'NaN', false, 'infinity', '2026-01-03 00:00', '2026-07-01 23:00Z', '09:30:00.25',
   '1 month', '"-x"', '{}', ''),
  (8, 5, 1e300, null, '2026-03-01', null, '2026-10-25 01:30Z', null, null, null, null, null),
  (null, null, null, null, null, null, null, null, null, null, null, null)
) as t("=id", amount, ratio, ok, day, wall, instant, clock, span, doc, list, bytes)
"""


def export_texts(folder, texts=TEXTS, **options):
    with closing(sqlite3.connect(folder / "app.db")) as connection, connection:
        connection.execute('create table notes ("text" text)')
        connection.executemany("insert into notes values (?)", [(text,) for text in texts])
    outlade.export(db=str(folder / "app.db"), table="notes", out=folder / "out", **options)
    return folder / "out"


@pytest.mark.parametrize(
    ("kind", "profile"), [("csv", "spreadsheet"), ("csv", "exact"), ("xlsx", "spreadsheet")]
)
def test_text_comes_back_exactly(tmp_path, kind, profile):
    package = export_texts(tmp_path, formats=[kind], csv_profile=profile)
    assert values(read(package / f"notes.{kind}")) == [[text] for text in TEXTS]


def test_the_guard_is_undone_only_where_the_package_says_so(tmp_path):
    package = export_texts(tmp_path, ["=2*3"])
    alone = shutil.copy(package / "notes.csv", tmp_path / "renamed.csv")
    assert values(read(alone)) == [["'=2*3"]]
    assert values(read(alone, package / "datapackage.json")) == [["=2*3"]]
    with (package / "notes.csv").open("ab") as edited:
        edited.write(b"\r\n added \r\n")
    assert values(read(package / "notes.csv")) == [["=2*3"], ["added"]]


def test_rows_that_go_on_in_further_sheets_are_one_table(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "SHEET_ROWS", 7)
    package = export_texts(tmp_path, formats=["xlsx"])
    assert values(read(package / "notes.xlsx")) == [[text] for text in TEXTS]


@pytest.mark.parametrize(
    "options", [{}, {"timezone": "Europe/London", "delimiter": ";", "decimal_comma": True}]
)
def test_every_type_comes_back_as_it_was_exported(tmp_path, postgres_url, options):
    source = {"db": postgres_url, "query": TYPED}
    outlade.export(**source, formats=["csv", "xlsx"], out=tmp_path / "out", **options)
    outlade.export(**source, formats=["jsonl"], out=tmp_path / "truth")
    truth = (tmp_path / "truth/export.jsonl").read_text()
    for kind in ("csv", "xlsx"):
        output = MemoryOutput()
        schema = tmp_path / "out/datapackage.json"
        plan_import(tmp_path / f"out/export.{kind}", schema=schema).run(output)
        assert json.loads(output.files["report.json"])["problems"] == []
        assert output.files["rows.jsonl"].decode() == truth


def test_a_dataset_gives_its_types_labels_and_key(tmp_path, postgres_url):
    with psycopg.connect(postgres_url) as connection:
        connection.execute("create table c (id int, tenant text, fee numeric, at timestamptz)")
    config = tmp_path / "outlade.toml"
    config.write_text(f"""
        sources.app.url = "{postgres_url}"
        [datasets.fees]
        source = "app"
        query = "select id, fee, at from c where tenant = :tenant"
        key = "id"
        columns.at.label = "Paid"
    """)
    path = text_file(tmp_path, "ID;Fee;Paid\n1;2,5;23.08.2025 14:30\n1;3;\n")
    table = outlade.read_table(path, dataset="fees", config=config, timezone="Europe/Berlin")
    paid = datetime(2025, 8, 23, 12, 30, tzinfo=UTC)
    assert table.rows == [{"id": 1, "fee": Decimal("2.5"), "at": paid}]
    assert faults(table) == [(3, "id", "duplicate")]
    instants = {"fields": [{"name": "Paid", "outlade": {"type": "timestamp"}}]}
    assert "--timezone" in refusal("ambiguous_timezone", path, instants)
