"""Short versions of `python -m tests.chaos`."""

import pytest

from tests.chaos.faults import FAULTS
from tests.chaos.run import run_chaos
from tests.chaos.soak import run_soak


@pytest.mark.timeout(900)
def test_every_fault_once_loses_nothing(tmp_path, app_source, s3):
    report = run_chaos(tmp_path, app_source, s3, jobs=60, seed=1)
    assert report.problems == []
    assert (report.jobs.total(), len(report.faults)) == (60, len(FAULTS))
    assert report.attempts, "no fault met a job"


@pytest.mark.timeout(600)
def test_memory_handles_and_disk_stay_flat(tmp_path, app_source, s3):
    assert run_soak(tmp_path, app_source, s3, jobs=72, seed=1) == []
