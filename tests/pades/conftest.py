import pytest

from tests.support.authority import CertificateAuthority, timestamp_server


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return CertificateAuthority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def running_server(authority):
    with timestamp_server(authority) as server:
        yield server


@pytest.fixture
def server(running_server):
    running_server.scripted.clear()
    running_server.requests = 0
    return running_server
