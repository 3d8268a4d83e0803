import hashlib
import json
import sqlite3
import zipfile
from contextlib import closing

import pikepdf
import pytest
from PIL import Image

import outlade
from outlade.cli.verify import print_verification
from outlade.evidence.verdict import Finding, Verification
from outlade.pades import update
from outlade.tables.writers.jsonl import write_jsonl
from tests.formats.support import Rendered, table_of
from tests.support.authority import CertificateAuthority, timestamp_server, write_signing_config
from tests.support.packages import sign_again, zip_of
from tests.support.tools import run_outlade

EVERY_FORMAT = "csv,xlsx,pdf,parquet,jsonl"
ROW_FILES = ["rows.csv", "rows.jsonl", "rows.parquet"]
EVERY_FILE = ["datapackage.json", *ROW_FILES, "rows.pdf", "rows.xlsx"]


@pytest.fixture
def export(tmp_path):
    """Exports three rows, of which the caller may choose one amount."""

    def run(out="out", formats=EVERY_FORMAT, amount=10.5, **options):
        path = tmp_path / f"{out}.db"
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("create table rows (id integer, note text, amount numeric, at timestamptz)")
            db.executemany(
                "insert into rows values (?, ?, ?, ?)",
                [
                    (1, "=2*3", amount, "2026-10-25T00:30:00Z"),
                    (2, "", -8.25, "2026-10-25T01:30:00Z"),
                    (3, None, None, None),
                ],
            )
        return outlade.export(
            db=path, table="rows", formats=formats, out=tmp_path / out, **options
        ).path

    return run


def outcomes(package):
    verification = outlade.verify(package, deep=True)
    assert verification.intact
    found = {finding.name: finding.outcome for finding in verification.deep}
    assert verification.ok == (set(found.values()) == {"agreed"})
    return found


def all_agreed(but=None):
    return dict.fromkeys(EVERY_FILE, "agreed") | (but or {})


def put_and_sign(package, name, data):
    """What a careless or dishonest holder of the key could do."""
    (package / name).write_bytes(data)

    def relist(statement):
        files = statement["predicate"]["files"]
        entry = next((file for file in files if file["name"] == name), {"name": name})
        files[:] = [*(file for file in files if file is not entry), {**entry, "size": len(data)}]
        subject = {"name": name, "digest": {"sha256": hashlib.sha256(data).hexdigest()}}
        statement["subject"] = [*(s for s in statement["subject"] if s["name"] != name), subject]

    sign_again(package, relist)


def test_every_file_of_an_honest_package_agrees(export, tmp_path):
    Image.new("RGB", (40, 20), "navy").save(tmp_path / "logo.png")
    package = export(
        decimal_comma=True,
        timezone="Europe/London",
        title="Q4",
        labels={"note": "Note", "amount": "Amount"},
        totals=["amount"],
        logo=tmp_path / "logo.png",
    )
    assert outcomes(package) == outcomes(zip_of(package)) == all_agreed()
    assert run_outlade("verify", package, "--deep").stdout.count(": agreed.") == len(EVERY_FILE)


@pytest.mark.parametrize("rows", ["csv", "jsonl", "parquet"])
def test_any_one_row_file_proves_the_pdf_and_the_workbook(export, rows):
    found = outcomes(export(formats=[rows, "pdf", "xlsx"]))
    assert [found[f"rows.{format}"] for format in (rows, "pdf", "xlsx")] == ["agreed"] * 3


@pytest.mark.parametrize("name", EVERY_FILE)
def test_a_file_made_from_other_rows_differs(export, name):
    package, other = export(), export("other", amount=99.5)
    put_and_sign(package, name, (other / name).read_bytes())
    assert outlade.verify(package).ok
    assert outcomes(package) == all_agreed(but={name: "differs"})


def test_the_command_fails_a_pdf_from_other_rows(export):
    package, other = export(formats="csv,pdf"), export("other", "pdf", amount=99.5)
    put_and_sign(package, "rows.pdf", (other / "rows.pdf").read_bytes())
    assert "rows.pdf: differs" in run_outlade("verify", package, "--deep", expect=1).stdout


@pytest.mark.parametrize("name", EVERY_FILE)
def test_a_file_that_is_cut_short_differs(export, name):
    package = export()
    put_and_sign(package, name, (package / name).read_bytes()[:-9])
    assert outcomes(package) == all_agreed(but={name: "differs"})


def test_a_wrong_count_in_the_manifest_differs(export):
    package = export(formats="jsonl")
    sign_again(package, lambda statement: statement["predicate"]["datasets"][0].update(rows=4))
    assert outcomes(package) == {"rows.jsonl": "differs"}


def test_without_a_row_file_nothing_can_be_checked(export):
    package = export(formats="xlsx")
    assert outcomes(package) == {"rows.xlsx": "not_checked"}
    shown = run_outlade("verify", package, "--deep", expect=1).stdout
    assert "rows.xlsx: not checked. No CSV, JSON Lines or Parquet file" in shown


def test_other_bytes_from_another_renderer_are_not_checked(export):
    package, other = export(), export("other", amount=99.5)
    sign_again(package, lambda signed: signed["predicate"]["renderer"].update(outlade="0.0.1"))
    assert outcomes(package) == all_agreed()
    put_and_sign(package, "rows.pdf", (other / "rows.pdf").read_bytes())
    put_and_sign(package, "rows.jsonl", (other / "rows.jsonl").read_bytes())
    assert outcomes(package) == all_agreed(but={"rows.pdf": "not_checked", "rows.jsonl": "differs"})


def test_a_workbook_that_was_only_compressed_differently_agrees(export, tmp_path):
    package, repacked = export(formats="jsonl,xlsx"), tmp_path / "repacked.xlsx"
    with zipfile.ZipFile(package / "rows.xlsx") as source, zipfile.ZipFile(repacked, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name))
    put_and_sign(package, "rows.xlsx", repacked.read_bytes())
    assert outcomes(package)["rows.xlsx"] == "agreed"
    with zipfile.ZipFile(repacked, "a") as copy:
        copy.writestr("xl/vbaProject.bin", b"")
    put_and_sign(package, "rows.xlsx", repacked.read_bytes())
    assert outcomes(package)["rows.xlsx"] == "differs"


@pytest.mark.parametrize("name", ["more.csv", "more.xlsx", "notes.txt"])
def test_a_signed_file_that_belongs_to_no_dataset_is_named(export, name):
    package = export(formats="jsonl")
    put_and_sign(package, name, b"id\r\n4\r\n")
    assert outcomes(package) == {"rows.jsonl": "agreed", name: "not_checked"}


@pytest.mark.parametrize(
    "change",
    [
        lambda predicate: predicate.update(kind="merge"),
        lambda predicate: predicate.update(datasets=[]),
        lambda predicate: predicate["datasets"][0].update(name="../rows"),
        lambda predicate: predicate["datasets"][0]["columns"][0].update(type="vector"),
        lambda predicate: predicate["datasets"][0]["snapshot"].update(version=99),
        lambda predicate: predicate["request"]["options"].update(timezone="../../etc"),
    ],
)
def test_a_manifest_that_gives_no_way_to_the_rows_checks_nothing(export, change):
    package = export(formats="jsonl,xlsx")
    sign_again(package, lambda statement: change(statement["predicate"]))
    assert outcomes(package) == {"rows.jsonl": "not_checked", "rows.xlsx": "not_checked"}


def test_rows_that_no_source_would_give_are_not_rendered(export):
    package = export(formats="jsonl,xlsx", columns="at")
    table = table_of({"at": "timestamp"}, [("2026-13-45T99:00:00Z",)] * 3)
    put_and_sign(package, "rows.jsonl", Rendered(write_jsonl, table).data)
    digest = table.snapshot.digest
    sign_again(package, lambda signed: signed["predicate"]["datasets"][0].update(digest=digest))
    assert outcomes(package) == {"rows.jsonl": "agreed", "rows.xlsx": "not_checked"}


def test_several_datasets_share_one_workbook(export, tmp_path):
    export(formats="csv")
    config = tmp_path / "outlade.toml"
    config.write_text(f"""
        sources.app.url = {json.dumps(str(tmp_path / "out.db"))}
        datasets.ids = {{ source = "app", shared = true, query = "select id from rows" }}
        datasets.none = {{ source = "app", shared = true, query = "select * from rows where 0" }}
    """)
    made = outlade.export("ids", "none", config=config, formats=EVERY_FORMAT, out=tmp_path / "two")
    found = outcomes(made.path)
    assert set(found.values()) == {"agreed"}
    assert {"export.xlsx", "ids.parquet", "none.jsonl", "none.pdf"} <= found.keys()


@pytest.fixture
def signing_config(tmp_path):
    authority = CertificateAuthority(tmp_path)
    certificate = authority.issue().write_pem(tmp_path / "signer.pem")
    return write_signing_config(tmp_path / "outlade.toml", certificate=certificate, reason="Für Q4")


def test_a_signed_pdf_agrees(export, signing_config):
    package = export(formats="jsonl,pdf", config=signing_config)
    assert b"/ByteRange" in (package / "rows.pdf").read_bytes()
    assert outcomes(package)["rows.pdf"] == "agreed"


def test_a_pdf_with_only_a_timestamp_agrees(export, tmp_path):
    with timestamp_server(CertificateAuthority(tmp_path)) as server:
        config = write_signing_config(tmp_path / "outlade.toml", timestamp_url=server.url)
        package = export(formats="jsonl,pdf", config=config)
    assert b"/DocTimeStamp" in (package / "rows.pdf").read_bytes()
    assert outcomes(package)["rows.pdf"] == "agreed"


def test_a_valid_signature_whose_update_changes_a_page_differs(export, signing_config, monkeypatch):
    honest = update._with_field

    def blanking(pdf, field, signature):
        pdf.pages[0].Contents = pikepdf.Array()
        return honest(pdf, field, signature)

    with monkeypatch.context() as patched:
        patched.setattr(update, "_with_field", blanking)
        package = export(formats="jsonl,pdf", config=signing_config)
    assert outcomes(package)["rows.pdf"] == "differs"


def test_many_findings_are_cut_short_with_the_worst_first(capsys):
    findings = [Finding(f"{number}.pdf", "agreed", "") for number in range(99)]
    found = Verification((), "ab", deep=(*findings, Finding("z.pdf", "differs", "")))
    print_verification("package", found)
    lines = capsys.readouterr().out.splitlines()
    assert "z.pdf: differs" in lines[-21]
    assert "and 80 more" in lines[-1]
