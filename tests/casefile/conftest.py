from itertools import count

import pytest

import outlade


@pytest.fixture
def out(tmp_path):
    """Gives a new path for a package at each call."""
    numbers = count(1)
    return lambda: tmp_path / f"package-{next(numbers)}"


@pytest.fixture
def merge(out):
    """Also compares the pixels, so every test shows that nothing else changed."""
    return lambda *files, **options: outlade.merge(files, out(), **{"check": "pixels", **options})


@pytest.fixture
def split(out):
    return lambda source, **options: outlade.split(source, out(), **{"check": "pixels", **options})
