"""The estimator and the rules, on scenes written out by hand."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from outlade.config.alerts import AlertSettings
from outlade.service.operations.findings import Facts, Fault, Finding, find_findings
from outlade.service.operations.forecast import forecast
from outlade.service.operations.histogram import Histogram
from outlade.service.operations.lifecycle import Lifecycle, Standing
from outlade.service.operations.risk import Patience, Risk, find_risks
from outlade.service.operations.scene import Completion, Lane, Mark, Pending, Scene

NOW = 100_000.0
CSV, PDF = (Lane("default", "small", "export", format) for format in ("csv", "pdf"))
BATCH = Lane("default", "large", "batch", "pdf")
SETTINGS = AlertSettings()


def waiting(count, lane=PDF, tenant="a", size=1000, allowed=300, age=0):
    since = NOW - age
    job = Pending("", tenant, lane, size, since, since + allowed, stage_since=since)
    return [job._replace(id=f"{tenant}{lane.format}{n}") for n in range(count)]


def running(job, seconds, stage="render", marks=()):
    since = NOW - seconds
    return job._replace(running_since=since, stage=stage, stage_since=since, marks=marks)


def done(count, seconds, size=1000):
    return [Completion(NOW - n * seconds, seconds, size, "a") for n in range(count)]


def scene(pending, completions=None, slots=3, **ceilings):
    return Scene(NOW, pending, completions or {}, {"default": slots}, 2, ceilings)


def etas(view):
    return {job: round(end - NOW, 6) for job, end in forecast(view, 10).etas.items()}


def risks(view, settings=SETTINGS):
    return list(find_risks(view, forecast(view, settings.window_seconds), settings))


def findings(view, **facts):
    return list(find_findings(view, risks(view), Facts(**facts), SETTINGS))


def test_500_pdfs_are_at_risk_where_1000_csvs_are_routine():
    history = {CSV: done(200, 0.1), PDF: done(20, 2)}
    assert risks(scene(waiting(1000, CSV), history)) == []
    # Two at a time, 2 s each: the 295 s before the reserve see 294 through.
    assert len(risks(scene(waiting(500), history))) == 500 - 294


def test_the_drain_counts_the_work_ahead_the_ceiling_and_other_tenants():
    history = {PDF: done(20, 10)}
    assert etas(scene(waiting(6), history, slots=30))["apdf5"] == 30
    assert etas(scene(waiting(6), history, slots=30, a=1))["apdf5"] == 60
    shared = etas(scene([*waiting(100), *waiting(1, tenant="b")], history, slots=1))
    assert (shared["bpdf0"], shared["apdf99"]) == (20, 1010)


def test_a_larger_job_takes_longer():
    history = {PDF: [*done(10, 2, size=1000), *done(10, 11, size=10_000)]}
    assert etas(scene(waiting(1, size=30_000), history)) == {"apdf0": pytest.approx(31)}


def test_one_fast_burst_predicts_neither_a_batch_nor_a_far_larger_job():
    burst = {PDF: done(5, 0.1)}
    known = etas(scene(waiting(5000), burst))
    assert "apdf0" in known
    assert "apdf4999" not in known
    assert etas(scene(waiting(1, size=50_000), {PDF: done(50, 1)})) == {}


def test_a_batch_is_judged_by_its_rows_once_a_window_has_passed():
    (batch,) = waiting(1, BATCH, size=20_000, allowed=3600, age=100)
    early = running(batch, 2, marks=[Mark(NOW, "render", 500, 20_000)])
    assert etas(scene([early])) == {}
    marks = [Mark(NOW - ago, "render", 4000 - ago * 2, 20_000) for ago in (60, 40, 20, 0)]
    slowed = scene([running(batch, 100, marks=marks)])
    assert etas(slowed) == {batch.id: 8000}
    assert [finding.remedy for finding in findings(slowed)] == ["add-worker"]


def test_silence_is_risk_after_the_window_and_at_once_with_no_worker():
    assert risks(scene([], slots=0)) == []
    assert [r.trouble for r in risks(scene(waiting(1, allowed=3600), slots=0))] == ["no_capacity"]
    for seconds, expected in ((9, []), (11, ["deadline_risk"])):
        (job,) = waiting(1, allowed=25, age=seconds)
        assert [r.trouble for r in risks(scene([running(job, seconds, "capture")]))] == expected


def test_a_query_that_is_always_slow_is_not_silent():
    (job,) = waiting(1, age=70)
    slow = [running(job, 70, "capture")]
    assert risks(scene(slow))
    assert not risks(scene(slow, {PDF: done(5, 90)}))


def test_a_far_deadline_still_shows_a_stall_and_an_old_queue():
    (job,) = waiting(1, allowed=10**6, age=4000)
    (stalled,) = findings(scene([running(job, 700)]))
    assert (stalled.reason, stalled.stage, stalled.remedy) == ("stalled", "render", "restart")
    moving = [running(j, 1) for j in waiting(2, CSV, allowed=10**6)]
    assert [r.trouble for r in risks(scene([*moving, job], {PDF: done(9, 2)}))] == ["queue_age"]


def test_a_larger_reserve_flags_more():
    view = scene(waiting(50), {PDF: done(20, 10)})
    assert (len(risks(view)), len(risks(view, AlertSettings(reserve_seconds=100)))) == (0, 10)


def test_the_remedy_is_one_that_can_help():
    def remedy(pending, ceilings=(), **facts):
        (finding,) = findings(scene(pending, {PDF: done(20, 10)}, **dict(ceilings)), **facts)
        return finding.remedy

    own, others = waiting(100), waiting(100, tenant="b")
    started = [running(own[0], 1), running(own[1], 1), *own[2:]]
    assert remedy(started) == "throttle"
    assert remedy([running(own[0], 1), *own[1:]], {"a": 1}) == "lift-limit"
    crowded = [*started, running(others[0], 1), *others[1:]]
    assert remedy(crowded) == "add-worker"
    assert remedy(crowded, workers={"default": SETTINGS.max_workers}) == "throttle"
    assert remedy(crowded, stage_seconds={PDF: {"capture": 8, "render": 2}}) == "pause"


def test_a_passing_fault_is_retried_until_a_retry_by_hand_fails_too():
    (job,) = waiting(1)
    for again, remedy in ((False, "retry"), (True, "stop-retrying")):
        fault = Fault(job, "store", "passing", "store_failed", final=True, again=again)
        assert [f.remedy for f in findings(scene([]), faults=[fault])] == [remedy]


def test_only_unbroken_risk_is_sustained():
    patience, risk = Patience(SETTINGS), Risk(waiting(1)[0], "no_capacity")
    looks = [(0, [risk]), (4, [risk]), (5, []), (6, [risk]), (10, [risk]), (11, [risk])]
    assert [at for at, seen in looks if patience.sustained(seen, NOW + at)] == [11]


def test_an_alert_outlasts_a_lull_follows_its_trouble_and_resolves():
    lifecycle = Lifecycle(SETTINGS)
    alert = Standing("id", "default", "queue", "deadline_risk", "throttle", False, math.inf)
    same = Finding("default", "queue", "deadline_risk", "throttle")
    moved = Finding("default", "render", "deadline_risk", "add-worker")
    looks = [(0, []), (9, [same]), (10, []), (11, [moved]), (16, [moved]), (17, []), (27, [])]
    events = [(at, s.event) for at, found in looks for s in lifecycle.steps([alert], found, at)]
    assert events == [(16, "changed"), (27, "resolved")]


@given(st.lists(st.integers(1, 10**7), min_size=1), st.sampled_from([0.5, 0.95, 0.99]))
def test_a_percentile_is_never_low_and_at_most_a_tenth_high(milliseconds, share):
    histogram = Histogram()
    for value in milliseconds:
        histogram.observe(value, 1, value / 1000)
    exact = sorted(milliseconds)[-(-round(share * 100) * len(milliseconds) // 100) - 1]
    assert exact <= round(histogram.percentile(share) * 1000) <= exact * 1.1
