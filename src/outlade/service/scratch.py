"""Local folders for work in progress: `TENANT_ID/NAME`, so that erasure finds them all."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from outlade.errors import file_errors
from outlade.service.artifacts import open_attempts
from outlade.service.identifiers import new_id
from outlade.service.runtime import Service
from outlade.service.schema import tenants
from outlade.service.stores.local import remove_tree

_REQUEST = "request-"
# Long enough for a new folder to be locked. Windows has no such lock, so there it must be idle.
_REQUEST_IDLE_SECONDS = 3600 if sys.platform == "win32" else 5


@contextmanager
def scratch_folder(service: Service, tenant_id: str, attempt: str | None = None) -> Iterator[Path]:
    """For the attempt `JOB.NUMBER.STEP`, a chunk's try, or else for a request."""
    folder = service.scratch / tenant_id / (attempt or f"{_REQUEST}{new_id()}")
    with file_errors():
        folder.mkdir(parents=True)
    try:
        with _locking(folder):
            yield folder
    finally:
        with suppress(OSError):
            remove_tree(folder)


def clear_scratch(service: Service) -> int:
    """Remove what killed processes left on this machine."""
    # Listed first: an attempt is recorded before its folder is made.
    folders = list(service.scratch.glob("*/*"))
    if not folders:
        return 0
    running = open_attempts(service)
    owners = sa.select(tenants.c.id, tenants.c.state).where(
        tenants.c.id.in_({folder.parent.name for folder in folders})
    )
    with service.database.read() as connection:
        states = {tenant.id: tenant.state for tenant in connection.execute(owners)}
    removed = 0
    for folder in folders:
        # An unknown tenant belongs to another job database that shares this home folder.
        if (state := states.get(folder.parent.name)) is None or _writer(folder) in running:
            continue
        if state != "live" or not folder.name.startswith(_REQUEST) or _is_idle(folder):
            with file_errors():
                remove_tree(folder)
            removed += 1
    return removed


def _writer(folder: Path) -> str:
    return ".".join(folder.name.split(".")[:2])


def _is_idle(folder: Path) -> bool:
    with suppress(FileNotFoundError):
        touched = max(path.stat().st_mtime for path in (folder, *folder.rglob("*")))
        if time.time() - touched > _REQUEST_IDLE_SECONDS:
            with _locking(folder) as unused:
                return unused
    return False


@contextmanager
def _locking(folder: Path) -> Iterator[bool]:
    """Whether nobody else holds the folder. The lock ends with its process, however that ends."""
    if sys.platform == "win32":
        yield True
        return
    import fcntl

    descriptor, ours = os.open(folder, os.O_RDONLY), False
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            ours = True
        yield ours
    finally:
        os.close(descriptor)
