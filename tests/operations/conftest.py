import pytest

from tests.support.service import SETUPS, installed


@pytest.fixture
def site(request, tmp_path):
    with installed(request, "embedded", tmp_path) as made:
        yield made


@pytest.fixture(params=SETUPS)
def either(request, tmp_path):
    with installed(request, request.param, tmp_path) as made:
        yield made
