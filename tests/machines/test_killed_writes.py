"""The process is killed at each write of publishing, sweeping and erasing, one run for each."""

import itertools
import signal
import subprocess
import sys

import pytest

import outlade
from outlade.errors import OutladeError
from outlade.service import leases
from outlade.service.audit import list_events, verify_chains
from outlade.service.callers import COMMAND_LINE
from outlade.service.downloads import open_package
from outlade.service.erasure import erase_tenant, receipt
from outlade.service.refusals import GoneError, NotFoundError
from outlade.service.sweep import sweep
from outlade.service.tenants import find_tenant
from tests.support.service import SETUPS, Desk, csv_rows, installed
from tests.support.tools import ROOT

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def forks():
    command = [sys.executable, "-m", "tests.machines.killing"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, text=True, bufsize=1, **pipes) as process:
        yield process


@pytest.fixture(params=SETUPS)
def site(request, forks, tmp_path):
    with installed(request, request.param, tmp_path) as made:

        def was_killed(action, subject, write):
            print(made.home, made.config, action, subject, write, sep="\t", file=forks.stdin)
            status = int(forks.stdout.readline())
            assert status in (0, -signal.SIGKILL)
            return bool(status)

        made.was_killed = was_killed
        yield made
        service = made.service
        assert not any(chain.problem for chain in verify_chains(service, service.public_keys))


def has_whole_package(site, desk, job_id):
    """False if it is refused. One that is served must verify."""
    try:
        download = open_package(desk.service, desk.caller, job_id)
    except OutladeError as error:
        if error.code not in ("no_result", "expired", "not_found"):
            raise
        return False
    (site.folder / "package.zip").write_bytes(b"".join(download.begin(0, download.size)))
    (site.folder / "key.pem").write_text(desk.service.signing.key.public.pem)
    outlade.verify(site.folder / "package.zip", keys=site.folder / "key.pem").require()
    assert len(csv_rows(desk.read(job_id))) == 1 + 30
    return True


def events(desk, subject):
    return [event.type for event in list_events(desk.service, desk.caller, subject=subject).items]


def test_a_job_is_published_once_and_whole(site):
    desk, states = Desk(site), set()
    for write in itertools.count(1):
        job_id = desk.submit()
        killed = site.was_killed("publish", job_id, write)
        states.add(state := desk.job(job_id).state)
        assert has_whole_package(site, desk, job_id) == (state == "succeeded"), write

        for attempt in leases.running_attempts(desk.service):
            leases.give_up_attempt(desk.service, attempt)
        assert desk.attempt(job_id).state == "succeeded"
        sweep(desk.service)
        assert has_whole_package(site, desk, job_id)
        trail = events(desk, job_id)
        assert (trail.count("snapshot_captured"), trail.count("stored")) == (1, 1), write
        assert site.scratch() == []
        if not killed:
            break
    owned = {row.prefix for row in site.sql("select prefix from artifacts")}
    assert {key.rpartition("/")[0] for key in site.stored()} == owned
    assert states == {"accepted", "running", "publishing", "succeeded"}


def test_a_swept_result_is_never_served_in_part(site):
    desk, states = Desk(site), set()
    for write in itertools.count(1):
        job = desk.attempt(desk.submit())
        # Only the artifacts: the job's own time would refuse a download whatever the sweep did.
        site.sql("update artifacts set expires_at = 0")
        killed = site.was_killed("sweep", "", write)
        (result,) = site.sql("select * from artifacts where id = :id", id=job.id)
        states.add(result.state)
        assert has_whole_package(site, desk, job.id) == (result.state == "stored"), write
        assert result.state != "expired" or result.prefix not in str(site.stored())

        sweep(desk.service)
        assert site.stored() == []
        assert [events(desk, each).count("expired") for each in (job.id, job.snapshot)] == [1, 1]
        with pytest.raises(GoneError):
            desk.read(job.id)
        if not killed:
            break
    assert states == {"stored", "expiring", "expired"}


def test_an_erasure_closes_the_tenant_and_is_finished_later(site):
    states = set()
    for write in itertools.count(1):
        desk = Desk(site)
        service, tenant_id = desk.service, desk.caller.tenant.id
        job = desk.attempt(desk.submit())
        killed = site.was_killed("erase", desk.tenant, write)
        ((state,),) = site.sql("select state from tenants where id = :id", id=tenant_id)
        states.add(state)
        assert has_whole_package(site, desk, job.id) == (state == "live"), write
        if state != "erased":
            with pytest.raises(NotFoundError):
                receipt(service, tenant_id)

        if state == "live":
            erase_tenant(service, COMMAND_LINE, desk.tenant)
        sweep(service)
        assert receipt(service, tenant_id)
        assert find_tenant(service, desk.tenant) is None
        assert tenant_id not in str(site.stored())
        assert desk.tenant not in str(site.sql("select details from audit_events"))
        # In another process, since closing a file would drop this one's locks on SQLite.
        found = subprocess.run(["grep", "-rl", desk.tenant, site.home], capture_output=True)
        assert found.stdout == b"", write
        if not killed:
            break
    assert states == {"live", "erasing", "erased"}
