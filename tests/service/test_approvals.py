"""Approvals through the API, read back by `verify` and by openssl."""

import base64
import hashlib
import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.service import refusal
from tests.support.tools import run_outlade, run_tool


@pytest.fixture
def job(api):
    return api.run({"datasets": ["contracts"]})


def approve(api, job, headers=None, **body):
    body = {"sha256": job["files"][0]["sha256"], **body}
    return api.post(f"/v1/jobs/{job['id']}/approvals", json=body, headers=headers)


def test_an_approval_travels_in_the_package_and_leaves_the_manifest_alone(
    api, job, shared, tmp_path
):
    before = api.get(f"/v1/jobs/{job['id']}/package")
    sha256 = hashlib.sha256(api.download(job, "contracts.csv")).hexdigest()
    answer = approve(api, job, sha256=sha256.upper(), person="Zoë O'Neil", reason="Q4 <b>close</b>")
    assert answer.status_code == 201, answer.text
    first = answer.json()
    assert (first["file"], first["sha256"]) == ("contracts.csv", sha256)
    assert first["manifest_sha256"] == job["manifest_sha256"]
    assert first["vouched_by"] in api.key
    second = approve(api, job, person="Ravi").json()

    after = api.get(f"/v1/jobs/{job['id']}/package")
    digest = base64.b64encode(hashlib.sha256(after.content).digest()).decode()
    assert after.headers["Repr-Digest"] == f"sha-256=:{digest}:" != before.headers["Repr-Digest"]
    old, new = (zipfile.ZipFile(io.BytesIO(each.content)) for each in (before, after))
    assert all(old.read(name) == new.read(name) for name in old.namelist())
    (tmp_path / "p.zip").write_bytes(after.content)
    verified = json.loads(
        run_outlade("verify", tmp_path / "p.zip", "--json", env=shared.env).stdout
    )
    assert [(each["person"], each["reason"]) for each in verified["approvals"]] == [
        ("Zoë O'Neil", "Q4 <b>close</b>"),
        ("Ravi", ""),
    ]

    envelope = api.get(answer.headers["Location"]).content
    assert envelope == new.read("approvals/000001.dsse.json")
    fields = json.loads(envelope)
    payload, kind = base64.b64decode(fields["payload"]), fields["payloadType"].encode()
    signed = b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)
    (tmp_path / "signed").write_bytes(signed)
    (tmp_path / "signature").write_bytes(base64.b64decode(fields["signatures"][0]["sig"]))
    (tmp_path / "key").write_text(api.read("/v1/keys")["items"][0]["public_key"])
    files = ("-verify", tmp_path / "key", "-signature", tmp_path / "signature", tmp_path / "signed")
    assert "Verified OK" in run_tool("openssl", "dgst", "-sha256", *files)

    assert api.job(job["id"])["approvals"] == [first, second]
    page = api.read(f"/v1/jobs/{job['id']}/approvals", limit=1)
    rest = api.read(f"/v1/jobs/{job['id']}/approvals", cursor=page["next"])
    assert (page["items"], rest) == ([first], {"items": [second], "next": None})
    events = api.read("/v1/audit", job=job["id"])["items"]
    approved = [(e["details"]["person"], e["key_id"]) for e in events if e["type"] == "approved"]
    assert approved == [("Zoë O'Neil", first["vouched_by"]), ("Ravi", first["vouched_by"])]


def test_only_bytes_that_the_manifest_lists_can_be_approved(api, job, app_source):
    changed = hashlib.sha256(api.download(job, "contracts.csv") + b"\n").hexdigest()
    for wrong in (
        {"sha256": changed},
        {"sha256": job["manifest_sha256"]},
        {"file": "datapackage.json"},
    ):
        assert refusal(approve(api, job, person="Ravi", **wrong)) == (422, "digest_not_listed")
    assert refusal(approve(api, job, person="Ravi", sha256="abc")) == (422, "bad_request")
    assert refusal(approve(api, job)) == (422, "person_required")
    assert refusal(approve(api, job, person="Ravi\nOK")) == (422, "bad_name")
    with app_source.shut_gate() as gated:
        unfinished = {**job, "id": api.submit(gated)}
        assert refusal(approve(api, unfinished, person="Ravi")) == (409, "no_result")
    assert api.job(job["id"])["approval_count"] == 0


def test_an_actor_approves_only_as_themselves_and_an_operator_not_at_all(api, shared):
    alice = shared.api(shared.server, api.tenant, actor="alice")
    job = alice.run({"datasets": ["contracts"]})
    assert refusal(approve(alice, job, person="bob")) == (403, "not_that_person")
    assert approve(alice, job).json()["person"] == "alice"
    assert approve(api, job, person="bob").json()["person"] == "bob"
    bob = shared.api(shared.server, api.tenant, actor="bob")
    assert refusal(approve(bob, job)) == (404, "not_found")
    operator = shared.api(shared.server, api.tenant, key=shared.key("operator"))
    assert refusal(approve(operator, job, person="eve")) == (403, "wrong_key_role")
    seen = operator.job(job["id"])
    assert (seen["approval_count"], seen["approvals"]) == (2, [])


def test_concurrent_repeats_give_one_approval(api, job):
    once = {"Idempotency-Key": "approve-1"}
    with ThreadPoolExecutor(6) as threads:
        answers = list(threads.map(lambda _: approve(api, job, once, person="Ravi"), range(6)))
    assert {(answer.status_code, answer.text) for answer in answers} == {(201, answers[0].text)}
    assert api.job(job["id"])["approval_count"] == 1
    assert refusal(approve(api, job, once, person="Zoë")) == (422, "idempotency_key_reused")


def test_an_inline_export_can_be_approved_and_erasure_removes_the_name(api, shared):
    answer = api.post("/v1/exports", json={"datasets": ["contracts"]})
    job = api.job(answer.headers["Outlade-Job"])
    person = f"approver-of-{api.tenant}"
    sha256 = hashlib.sha256(answer.content).hexdigest()
    location = approve(api, job, sha256=sha256, person=person).headers["Location"]
    assert person in base64.b64decode(api.get(location).json()["payload"]).decode()

    def traces():
        return [
            table
            for table in ("approvals", "audit_events")
            if person in str(shared.sql(f"select * from {table}"))
        ]

    assert traces() == ["approvals", "audit_events"]
    operator = shared.api(shared.server, key=shared.key("operator"))
    assert operator.delete(f"/v1/tenants/{api.tenant}").status_code == 200
    assert traces() == []
    assert api.get(location).status_code == 404
