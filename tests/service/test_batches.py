"""Batches, with their attempts and chunks run by hand so that each fault falls where it is put."""

import hashlib
import io
import json
import zipfile
import zlib

import psutil
import pytest

from outlade.errors import InputError, OutladeError, PassingError
from outlade.pipeline.batches.chunks import ChunkRecord
from outlade.service import leases
from outlade.service.approvals import ApprovalRequest, approve
from outlade.service.archive import Member, Zip, literal
from outlade.service.batches import runner
from outlade.service.batches.chunks import Turn, running_chunks
from outlade.service.callers import COMMAND_LINE
from outlade.service.downloads import open_package
from outlade.service.erasure import erase_tenant
from outlade.service.jobs import cancel_job, hold_job, read_envelope, retry_job
from outlade.service.kinds import batch, split
from outlade.service.requests import SplitRequest
from outlade.service.runner import TenantAtLimit
from outlade.service.sweep import sweep
from tests.support.authority import CertificateAuthority, timestamp_server
from tests.support.batches import BatchDesk, configure, expected_texts, texts, write_note
from tests.support.service import csv_rows, installed
from tests.support.tools import run_outlade, run_tool

DAY = 86_400


@pytest.fixture(scope="module")
def _site(request, setup, tmp_path_factory):
    with installed(request, setup, tmp_path_factory.mktemp("batches")) as made:
        configure(made, erase_wait_seconds=0.1)
        yield made


@pytest.fixture
def site(_site):
    yield _site
    _site.offset = 0
    write_note(_site)


@pytest.fixture
def desk(site):
    return BatchDesk(site)


def counts(job):
    names = ("accepted", "completed", "failed", "cancelled", "remaining")
    return tuple(job.counts[name] for name in names)


def predicate(package):
    return json.loads(zipfile.Path(io.BytesIO(package), "manifest.json").read_bytes())["predicate"]


def code_of(function, *arguments):
    with pytest.raises(OutladeError) as caught:
        function(*arguments)
    return caught.value.code


def before_each_put(monkeypatch, desk, action):
    store = desk.service.region("default").store
    put = store.put
    monkeypatch.setattr(store, "put", lambda prefix, folder: (action(prefix), put(prefix, folder)))


def test_counts_are_real_and_nothing_shows_before_the_last_chunk(desk, site):
    job_id = desk.start(30)
    assert len(desk.queued(job_id)) == 4, "a few at a time, so that batches take turns"
    job = desk.run_chunks(job_id, 7)
    assert (job.state, job.stage, job.files) == ("running", "render", [])
    assert (counts(job), job.progress.done, job.progress.total) == ((30, 28, 0, 0, 2), 28, 30)
    assert code_of(desk.read, job_id, "1.pdf") == "no_result"

    job = desk.run_chunks(job_id)
    assert (job.state, counts(job), job.pages) == ("succeeded", (30, 30, 0, 0, 0), 30)
    assert [attempt.error_class for attempt in job.attempts] == [None]
    package = desk.package(job_id)
    assert texts(package) == expected_texts(range(1, 31))
    template = hashlib.sha256((site.folder / "note.typ").read_bytes()).hexdigest()
    assert site.verify(package)["renderer"]["template"]["sha256"] == template
    assert desk.read(job_id, "6.pdf") == zipfile.Path(io.BytesIO(package), "6.pdf").read_bytes()
    download = open_package(desk.service, desk.caller, job_id)
    assert download.sha256 == hashlib.sha256(package).hexdigest()
    for start in range(0, len(package) - 9001, 7001):
        assert b"".join(download.begin(start, start + 9001)) == package[start : start + 9001]
    assert site.scratch() == []

    asked = SplitRequest(manifest=job.manifest_sha256, file="6.pdf", pages=["1"])
    assert code_of(split.submit, desk.service, desk.caller, asked) == "not_a_bundle"


def test_failed_rows_fail_the_job_and_a_retry_renders_only_them(desk, site, tmp_path):
    write_note(site, refused=[3, 9])
    job = desk.run_chunks(job_id := desk.start(10))
    assert (job.state, job.error.code) == ("failed", "batch_incomplete")
    assert (counts(job), job.progress.done) == ((10, 8, 2, 0, 0), 8)
    assert [(row.key, row.error_class) for row in job.failed_rows] == [
        ("3", "template_error"),
        ("9", "template_error"),
    ]
    first, good = desk.package(job_id), [1, 2, 4, 5, 6, 7, 8, 10]
    assert texts(first) == expected_texts(good)
    assert predicate(first)["complete"] is False
    (tmp_path / "first.zip").write_bytes(first)
    assert (
        "complete" in run_outlade("verify", tmp_path / "first.zip", expect=1, env=site.env).stdout
    )
    lines = csv_rows(desk.read(job_id, "reconciliation.csv"))
    assert [line[0] for line in lines if line[2] == "failed"] == ["3", "9"]
    envelope = read_envelope(desk.service, desk.caller, job_id)
    sha256 = hashlib.sha256(desk.read(job_id, "1.pdf")).hexdigest()
    approve(desk.service, desk.caller, job_id, ApprovalRequest(sha256=sha256, person="Ravi"))

    def retried():
        retry_job(desk.service, desk.caller, job_id)
        desk.attempt(job_id)
        return desk.run_chunks(job_id)

    second = retried()
    assert (second.state, counts(second)) == ("failed", (10, 8, 2, 0, 0))
    assert predicate(desk.package(job_id))["supersedes"] == job.manifest_sha256

    write_note(site, "Mended")
    last = retried()
    assert (last.state, last.error, last.failed_rows) == ("succeeded", None, [])
    assert (counts(last), last.snapshot) == ((10, 10, 0, 0, 0), job.snapshot)
    package = desk.package(job_id)
    assert texts(package) == expected_texts(good) | expected_texts([3, 9], "Mended")
    manifest, earlier = site.verify(package), predicate(first)
    assert manifest["supersedes"] == second.manifest_sha256
    assert manifest["datasets"] == earlier["datasets"]
    assert manifest["renderer"]["earlier_templates"] == [earlier["renderer"]["template"]]
    assert [file["row"] for file in manifest["files"] if "template" in file] == good
    assert [notice.code for notice in last.notices] == ["templates_differ"]
    assert read_envelope(desk.service, desk.caller, job_id, job.manifest_sha256) == envelope
    assert [approval.superseded for approval in last.approvals] == [True]


def test_a_cancelled_batch_publishes_nothing_and_resumes_with_its_own_template(desk, site):
    desk.run_chunks(job_id := desk.start(10), 1)
    stale = desk.queued(job_id)[0]
    cancel_job(desk.service, desk.caller, job_id)
    runner.run_chunk(desk.worker, *stale)
    job = desk.job(job_id)
    assert (job.state, counts(job)) == ("cancelled", (10, 4, 0, 6, 0))
    assert [attempt.error_class for attempt in job.attempts] == ["cancelled"]
    assert (job.files, job.manifest_sha256, desk.stored("result")) == ([], None, [])

    write_note(site, "Edited")
    retry_job(desk.service, desk.caller, job_id)
    desk.attempt(job_id)
    runner.run_chunk(desk.worker, *stale)
    assert counts(desk.job(job_id)) == (10, 4, 0, 0, 6)
    assert desk.run_chunks(job_id).state == "succeeded"
    assert texts(desk.package(job_id)) == expected_texts(range(1, 11))
    assert len(desk.stored("part")) == 3


def test_a_chunk_that_lost_its_lease_leaves_nothing(desk, site, monkeypatch):
    job_id = desk.start(4)

    def taken_over(prefix):
        monkeypatch.undo()
        (lost,) = (row for row in running_chunks(desk.service) if row.job_id == job_id)
        leases.give_up_chunk(desk.service, lost)
        assert desk.run_chunks(job_id).state == "succeeded"

    before_each_put(monkeypatch, desk, taken_over)
    job = desk.run_chunks(job_id, 1)
    assert counts(job) == (4, 4, 0, 0, 0)
    assert [key.split("/")[1] for key in desk.stored("part")] == [f"{job_id}.1-1-2.part"]
    assert predicate(desk.package(job_id))["chunk_faults"] == {"worker_lost": 1}


def test_the_sweep_spares_a_running_chunk_and_removes_a_dead_ones_files(desk, monkeypatch):
    job_id = desk.start(4)

    def killed(*arguments):
        raise SystemExit

    monkeypatch.setattr(runner.artifacts, "record", killed)
    with pytest.raises(SystemExit):
        desk.run_chunks(job_id, 1)
    monkeypatch.undo()
    sweep(desk.service)
    assert len(desk.stored("part")) == 1
    (lost,) = (row for row in running_chunks(desk.service) if row.job_id == job_id)
    leases.give_up_chunk(desk.service, lost)
    sweep(desk.service)
    assert desk.stored("part") == []
    assert desk.run_chunks(job_id).state == "succeeded"


def test_a_tenants_own_limit_holds_its_next_chunk_back(desk, site, monkeypatch):
    job_id = desk.start(8)
    site.sql("update tenants set running_limit = 1 where name = :name", name=desk.tenant)
    first, second = desk.queued(job_id)

    def start_another(prefix):
        monkeypatch.undo()
        with pytest.raises(TenantAtLimit):
            runner._begin(desk.worker, Turn(*second))

    before_each_put(monkeypatch, desk, start_another)
    runner.run_chunk(desk.worker, *first)
    assert counts(desk.job(job_id)) == (8, 4, 0, 0, 4)
    assert desk.run_chunks(job_id).state == "succeeded"


def test_a_download_never_mixes_a_result_with_its_retrys(desk, site):
    write_note(site, refused=[2])
    desk.run_chunks(job_id := desk.start(3))
    download = open_package(desk.service, desk.caller, job_id)
    pieces = download.begin(0, download.size)
    retry_job(desk.service, desk.caller, job_id)
    desk.attempt(job_id)
    desk.run_chunks(job_id)
    assert code_of(list, pieces) == "result_superseded"


def test_a_failing_store_is_retried_for_one_chunk_a_bounded_number_of_times(desk, monkeypatch):
    desk.run_chunks(job_id := desk.start(10), 1)
    tried = []

    def refuse(prefix):
        tried.append(prefix)
        raise PassingError("store_failed", "Down.", "Wait.")

    before_each_put(monkeypatch, desk, refuse)
    job = desk.run_chunks(job_id)
    assert (job.state, job.error.code, job.error.stage) == ("failed", "store_failed", "store")
    assert (len(set(tried)), counts(job), job.files) == (4, (10, 4, 0, 6, 0), [])
    monkeypatch.undo()
    retry_job(desk.service, desk.caller, job_id)
    desk.attempt(job_id)
    assert counts(desk.run_chunks(job_id)) == (10, 10, 0, 0, 0)


def test_a_close_that_fails_is_repeated_without_rendering(desk, site, monkeypatch):
    write_note(site, refused=[2])
    job_id = desk.start(4)

    def refuse(prefix):
        if prefix.endswith("result"):
            raise PassingError("store_failed", "Down.", "Wait.")

    before_each_put(monkeypatch, desk, refuse)
    assert desk.run_chunks(job_id).state == "accepted"
    monkeypatch.undo()
    job = desk.attempt(job_id)
    assert (job.error.code, counts(job)) == ("batch_incomplete", (4, 3, 1, 0, 0))
    assert len(desk.stored("part")) == 1


def test_a_part_that_has_gone_from_the_store_is_not_published(desk):
    desk.run_chunks(job_id := desk.start(8), 1)
    (key,) = desk.stored("part")
    desk.service.region("default").store.delete(key.rpartition("/")[0])
    job = desk.run_chunks(job_id)
    assert (job.state, job.error.code, job.files) == ("failed", "stored_file_missing", [])


def test_a_part_that_was_damaged_in_the_store_is_not_published(desk, tmp_path):
    desk.run_chunks(job_id := desk.start(8), 1)
    (key,), store = desk.stored("part"), desk.service.region("default").store
    prefix, _, name = key.rpartition("/")
    damaged = b"".join(store.read(key, 0, 10**7)).replace(b"%PDF", b"%PDX", 1)
    (folder := tmp_path / "part").mkdir()
    (folder / name).write_bytes(damaged)
    store.delete(prefix)
    store.put(prefix, folder)
    job = desk.run_chunks(job_id)
    assert (job.state, job.error.code, job.files) == ("failed", "stored_file_damaged", [])


def test_the_zips_digest_is_known_before_its_first_download(desk, monkeypatch):
    job = desk.run_chunks(desk.start(8))
    with monkeypatch.context() as patch:
        patch.setattr(desk.service.region("default").store, "read", None)
        announced = open_package(desk.service, desk.caller, job.id)
    package = desk.package(job.id)
    assert (announced.sha256, announced.size) == (hashlib.sha256(package).hexdigest(), len(package))


def test_parts_last_exactly_as_long_as_the_result(desk, site):
    desk.run_chunks(job_id := desk.start(8), 1)
    site.offset = 6 * DAY
    desk.run_chunks(job_id)
    site.offset = 12 * DAY
    sweep(desk.service)
    assert desk.stored("snapshot") == desk.stored("plan") == []
    hold_job(desk.service, desk.caller, job_id)
    site.offset = 20 * DAY
    sweep(desk.service)
    assert texts(desk.package(job_id)) == expected_texts(range(1, 9))
    hold_job(desk.service, desk.caller, job_id, hold=False)
    sweep(desk.service)
    assert (desk.job(job_id).state, desk.stored()) == ("expired", [])


def test_erasure_waits_for_a_running_chunk(desk, site, monkeypatch):
    desk.run_chunks(job_id := desk.start(8), 1)
    codes = []

    def erase(prefix):
        desk.worker._beat()
        codes.append(code_of(erase_tenant, desk.service, COMMAND_LINE, desk.tenant))

    before_each_put(monkeypatch, desk, erase)
    runner.run_chunk(desk.worker, *desk.queued(job_id)[0])
    assert codes == ["erasure_pending"]
    erase_tenant(desk.service, COMMAND_LINE, desk.tenant)
    site.sql("delete from workers")
    assert desk.stored() == site.scratch() == []
    for table in ("chunks", "chunk_attempts", "artifacts"):
        assert job_id not in str(site.sql(f"select * from {table}"))


def test_no_rows_too_many_rows_and_bad_requests(desk, monkeypatch):
    job = desk.job(desk.start(0))
    assert (job.state, counts(job)) == ("succeeded", (0, 0, 0, 0, 0))
    monkeypatch.setattr(batch, "MAX_ROWS", 5)
    job = desk.job(desk.start(6))
    assert (job.error.code, job.snapshot) == ("batch_too_large", None)
    for request, code in (
        ({"template": "../note.typ"}, "unknown_template"),
        ({"template": "note"}, "missing_parameter"),
    ):
        asked = batch.BatchRequest(**request)
        assert code_of(batch.submit, desk.service, desk.caller, asked) == code


def test_every_pdf_is_signed_and_stamped_and_an_expired_certificate_is_final(embedded, tmp_path):
    authority = CertificateAuthority(tmp_path)
    authority.issue(days=(-9, -1)).write_pem(tmp_path / "seal.pem")
    with timestamp_server(authority) as stamps:
        signing = {"signing": {"certificate": "seal.pem", "timestamp_url": stamps.url}}
        configure(embedded, signing)
        desk = BatchDesk(embedded)
        job = desk.job(desk.start(5))
        assert (job.state, job.error.code) == ("failed", "certificate_expired")
        assert (len(job.attempts), job.snapshot) == (1, None)

        authority.issue().write_pem(tmp_path / "seal.pem")
        configure(embedded, signing)
        desk = BatchDesk(embedded)
        stamps.scripted = [503] * 12
        job = desk.run_chunks(desk.start(5))
    assert job.state == "succeeded"
    manifest = embedded.verify(desk.package(job.id), "--timestamp-root", authority.root)
    assert (manifest["timestamped"], manifest["chunk_faults"]) == (True, {"passing": 1})
    signed = [file["signature"]["profile"] for file in manifest["files"] if "row" in file]
    assert signed == ["PAdES-B-T"] * 5
    (tmp_path / "4.pdf").write_bytes(desk.read(job.id, "4.pdf"))
    report = authority.pdfsig(tmp_path / "4.pdf")
    assert "Signature is Valid" in report
    assert "Total document signed" in report


def test_templates_are_checked_at_start_up(embedded):
    note = {"dataset": "series", "path": "note.typ", "key": "n"}
    for change, source, code in (
        ({"dataset": "nothing"}, "", "unknown_dataset"),
        ({"path": "missing.typ"}, "", "bad_path"),
        ({"key": ""}, "", "key_required"),
        ({}, '#import "@preview/cetz:0.3.0"', "template_imports_package"),
        ({}, "Fine\n#let total = (1 +\n", "bad_template"),
    ):
        (embedded.folder / "note.typ").write_text(source)
        embedded.configure({"templates": {"note": note | change}})
        with pytest.raises(InputError) as caught:
            batch.check_templates(embedded.service.config)
        assert caught.value.code == code
    assert "[templates.note]: note.typ:2" in embedded.run("worker", expect=2).stderr


def test_a_zip_of_more_files_than_sixteen_bits_can_count(tmp_path):
    members = [Member(f"{n}.pdf", zlib.crc32(b"x"), literal(b"x")) for n in range(66_000)]
    (tmp_path / "many.zip").write_bytes(b"".join(part.literal for part in Zip(lambda: members)))
    assert "66000 files" in run_tool("unzip", "-Zt", tmp_path / "many.zip")
    assert "No errors" in run_tool("unzip", "-tq", tmp_path / "many.zip")


def test_twenty_thousand_files_list_and_download_in_flat_memory(embedded, monkeypatch, tmp_path):
    def bytes_for_each_row(plan, rows, output, pool, cancelled):
        """In place of Typst, which would need minutes."""
        facts = ((row, {"row": row.number, "key": row.key, "pages": 1}) for row in rows)
        files = (output.write(r.file_name, f"{r.key:>2000}".encode(), **f) for r, f in facts)
        return ChunkRecord(tuple(files), (), ())

    monkeypatch.setattr(runner, "render_chunk", bytes_for_each_row)
    configure(embedded, chunk_rows=2000)
    desk = BatchDesk(embedded)
    small, large = (desk.run_chunks(desk.start(rows)) for rows in (1500, 20_000))
    server = embedded.serve()
    api = embedded.api(server, desk.tenant)
    assert (large.file_count, len(large.files)) == (20_003, 100)

    def peak_while_downloading(job):
        process, peak = psutil.Process(server.popen.pid), 0
        with (
            api.stream("GET", f"/v1/jobs/{job.id}/package") as answer,
            (tmp_path / "package.zip").open("wb") as file,
        ):
            for piece in answer.iter_bytes(1 << 20):
                file.write(piece)
                peak = max(peak, process.memory_info().rss)
        return peak

    usual = peak_while_downloading(small)
    assert peak_while_downloading(large) < usual + (12 << 20)
    assert "No errors" in run_tool("unzip", "-tq", tmp_path / "package.zip")
    embedded.verify((tmp_path / "package.zip").read_bytes())
    names, cursor = [], {}
    while cursor is not None:
        page = api.read(f"/v1/jobs/{large.id}/files", limit=1000, **cursor)
        names += [file["name"] for file in page["items"] if file["name"].endswith(".pdf")]
        cursor = page["next"] and {"cursor": page["next"]}
    assert names == [f"{n}.pdf" for n in range(1, 20_001)]
    assert api.download({"id": large.id}, "19999.pdf").split() == [b"19999"]
