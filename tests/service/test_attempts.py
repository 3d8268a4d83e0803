"""Retries and fencing, with a fault placed at an exact point of an attempt."""

import pytest

from outlade.errors import OutsideError, PassingError
from outlade.service import leases
from outlade.service.jobs import cancel_job, retry_job
from outlade.service.kinds import export
from outlade.service.requests import ExportRequest
from outlade.service.runner import run_job
from outlade.service.sweep import sweep
from tests.support.authority import CertificateAuthority
from tests.support.service import TOO_WIDE, Desk, csv_rows
from tests.support.waiting import wait_for


@pytest.fixture
def after_storing(desk, monkeypatch):
    """Calls a function each time that a result's files have become durable."""
    store = desk.service.region("default").store
    put = store.put

    def install(action):
        def put_then_act(prefix, folder):
            put(prefix, folder)
            if prefix.endswith(".result"):
                action()

        monkeypatch.setattr(store, "put", put_then_act)

    return install


def results(installation, job_id):
    return {k.split("/")[1] for k in installation.stored() if job_id in k and ".result/" in k}


def raising(error):
    def action():
        raise error

    return action


def test_passing_faults_are_retried_with_back_off_a_bounded_number_of_times(
    desk, quiet, after_storing, app_source
):
    after_storing(raising(PassingError("store_failed", "The store is down.", "Wait.")))
    job_id = desk.submit()
    states = [desk.attempt(job_id).state for _ in range(5)]
    assert states == ["accepted", "accepted", "accepted", "failed", "failed"]
    job = desk.job(job_id)
    assert [(a.error_class, a.failed_stage) for a in job.attempts] == [("passing", "store")] * 4
    assert results(quiet, job_id) == set()
    tasks = desk.service.engine._list(workflow_id_prefix=f"job.{job_id}")
    waits = [(t.delay_until_epoch_ms or t.created_at) - t.created_at for t in tasks]
    assert waits[-1] > waits[-2] > 0

    after_storing(lambda: None)
    app_source.execute("delete from contracts where tenant = %s", desk.tenant)
    retry_job(desk.service, desk.caller, job_id)
    assert (desk.attempt(job_id).state, desk.job(job_id).snapshot) == ("succeeded", job.snapshot)
    assert len(csv_rows(desk.read(job_id))) == 31


@pytest.mark.parametrize(
    ("error", "error_class"),
    [
        (OutsideError("store_refused", "No.", "Check the keys."), "outside"),
        (KeyError("a-row-value"), "internal"),
    ],
)
def test_other_faults_are_not_retried_and_their_text_is_not_logged(
    desk, after_storing, caplog, error, error_class
):
    after_storing(raising(error))
    job = desk.attempt(desk.submit())
    assert (job.state, job.error.error_class, len(job.attempts)) == ("failed", error_class, 1)
    assert job.id in caplog.text
    assert "a-row-value" not in caplog.text + job.model_dump_json()


def test_bad_input_is_not_retried(desk):
    job = desk.attempt(desk.submit(**TOO_WIDE))
    assert (job.state, job.error.error_class) == ("failed", "input")


def test_a_cancel_that_comes_just_before_publishing_wins(desk, quiet, after_storing):
    job_id = desk.submit()
    after_storing(lambda: cancel_job(desk.service, desk.caller, job_id))
    job = desk.attempt(job_id)
    assert (job.state, job.manifest_sha256, job.files) == ("cancelled", None, [])
    assert results(quiet, job_id) == set()


def test_an_attempt_that_was_taken_over_cannot_publish(desk, quiet, after_storing):
    job_id = desk.submit()

    def take_over():
        after_storing(lambda: None)
        (stale,) = (a for a in leases.running_attempts(desk.service) if a.job_id == job_id)
        leases.give_up_attempt(desk.service, stale)
        assert desk.attempt(job_id).state == "succeeded"

    after_storing(take_over)
    job = desk.attempt(job_id)
    assert [attempt.error_class for attempt in job.attempts] == ["worker_lost", None]
    assert results(quiet, job_id) == {f"{job_id}.2.result"}


def test_the_sweep_leaves_an_attempts_files_alone_until_it_has_published(desk, after_storing):
    after_storing(lambda: sweep(desk.service))
    assert len(csv_rows(desk.read(desk.attempt(desk.submit()).id))) == 31


def test_a_task_that_runs_twice_makes_one_attempt(desk):
    job_id = desk.submit()
    for _ in range(2):
        run_job(desk.worker, job_id, 1)
    assert len(desk.job(job_id).attempts) == 1


def test_damaged_bytes_in_the_store_are_never_served_or_rendered(embedded):
    desk = Desk(embedded)
    job = desk.attempt(desk.submit())
    for path in (embedded.home / "service" / "store").rglob("*"):
        if path.suffix in (".csv", ".arrows"):
            data = bytearray(path.read_bytes())
            data[-100] ^= 1
            path.write_bytes(data)

    with pytest.raises(OutsideError, match="not the one that was put there"):
        desk.read(job.id)
    again = desk.attempt(desk.submit(snapshot=job.snapshot))
    assert (again.state, again.error.code) == ("failed", "snapshot_damaged")


def test_an_export_that_is_too_slow_for_its_request_goes_on_as_a_job(embedded, app_source):
    embedded.configure(inline_seconds=0.3)
    desk = Desk(embedded)
    with app_source.shut_gate() as gated:
        job_id = export.submit(desk.service, desk.caller, ExportRequest(**gated))
        assert desk.job(job_id).state == "accepted"
        wait_for(lambda: not app_source.waiting_at(gated), "the query to be cancelled")
    assert csv_rows(desk.read(desk.attempt(job_id).id, "gated.csv")) == [["n"], ["1"]]


def test_a_report_gets_the_operators_signature(embedded, tmp_path):
    authority = CertificateAuthority(tmp_path)
    authority.issue().write_pem(tmp_path / "signer.pem")
    embedded.configure({"signing": {"certificate": str(tmp_path / "signer.pem")}})
    desk = Desk(embedded)
    job = desk.attempt(desk.submit(formats=["pdf"]))
    (tmp_path / "report.pdf").write_bytes(desk.read(job.id, "contracts.pdf"))
    assert "Signature is Valid" in str(authority.pdfsig(tmp_path / "report.pdf"))
