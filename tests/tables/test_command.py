"""`outlade export` and `outlade.export`, as users run them."""

import csv
import json
import os
import resource
import signal
import subprocess
import sys
import threading

import pyarrow.parquet
import pytest
from PIL import Image
from python_calamine import CalamineWorkbook

import outlade
from outlade.pipeline.sample import contracts, write_sample_database
from tests.support.pdf import poppler_pages
from tests.support.refusals import refused
from tests.support.tools import OUTLADE, run_outlade
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    path = tmp_path_factory.mktemp("sample") / "sample.db"
    write_sample_database(path, 6000)
    return path


def test_a_table_becomes_a_package_that_verifies(sample, tmp_path):
    out = tmp_path / "out"
    printed = run_outlade("export", "--db", sample, "--table", "contracts", "--out", out).stdout
    assert "6,000 rows" in printed
    with (out / "contracts.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))[1:]
    assert rows == [[str(value or "") for value in row] for row in contracts(6000)]
    assert outlade.verify(out).ok


def test_every_option_reaches_its_file(sample, tmp_path):
    Image.new("RGB", (40, 20), "navy").save(tmp_path / "logo.jpeg")
    query = (
        "select *, 'ab12' as sha from contracts where id in :ids and amount > :least order by id;"
    )
    (tmp_path / "q.sql").write_text(query, encoding="utf-16")
    done = run_outlade(
        *("export", "--db", f"sqlite:///{sample}", "--query-file", "q.sql", "--out", "out"),
        *("--param", "ids=1", "--param", "ids=2", "--param", "least:decimal=0.5", "--json"),
        *("--columns", "state,id,amount,signed_at,sha", "--name", "Q1/report"),
        *("--format", "PDF", "--format", "csv", "--decimal-comma", "--timezone", "Asia/Dhaka"),
        *("--title", "First quarter", "--key", "id", "--label", "state=Standing"),
        *("--value", "state:declined=Turned down", "--total", "amount", "--artifact", "sha"),
        *("--note", "Unaudited", "--policy-version", "P-7", "--paper", "Letter"),
        *("--language", "de", "--logo", "logo.jpeg"),
        cwd=tmp_path,
    )
    out = tmp_path / "out"
    assert (out / "Q1_report.csv").read_text("utf-8-sig").splitlines() == [
        "state;id;amount;signed_at;sha",
        "signed;1;17484,87;2026-11-18T20:33:17+06:00;ab12",
        "declined;2;2278,36;;ab12",
    ]
    (page,) = poppler_pages(out / "Q1_report.pdf")
    for words in ("First quarter", "Standing", "Turned down", "Unaudited", "P-7", "Asia/Dhaka"):
        assert words in page
    assert (out / "logo.jpg").read_bytes() == (tmp_path / "logo.jpeg").read_bytes()
    assert json.loads(done.stdout)["datasets"][0]["artifact"] == "sha"
    options = json.loads((out / "manifest.json").read_text())["predicate"]["request"]["options"]
    assert (options["paper"], options["language"]) == ("letter", "de")


def test_all_formats_agree_while_a_writer_commits(postgresql, tmp_path):
    postgresql.run("create table t as select n as id, 0 as turn from generate_series(1, 5000) n")
    stop = threading.Event()

    def keep_writing():
        for _ in range(200):
            postgresql.run("update t set turn = turn + 1")
            if stop.wait(0.05):
                return

    writer = threading.Thread(target=keep_writing)
    writer.start()
    try:
        formats = "csv,xlsx,pdf,parquet,jsonl"
        query = "select * from t order by turn, random()"
        out = outlade.export(
            db=postgresql.url, query=query, formats=formats, out=tmp_path / "o"
        ).path
    finally:
        stop.set()
        writer.join()
    rows = [json.loads(line) for line in (out / "export.jsonl").read_text().splitlines()]
    assert sorted(row["id"] for row in rows) == list(range(1, 5001))
    assert len({row["turn"] for row in rows}) == 1
    assert pyarrow.parquet.read_table(out / "export.parquet").to_pylist() == rows
    with CalamineWorkbook.from_path(out / "export.xlsx") as workbook:
        sheet = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert sheet[1:] == [list(row.values()) for row in rows]
    assert outlade.verify(out, deep=True).ok


def test_one_failing_format_stops_the_rest(sqlite, tmp_path):
    sqlite.run("create table t (s text)")
    sqlite.insert("t", [("x",)] * 5000 + [("y" * 32_768,)])
    with pytest.raises(outlade.OutladeError, match="CSV"):
        outlade.export(db=sqlite.url, table="t", formats="csv,xlsx", out=tmp_path / "a" / "out")
    assert not list((tmp_path / "a").iterdir())


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"table": None}, "bad_usage"),
        ({"db": None}, "bad_usage"),
        ({"query": "select 1"}, "bad_usage"),
        ({"table": "a..b"}, "bad_table_name"),
        ({"table": None, "query_file": "absent.sql"}, "bad_path"),
        ({"formats": "csv,xls"}, "unknown_format"),
        ({"formats": ""}, "unknown_format"),
        ({"delimiter": "::"}, "bad_option"),
        ({"paper": "a3"}, "bad_option"),
        ({"language": "not a tag"}, "bad_option"),
        ({"title": "\udcff"}, "bad_option"),
        ({"timeout": 0}, "bad_option"),
        ({"timezone": "../etc/passwd"}, "bad_timezone"),
        ({"logo": b"GIF89a"}, "bad_logo"),
        ({"key": "di"}, "unknown_column"),
        ({"labels": {"sate": "Status"}}, "unknown_column"),
        ({"totals": ["signer"]}, "bad_total"),
        ({"columns": ""}, "bad_columns"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(sample, tmp_path, options, code):
    with refused(code):
        outlade.export(**{"db": sample, "table": "contracts", **options}, out=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_full_disk_leaves_nothing(sample, tmp_path, tmp_path_factory):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    arguments = ("export", "--db", sample, "--table", "contracts", "--out", tmp_path / "out")
    done = run_outlade(*arguments, expect=3, preexec_fn=small_files)
    assert "disk_full" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_cancels_the_query_after_progress_was_shown(postgresql, tmp_path, number):
    arguments = [
        "--db",
        postgresql.url,
        "--query",
        "select pg_sleep(90)",
        "--out",
        tmp_path / "out",
    ]
    # The test run itself may be under nohup, which its children would inherit.
    heeding = {"preexec_fn": lambda: signal.signal(number, signal.SIG_DFL), "text": True}
    with subprocess.Popen(
        [OUTLADE, "export", *arguments], stderr=subprocess.PIPE, **heeding
    ) as run:
        assert run.stderr.readline().startswith("capture")
        sleeping = "select 1 from pg_stat_activity where wait_event = 'PgSleep'"
        sleeping += " and datname = current_database()"
        wait_for(lambda: postgresql.run(sleeping), seconds=30)
        run.send_signal(number)
        assert "Stopped" in run.stderr.read()
    assert run.returncode == 128 + number
    assert not list(tmp_path.iterdir())
    wait_for(lambda: not postgresql.run(sleeping), seconds=30)


def test_an_ad_hoc_export_loads_nothing_that_it_does_not_use(sample, tmp_path):
    arguments = ["export", "--db", sample, "--table", "contracts", "--out", "out"]
    command = [sys.executable, "-X", "importtime", "-m", "outlade", *arguments]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "pyarrow" in loaded
    assert not loaded & {"pandas.core", "pydantic", "psycopg", "pymysql", "pikepdf", "fontTools"}


def test_a_url_given_without_db_is_not_repeated(tmp_path):
    with pytest.raises(outlade.OutladeError, match="--db") as caught:
        outlade.export("postgresql://app:hunter2@db/app", out=tmp_path / "out")
    assert "hunter2" not in str(caught.value)


def test_names_that_differ_only_in_spaces_are_told_apart(sample, tmp_path):
    outlade.export(db=sample, query='select 1 a, 2 " a"', out=tmp_path / "out")
    assert (tmp_path / "out/export.csv").read_text("utf-8-sig") == "a,a_2\n1,2\n"


def test_standard_output_changes_no_outcome(sample, tmp_path):
    arguments = ("--db", sample, "--query", "select 1", "--name", "仓库", "--out", tmp_path / "out")
    done = run_outlade("export", *arguments, env={**os.environ, "PYTHONIOENCODING": "cp1252"})
    assert "\\u4ed3\\u5e93.csv" in done.stdout
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        run_outlade("verify", tmp_path / "out", capture_output=False, stdout=closed)
