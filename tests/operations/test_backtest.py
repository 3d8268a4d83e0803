import json
from dataclasses import replace

from outlade.config.alerts import AlertSettings
from outlade.service.jobs import cancel_job, retry_job
from outlade.service.operations.backtest import History, Record, Score, backtest, replay
from outlade.service.operations.observe import read_outlook
from outlade.service.operations.past import read_history
from outlade.service.operations.scene import Lane, Pending
from outlade.service.operations.watch import Watch
from outlade.service.operations.wording import Shell
from tests.operations.simulation import scores
from tests.operations.workloads import simulate
from tests.support.service import Desk


def test_200_workloads_beside_a_queue_depth_threshold():
    by_kind, by_depth = scores()
    ours = sum(by_kind.values(), Score())
    assert ours.late > 1000
    assert ours.in_time / ours.late >= 0.95
    assert ours.false_flags / ours.punctual <= 0.05
    assert by_kind["steady"].pages == 0
    for depth in by_depth.values():
        assert depth.false_flags > 2 * ours.false_flags or depth.in_time < ours.in_time / 2


def test_a_replay_shows_nothing_of_the_future():
    def shown(history, until):
        return [repr(scene) for scene in replay(history) if scene.now < until]

    history = simulate(5)
    cut = history.records[len(history.records) // 2].job.accepted_at

    def later(at):
        return at if at < cut else at + 50

    records = [
        replace(
            record,
            finished_at=later(record.finished_at),
            marks=[mark for mark in record.marks if mark.at < cut],
            runs=[
                run._replace(
                    started_at=later(run.started_at),
                    ended_at=later(run.ended_at),
                    stages=[(later(at), stage) for at, stage in run.stages],
                )
                for run in record.runs
            ],
        )
        for record in history.records
    ]
    assert shown(replace(history, records=records), cut) == shown(history, cut) != []
    assert shown(replace(history, records=records), cut + 40) != shown(history, cut + 40)


def test_the_command_replays_real_jobs_under_a_given_reserve(site):
    site.configure(lease_seconds=3600)
    desk, watch = Desk(site), Watch(site.service, Shell())
    desk.worker._beat()
    watch.look(read_outlook(site.service))
    for waited in (0, 40, 400):
        job = desk.submit()
        site.offset += waited
        desk.attempt(job)
        site.offset += 100

    def deadline_risk(*options):
        answer = json.loads(site.run("alerts", "backtest", "--json", *options).stdout)
        return answer["rules"][0]

    usual = deadline_risk()
    assert [usual[n] for n in ("late", "in_time", "misses", "false_pages")] == [1, 1, 0, 0]
    assert 150 < usual["median_lead_seconds"] < 240
    assert deadline_risk("--reserve", "300")["median_lead_seconds"] > usual["median_lead_seconds"]
    assert "FALSE PAGES" in site.run("alerts", "backtest").stdout


def test_a_short_deadline_is_seen_beside_a_long_one():
    def waiting(name, accepted_at, allowed, took):
        lane = Lane("default", "small", "export", "csv")
        job = Pending(name, "t", lane, 1, accepted_at, accepted_at + allowed, None, "queue")
        return Record(job._replace(stage_since=accepted_at), accepted_at + took, "succeeded")

    history = History([waiting("long", 0, 3600, 200), waiting("short", 5, 25, 40)], [], 2)
    score, _ = backtest(history, AlertSettings())
    assert (score.late, score.in_time, score.misses) == (1, 1, 0)


def test_a_job_that_was_retried_by_hand_did_not_wait_meanwhile(site):
    site.configure(lease_seconds=36_000)
    desk = Desk(site)
    desk.worker._beat()
    Watch(site.service, Shell()).look(read_outlook(site.service))
    cancel_job(site.service, desk.caller, job := desk.submit())
    site.offset += 5000
    retry_job(site.service, desk.caller, job)
    assert desk.attempt(job).state == "succeeded"
    score, _ = backtest(read_history(site.service, 3600), site.service.config.alerts)
    assert (score.punctual, score.false_flags, score.pages) == (1, 0, 0)
