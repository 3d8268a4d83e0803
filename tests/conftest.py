import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.postgres import running_postgres

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests spend their time waiting for a lease or a timer."""
    return os.process_cpu_count() + 1


@pytest.fixture(autouse=True)
def outlade_home(tmp_path_factory, monkeypatch):
    """No test touches the real installation's keys."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("OUTLADE_HOME", str(home))
    monkeypatch.delenv("OUTLADE_SIGNING_KEY", raising=False)
    return home


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.create_database()


@pytest.fixture(scope="session")
def s3():
    from tests.support.s3 import running_s3

    with running_s3() as server:
        yield server


@pytest.fixture(scope="session")
def app_source(postgres):
    """The application's database, from which services under test export."""
    from tests.support.service import Source

    return Source(postgres.create_database())


@pytest.fixture(scope="session")
def mariadb():
    from tests.support.mysql import running_mariadb

    with running_mariadb() as server:
        yield server


@pytest.fixture(scope="session")
def mysqld():
    from tests.support.mysql import running_mysql

    with running_mysql() as server:
        yield server


@pytest.fixture
def embedded(request, tmp_path):
    """A new installation, for what does not depend on the set-up."""
    from tests.support.service import installed

    with installed(request, "embedded", tmp_path) as made:
        yield made
