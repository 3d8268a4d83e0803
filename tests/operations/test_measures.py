"""Metrics, status, traces and doctor, read with tools that did not write them."""

import json
import re
import uuid
from collections import Counter

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from outlade.service.operations.measures import read_measures
from outlade.service.schema import timings
from tests.support.service import (
    WEBHOOK_SECRET,
    Desk,
    installed,
    refusal,
    webhook_receiver,
)
from tests.support.tools import ROOT, run_tool
from tests.support.waiting import wait_for

CSV = {"datasets": ["contracts"]}
RULES = ROOT / "deploy" / "prometheus-rules.yml"


@pytest.fixture(scope="module")
def busy(request, tmp_path_factory):
    """Two servers and two workers on PostgreSQL and S3, after a known amount of work."""
    folder = tmp_path_factory.mktemp("busy")
    with installed(request, "postgres-s3", folder) as site, webhook_receiver() as (url, received):
        hook = {"url": url, "secret": WEBHOOK_SECRET}
        site.configure({"webhooks": {"app": hook}})
        site.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = url.removesuffix("/hook")
        site.key()
        site.servers, site.received = [site.serve(workers=1) for _ in range(2)], received
        tenant = site.source.add_tenant()
        site.apis = apis = [site.api(server, tenant) for server in site.servers]
        site.inline = [api.post("/v1/exports", json=CSV).headers["Outlade-Job"] for api in apis]
        site.jobs = [api.submit(CSV) for api in apis for _ in range(4)]
        failing = apis[0].submit({**CSV, "datasets": ["broken"]})
        apis[0].finished(failing, "failed")
        apis[0].post(f"/v1/jobs/{failing}/retry").raise_for_status()
        apis[0].until(failing, lambda job: job["state"] == "failed" and job["attempts"][1:])
        for job in site.jobs:
            apis[0].finished(job)
        wait_for(lambda: not site.sql("select 1 from outbox where state = 'pending'"))
        yield site


def totals(page, name, *labels):
    summed = Counter()
    for family in text_string_to_metric_families(page):
        for sample in (sample for sample in family.samples if sample.name == name):
            summed[" ".join(sample.labels[label] for label in labels)] += sample.value
    return summed


def test_every_server_shows_the_work_of_all_processes(busy):
    for api in busy.apis:
        wait_for(lambda api=api: totals(api.get("/metrics").text, "outlade_workers")[""] == 2)
        page = busy.api(busy.servers[busy.apis.index(api)], key="").get("/metrics").text
        counted = {"accepted": 11, "completed": 10, "retried": 1, "failed": 2}
        assert {n: totals(page, f"outlade_jobs_{n}_total")[""] for n in counted} == counted
        stored = busy.sql("select stage, outcome, count(*) from timings group by 1, 2")
        expected = {f"{stage} {how}": n for stage, how, n in stored if stage != "completion"}
        assert totals(page, "outlade_stage_seconds_count", "stage", "outcome") == expected
        assert len({name.split()[0] for name in expected}) == 8
        assert not re.search(r"[0-9a-f]{8}-[0-9a-f]{4}-|tenant-", page)
        run_tool("promtool", "check", "metrics", input=page)


def test_traces_hold_each_stage_once_under_its_job(busy):
    def spans():
        calls = (body for path, _, body in busy.received if path == "/v1/traces")
        resources = (
            r for c in calls for r in ExportTraceServiceRequest.FromString(c).resource_spans
        )
        return [span for r in resources for scope in r.scope_spans for span in scope.spans]

    ((count,),) = busy.sql("select count(*) from timings")
    wait_for(lambda: len(spans()) >= count + len(busy.inline), "the spans")
    assert len({span.span_id for span in spans()}) == len(spans()) == count + len(busy.inline)
    for job, more in ((busy.inline[0], set()), (busy.jobs[0], {"queue", "store", "delivery"})):
        own = [span for span in spans() if span.trace_id == uuid.UUID(job).bytes]
        (root,) = (span for span in own if not span.parent_span_id)
        children = {span.name for span in own if span.parent_span_id == root.span_id}
        assert children == {"admission", "capture", "render", "check", "sign"} | more
        assert {a.key: a.value.string_value for a in root.attributes}["outlade.job_id"] == job
    assert busy.apis[0].tenant not in str(spans())


def test_status_needs_an_operator_and_its_percentiles_are_the_jobs_own(busy):
    for path in ("/v1/status", "/v1/alerts"):
        assert refusal(busy.apis[0].get(path)) == (403, "wrong_key_role")
    status = busy.api(busy.servers[0], key=busy.key("operator")).read("/v1/status")
    (whole,) = (
        b["completion"] for b in status["buckets"] if b["completion"] and b["workload"] == "small"
    )
    sql = "select max(finished_at - created_at) from jobs where state = 'succeeded'"
    ((longest,),) = busy.sql(sql)
    assert (whole["count"], whole["budget"]) == (8, 300)
    assert longest <= whole["p99"] <= longest * 1.1 + 0.001
    assert "warning" not in busy.run("doctor", "--strict").stdout


@pytest.mark.parametrize("either", ["postgres-s3"], indirect=True)
def test_a_timing_that_commits_late_is_still_counted_once(either):
    def counted():
        return sum(h.count for s, h in read_measures(either.service).items() if s.stage == "late")

    job_id = Desk(either).submit()
    row = {"job_id": job_id, "attempt": 1, "stage": "late", "started_at": 1e9, "seconds": 1}
    insert = timings.insert().values(outcome="ok", **row)
    with either.service.database.write() as slow:
        slow.execute(insert)
        with either.service.database.write() as quick:
            quick.execute(insert)
        assert counted() == 0
    wait_for(lambda: counted() == 2, "both timings")


def test_status_check_fails_over_a_budget_and_with_nothing_measured(site):
    assert "no budget could be checked" in site.run("status", "--check", expect=1).stderr
    desk = Desk(site)
    job = desk.submit()
    site.offset = 301
    desk.attempt(job)
    waiting = desk.submit()
    shown = site.run("status", "--check", expect=1).stdout
    assert re.search(r"completion +1 .* 5 min +OVER", shown)
    assert waiting in shown
    site.configure({"alerts": {"admission_budget_seconds": 60}}, small_objective_seconds=400)
    site.run("status", "--check")


def test_doctor_names_each_record_that_disagrees(site):
    desk = Desk(site)
    sound, *jobs = (desk.attempt(desk.submit()).id for _ in range(6))
    (file,) = (site.home / "service" / "store").glob(f"*/{jobs[0]}.*/contracts.csv")
    file.chmod(0o600)
    file.write_bytes(file.read_bytes().replace(b"1", b"2"))
    site.sql(
        "delete from audit_events where subject = :j and type = 'signature_verified'", j=jobs[1]
    )
    other = f"(select envelope from manifests where job_id = '{sound}')"
    site.sql(f"update manifests set envelope = {other} where job_id = :j", j=jobs[2])
    site.sql("update timings set seconds = 900 where job_id = :j and stage = 'render'", j=jobs[3])
    site.sql("update jobs set rows = 29 where id = :j", j=jobs[4])
    checks = json.loads(site.run("doctor", "--json", expect=1).stdout)["checks"]
    failed = {check["name"]: check["message"] for check in checks if check["result"] == "failed"}
    causes = (
        "stored bytes",
        "No audit event",
        "not the one",
        "timings lie outside",
        "count of rows",
    )
    assert list(failed) == [f"job {job}" for job in reversed(jobs)]
    for job, cause in zip(jobs, causes, strict=True):
        assert cause in failed[f"job {job}"]
    assert {c["name"] for c in checks if c["result"] == "warning"} == {
        "server",
        "workers",
        "alerts",
    }
    assert not [key for key in site.stored() if "doctor" in key]

    (store := site.home / "service" / "store").rename(site.home / "away")
    store.touch()
    shown = site.run("doctor", "--job", sound, expect=1).stdout
    assert "could not be checked" in shown
    assert "unproven" not in shown


def test_doctor_names_a_broken_source_store_and_setting(site):
    site.key()
    dataset = {"source": "app", "query": "select * from gone where tenant = :tenant"}
    site.configure({"datasets": {"old": dataset}}, store="outlade.toml/store")
    shown = site.run("doctor", expect=1).stdout
    assert re.findall(r"^failed +([^:]+):", shown, re.M) == ["dataset old", "store"]
    site.configure({"alerts": {"email": ["a@app.test"]}})
    assert re.match(r"failed +config: .*\[smtp\]", site.run("doctor", expect=1).stdout)


def test_the_two_rules_fire_in_prometheus(tmp_path):
    def series(name, values):
        return {"series": name, "values": values}

    def firing(name, at, count):
        expression = f'count(ALERTS{{alertname="{name}",alertstate="firing"}}) or vector(0)'
        return {
            "expr": expression,
            "eval_time": at,
            "exp_samples": [{"labels": "{}", "value": count}],
        }

    alert = 'outlade_alert{{instance="{}",reason="stalled",stage="{}",shadow="{}"}}'.format
    running = {
        "input_series": [
            series(alert("a", "render", "false"), "1 1 stale"),
            series(alert("b", "render", "false"), "1 1 stale"),
            series(alert("a", "store", "true"), "1x9"),
            series('up{job="outlade",instance="a"}', "1 1 1 0x9"),
            series('up{job="outlade",instance="b"}', "1x12"),
            series('outlade_watching{job="outlade",instance="b"}', "1x6 0x5"),
        ],
        "promql_expr_test": [
            *(firing("OutladeAlert", at, n) for at, n in (("1m", 1), ("3m", 0))),
            *(firing("OutladeSilent", at, n) for at, n in (("3m", 0), ("5m", 1), ("9m", 2))),
        ],
    }
    unscraped = {"input_series": [], "promql_expr_test": [firing("OutladeSilent", "2m", 1)]}
    tests = [{"interval": "1m", **case} for case in (running, unscraped)]
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    assert "2 rules found" in run_tool("promtool", "check", "rules", RULES)
    run_tool("promtool", "test", "rules", tmp_path / "test.yml")
