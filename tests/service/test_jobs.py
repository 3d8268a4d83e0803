"""Jobs and their downloads, through a running service."""

import base64
import hashlib
import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet
import pypdf
import pytest

from outlade.service.tenants import change_tenant
from tests.support.service import csv_rows, refusal
from tests.support.tools import run_tool
from tests.support.waiting import wait_for

CONTRACTS = {"datasets": ["contracts"]}


def test_a_package_verifies_and_every_step_is_audited_and_timed(api, shared, tmp_path):
    alice = shared.api(shared.server, api.tenant, actor="Alíce")
    answer = alice.post(
        "/v1/exports", json={**CONTRACTS, "formats": ["csv", "pdf"]}, headers={"Prefer": "wait=100"}
    )
    job = answer.json()
    assert (answer.status_code, job["state"]) == (202, "succeeded")
    assert answer.headers["Location"] == f"{shared.server.url}/v1/jobs/{job['id']}"
    assert int(answer.headers["Retry-After"]) >= 1

    package = alice.download(job)
    made = shared.verify(package)
    assert (made["id"], made["tenant"], made["actor"]) == (job["id"], api.tenant, "Alíce")
    assert (made["datasets"][0]["rows"], made["region"]) == (30, "default")
    (tmp_path / "package.zip").write_bytes(package)
    assert "No errors" in run_tool("unzip", "-t", tmp_path / "package.zip")
    assert alice.events(job["id"]) == [
        *("requested", "snapshot_captured", "rendering"),
        *("signature_verified", "stored", "downloaded"),
    ]
    timed = shared.sql("select stage from timings where job_id = :job", job=job["id"])
    stages = {"admission", "queue", "capture", "render", "check", "sign", "store", "completion"}
    assert {row.stage for row in timed} == stages


def test_links_need_no_key_and_open_only_their_own_file(api, shared):
    job = api.run(CONTRACTS)
    stranger = shared.api(shared.server, key="")
    for file in job["files"]:
        assert hashlib.sha256(stranger.get(file["url"]).content).hexdigest() == file["sha256"]
    assert stranger.get(job["package_url"]).content == api.download(job)

    url = job["files"][0]["url"]
    for forged in (url.replace("contracts.csv", "VERIFY.txt"), url.replace("token=1", "token=2")):
        assert refusal(stranger.get(forged)) == (403, "bad_link")
    assert refusal(stranger.get(url.replace("files/contracts.csv", "manifest"))) == (401, "bad_key")
    for unlisted in ("manifest.json", "..%2Fsnapshot-1.arrows"):
        assert api.get(f"/v1/jobs/{job['id']}/files/{unlisted}").status_code == 404


@pytest.mark.parametrize("path", ["files/series.csv", "package"])
def test_downloads_honour_ranges(api, path):
    job = api.run({"datasets": ["series"], "params": {"rows": 9000, "width": 1000}})
    url = f"/v1/jobs/{job['id']}/{path}"
    whole = api.get(url).content
    digest = f"sha-256=:{base64.b64encode(hashlib.sha256(whole).digest()).decode()}:"
    for asked, part in {
        "0-0": whole[:1],
        "10-2000000": whole[10:2000001],
        "9000000-": whole[9000000:],
        "-5000": whole[-5000:],
    }.items():
        answer = api.get(url, headers={"Range": f"bytes={asked}"})
        assert (answer.status_code, answer.headers["Repr-Digest"]) == (206, digest)
        assert answer.content == part
    assert (
        answer.headers["Content-Range"]
        == f"bytes {len(whole) - 5000}-{len(whole) - 1}/{len(whole)}"
    )
    assert api.head(url).headers["Content-Length"] == str(len(whole))
    assert refusal(api.get(url, headers={"Range": f"bytes={len(whole)}-"})) == (416, "bad_range")
    assert api.get(url, headers={"Range": "bytes=5-", "If-Range": '"other"'}).content == whole


def test_a_new_format_reuses_the_snapshot_and_not_the_source(api, shared, app_source):
    first = api.run({**CONTRACTS, "params": {"least": 3000}})
    ids = [int(row[0]) for row in csv_rows(api.download(first, "contracts.csv"))[1:]]
    app_source.execute("delete from contracts where tenant = %s", api.tenant)
    again = {**CONTRACTS, "snapshot": first["snapshot"]}

    second = api.run({**again, "formats": ["parquet"], "columns": ["id"]})
    table = pyarrow.parquet.read_table(io.BytesIO(api.download(second, "contracts.parquet")))
    assert 0 < len(ids) < 30
    assert table.to_pydict() == {"id": ids}
    manifest = json.loads(
        zipfile.Path(io.BytesIO(api.download(second)), "manifest.json").read_bytes()
    )
    assert manifest["predicate"]["request"]["params"] == {"least": "3000"}
    assert api.post("/v1/exports", json=again).content == api.download(first, "contracts.csv")

    for other in ({"params": {"least": 1}}, {"columns": ["tenant"]}, {"datasets": ["broken"]}):
        assert refusal(api.post("/v1/exports", json=again | other)) == (422, "snapshot_mismatch")
    for stranger in (
        shared.api(shared.server, api.tenant, actor="bob"),
        shared.api(shared.server, app_source.add_tenant()),
    ):
        assert refusal(stranger.post("/v1/exports", json=again)) == (404, "not_found")


def test_a_source_that_fails_part_way_fails_the_job_once_with_no_file(api, shared):
    job = api.run({"datasets": ["broken"]}, state="failed")
    assert (len(job["attempts"]), job["error"]["stage"], job["files"]) == (1, "capture", [])
    assert refusal(api.get(f"/v1/jobs/{job['id']}/package")) == (409, "no_result")
    assert not [key for key in shared.stored() if job["id"] in key]


def test_a_capture_that_breaks_off_is_tried_again(api, shared, app_source):
    with app_source.shut_gate() as gated:
        job_id = api.submit(gated)
        wait_for(lambda: app_source.waiting_at(gated))
        waiters = "pg_locks where objid::bigint = %s and not granted"
        sql = f"select pg_terminate_backend(pid) from {waiters}"
        app_source.execute(sql, gated["params"]["gate"])
        api.until(job_id, lambda job: job["attempts"][0]["ended_at"])
    assert shared.verify(api.download(api.finished(job_id)))["attempts"] == [
        {"number": 1, "error_class": "passing"},
        {"number": 2, "error_class": None},
    ]


def test_cancel_stops_the_query_and_retry_runs_the_job_again(api, app_source):
    with app_source.shut_gate() as gated:
        job_id = api.submit(gated)
        wait_for(lambda: app_source.waiting_at(gated))
        assert refusal(api.post(f"/v1/jobs/{job_id}/retry")) == (409, "not_retryable")
        assert api.post(f"/v1/jobs/{job_id}/cancel").json()["state"] == "cancelled"
        wait_for(lambda: not app_source.waiting_at(gated))
    for _ in range(2):
        retried = api.post(f"/v1/jobs/{job_id}/retry", headers={"Idempotency-Key": "again"})
        assert retried.status_code == 202
    job = api.finished(job_id)
    assert [attempt["error_class"] for attempt in job["attempts"]] == ["cancelled", None]
    assert refusal(api.post(f"/v1/jobs/{job_id}/cancel")) == (409, "job_finished")


def test_concurrent_repeats_get_one_job_and_keys_are_each_actors_own(api, shared):
    once = {"Idempotency-Key": "once"}
    with ThreadPoolExecutor(8) as pool:
        (job_id,) = set(pool.map(lambda _: api.submit(CONTRACTS, **once), range(8)))
    api.finished(job_id)
    assert api.submit(CONTRACTS, **once) == job_id
    assert api.events(job_id).count("requested") == 1
    assert shared.api(shared.server, api.tenant, actor="bob").submit(CONTRACTS, **once) != job_id
    for path in ("/v1/estimates", "/v1/previews", f"/v1/jobs/{job_id}/cancel"):
        answer = api.post(path, json=CONTRACTS, headers=once)
        assert refusal(answer) == (422, "idempotency_key_reused")


def test_a_tenant_at_its_ceiling_holds_up_neither_others_nor_its_own_large_work(
    api, shared, app_source
):
    with app_source.shut_gate() as gated:
        waiting = [api.submit(gated) for _ in range(5)]
        wait_for(lambda: app_source.waiting_at(gated) == 2)
        shared.api(shared.server, app_source.add_tenant()).run(CONTRACTS)
        assert api.run({"datasets": ["series"], "params": {"rows": 60_000}})["workload"] == "large"
        assert [api.job(each)["state"] for each in waiting].count("accepted") == 3
    for job_id in waiting:
        api.finished(job_id)


def test_a_tenant_can_be_limited_and_paused(api, shared, app_source):
    api.post("/v1/exports", json=CONTRACTS)
    shared.run("tenants", "limit", api.tenant, "--running", 1, "--backlog", 2)
    with app_source.shut_gate() as gated:
        waiting = [api.submit(gated) for _ in range(2)]
        full = api.post("/v1/exports", json=gated, headers={"Prefer": "respond-async"})
        assert refusal(full) == (429, "backlog_full")
        assert int(full.headers["Retry-After"]) > 0
        assert api.post("/v1/exports", json=CONTRACTS).status_code == 200
        wait_for(lambda: app_source.waiting_at(gated))
        change_tenant(shared.service, api.tenant, "test", paused=True)
        assert refusal(api.post("/v1/exports", json=CONTRACTS)) == (429, "tenant_paused")
    first, second = sorted(map(api.finished, waiting), key=lambda job: job["started_at"])
    assert second["started_at"] >= first["finished_at"]
    change_tenant(shared.service, api.tenant, "test", paused=False)
    assert api.post("/v1/exports", json=CONTRACTS).status_code == 200


def test_lists_are_paged_without_gaps(api):
    made = [api.post("/v1/exports", json=CONTRACTS).headers["Outlade-Job"] for _ in range(5)]

    def pages(path, **params):
        page = api.read(path, limit=2, **params)
        rest = pages(path, **{**params, "cursor": page["next"]}) if page["next"] else []
        return page["items"] + rest

    assert [job["id"] for job in pages("/v1/jobs", state="expired")] == made[::-1]
    assert pages("/v1/jobs", state="succeeded") == []
    for misspelt in ("/v1/jobs?status=failed", f"/v1/audit?job_id={made[0]}"):
        assert refusal(api.get(misspelt)) == (422, "bad_request")
    assert [event["subject"] for event in pages("/v1/audit")] == [None, *made]
    assert pages(f"/v1/jobs/{made[0]}/files") == api.job(made[0])["files"]


def test_a_preview_is_two_pages_and_is_audited_but_makes_no_job(api):
    answer = api.post("/v1/previews", json={"datasets": ["series"], "params": {"rows": 10**6}})
    assert answer.status_code == 200, answer.text
    pages = pypdf.PdfReader(io.BytesIO(answer.content)).pages
    assert len(pages) == 2
    assert "Preview" in pages[0].extract_text()
    assert api.read("/v1/audit")["items"][-1]["type"] == "previewed"
    assert api.read("/v1/jobs")["items"] == []


def test_datasets_are_described_without_their_sql(api):
    listed = api.get("/v1/datasets")
    assert "select" not in listed.text
    assert listed.json()["items"][1]["params"]["rows"]["required"] is True
    columns = api.read("/v1/datasets/contracts")["columns"]
    assert [column["name"] for column in columns] == [
        "id",
        "signer",
        "state",
        "amount",
        "signed_at",
    ]
