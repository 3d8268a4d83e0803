"""Expiry, holds and the sweep."""

import os
import signal
import subprocess
import sys
import time

import pytest

from outlade.errors import PassingError
from outlade.service.audit import list_events
from outlade.service.callers import COMMAND_LINE
from outlade.service.jobs import cancel_job, hold_job, read_envelope, retry_job
from outlade.service.links import link_caller
from outlade.service.refusals import ForbiddenError, GoneError
from outlade.service.sweep import sweep
from tests.support.service import refusal
from tests.support.waiting import wait_for

DAY = 86_400

DIE_BEFORE_MARKING = """
import os, signal, sys
from outlade.service import startup, sweep
sweep._mark = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
with startup.open_service(sys.argv[1]) as service:
    sweep.sweep(service)
"""


def keys_of(installation, desk):
    return [key for key in installation.stored() if key.startswith(desk.caller.tenant.id)]


def follow(desk, job):
    token = job.files[0].url.partition("token=")[2]
    return link_caller(desk.service, job.id, job.files[0].name, token)


def test_day_two_gives_a_fresh_link_and_day_eight_gone(desk, quiet):
    first = desk.attempt(desk.submit())
    quiet.offset = 2 * DAY
    with pytest.raises(ForbiddenError):
        follow(desk, first)
    second = desk.job(first.id)
    assert follow(desk, second).tenant.name == desk.tenant
    sweep(desk.service)
    assert desk.read(first.id)
    assert desk.job(first.id).expires_at == first.expires_at

    quiet.offset = 7 * DAY - 300
    last = desk.job(first.id)
    quiet.offset = 7 * DAY + 1
    for attempt in (lambda: follow(desk, last), lambda: desk.read(first.id)):
        with pytest.raises(GoneError):
            attempt()
    assert desk.job(first.id).state == "expired"

    sweep(desk.service)
    assert keys_of(quiet, desk) == []
    assert read_envelope(desk.service, desk.caller, first.id)
    expired = [e for e in list_events(desk.service, desk.caller).items if e.type == "expired"]
    assert {event.subject for event in expired} == {first.id, first.snapshot}
    with pytest.raises(GoneError):
        hold_job(desk.service, desk.caller, first.id)


def test_a_hold_keeps_the_result_and_its_snapshot_until_it_is_lifted(desk, quiet):
    job = desk.attempt(desk.submit())
    hold_job(desk.service, desk.caller, job.id, reason="Case 12")
    before = keys_of(quiet, desk)
    quiet.offset = 400 * DAY
    sweep(desk.service)
    assert (keys_of(quiet, desk), desk.job(job.id).state) == (before, "succeeded")
    assert follow(desk, desk.job(job.id))

    hold_job(desk.service, desk.caller, job.id, hold=False)
    sweep(desk.service)
    assert keys_of(quiet, desk) == []


def test_only_the_operator_lifts_the_operators_hold(desk):
    job_id = desk.submit()
    for caller in (desk.caller, COMMAND_LINE, desk.caller):
        hold_job(desk.service, caller, job_id)
    with pytest.raises(ForbiddenError):
        hold_job(desk.service, desk.caller, job_id, hold=False)
    assert desk.job(job_id).held

    hold_job(desk.service, COMMAND_LINE, job_id, hold=False)
    hold_job(desk.service, desk.caller, job_id)
    hold_job(desk.service, desk.caller, job_id, hold=False)
    assert not desk.job(job_id).held
    cancel_job(desk.service, desk.caller, job_id)


def test_an_unfinished_job_pins_its_snapshot_and_a_retry_never_reads_newer_rows(desk, quiet):
    snapshot = desk.attempt(desk.submit()).snapshot
    waiting, cancelled = desk.submit(snapshot=snapshot), desk.submit(snapshot=snapshot)
    cancel_job(desk.service, desk.caller, cancelled)
    quiet.offset = 8 * DAY
    sweep(desk.service)
    assert desk.attempt(waiting).state == "succeeded"
    sweep(desk.service)
    with pytest.raises(GoneError):
        retry_job(desk.service, desk.caller, cancelled)


def test_a_failing_store_leaves_rows_claimed_and_the_sweep_says_so(desk, quiet, monkeypatch):
    def refuse(prefix):
        raise PassingError("store_failed", "The store is down.", "Wait.")

    job = desk.attempt(desk.submit())
    quiet.offset = 8 * DAY
    with monkeypatch.context() as patch:
        patch.setattr(desk.service.region("default").store, "delete", refuse)
        with pytest.raises(PassingError):
            sweep(desk.service)
    assert quiet.sql("select error_code from sweeps order by id")[-1] == ("store_failed",)
    assert quiet.sql("select state from artifacts where id = :id", id=job.id) == [("expiring",)]
    sweep(desk.service)
    assert keys_of(quiet, desk) == []


def test_orphans_and_temporary_files_go_but_nothing_that_is_owned_or_unknown(desk, quiet, tmp_path):
    desk.attempt(desk.submit())
    owned, tenant_id = keys_of(quiet, desk), desk.caller.tenant.id
    for prefix in (f"{tenant_id}/lost.1.result", "another-databases-tenant/job.1.result"):
        (tmp_path / "files").mkdir(exist_ok=True)
        (tmp_path / "files" / "rows.csv").write_text("left behind")
        desk.service.region("default").store.put(prefix, tmp_path / "files")
    for name in ("lost.1", "request-old", "request-new"):
        (desk.service.scratch / tenant_id / name).mkdir()
    os.utime(desk.service.scratch / tenant_id / "request-old", (0, 0))
    # Still new, however long the sweep takes to reach it.
    os.utime(desk.service.scratch / tenant_id / "request-new", (0, time.time() + DAY))

    counts = sweep(desk.service)

    assert (counts["orphans"], counts["scratch"], keys_of(quiet, desk)) == (1, 2, owned)
    assert "another-databases-tenant/job.1.result/rows.csv" in quiet.stored()
    (kept,) = quiet.scratch()
    assert kept.name == "request-new"
    kept.rmdir()


def test_a_sweep_killed_between_deleting_and_marking_is_finished_by_the_next(shared, api):
    job = api.run({"datasets": ["contracts"]})
    shared.sql("update artifacts set expires_at = 0 where id = :id", id=job["id"])
    command = [sys.executable, "-c", DIE_BEFORE_MARKING, shared.config]
    assert subprocess.run(command, env=shared.env).returncode == -signal.SIGKILL

    assert not [key for key in shared.stored() if f"{job['id']}.1.result" in key]
    for url in (job["files"][0]["url"], f"/v1/jobs/{job['id']}/package"):
        assert refusal(api.get(url)) == (410, "expired")
    assert refusal(api.post(f"/v1/jobs/{job['id']}/hold")) == (410, "expired")
    assert "expired" not in api.events(job["id"])
    assert "Expired: 1 " in shared.run("sweep").stdout
    assert api.events(job["id"])[-1] == "expired"


def test_a_server_sweeps_by_itself(embedded, app_source):
    embedded.configure(retention_seconds=0.5, sweep_seconds=0.5)
    api = embedded.api(embedded.serve(), app_source.add_tenant())
    request = {"json": {"datasets": ["contracts"]}, "headers": {"Idempotency-Key": "kept"}}
    job_id = api.post("/v1/exports", **request).headers["Outlade-Job"]
    wait_for(lambda: "expired" in api.events(job_id))
    assert embedded.stored() == []
    assert refusal(api.post("/v1/exports", **request)) == (410, "expired")
