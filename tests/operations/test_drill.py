"""Five faults, injected from outside into the real service. Alerts open as by default."""

import json
import shlex
import signal
import subprocess
import time
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest

from tests.support.authority import issue
from tests.support.service import (
    WEBHOOK_SECRET,
    Installation,
    webhook_receiver,
)
from tests.support.tools import OUTLADE, ROOT
from tests.support.waiting import wait_for

pytestmark = pytest.mark.timeout(600)
CSV, PDF = ({"datasets": ["contracts"], "formats": [format]} for format in ("csv", "pdf"))
DEADLINE_SECONDS = 25


class Drill:
    def __init__(self, site, url, received):
        self.site, self._received = site, received
        self.tables = {"webhooks": {"pager": {"url": url, "secret": WEBHOOK_SECRET}}}
        self.tables["alerts"] = {"resolve_seconds": 2}
        self.configure()
        self.server = site.serve()
        self.operator = site.api(self.server, key=site.key("operator"))
        self._known = set()

    def configure(self, **tables):
        self.site.configure(self.tables | tables, worker_slots=2, retry_seconds=2)

    def tenant(self):
        return self.site.api(self.server, self.site.source.add_tenant())

    def submit(self, api, request):
        deadline = datetime.now(UTC) + timedelta(seconds=DEADLINE_SECONDS)
        return api.submit({**request, "deadline": deadline.isoformat()})

    def open_alerts(self):
        return self.operator.read("/v1/alerts")["items"]

    def alert(self, api, stage, verb):
        """The one alert, which must say all that is needed, in time."""
        (alert,) = wait_for(self.open_alerts, "an alert")
        assert (alert["stage"], alert["tenant"]) == (stage, api.tenant), alert
        assert alert["action"].startswith(f"outlade {verb} "), alert
        assert alert["opened_at"] < alert["deadline"]
        assert api.job(alert["job"])["deadline"] == alert["deadline"]
        assert all(alert[name] for name in ("format", "oldest_job", "work_left", "recent_rate"))
        heading = alert["runbook"].partition("#")[2].replace("-", " ")
        assert f"\n## {heading}\n" in (ROOT / "docs" / "runbook.md").read_text().lower()
        return alert

    def paste(self, command, **options):
        """Into a shell that knows nothing of the installation."""
        env = {"PATH": str(Path(OUTLADE).parent), "HOME": str(self.site.folder / "nobody")}
        return subprocess.Popen(["/bin/sh", "-c", f"exec {command}"], env=env, cwd="/", **options)

    def run(self, command):
        assert self.paste(command).wait(120) == 0

    def ends_alone(self, alert):
        wait_for(lambda: not self.open_alerts(), "the alert to resolve")
        wait_for(lambda: ("alert.resolved", alert["id"]) in self.events(), "its webhook")
        new = [event for event in self.events() if event not in self._known]
        assert [event for event in new if event[0] != "alert.changed"] == [
            ("alert.opened", alert["id"]),
            ("alert.resolved", alert["id"]),
        ]
        self._known.update(new)

    def events(self):
        bodies = (json.loads(body) for _, _, body in self._received)
        return [(e["type"], e["data"]["id"]) for e in bodies if e["type"].startswith("alert.")]


@pytest.fixture
def drill(tmp_path, app_source):
    folder = tmp_path / "it's a folder"
    folder.mkdir()
    with closing(Installation(folder, app_source)) as site, webhook_receiver() as receiver:
        made = Drill(site, *receiver)
        yield made
        assert '"ERROR"' not in made.server.log


def start_worker(drill):
    worker = drill.site.worker()
    worker.logged("serves the region")
    return worker


def pasted_worker(drill, alert, request):
    worker = drill.paste(alert["action"], stderr=subprocess.DEVNULL)
    request.addfinalizer(worker.wait)
    request.addfinalizer(worker.kill)


def test_no_workers_with_two_servers(drill, request):
    second = drill.site.serve()
    second.logged("Outlade is at")
    api = drill.tenant()
    job = drill.submit(api, CSV)
    alert = drill.alert(api, "queue", "worker")
    assert (alert["reason"], alert["job"], alert["format"]) == ("no_capacity", job, "csv")
    left = datetime.fromisoformat(alert["deadline"]) - datetime.fromisoformat(alert["opened_at"])
    assert left > timedelta(seconds=10)
    for server in (drill.server, second):
        page = drill.site.api(server, key="").get("/metrics").text
        assert len([line for line in page.splitlines() if line.startswith("outlade_alert{")]) == 1
    assert shlex.split(alert["action"])[-1] == str(drill.site.home)
    assert f"\n    {alert['action']}\n" in drill.site.run("alerts").stdout

    drill.server.kill()  # Whichever kept watch, the other now does.
    drill.operator = drill.site.api(second, key=drill.operator.key)
    pasted_worker(drill, alert, request)
    drill.site.api(second, api.tenant).finished(job)
    wait_for(lambda: not drill.open_alerts(), "the alert to resolve")
    assert [a["id"] for a in drill.operator.read("/v1/alerts", state="resolved")["items"]] == [
        alert["id"]
    ]
    assert drill.events().count(("alert.opened", alert["id"])) == 1


def test_a_slow_renderer(drill, request):
    worker, api, other = start_worker(drill), drill.tenant(), drill.tenant()
    for job in [api.submit(PDF) for _ in range(4)]:
        api.finished(job)
    renderers = worker.children()
    assert len(renderers) == 2
    for renderer in renderers:
        renderer.send_signal(signal.SIGSTOP)
    held = [drill.submit(api, PDF) for _ in range(2)]
    for job in held:
        api.until(job, lambda job: job["stage"] == "render")
    behind = drill.submit(other, PDF)
    alert = drill.alert(api, "render", "worker")

    pasted_worker(drill, alert, request)
    other.finished(behind)
    # With slots to spare, what is left to do is to start the hanging attempts again.
    changed = wait_for(lambda: [a for a in drill.open_alerts() if "retry" in a["action"]])[0]
    assert changed["id"] == alert["id"]
    drill.run(changed["action"])
    assert api.finished(changed["job"])["attempts"][0]["error_class"] == "cancelled"
    for renderer in renderers:
        with suppress(psutil.NoSuchProcess):
            renderer.send_signal(signal.SIGCONT)
    drill.ends_alone(alert)


def test_a_slow_source(drill):
    start_worker(drill)
    api = drill.tenant()
    with drill.site.source.shut_gate() as gated:
        jobs = [drill.submit(api, gated) for _ in range(3)]
        alert = drill.alert(api, "capture", "tenants pause")
        drill.run(alert["action"])
        assert api.post("/v1/exports", json=CSV).status_code == 429
    drill.run(alert["undo"])
    for job in (*jobs, api.submit(CSV)):
        api.finished(job)
    drill.ends_alone(alert)


def test_a_failing_store(drill):
    start_worker(drill)
    api, store = drill.tenant(), drill.site.home / "service" / "store"
    store.rename(store.with_name("away"))
    store.write_text("A file where the folder was.")
    jobs = [drill.submit(api, request) for request in (CSV, PDF)]
    alert = drill.alert(api, "store", "alerts retry")
    assert alert["error_code"] == "store_failed"

    store.unlink()
    store.with_name("away").rename(store)
    drill.run(alert["action"])
    for job in jobs:
        api.finished(job)
        assert "retried" in api.events(job)
    drill.ends_alone(alert)


def test_a_signer_that_always_refuses(drill):
    expired = issue("Acme", days=(-30, -1)).write_pem(drill.site.folder / "signer.pem")
    drill.configure(signing={"certificate": str(expired)})
    start_worker(drill)
    api = drill.tenant()
    jobs = [drill.submit(api, PDF) for _ in range(2)]
    alert = drill.alert(api, "sign", "alerts stop-retrying")
    assert (alert["reason"], alert["error_code"]) == ("failures", "certificate_expired")
    assert [len(api.finished(job, "failed")["attempts"]) for job in jobs] == [1, 1]
    assert "certificate_expired" in drill.site.run("doctor", expect=1).stdout
    drill.run(alert["action"])
    drill.ends_alone(alert)


def test_an_idle_service_and_a_burst_that_recovers_raise_none(drill):
    api = drill.tenant()
    idle_until = time.monotonic() + 7  # Longer than any risk has to last, and with no worker.
    wait_for(lambda: time.monotonic() > idle_until)
    worker = start_worker(drill)
    jobs = [api.submit(CSV) for _ in range(40)]
    api.finished(jobs[-1])
    with drill.site.source.shut_gate() as gated:
        waiting = api.post("/v1/exports", json=gated, headers={"Prefer": "respond-async"})
    assert waiting.json()["created_at"] < waiting.json()["eta"] < waiting.json()["deadline"]
    assert api.finished(waiting.json()["id"])["eta"] is None
    assert 1 <= int(waiting.headers["Retry-After"]) <= 60
    assert drill.open_alerts() == drill.operator.read("/v1/alerts", state="resolved")["items"] == []

    entries = [json.loads(line) for line in worker.log.splitlines()]
    ended = {entry["job"]: entry for entry in entries if entry["message"] == "job succeeded"}
    assert ended[jobs[0]]["tenant_id"]
    assert api.tenant not in worker.log + drill.server.log
