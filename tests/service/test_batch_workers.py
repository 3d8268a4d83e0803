"""A batch over several workers that die, freeze and drain: real processes and real signals."""

import re
import signal

import psutil
import pytest

from tests.support.batches import configure, expected_texts, notes, texts
from tests.support.service import installed
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def site(request, setup, tmp_path_factory):
    """A server without workers. Each worker runs one chunk of a tenant's at a time."""
    with installed(request, setup, tmp_path_factory.mktemp("chunks")) as made:
        configure(made, lease_seconds=5, drain_seconds=0, tenant_running=1, sweep_seconds=3600)
        made.server = made.serve()
        yield made
        assert "Traceback" not in made.server.log


def run_batch(api, rows):
    return api.run(notes(rows), "/v1/batches")


def stall_renderer(worker, api):
    """Stop the child that the worker's next chunk will get."""
    run_batch(api, 1)
    (child,) = (child for child in worker.children() if "typst" in child.cmdline())
    child.suspend()
    return child


def tries(site, job_id):
    return site.sql(
        "select chunk, worker_id, error_class, stage from chunk_attempts where job_id = :job"
        " order by chunk, turn",
        job=job_id,
    )


def stuck_batch(site, worker, api):
    child = stall_renderer(worker, api)
    job_id = api.submit(notes(18), "/v1/batches")
    wait_for(lambda: [each.stage for each in tries(site, job_id)] == ["render"])
    return job_id, child


def check_only_one_chunk_ran_twice(site, api, job_id, fault):
    job = api.finished(job_id)
    assert [attempt["error_class"] for attempt in job["attempts"]] == [None]
    assert [(each.chunk, each.error_class) for each in tries(site, job_id)] == [
        (1, fault),
        *((chunk, None) for chunk in range(1, 6)),
    ]
    package = api.download(job)
    assert texts(package) == expected_texts(range(1, 19))
    assert len([key for key in site.stored() if job_id in key and ".part/" in key]) == 5
    return package


def test_chunks_take_turns_and_outlive_workers_that_die_freeze_or_drain(site, app_source):
    api, other = (site.api(site.server, app_source.add_tenant()) for _ in range(2))

    def helped_by_another(job_id):
        worker = site.worker()
        job = api.until(job_id, lambda job: job["progress"]["done"] == 14)
        assert (job["state"], job["counts"]["remaining"], job["files"]) == ("running", 4, [])
        assert len({each.worker_id for each in tries(site, job_id)}) == 2
        return worker

    killed = site.worker()
    job_id, child = stuck_batch(site, killed, api)
    in_use = r'outlade_worker_use_ratio{.*workload="chunks"} 0\.[1-9]'
    wait_for(lambda: re.search(in_use, api.get("/metrics").text), "the chunk's slot")
    api.post(f"/v1/jobs/{job_id}/cancel")
    wait_for(lambda: not child.is_running(), "the child's end")
    assert api.job(job_id)["counts"]["cancelled"] == 18

    job_id, _ = stuck_batch(site, killed, api)
    assert run_batch(other, 5)["counts"]["completed"] == 5
    frozen = helped_by_another(job_id)
    killed.kill()
    site.verify(check_only_one_chunk_ran_twice(site, api, job_id, "worker_lost"))

    job_id, child = stuck_batch(site, frozen, api)
    drained = helped_by_another(job_id)
    with site.service.database.write():  # So that it does not freeze inside a transaction.
        frozen.send(signal.SIGSTOP)
        wait_for(lambda: psutil.Process(frozen.popen.pid).status() == psutil.STATUS_STOPPED)
    package = api.download(api.finished(job_id))
    child.resume()
    frozen.send(signal.SIGCONT)
    assert frozen.stop() == 0
    assert check_only_one_chunk_ran_twice(site, api, job_id, "worker_lost") == package

    job_id, _ = stuck_batch(site, drained, api)
    last = helped_by_another(job_id)
    assert drained.stop() == 0
    check_only_one_chunk_ran_twice(site, api, job_id, "interrupted")
    assert last.stop() == 0
    assert site.scratch() == []
    assert not any("Traceback" in worker.log for worker in (killed, frozen, drained, last))
