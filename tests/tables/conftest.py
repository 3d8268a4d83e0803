import pytest

from tests.support.mariadb import running_mariadb
from tests.tables.support import mysql_database, postgres_database, sqlite_database


@pytest.fixture(scope="session")
def mariadb():
    with running_mariadb() as server:
        yield server


@pytest.fixture
def sqlite(tmp_path):
    return sqlite_database(tmp_path / "app.db")


@pytest.fixture
def postgresql(postgres_url):
    return postgres_database(postgres_url)


@pytest.fixture
def mysql(mariadb):
    return mysql_database(mariadb)


@pytest.fixture(params=["sqlite", "postgresql", "mysql"])
def database(request):
    return request.getfixturevalue(request.param)
