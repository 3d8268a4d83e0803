import pytest

from tests.support.mysql import SERVERS
from tests.tables.support import mysql_database, postgres_database, sqlite_database


@pytest.fixture
def sqlite(tmp_path):
    return sqlite_database(tmp_path / "app.db")


@pytest.fixture
def postgresql(postgres_url):
    return postgres_database(postgres_url)


@pytest.fixture(params=SERVERS)
def mysql(request):
    return mysql_database(request.getfixturevalue(request.param))


@pytest.fixture(params=["sqlite", "postgresql", *SERVERS])
def database(request):
    own = request.getfixturevalue(request.param)
    return mysql_database(own) if request.param in SERVERS else own
