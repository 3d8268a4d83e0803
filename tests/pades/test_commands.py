"""Reports, bundles and splits, signed through the real commands."""

import json
import random

import pikepdf
import pytest

import outlade
from outlade.pipeline.sample import write_sample_database
from tests.support.authority import write_signing_config
from tests.support.pdf import verapdf_failures
from tests.support.tools import run_outlade


@pytest.fixture(autouse=True)
def settings(authority, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    certificate = authority.issue().write_pem(tmp_path / "signer.pem")
    write_signing_config(
        tmp_path / "outlade.toml", certificate=certificate, timestamp_url=server.url
    )


def test_a_signed_report_is_still_pdf_a_and_its_timestamp_cannot_be_dropped(authority, tmp_path):
    write_sample_database(tmp_path / "app.db", 60)
    outlade.export(db="app.db", table="contracts", formats="csv,pdf", out="out")
    report = tmp_path / "out" / "contracts.pdf"
    assert "Signature is Valid" in authority.pdfsig(report)
    assert verapdf_failures([report], "2a") == {}
    done = run_outlade("verify", "out", "--deep", "--timestamp-root", authority.root, "--json")
    assert json.loads(done.stdout)["timestamp"]["trusted"]
    (tmp_path / "out" / "manifest.tsr").unlink()
    assert not outlade.verify("out").ok


def test_a_signed_bundle_splits_into_signed_parts_under_their_cap(authority, tmp_path):
    with pikepdf.new() as pdf:
        for number in range(12):
            filler = random.Random(number).randbytes(15_000).hex().encode()
            pdf.add_blank_page().Contents = pdf.make_stream(b"%" + filler + b"\n")
        pdf.save("exhibit.pdf", compress_streams=False)
    run_outlade("merge", "exhibit.pdf", "--bates", "A", "--out", "bundle")
    run_outlade("split", "bundle", "--max-size", "200KB", "--out", "parts")
    parts = sorted(tmp_path.glob("parts/*.pdf"))
    assert len(parts) > 1
    assert max(part.stat().st_size for part in parts) <= 200_000
    for path in (tmp_path / "bundle" / "bundle.pdf", *parts):
        report = authority.pdfsig(path)
        assert (report.count("Signature #"), report.count("Signature is Valid")) == (1, 1)
