"""Expecting one of our own errors."""

from contextlib import contextmanager

import pytest

from outlade.errors import OutladeError


@contextmanager
def refused(code, *words):
    with pytest.raises(OutladeError) as caught:
        yield caught
    assert caught.value.code == code, caught.value
    assert all(word in str(caught.value) for word in words), caught.value
    assert caught.value.remedy
