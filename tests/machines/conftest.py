import pytest

from tests.support.service import installed


@pytest.fixture
def clustered(request, tmp_path):
    """On PostgreSQL and S3, with nothing running."""
    with installed(request, "postgres-s3", tmp_path) as made:
        yield made
