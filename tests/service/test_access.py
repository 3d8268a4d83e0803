"""Every route, with no key, another tenant's key and another actor; and the OpenAPI document."""

import json
import re
import subprocess
import sys

from outlade.service.api_keys import revoke_key
from outlade.service.callers import COMMAND_LINE
from outlade.web.app import ROUTERS
from tests.support.service import blank_pdf, refusal

OPEN = {"/healthz", "/readyz", "/v1/keys", "/metrics"}
MERGE = "/v1/merges"
ROUTES = [
    (method, route.path)
    for router in ROUTERS
    for route in router.routes
    for method in route.methods
    if route.path.startswith("/v1/") and route.path not in OPEN
]


def fill(path, **values):
    return re.sub(r"\{(\w+)(:path)?\}", lambda match: values.get(match[1], "x"), path)


def test_every_route_refuses_a_missing_unknown_or_revoked_key(api, shared):
    job = api.run({"datasets": ["contracts"]})
    assert len(ROUTES) > 20
    revoke_key(shared.service, COMMAND_LINE, api.key)
    for key in ("", "outlade_000000000000_" + "0" * 64, api.key):
        stranger = shared.api(shared.server, api.tenant, key=key)
        for method, path in ROUTES:
            answer = stranger.request(method, fill(path, job_id=job["id"]), content=b"{not json")
            assert answer.status_code == 401, (method, path)
            assert answer.headers["WWW-Authenticate"] == "Bearer"
    assert refusal(stranger.get(job["files"][0]["url"])) == (403, "link_expired")
    assert api.key not in str(shared.sql("select * from api_keys"))
    for path in ("/healthz", "/readyz", "/v1/keys", "/openapi.json"):
        assert shared.api(shared.server, key="").get(path).status_code == 200


def test_no_route_reaches_another_tenants_or_actors_things(api, shared, app_source):
    alice = shared.api(shared.server, api.tenant, actor="alice")
    job = alice.run({"datasets": ["contracts"]})
    document = alice.post("/v1/documents", content=blank_pdf()).json()["id"]
    named = {"job_id": job["id"], "name": "contracts.csv", "document_id": document, "number": "1"}
    approval = {"sha256": job["files"][0]["sha256"]}
    assert alice.post(f"/v1/jobs/{job['id']}/approvals", json=approval).status_code == 201
    bodies = [
        ("/v1/exports", {"datasets": ["contracts"], "snapshot": job["snapshot"]}),
        ("/v1/estimates", {"datasets": ["contracts"], "snapshot": job["snapshot"]}),
        ("/v1/merges", {"documents": [{"id": document}]}),
        ("/v1/previews", {"documents": [{"id": document}]}),
        ("/v1/splits", {"document": document, "pages": ["1"]}),
        ("/v1/splits", {"manifest": job["manifest_sha256"], "pages": ["1"]}),
    ]
    other = app_source.add_tenant()
    tenant_key = shared.key("tenant", other)
    for stranger in (
        shared.api(shared.server, other),
        shared.api(shared.server, key=tenant_key),
        shared.api(shared.server, api.tenant, key=tenant_key),
        shared.api(shared.server, api.tenant, actor="bob"),
    ):
        for method, path in ROUTES:
            if "_id}" in path:
                body = approval if path.endswith("/approvals") else {}
                answer = stranger.request(method, fill(path, **named), json=body)
                assert answer.status_code == 404, (method, path)
        for path, body in bodies:
            assert refusal(stranger.post(path, json=body)) == (404, "not_found"), path
        for path in ("/v1/jobs", "/v1/audit", f"/v1/audit?job={job['id']}"):
            assert job["id"] not in stranger.get(path).text
        assert stranger.delete(f"/v1/tenants/{api.tenant}").status_code in (403, 404)
    for owner in (alice, api, shared.api(shared.server, key=shared.key("tenant", api.tenant))):
        assert owner.job(job["id"])["state"] == "succeeded"


def test_an_operator_sees_jobs_but_no_data(api, shared):
    filtered = {"datasets": ["contracts"], "params": {"least": "1234.56"}}
    job = api.run(filtered)
    assert api.post("/v1/exports", json=filtered).status_code == 200
    document = api.post("/v1/documents?name=Divorce.pdf", content=blank_pdf()).json()["id"]
    bundle = api.run(
        {"documents": [{"id": document, "title": "Divorce"}], "name": "Divorce"}, MERGE
    )
    api.download(bundle, "Divorce.pdf")
    approval = {"sha256": bundle["files"][0]["sha256"], "person": "Divorce", "reason": "Divorce"}
    assert api.post(f"/v1/jobs/{bundle['id']}/approvals", json=approval).status_code == 201
    failed = api.run({"document": document, "labels": ["9"]}, "/v1/splits", "failed")
    assert "Divorce" in failed["error"]["message"]

    operator = shared.api(shared.server, api.tenant, key=shared.key("operator"))
    for path in ("/v1/jobs", "/v1/audit", f"/v1/jobs/{bundle['id']}/files"):
        assert "Divorce" in api.get(path).text
        assert not re.search(r"Divorce|1234\.56|token=", json.dumps(operator.read(path))), path
    assert operator.job(failed["id"])["error"]["code"] == failed["error"]["code"]
    seen = operator.job(job["id"])
    assert (seen["request"], seen["rows"]) == ({"datasets": ["contracts"]}, job["rows"])
    assert operator.events(job["id"]) == api.events(job["id"])
    assert "Divorce" in shared.run("jobs", "show", failed["id"]).stdout
    for answer in (
        operator.get(f"/v1/jobs/{job['id']}/package"),
        operator.post("/v1/exports", json={"datasets": ["contracts"]}),
    ):
        assert refusal(answer) == (403, "wrong_key_role")


def test_a_caller_that_is_named_badly_is_refused_not_widened(api, shared):
    assert refusal(shared.api(shared.server).get("/v1/jobs")) == (400, "tenant_required")
    assert refusal(api.get("/v1/jobs", headers={"Outlade-Actor": ""})) == (422, "bad_name")
    twice = [("Outlade-Actor", "alice"), ("Outlade-Actor", "bob")]
    assert api.put("/v1/jobs/x/hold").headers["Allow"] == "POST, DELETE"
    assert refusal(api.get("/v1/jobs", headers=twice)) == (400, "malformed_request")


def test_schemathesis_finds_no_fault_and_no_answer_outside_the_document(shared, tmp_path):
    checks = "status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{shared.server.url}/openapi.json"),
        *("--checks", f"not_a_server_error,{checks}", "--phases", "fuzzing", "--seed", "1"),
        *("--max-examples", "10", "--suppress-health-check", "all", "--request-timeout", "120"),
        *("-H", f"Authorization: Bearer {shared.key()}", "-H", "Outlade-Tenant: schemathesis"),
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"Tested: (\d+)", done.stdout)[1]) > 20
