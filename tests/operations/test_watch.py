"""Alerts on a real job database, with a clock that the test moves."""

import json
import math
import shlex
import threading

import pytest
import sqlalchemy as sa
from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Message

from outlade.errors import OutladeError
from outlade.service.callers import COMMAND_LINE
from outlade.service.courier import Courier
from outlade.service.erasure import erase_tenant
from outlade.service.jobs import cancel_job
from outlade.service.kinds import batch
from outlade.service.operations.actions import retry_alert
from outlade.service.operations.alerts import announce_test, list_alerts
from outlade.service.operations.findings import Finding
from outlade.service.operations.lifecycle import Step
from outlade.service.operations.metrics import render_metrics
from outlade.service.operations.observe import current_outlook, read_outlook
from outlade.service.operations.status import read_status
from outlade.service.operations.watch import Watch
from outlade.service.operations.wording import Shell
from outlade.service.schema import jobs as job_rows
from outlade.service.sweep import sweep
from outlade.service.tenants import change_tenant
from outlade.service.worker import TASKS
from outlade.templates import SAMPLE_TEMPLATE
from outlade.web.answers import retry_after
from tests.support.service import TOO_WIDE, WEBHOOK_SECRET, Desk, webhook_receiver
from tests.support.tools import free_port, run_outlade
from tests.support.waiting import wait_for

PAGER = {"webhooks": {"pager": {"url": "http://127.0.0.1:9/", "secret": WEBHOOK_SECRET}}}


def after(site, watches, seconds):
    """The open alerts, once the watches have looked now and so many seconds later."""
    for step in (0, seconds):
        site.offset += step
        for watch in watches:
            watch.look(read_outlook(site.service))
    return list_alerts(site.service, COMMAND_LINE).items


def watching(site, count=1):
    return [Watch(site.service, Shell(site.config, site.home)) for _ in range(count)]


def posted(site):
    rows = site.sql("select cast(message as text) from outbox where job_id is null order by id")
    return [json.loads(message) for (message,) in rows]


def test_two_servers_raise_one_alert_and_erasure_leaves_nothing_of_its_tenant(either):
    # Real time passes too, so the margin is wider than any stall.
    either.configure({**PAGER, "alerts": {"sustain_seconds": 60}})
    desk, watches = Desk(either), watching(either, 2)
    jobs = [desk.submit() for _ in range(3)]
    assert after(either, watches, 30) == []
    (alert,) = after(either, watches, 31)
    assert (alert.tenant, alert.job, alert.oldest_job) == (desk.tenant, jobs[0], jobs[0])
    assert alert.work_left == "3 jobs, about 90 rows"
    either.sql("update watch set until = 0")  # As if its holder had frozen.
    assert [a.id for a in after(either, watches[::-1], 61)] == [alert.id]
    assert [event["type"] for event in posted(either)] == ["alert.opened"]

    before = read_outlook(either.service)
    erase_tenant(either.service, COMMAND_LINE, desk.tenant)
    either.offset += 6
    for watch in watches:
        watch.look(before)  # A look that began before the erasure.
    assert after(either, watches, 11) == []
    assert [event["type"] for event in posted(either)] == ["alert.resolved"]
    tables = ("alerts", "alert_subjects", "outbox", "measures", "progress_marks")
    left = str([either.sql(f"select * from {table}") for table in tables])
    assert not any(name in left for name in (desk.tenant, desk.caller.tenant.id, *jobs))


def test_shadow_alerts_reach_nobody_until_the_shadow_is_lifted(site):
    site.configure({**PAGER, "alerts": {"shadow": True}})
    Desk(site).submit()
    (watch,) = watching(site)
    (alert,) = after(site, [watch], 6)
    assert (alert.shadow, posted(site)) == (True, [])
    assert b'shadow="true"' in render_metrics(site.service)
    watch.close()
    site.configure(PAGER)
    (lifted,) = after(site, watching(site), 6)
    assert (lifted.id, lifted.shadow) == (alert.id, False)
    assert [event["type"] for event in posted(site)] == ["alert.opened"]


def test_an_email_alone_says_what_to_do(site):
    received, port = [], free_port()
    handler = type("Mailbox", (Message,), {"handle_message": lambda _, m: received.append(m)})
    smtp = {"host": "127.0.0.1", "port": port, "security": "none", "sender": "outlade@app.test"}
    smtp["job_url"] = "https://app.test/{job}"
    site.configure({"smtp": smtp, "alerts": {"email": ["on-call@app.test"]}})
    desk = Desk(site, site.source.add_tenant(name="Склад $(reboot)"))
    job = desk.submit()
    (alert,) = after(site, watching(site), 6)
    server, courier = (
        Controller(handler(), "127.0.0.1", port, ready_timeout=60),
        Courier(site.service),
    )
    server.start()
    try:
        courier.send_due()
        (message,) = wait_for(lambda: received, "the email")
    finally:
        courier.close()  # First, since it is still talking to the server.
        server.stop()
    text = message.get_payload(decode=True).decode()
    assert message["To"] == "on-call@app.test"
    for fact in (desk.tenant, job, alert.deadline, alert.work_left, alert.action, alert.runbook):
        assert fact in text


def test_an_alert_does_not_wait_for_an_application_that_hangs(site):
    mended = threading.Event()
    with (
        webhook_receiver(lambda received: mended.wait(60) and (204, {})) as (application, calls),
        webhook_receiver() as (pager, pages),
    ):
        hooks = {"app": (application, "job.*"), "pager": (pager, "alert.*")}
        site.configure(
            {
                "webhooks": {
                    name: {"url": url, "secret": WEBHOOK_SECRET, "events": [events]}
                    for name, (url, events) in hooks.items()
                }
            }
        )
        desk, courier = Desk(site), Courier(site.service)
        for _ in range(20):
            cancel_job(site.service, desk.caller, desk.submit())
        announce_test(site.service)
        courier.send_due()
        wait_for(lambda: pages, "the page")
        assert len(calls) < 20
        mended.set()
        wait_for(lambda: courier.send_due() or len(calls) == 20, "the application's messages")
        wait_for(lambda: not site.sql("select 1 from outbox where state = 'pending'"), "their end")
        courier.close()


def test_a_command_keeps_a_tenants_name_as_text(site):
    name = "-x'; touch $HOME `id`"
    Desk(site, name)
    command = Shell(site.config, site.home).command("tenants pause", on=name)
    run_outlade(*shlex.split(command)[1:])
    assert site.sql("select name from tenants where paused") == [(name,)]


@pytest.mark.parametrize("own_backlog", [None, 40])
def test_undoing_a_throttle_leaves_the_limits_as_they_were(site, own_backlog):
    desk, (watch,) = Desk(site), watching(site)
    change_tenant(site.service, desk.tenant, "test", running_limit=1, backlog_limit=own_backlog)
    desk.submit()
    watch.look(outlook := read_outlook(site.service))
    finding = Finding("default", "queue", "deadline_risk", "throttle", outlook.scene.pending)

    def alert_after(event, alert_id):
        watch._take(Step(event, alert_id, finding), outlook)
        return list_alerts(site.service, COMMAND_LINE).items[0]

    def limits_after(command):
        run_outlade(*shlex.split(command)[1:])
        return site.sql("select running_limit, backlog_limit from tenants where name is not null")

    alert = alert_after("opened", None)
    assert limits_after(alert.action) == [(1, 2)]
    assert limits_after(alert_after("refreshed", alert.id).undo) == [(1, own_backlog)]


def test_a_callers_bad_input_pages_nobody_but_exhausted_retries_do(either):
    either.configure(max_attempts=2)
    desk, watches = Desk(either), watching(either)
    assert desk.attempt(desk.submit(**TOO_WIDE)).state == "failed"
    assert after(either, watches, 1) == []

    job = desk.submit()
    sql = "select pg_terminate_backend(pg_backend_pid()) where :tenant is not null"
    dataset = {"contracts": {"source": "app", "query": sql}}
    watches[0].close()
    either.configure({"datasets": dataset}, max_attempts=2)
    desk, watches = Desk(either, desk.tenant), watching(either)
    assert [desk.attempt(job).state for _ in range(2)] == ["accepted", "failed"]
    (alert,) = after(either, watches, 1)
    assert (alert.reason, alert.stage, alert.job) == ("failures", "capture", job)
    assert retry_alert(either.service, COMMAND_LINE, alert.id) == {job: "retried"}
    assert [desk.attempt(job).state for _ in range(2)] == ["accepted", "failed"]
    assert "stop-retrying" in after(either, watches, 6)[0].action
    either.offset += 3600
    assert after(either, watches, 11) == []


def test_an_eta_and_retry_after_grow_with_the_line_ahead(site):
    site.configure(lease_seconds=3600)
    desk = Desk(site)
    for _ in range(3):
        job = desk.attempt(desk.submit()).id
        site.sql("update attempts set started_at = started_at - 20 where job_id = :j", j=job)
    desk.worker._beat()
    jobs = [desk.submit() for _ in range(8)]
    current_outlook(site.service, grace=-math.inf)
    first, last, newest = (desk.job(job) for job in (jobs[0], jobs[-1], desk.submit()))
    assert first.eta < last.eta < newest.eta
    assert int(retry_after(first)) < 30 < int(retry_after(last)) <= 60


def test_a_batch_whose_chunks_fail_is_blamed_on_their_stage(site):
    query = "select * from contracts where tenant = :tenant order by id"
    template = {"dataset": "contracts", "path": str(SAMPLE_TEMPLATE), "key": "reference"}
    datasets = {"contracts": {"source": "app", "query": query}}
    site.configure({"datasets": datasets, "templates": {"t": template}}, lease_seconds=3600)
    desk, watches = Desk(site), watching(site)
    desk.worker._beat()
    job = desk.attempt(batch.submit(site.service, desk.caller, batch.BatchRequest(template="t"))).id
    store = site.home / "service" / "store"
    store.rename(store.with_name("away"))
    TASKS["chunk"](desk.worker, job, 1, 1, 1)
    site.offset += 250
    (alert,) = after(site, watches, 20)
    assert (alert.job, alert.stage, alert.reason) == (job, "store", "deadline_risk")
    assert alert.work_left == "1 job, about 30 rows"


def test_counts_that_do_not_add_up(either):
    desk, watches = Desk(either), watching(either)
    sound, damaged = (desk.attempt(desk.submit()).id for _ in range(2))
    either.sql("update files set size = size + 1 where job_id = :job", job=damaged)
    (alert,) = after(either, watches, 1)
    assert (alert.reason, alert.job, alert.jobs) == ("unreconciled", damaged, 1)
    assert alert.action.startswith(f"outlade doctor --job {damaged} ")
    either.sql("update files set size = size - 1 where job_id = :job", job=damaged)
    counts = {"accepted": 9, "completed": 5, "failed": 1, "cancelled": 2}
    edited = {"kind": "batch", "summary": {"counts": counts}, "finished_at": either.service.clock()}
    with either.service.database.write() as connection:
        connection.execute(job_rows.update().where(job_rows.c.id == sound).values(edited))
    assert [(a.id, a.job) for a in after(either, watches, 6)] == [(alert.id, sound)]


def test_a_sweep_that_keeps_failing(site):
    desk, watches = Desk(site), watching(site)
    desk.attempt(desk.submit())
    store = site.home / "service" / "store"
    store.rename(store.with_name("away"))
    site.offset += 8 * 86_400
    for expected in ([], [], ["sweep_failing"]):
        with pytest.raises(OutladeError):
            sweep(site.service)
        assert [alert.reason for alert in after(site, watches, 1)] == expected
    store.with_name("away").rename(store)
    sweep(site.service)
    assert after(site, watches, 11) == []


def test_no_look_reads_through_the_finished_jobs(site):
    desk, watches = Desk(site), watching(site)
    desk.attempt(desk.submit())
    desk.submit()
    statements = []

    @sa.event.listens_for(sa.Engine, "before_cursor_execute")
    def note(connection, cursor, statement, parameters, context, many):
        if statement.startswith("SELECT"):
            statements.append((statement, parameters))

    try:
        assert after(site, watches, 6)
        read_status(site.service, COMMAND_LINE)
        render_metrics(site.service)
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)
    growing = ("jobs", "attempts", "timings", "files", "manifests", "progress_marks", "outbox")
    growing += ("chunks", "chunk_attempts")
    partial = ("jobs_unfinished", "attempts_open", "outbox_due")
    with site.service.database.read() as connection:
        for statement, parameters in statements:
            for *_, step in connection.exec_driver_sql(
                f"explain query plan {statement}", parameters
            ):
                verb, table, *_ = [*step.split(), ""]
                if verb == "SCAN" and table in growing:
                    assert step.endswith(partial), (step, statement)
                assert "jobs_finished" not in step, statement
    assert len(statements) > 20
