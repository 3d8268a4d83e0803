import csv
import hashlib
import json
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import psutil
import psycopg
import pytest

import outlade
from outlade.errors import InputError
from outlade.pipeline.batch import IncompleteBatch
from outlade.pipeline.batches import plan
from outlade.templates import SAMPLE_TEMPLATE
from tests.support.authority import CertificateAuthority, timestamp_server, write_signing_config
from tests.support.pdf import page_words, poppler_pages, verapdf_failures
from tests.support.tools import OUTLADE, run_outlade

RECORD = "#let r = json(bytes(sys.inputs.record))\n"
PLAIN = RECORD + "Key #r.k says #r.v"


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def prepare(rows, template=PLAIN, columns="k, v"):
    with closing(sqlite3.connect("app.db")) as connection, connection:
        connection.execute(f"create table t ({columns})")
        marks = ",".join("?" * len(columns.split(",")))
        connection.executemany(f"insert into t values ({marks})", rows)
    with open("t.typ", "w", encoding="utf-8") as file:  # noqa: PTH123
        file.write(template)


ARGUMENTS = ("batch", "--db", "app.db", "--table", "t", "--template", "t.typ", "--out", "out")


def run_batch(**options):
    usual = {"db": "app.db", "table": "t", "template": "t.typ", "key": "k", "out": "out"}
    return outlade.batch(**{**usual, "workers": 1, **options})


def reconciliation(folder):
    with (folder / "reconciliation.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def text_of(path):
    return " ".join(" ".join(poppler_pages(path)).split())


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_each_row_becomes_its_own_pdf_under_one_manifest(tmp_path):
    prepare([(f"c{n}", f"value {n * n}") for n in range(1, 41)])
    printed = json.loads(run_outlade(*ARGUMENTS, "--key", "k", "--json").stdout)
    out = tmp_path / "out"
    assert printed["counts"] == {"accepted": 40, "completed": 40, "failed": 0, "cancelled": 0}
    lines = reconciliation(out)
    assert [line["row"] for line in lines] == [str(n) for n in range(1, 41)]
    for n, line in enumerate(lines, 1):
        assert (line["file"], line["sha256"]) == (f"c{n}.pdf", sha256(out / f"c{n}.pdf"))
        assert text_of(out / line["file"]) == f"Key c{n} says value {n * n}"
    manifest = (out / "manifest.json").read_text()
    assert json.loads(manifest)["predicate"]["renderer"]["template"]["sha256"] == sha256(
        tmp_path / "t.typ"
    )
    assert str(tmp_path) not in manifest
    run_outlade("verify", out)
    assert "c17.pdf" in run_outlade("trace", out, "--row", 17).stdout


def test_users_text_stays_text_and_keys_become_safe_distinct_names(tmp_path):
    keys = ["a/b", "a_b", "A_B", "../up", "CON", "=2*3", "仓库", "x" * 300, "x" * 301]
    markup = '#panic("x") *b* $x$ <a> @b \\ "q" // c'
    prepare([(key, f"{n} {markup}") for n, key in enumerate(keys)], RECORD + "#r.v")
    result = run_batch()
    files = {f.details["key"]: f.name for f in result.files if "key" in f.details}
    assert len({name.casefold() for name in files.values()}) == len(keys)
    assert (files["a_b"], files["仓库"]) == ("a_b.pdf", "仓库.pdf")
    for n, key in enumerate(keys):
        assert text_of(tmp_path / "out" / files[key]) == f"{n} {markup}"
    assert reconciliation(tmp_path / "out")[5]["key"] == "'=2*3"
    assert {notice.code for notice in result.notices} == {"files_renamed", "cells_guarded"}
    assert outlade.verify("out").ok


def test_amounts_and_line_items_from_postgresql_stay_exact(tmp_path, postgres_url):
    with psycopg.connect(postgres_url) as connection:
        connection.execute("create table items as select 1 k, unnest(array[0.10, 0.20]) price")
    prepare(
        [],
        RECORD + "#r.big #r.fine #r.tags.len() #repr(r.gone) #r.items.map(i => i.price).join[ and ]"
        " make #r.items.map(i => decimal(i.price)).sum()",
    )
    query = """select k, 7000000000000000013 big, 1.000000000000000000000000000001 fine,
        array['a', 'b'] tags, null::text gone, json_agg(items order by price) items
        from items group by k"""
    run_batch(db=postgres_url, table=None, query=query)
    assert text_of(tmp_path / "out" / "1.pdf") == (
        "7000000000000000013 1.000000000000000000000000000001 2 none 0.10 and 0.20 make 0.30"
    )


@pytest.mark.parametrize(
    ("rows", "options", "code"),
    [
        ([("a", 1), ("b", 2), ("a", 3)], {}, "repeated_key"),
        ([("a", 1), (None, 2)], {}, "bad_key"),
        ([("a", 1)], {"key": None}, "key_required"),
        ([("a", 1)], {"nested": "w"}, "unknown_column"),
        ([("a", 1)], {"template": "absent"}, "unknown_template"),
        ([("a", 1)], {"workers": 0}, "bad_option"),
        ([(n, n) for n in range(9)], {}, "batch_too_large"),
        ([("a", 1)], {}, "template_failed"),
    ],
)
def test_refusals_leave_nothing(tmp_path, monkeypatch, rows, options, code):
    monkeypatch.setattr(plan, "MAX_ROWS", 5)
    prepare(rows, "#let broken = (")
    with pytest.raises(InputError) as caught:
        run_batch(**options)
    assert caught.value.code == code
    assert sorted(path.name for path in tmp_path.iterdir()) == ["app.db", "t.typ"]


def test_no_rows_give_an_empty_reconciliation(tmp_path):
    prepare([])
    assert run_batch().complete
    assert reconciliation(tmp_path / "out") == []


def test_failed_rows_are_named_and_the_package_says_it_is_incomplete(tmp_path):
    values = ['"fine"', '"panic"', '"\U00013000"', "not JSON", '"slow"', '"file"', '"also fine"']
    template = RECORD + (
        '#if r.v == "panic" { panic("no address") }\n'
        '#if r.v == "slow" { for a in range(99999) { for b in range(99999) {} } }\n'
        '#if r.v == "file" { read("app" + ".db") }\n#r.v'
    )
    prepare(list(enumerate(values, 1)), template)
    options = ("--key", "k", "--nested", "v", "--row-seconds", 2, "--workers", 1)
    done = run_outlade(*ARGUMENTS, *options, expect=1)
    assert "7 accepted, 2 completed, 5 failed" in done.stdout
    assert "Row 2 (2) failed with template_error: t.typ:2: panicked with: no address" in (
        done.stderr.replace('"', "")
    )
    out = tmp_path / "out"
    classes = [
        "template_error",
        "missing_glyph",
        "bad_nested_value",
        "time_limit",
        "template_error",
    ]
    assert [line["error_class"] for line in reconciliation(out)] == ["", *classes, ""]
    assert sorted(path.name for path in out.glob("*.pdf")) == ["1.pdf", "7.pdf"]
    manifest = (out / "manifest.json").read_text()
    predicate = json.loads(manifest)["predicate"]
    assert predicate["complete"] is False
    assert [row["error_class"] for row in predicate["failed_rows"]] == classes
    assert str(tmp_path) not in manifest
    assert [problem.code for problem in outlade.verify(out).problems] == ["incomplete"]


def test_the_library_raises_for_an_unsettled_layout_and_passes_on_warnings():
    template = RECORD + (
        '#set text(font: "No Such Font")\n#r.k #let s = state("s", 0)\n'
        "#if r.v == 1 { context s.update(s.final() + 1); context s.get() }"
    )
    prepare([("a", 0), ("b", 1)], template)
    with pytest.raises(IncompleteBatch) as caught:
        run_batch()
    result = caught.value.result
    (failed,) = result.manifest["predicate"]["failed_rows"]
    assert (failed["key"], failed["error_class"]) == ("b", "layout_unsettled")
    (notice,) = result.notices
    assert (notice.code, "no such font" in notice.message) == ("template_warning", True)


def test_a_row_whose_text_runs_off_the_page_fails(tmp_path):
    prepare([("a", "x" * 20), ("b", "x" * 200)])
    with pytest.raises(IncompleteBatch):
        run_batch()
    assert [line["error_class"] for line in reconciliation(tmp_path / "out")] == [
        "",
        "text_overflow",
    ]


def test_a_named_template_brings_its_dataset_and_stays_within_the_tenant(tmp_path):
    prepare([("a", "north"), ("b", "south")], "\ufeff" + PLAIN.replace("\n", "\r\n"))
    (tmp_path / "outlade.toml").write_text(
        "[sources.app]\nurl = 'sqlite:///app.db'\n"
        "[datasets.mine]\nsource = 'app'\nkey = 'k'\nquery = 'select * from t where v = :tenant'\n"
        "[templates.letter]\ndataset = 'mine'\npath = 't.typ'\n"
    )
    outlade.batch(template="letter", tenant="south", out="out")
    assert [text_of(path) for path in tmp_path.glob("out/*.pdf")] == ["Key b says south"]


def test_ctrl_c_leaves_no_package_and_no_child(tmp_path):
    slow = "#if r.k > 150 { for a in range(99999) { for b in range(99999) {} } }"
    prepare([(n, n) for n in range(200)], PLAIN + slow)
    with subprocess.Popen([OUTLADE, *ARGUMENTS, "--key", "k"], stderr=subprocess.PIPE) as process:
        deadline = time.monotonic() + 60
        while not list(tmp_path.glob(".outlade-*/package/*.pdf")) and time.monotonic() < deadline:
            time.sleep(0.02)
        children = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(20) == 130
        finally:
            process.kill()
    assert children
    assert not any(child.is_running() for child in children)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["app.db", "t.typ"]


def test_the_shipped_template_signed_and_stamped(tmp_path):
    items = [{"description": f"Line {n}", "quantity": 3, "unit_price": 0.1} for n in range(70)]
    rows = [
        ("A-1", "仓库 مخزن গুদাম 📦", "signed", "21.00", "2026-02-03T04:05:06Z", json.dumps(items)),
        ("A-2", "W" * 120, "awaiting_signature", "-12345678901234567.125", None, None),
    ]
    sample = run_outlade("batch", "--sample-template", encoding="utf-8").stdout
    prepare(rows, sample, "reference, signer, state, amount, signed_at, items")
    authority = CertificateAuthority(tmp_path)
    certificate = authority.issue().write_pem(tmp_path / "signer.pem")
    with timestamp_server(authority) as server:
        settings = {"certificate": certificate, "timestamp_url": server.url}
        write_signing_config(tmp_path / "outlade.toml", **settings)
        result = run_batch(key="reference", nested="items")
        run_batch(key="reference", nested="items", accessible=True, out="tagged")
    first, second = tmp_path / "out/A-1.pdf", tmp_path / "out/A-2.pdf"
    for words in ("仓库", "3 February 2026", "Line 69 3 0.10 0.30", "items 21.00", "Page 5 of 5"):
        assert words in text_of(first)
    assert "−12,345,678,901,234,567.125" in "".join(poppler_pages(second, "-raw")[0].split())
    assert max(word.right for page in page_words(second) for word in page.words) < 535

    assert [file.details["signature"]["profile"] for file in result.files[2:4]] == ["PAdES-B-T"] * 2
    assert "Signature is Valid" in authority.pdfsig(first)
    assert [line["sha256"] for line in reconciliation(first.parent)] == [
        *map(sha256, (first, second))
    ]
    run_outlade("verify", "out", "--timestamp-root", authority.root)
    assert verapdf_failures([first, second], "2b") == {}
    assert verapdf_failures([tmp_path / "tagged/A-1.pdf"], "ua1") == {}


def test_an_expired_certificate_stops_a_batch_before_it_starts(tmp_path):
    prepare([("a", 1)])
    expired = CertificateAuthority(tmp_path).issue(days=(-9, -1)).write_pem(tmp_path / "old.pem")
    write_signing_config(tmp_path / "outlade.toml", certificate=expired)
    stages = []
    with pytest.raises(InputError, match="expired on"):
        run_batch(progress=lambda stage, done, total: stages.append(stage))
    assert "render" not in stages
    assert not (tmp_path / "out").exists()


def test_the_shipped_template_takes_a_number_as_reference_and_names_what_a_row_lacks(tmp_path):
    columns = "reference integer, signer, state, amount, signed_at"
    rows = [(7, "Ada", "signed", "888888888.88", None), (8, "Bo", "signed", None, None)]
    prepare(rows, columns=columns)
    with pytest.raises(IncompleteBatch):
        run_batch(template=SAMPLE_TEMPLATE, key="reference")
    assert "Contract 7 1 888,888,888.88 888,888,888.88" in text_of(tmp_path / "out/7.pdf")
    assert reconciliation(tmp_path / "out")[1]["error"].endswith("the row has no amount")
