import pytest

from tests.tables.support import mysql_database, postgres_database, sqlite_database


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
