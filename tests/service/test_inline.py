"""Sizing, and exports that are answered in the request."""

import base64
import hashlib
import io
import json
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pytest

from tests.support.service import csv_rows, refusal
from tests.support.tools import run_outlade

CONTRACTS = {"datasets": ["contracts"], "formats": ["csv"]}


def series(rows, width=1, **more):
    return {"datasets": ["series"], "params": {"rows": rows, "width": width}, **more}


def test_a_small_export_is_the_tenants_rows_with_a_manifest_and_no_stored_file(
    api, shared, app_source, tmp_path
):
    app_source.add_tenant(50)
    answer = api.post("/v1/exports", json=CONTRACTS)

    assert answer.status_code == 200
    sql = "select id::text, signer, amount::text from contracts c where tenant = %s order by c.id"
    rows = [(row[0], row[1], row[3]) for row in csv_rows(answer.content)[1:]]
    assert rows == app_source.execute(sql, api.tenant)
    digest = base64.b64encode(hashlib.sha256(answer.content).digest()).decode()
    assert answer.headers["Repr-Digest"] == f"sha-256=:{digest}:"

    job = api.job(answer.headers["Outlade-Job"])
    assert (job["state"], job["rows"], job["files"][0]["url"]) == ("expired", 30, None)
    assert not [key for key in shared.stored() if job["id"] in key]
    assert refusal(api.get(f"/v1/jobs/{job['id']}/files/contracts.csv")) == (410, "expired")
    (event,) = api.read("/v1/audit", job=job["id"])["items"]
    assert event["key_id"] == api.key.split("_")[1]
    assert (event["details"]["bytes"], event["details"]["expired"]) == (len(answer.content), True)

    (file := tmp_path / "contracts.csv").write_bytes(answer.content)
    (envelope := tmp_path / "envelope").write_bytes(
        api.get(f"/v1/jobs/{job['id']}/manifest").content
    )
    run_outlade("verify", file, "--manifest", envelope, env=shared.env)


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_the_inline_file_equals_the_jobs(api, format):
    body = {**CONTRACTS, "formats": [format], "columns": ["signer", "id"], "timezone": "Asia/Dhaka"}
    inline = api.post("/v1/exports", json=body)
    assert inline.status_code == 200
    assert inline.content == api.download(api.run(body), f"contracts.{format}")


def test_a_workbook_is_answered_inline(api):
    answer = api.post("/v1/exports", json={**CONTRACTS, "formats": ["xlsx"]})
    sheet = openpyxl.load_workbook(io.BytesIO(answer.content)).active
    assert [cell.value for cell in sheet["A"]] == ["id", *range(1, 31)]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (series(4999), 200),
        (series(0), 200),
        (series(5000), 202),
        (series(3, formats=["pdf"]), 202),
        (series(3, formats=["csv", "xlsx"]), 202),
        (series(3, datasets=["series", "contracts"]), 202),
    ],
)
def test_the_estimate_names_the_way_that_the_export_goes(api, body, status):
    estimate = api.post("/v1/estimates", json=body).json()
    assert estimate["route"] == ("inline" if status == 200 else "job")
    assert api.post("/v1/exports", json=body).status_code == status


def test_row_width_is_the_datasets_guess_until_the_tenants_own_is_measured(shared, app_source):
    one, other = (shared.api(shared.server, app_source.add_tenant(2000)) for _ in range(2))
    guessed = one.post("/v1/estimates", json=CONTRACTS).json()
    assert (guessed["rows"], guessed["bytes"], guessed["route"]) == (2000, 2000 * 3072, "job")

    job = one.finished(one.post("/v1/exports", json=CONTRACTS).json()["id"])

    measured = one.post("/v1/estimates", json=CONTRACTS).json()
    assert measured["bytes"] == pytest.approx(job["files"][0]["size"], abs=1)
    assert one.post("/v1/exports", json=CONTRACTS).status_code == 200
    assert other.post("/v1/estimates", json=CONTRACTS).json() == guessed


@pytest.mark.parametrize("width", [60_000, 120_000])
def test_a_wrong_guess_goes_on_as_one_job(api, width):
    answer = api.post("/v1/exports", json=series(100, width))
    assert answer.status_code == 202
    job = api.finished(answer.json()["id"])
    assert api.download(job, "series.csv").count(b"x" * width + b"\r\n") == 100
    assert [listed["id"] for listed in api.read("/v1/jobs")["items"]] == [job["id"]]


def test_a_decimal_parameter_keeps_every_digit(api, app_source):
    ((most,),) = app_source.execute(
        "select max(amount) from contracts where tenant = %s", api.tenant
    )
    body = '{"datasets": ["contracts"], "params": {"least": %s}}'
    assert len(csv_rows(api.post("/v1/exports", content=body % most).content)) == 2
    above = f"{most}00000000000000000001"
    assert len(csv_rows(api.post("/v1/exports", content=body % above).content)) == 1


def test_concurrent_repeats_of_an_inline_export_get_one_job_and_the_same_bytes(
    api, shared, app_source
):
    def post(body=CONTRACTS):
        return api.post("/v1/exports", json=body, headers={"Idempotency-Key": "once"})

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: post(), range(6)))
    app_source.execute("delete from contracts where tenant = %s", api.tenant)
    answers.append(post())
    ranged = {"Idempotency-Key": "once", "Range": "bytes=0-9"}
    answers.append(api.post("/v1/exports", json=CONTRACTS, headers=ranged))

    ((status, job_id, data),) = {
        (a.status_code, a.headers["Outlade-Job"], a.content) for a in answers
    }
    assert (status, len(csv_rows(data))) == (200, 31)
    assert [job["id"] for job in api.read("/v1/jobs")["items"]] == [job_id]
    (tenant_id,) = {key.split("/")[0] for key in shared.stored() if job_id in key}
    assert all(job_id in key for key in shared.stored() if key.startswith(tenant_id))
    assert refusal(post(series(1))) == (422, "idempotency_key_reused")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"datasets": ["nothing"]}, (422, "unknown_dataset")),
        ({**CONTRACTS, "columns": ["singer"]}, (422, "unknown_column")),
        ({**CONTRACTS, "columns": ["singer"], "formats": ["pdf"]}, (422, "unknown_column")),
        ({**CONTRACTS, "formats": ["doc"]}, (422, "unknown_format")),
        ({**CONTRACTS, "params": {"tenant": "other"}}, (422, "unknown_parameter")),
        ({**CONTRACTS, "query": "select 1"}, (422, "bad_request")),
        ({**CONTRACTS, "deadline": "2027-01-01T00:00:00"}, (422, "bad_request")),
        ({**CONTRACTS, "notify": {"email": "a@b.test\r\nBcc: c@d.test"}}, (422, "bad_request")),
        ({**CONTRACTS, "notify": {"email": "a@b.test"}}, (422, "email_not_configured")),
        ({**CONTRACTS, "snapshot": "none"}, (404, "not_found")),
        ({**CONTRACTS, "params": {"least": "\ud800"}}, (400, "malformed_request")),
        ({**CONTRACTS, "params": {"least": "1" * 3_000_000}}, (413, "body_too_large")),
    ],
)
def test_a_bad_request_is_refused_and_leaves_no_job(api, body, expected):
    assert refusal(api.post("/v1/exports", content=json.dumps(body))) == expected
    assert api.read("/v1/jobs")["items"] == []


def test_the_byte_ceiling_holds_for_a_stored_snapshot_too(api):
    def as_parquet(width):
        job = api.run(series(12, width))
        again = {"datasets": ["series"], "formats": ["parquet"], "snapshot": job["snapshot"]}
        return api.post("/v1/exports", json=again)

    assert (as_parquet(10).status_code, as_parquet(10**6).status_code) == (200, 202)


def test_params_may_be_null(api):
    assert api.post("/v1/exports", json={**CONTRACTS, "params": None}).status_code == 200
