"""Erasing a tenant."""

import base64
import json
import subprocess
import sys
import uuid

import pytest

from outlade.errors import PassingError
from outlade.evidence.envelope import Envelope
from outlade.evidence.keys import PublicKey
from outlade.service import erasure
from outlade.service.audit import verify_chains
from outlade.service.callers import COMMAND_LINE, authenticate
from outlade.service.refusals import ConflictError
from outlade.service.runner import run_job
from outlade.service.schema import metadata
from outlade.service.sweep import sweep
from tests.support.disk import files_holding
from tests.support.service import Desk, blank_pdf, refusal
from tests.support.waiting import wait_for

# Byte 121 of the index is the checkpointer's lock (sqlite.org/walformat.html).
HOLD_CHECKPOINT_LOCK = """
import fcntl, sys, time
with open(sys.argv[1], "r+b") as index:
    fcntl.lockf(index, fcntl.LOCK_EX, 1, 121)
    print(flush=True)
    time.sleep(1)
"""


def test_nothing_of_an_erased_tenant_is_reachable_or_on_the_disk(shared, app_source):
    mark = f"mark{uuid.uuid4().hex[:12]}"
    name = app_source.add_tenant(name=f"north/{mark}")
    app_source.execute("update contracts set signer = %s where tenant = %s", mark, name)
    api = shared.api(shared.server, name, actor=f"{mark}@example.test")
    own_key = shared.api(shared.server, key=shared.key("tenant", name))
    neighbour = shared.api(shared.server, app_source.add_tenant())
    operator = shared.api(shared.server, key=shared.key("operator"))
    body = {"datasets": ["contracts"]}
    job, kept = api.run(body), neighbour.run(body)
    for number in range(20):
        for caller in (api, neighbour):
            caller.post("/v1/exports", json=body, headers={"Idempotency-Key": str(number)})
    document = api.post("/v1/documents", params={"name": mark}, content=blank_pdf()).json()

    assert api.post(f"/v1/jobs/{job['id']}/hold", json={"reason": mark}).json()["held"]
    assert refusal(operator.delete(f"/v1/tenants/{name}")) == (409, "legal_hold")
    assert mark.encode() in api.download(job, "contracts.csv")
    assert not api.delete(f"/v1/jobs/{job['id']}/hold").json()["held"]

    with app_source.shut_gate() as gated:
        running = api.submit(gated)
        wait_for(lambda: app_source.waiting_at(gated))
        answer = operator.delete(f"/v1/tenants/{name}")
    assert answer.status_code == 200, answer.text

    published = PublicKey.from_pem(api.read("/v1/keys")["items"][0]["public_key"].encode())
    assert Envelope.parse(answer.content).signer([published])
    receipt = json.loads(base64.b64decode(answer.json()["payload"]))["predicate"]
    assert (receipt["tenant"], receipt["removed"]["jobs"]) == (name, 22)
    assert files_holding(shared.folder, mark) == []
    for table in metadata.tables:
        assert mark not in str([tuple(row) for row in shared.sql(f"select * from {table}")]), table
    assert not [key for key in shared.stored() if key.startswith(receipt["tenant_id"])]

    assert api.post("/v1/exports", json=body, headers={"Idempotency-Key": "0"}).status_code == 200
    assert len(api.read("/v1/jobs")["items"]) == 1
    for path in (
        *(f"/v1/jobs/{job['id']}{tail}" for tail in ("", "/manifest", "/package")),
        *(f"/v1/jobs/{running}", f"/v1/documents/{document['id']}", job["files"][0]["url"]),
    ):
        assert refusal(api.get(path)) == (404, "not_found")
    assert refusal(own_key.get("/v1/jobs")) == (401, "bad_key")
    assert job["id"] not in api.get("/v1/audit").text
    assert neighbour.download(kept)
    service = shared.service
    assert not [chain for chain in verify_chains(service, service.public_keys) if chain.problem]


def test_an_erasure_that_breaks_off_keeps_the_tenant_closed_until_a_sweep_ends_it(
    desk, quiet, monkeypatch
):
    def refuse(prefix):
        raise PassingError("store_failed", "The store is down.", "Wait.")

    desk.attempt(desk.submit())
    service, tenant_id = desk.service, desk.caller.tenant.id
    with monkeypatch.context() as patch:
        patch.setattr(service.region("default").store, "delete", refuse)
        with pytest.raises(PassingError):
            erasure.erase_tenant(service, COMMAND_LINE, desk.tenant)
    with pytest.raises(ConflictError):
        authenticate(service, quiet.key(), desk.tenant, None, create=True)

    assert sweep(service)["erasures"] == 1
    assert not [key for key in quiet.stored() if key.startswith(tenant_id)]
    assert tenant_id.encode() in Envelope.parse(erasure.receipt(service, tenant_id)).payload


def test_an_attempt_that_wakes_after_the_erasure_leaves_nothing(desk, quiet, monkeypatch, tmp_path):
    store = desk.service.region("default").store
    put = store.put

    def erase_then_put(prefix, folder):
        survivor = folder.rename(tmp_path / "in-flight")
        erasure.erase_tenant(desk.service, COMMAND_LINE, desk.tenant)
        put(prefix, survivor)

    monkeypatch.setattr(store, "put", erase_then_put)
    run_job(desk.worker, desk.submit(), 1)
    assert not [key for key in quiet.stored() if key.startswith(desk.caller.tenant.id)]
    assert (
        quiet.sql("select * from artifacts where tenant_id = :id", id=desk.caller.tenant.id) == []
    )


def test_an_erasure_waits_for_a_checkpoint_that_is_running(embedded):
    desk = Desk(embedded)
    folder = embedded.home / "service"
    holding = [sys.executable, "-c", HOLD_CHECKPOINT_LOCK, folder / "outlade.db-shm"]
    with subprocess.Popen(holding, stdout=subprocess.PIPE) as checkpoint:
        assert checkpoint.stdout.readline()
        assert erasure.erase_tenant(desk.service, COMMAND_LINE, desk.tenant)
    assert (folder / "outlade.db-wal").stat().st_size == 0
