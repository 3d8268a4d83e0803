"""Workers and servers that die, freeze and drain: real processes and real signals."""

import json
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.support.service import WEBHOOK_SECRET, installed, webhook_receiver
from tests.support.waiting import wait_for

LEASE = 3

STOP_WHILE_PUBLISHING = """
import os, runpy, signal
from outlade.service import attempt
attempt.end_job = lambda *_: os.kill(os.getpid(), signal.SIGSTOP)
runpy.run_module("outlade", run_name="__main__")
"""


@pytest.fixture(scope="module")
def site(request, setup, tmp_path_factory):
    """A server without workers. Each test starts and stops its own."""
    with (
        webhook_receiver() as (url, received),
        installed(request, setup, tmp_path_factory.mktemp("takeover")) as made,
    ):
        hooks = {"webhooks": {"app": {"url": url, "secret": WEBHOOK_SECRET}}}
        made.configure(hooks, lease_seconds=LEASE, drain_seconds=3)
        made.server, made.received = made.serve(), received
        yield made


@pytest.fixture
def api(site, app_source):
    return site.api(site.server, app_source.add_tenant())


def classes(job):
    return [attempt["error_class"] for attempt in job["attempts"]]


def events_of(site, job_id):
    bodies = [json.loads(body) for _, _, body in site.received]
    return [body["type"] for body in bodies if body["data"]["id"] == job_id]


def freeze(site, pid):
    """Between transactions: inside one on SQLite, it would be killed and never wake."""
    with site.service.database.write():
        psutil.Process(pid).suspend()
        wait_for(lambda: psutil.Process(pid).status() == psutil.STATUS_STOPPED)


def test_a_long_job_runs_once_and_a_frozen_worker_publishes_nothing(site, api, app_source):
    frozen = site.worker()
    with app_source.shut_gate() as gated:
        job_id = api.submit(gated)
        wait_for(lambda: app_source.waiting_at(gated))
        began = time.time()
        other = site.worker()
        other.logged("serves the region")
        wait_for(lambda: site.sql("select min(seen_at) from workers")[0][0] > began + 1.5 * LEASE)
        assert classes(api.job(job_id)) == [None]

        freeze(site, frozen.popen.pid)
        api.until(job_id, lambda job: len(job["attempts"]) == 2)
    job = api.finished(job_id)
    package = api.download(job)

    frozen.send(signal.SIGCONT)
    assert frozen.stop() == 0
    assert classes(api.job(job_id)) == ["worker_lost", None]
    assert api.download(job) == package
    assert site.verify(package)["attempts"][0]["error_class"] == "worker_lost"
    assert all(".2." in key for key in site.stored() if job_id in key)
    api.until(job_id, lambda job: job["delivery"][0]["state"] == "delivered")
    assert events_of(site, job_id) == ["job.succeeded"]
    assert api.events(job_id).count("stored") == 1
    assert site.scratch() == []
    assert other.stop() == 0


def test_a_worker_stopped_inside_a_sqlite_transaction_costs_one_lease(embedded, app_source):
    embedded.configure(lease_seconds=LEASE)
    api = embedded.api(embedded.serve(), app_source.add_tenant())
    stopping = [sys.executable, "-c", STOP_WHILE_PUBLISHING, "worker", "--config", embedded.config]
    with subprocess.Popen(stopping, env=embedded.env) as frozen:
        try:
            job_id = api.submit({"datasets": ["contracts"]})
            wait_for(lambda: psutil.Process(frozen.pid).status() == psutil.STATUS_STOPPED)
            assert api.post("/v1/exports", json={"datasets": ["contracts"]}).status_code == 200
            assert frozen.wait(10) == -signal.SIGKILL
        finally:
            frozen.kill()
    embedded.worker()
    assert classes(api.finished(job_id)) == ["worker_lost", None]
    assert api.events(job_id).count("stored") == 1


def test_cancel_kills_the_child_and_a_killed_workers_job_resumes_from_its_snapshot(
    site, api, app_source
):
    worker = site.worker()
    api.run({"datasets": ["contracts"]})

    def stuck_rendering():
        (child,) = worker.children()
        child.suspend()
        job_id = api.submit({"datasets": ["contracts"]})
        api.until(job_id, lambda job: job["stage"] == "render")
        return job_id, child

    job_id, child = stuck_rendering()
    api.post(f"/v1/jobs/{job_id}/cancel")
    wait_for(lambda: not child.is_running(), "the child's end")

    api.run({"datasets": ["contracts"]})
    job_id, child = stuck_rendering()
    worker.kill()
    app_source.execute("delete from contracts where tenant = %s", api.tenant)
    waiting = api.until(job_id, lambda job: job["state"] == "accepted")
    assert (waiting["stage"], waiting["attempts"][0]["failed_stage"]) == ("queue", "render")

    successor = site.worker()
    job = api.finished(job_id)
    assert (job["rows"], classes(job)) == (30, ["worker_lost", None])
    assert api.events(job_id).count("snapshot_captured") == 1
    pending = site.service.engine.executors_with_tasks
    wait_for(lambda: not pending(), "the dead worker's slot to be free")
    assert successor.stop() == 0


def test_sigterm_finishes_what_it_can_and_hands_back_the_rest(installation, app_source):
    installation.configure(drain_seconds=8)
    server, worker = installation.serve(), installation.worker()
    api = installation.api(server, app_source.add_tenant())
    api.run({"datasets": ["contracts"]})
    with app_source.shut_gate() as never:
        with app_source.shut_gate() as soon:
            handed_back, finished = api.submit(never), api.submit(soon)
            wait_for(lambda: app_source.waiting_at(never) and app_source.waiting_at(soon))
            worker.send(signal.SIGTERM)
            worker.logged("is draining")
            late = api.submit({"datasets": ["contracts"]})
        assert worker.popen.wait(60) == 0
    assert api.job(finished)["state"] == "succeeded"
    job = api.job(handed_back)
    assert (job["state"], classes(job)) == ("accepted", ["interrupted"])
    assert (api.job(late)["state"], classes(api.job(late))) == ("accepted", [])


def test_an_acknowledged_job_outlives_its_server_and_a_local_worker_is_replaced(
    embedded, app_source
):
    embedded.configure(lease_seconds=LEASE)
    first, tenant = embedded.serve(), app_source.add_tenant()
    with app_source.shut_gate() as gated:
        job_id = embedded.api(first, tenant).submit(gated)
        first.kill()
        server = embedded.serve(workers=1)
        api = embedded.api(server, tenant)
        wait_for(lambda: app_source.waiting_at(gated))
        freeze(embedded, embedded.sql("select pid from workers")[0].pid)
        api.until(job_id, lambda job: len(job["attempts"]) == 2)
    api.finished(job_id)
    family = server.children()
    assert server.stop() == 0
    wait_for(lambda: not any(p.is_running() and p.status() != "zombie" for p in family))
