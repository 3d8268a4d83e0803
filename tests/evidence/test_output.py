import errno
import hashlib
import os
import random

import pytest

from outlade.evidence.output import FolderOutput

BLOCK = random.Random(0).randbytes(3 << 20)


def write_blocks(folder, count):
    with FolderOutput(folder).create("large.bin") as file:
        for _ in range(count):
            file.write(BLOCK)
    return file.record()


def test_a_file_that_is_synced_as_it_grows_has_its_bytes_and_digest(tmp_path):
    record = write_blocks(tmp_path, 8)
    assert (tmp_path / "large.bin").read_bytes() == BLOCK * 8
    assert (record.size, record.sha256) == (len(BLOCK) * 8, hashlib.sha256(BLOCK * 8).hexdigest())


@pytest.mark.parametrize("blocks", [3, 12])
def test_a_failure_that_only_the_first_sync_reports_fails_the_file(tmp_path, monkeypatch, blocks):
    failures = [OSError(errno.EIO, "Input/output error")]

    def fail_once(descriptor):
        if failures:
            raise failures.pop()

    monkeypatch.setattr(os, "fsync", fail_once)
    with pytest.raises(OSError, match="Input/output"):
        write_blocks(tmp_path, blocks)
