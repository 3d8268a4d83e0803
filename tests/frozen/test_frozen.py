"""What each earlier version stored opens in this one, and its jobs in flight finish."""

import io
import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pypdf
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import outlade
from outlade.service.audit import verify_chains
from outlade.service.erasure import receipt
from outlade.service.schema import metadata
from tests.support.service import Installation, csv_rows
from tests.support.tools import run_outlade, run_tool

FROZEN = sorted(path.parent for path in Path(__file__).parent.glob("*/facts.json"))
each_version = pytest.mark.parametrize("frozen", FROZEN, ids=lambda path: path.name)


@pytest.fixture
def site(frozen, tmp_path, app_source):
    """The frozen installation, with a signing key of its own: its first is not kept."""
    with closing(Installation(tmp_path, app_source)) as made:
        with zipfile.ZipFile(frozen / "service.zip") as archive:
            archive.extractall(tmp_path)
        made.config.write_text(made.config.read_text() + "lease_seconds = 5\n")
        # Rows that a job sees only if it wrongly reads the source again.
        with closing(sqlite3.connect(tmp_path / "app.db")) as source, source:
            source.execute("delete from contracts where id = (select max(id) from contracts)")
        yield made


def test_there_is_a_frozen_version():
    assert FROZEN


@each_version
def test_a_frozen_package_verifies(frozen):
    run_outlade("verify", frozen / "package.zip", "--key", frozen / "public.pem", "--deep")


@each_version
def test_an_embedded_installation_goes_on(frozen, site):
    site.run("keys", "adopt")
    check_installation(frozen, site)


@each_version
def test_an_installation_on_postgres_goes_on(frozen, site, postgres_url):
    run_tool("psql", "-v", "ON_ERROR_STOP=1", "-f", site.folder / "postgres.sql", postgres_url)
    site.config.write_text(f'{site.config.read_text()}database = "{postgres_url}"\n')
    site.run("keys", "adopt")
    check_installation(frozen, site)


@pytest.mark.parametrize("frozen", FROZEN[-1:], ids=lambda path: path.name)
def test_an_embedded_installation_goes_on_after_its_move(frozen, site, postgres_url, s3):
    store = s3.settings()
    lines = [f'database = "{postgres_url}"', f'store = "{store["store"]}"']
    lines += [f's3.{name} = "{value}"' for name, value in store["s3"].items()]
    (later := site.folder / "later.toml").write_text(site.config.read_text() + "\n".join(lines))
    site.run("keys", "adopt")
    files = site.stored()
    site.run("move", "--to", later)
    assert (s3.keys(store["store"]), site.stored()) == (files, [])
    assert b"alice" not in (site.home / "service" / "outlade.db").read_bytes()
    site.config = later
    check_installation(frozen, site)


def check_installation(frozen, site):
    facts = json.loads((frozen / "facts.json").read_text())
    api = site.api(site.serve(workers=1), "acme", key=facts["api_key"], actor="alice")
    service = site.service
    keys = [frozen / "public.pem", site.folder / "now.pem"]
    keys[1].write_text(service.signing.key.public.pem)

    def package(job_id):
        (path := site.folder / "package.zip").write_bytes(api.download(api.finished(job_id)))
        outlade.verify(path, keys=keys).require()
        return zipfile.ZipFile(io.BytesIO(path.read_bytes()))

    def rows(job_id):
        return csv_rows(package(job_id).read("contracts.csv"))

    def widths(job_id):
        pages = pypdf.PdfReader(io.BytesIO(package(job_id).read("bundle.pdf"))).pages
        return [page.mediabox.width for page in pages][-3:]

    finished, in_flight = facts["finished"], facts["in_flight"]
    first = rows(finished["export"])
    assert len(first) == 1 + facts["rows"]
    assert rows(in_flight["captured export"]) == first
    assert rows(in_flight["queued export"]) == first[:-1]
    assert widths(finished["merge"]) == widths(in_flight["queued merge"]) == [210, 220, 230]
    for job_id in (finished["batch"], in_flight["half-done batch"]):
        pdfs = {name for name in package(job_id).namelist() if name.endswith(".pdf")}
        assert pdfs == {f"{row[0]}.pdf" for row in first[1:]}

    export, bundle = api.job(finished["export"]), api.job(finished["merge"])
    assert (export["approval_count"], bundle["held"]) == (1, True)
    assert rows(api.submit({"datasets": ["contracts"], "snapshot": export["snapshot"]})) == first
    assert api.submit(facts["request"], **{"Idempotency-Key": "frozen"}) == export["id"]
    api.run({"manifest": bundle["manifest_sha256"], "pages": ["1"]}, "/v1/splits")
    assert receipt(service, facts["erased_tenant"])
    assert not any(chain.problem for chain in verify_chains(service, service.public_keys))
    assert differences_from_fresh_schema(service) == []


def differences_from_fresh_schema(service):
    def ours(name, kind, parents):
        return kind != "table" or name in metadata.tables

    with service.database.read() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": ours})
        return compare_metadata(context, metadata)
