"""Tests of the service run on the embedded set-up, and again on PostgreSQL and S3."""

import pytest

from tests.support.service import SETUPS, Desk, installed


@pytest.fixture(scope="session", params=SETUPS)
def setup(request):
    return request.param


@pytest.fixture
def installation(request, setup, tmp_path):
    """A new one, with nothing running."""
    with installed(request, setup, tmp_path) as made:
        yield made


@pytest.fixture(scope="session")
def shared(request, setup, tmp_path_factory):
    """One with a server and a worker running. Each test keeps to tenants of its own."""
    with installed(request, setup, tmp_path_factory.mktemp("shared")) as made:
        made.configure(sweep_seconds=3600, upload_bytes=10**7)
        made.server = made.serve(workers=1)
        yield made
        assert "Traceback" not in made.server.log
        assert '"ERROR"' not in made.server.log


@pytest.fixture
def api(shared, app_source):
    """Calls for a new tenant, who has 30 contracts."""
    return shared.api(shared.server, app_source.add_tenant())


@pytest.fixture(scope="session")
def _quiet(request, setup, tmp_path_factory):
    with installed(request, setup, tmp_path_factory.mktemp("quiet")) as made:
        yield made


@pytest.fixture
def quiet(_quiet):
    """A shared one with no process running, whose clock a test may move."""
    yield _quiet
    _quiet.offset = 0


@pytest.fixture
def desk(quiet):
    return Desk(quiet)
