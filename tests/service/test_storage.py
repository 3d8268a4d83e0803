"""The job database's schema, and the stores."""

import hashlib
import os
import random
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from outlade.config.service import S3Settings
from outlade.errors import InputError, OutsideError
from outlade.service.archive import Member, Part, Zip
from outlade.service.downloads import open_package
from outlade.service.schema import metadata
from outlade.service.stores import open_store
from tests.support.tools import OUTLADE, run_tool


def test_commands_that_start_together_migrate_once_to_the_declared_schema(installation):
    command = [OUTLADE, "api-keys", "create", "--config", installation.config]
    options = {"env": installation.env, "capture_output": True, "text": True}
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: subprocess.run(command, **options), range(3)))
    assert [run.stderr for run in runs] == [""] * 3
    assert len(installation.sql("select * from api_keys")) == 3

    def ours(name, kind, parents):
        return kind != "table" or name in metadata.tables

    with installation.service.database.read() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": ours})
        assert compare_metadata(context, metadata) == []

    installation.sql("update alembic_version set version_num = '9999'")
    with pytest.raises(InputError, match="later version"):
        installation.service.database.migrate()


def test_a_store_gives_back_any_name_and_range_and_deletes_only_its_prefix(quiet, tmp_path):
    store = quiet.service.region("default").store
    large = random.Random(1).randbytes(17 << 20)
    files = {"large.bin": large, "empty": b"", "originals/Склад 100% #1 + [a]~📦.pdf": b"pdf"}
    for prefix in ("t/a.1.result", "t/a.1.result2"):
        for name, data in files.items():
            (path := tmp_path / prefix / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data if prefix.endswith("result") else b"other")
        store.put(prefix, tmp_path / prefix)

    assert sorted(store.prefixes("t")) == ["t/a.1.result", "t/a.1.result2"]
    folder = store.fetch("t/a.1.result", files, tmp_path / "scratch")
    assert {name: (folder / name).read_bytes() for name in files} == files
    assert b"".join(store.read("t/a.1.result/large.bin", 5, 9_000_000)) == large[5:9_000_000]
    assert [store.delete("t/a.1.result") for _ in range(2)] == [True, False]
    left = {key for key in quiet.stored() if key.startswith("t/")}
    assert left == {f"t/a.1.result2/{name}" for name in files}
    with pytest.raises(OutsideError, match="not there"):
        list(store.read("t/a.1.result/large.bin", 0, 1))
    store.delete("t")
    assert not [key for key in quiet.stored() if key.startswith("t/")]


def test_s3_without_keys_is_refused_before_any_request(monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
    with pytest.raises(InputError, match="machine_credentials"):
        open_store("s3://bucket/prefix", S3Settings(endpoint="http://127.0.0.1:9"))


def test_a_zip_past_four_gigabytes_lists_and_reads(tmp_path):
    members = [
        Member("large.csv", 0, Part(5 << 30, name="large.csv")),
        Member("Склад.txt", zlib.crc32(bytes(3)), Part(3, name="Склад.txt")),
    ]
    with (tmp_path / "sparse.zip").open("wb") as file:
        for part in Zip(lambda: members):
            file.seek(part.size, os.SEEK_CUR) if part.name else file.write(part.literal)
    assert str(5 << 30) in run_tool("unzip", "-l", tmp_path / "sparse.zip")
    assert "No errors" in run_tool("unzip", "-t", tmp_path / "sparse.zip", "*.txt")


def test_a_packages_digest_is_known_without_reading_the_store(desk, monkeypatch):
    job = desk.attempt(desk.submit(formats=["csv", "xlsx"]))
    with monkeypatch.context() as patch:
        patch.setattr(desk.service.region("default").store, "read", None)
        download = open_package(desk.service, desk.caller, job.id)
    package = b"".join(download.begin(0, download.size))
    assert hashlib.sha256(package).hexdigest() == download.sha256
