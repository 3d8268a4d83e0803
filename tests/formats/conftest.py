import pytest

from tests.formats import origins


@pytest.fixture
def origin(request, tmp_path):
    """A source, by the name with which the test is parametrized."""
    match request.param:
        case "postgres":
            return origins.Postgres(request.getfixturevalue("postgres_url"))
        case "mysql":
            return origins.Mysql(request.getfixturevalue("mariadb"))
        case "sqlite":
            return origins.Sqlite(tmp_path / "source.db")
    return origins.Arrow()
