"""Writes that survive a power cut: write, sync, rename, sync the folder."""

import os
import sys
import tempfile
from pathlib import Path

# Syncs that wait together share one journal commit.
_SYNC_THREADS = 16


def sync_file(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    if sys.platform == "win32":  # Windows cannot open a folder, and journals its renames.
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_tree(folder: Path) -> None:
    """Sync a folder and all that is in it."""
    paths = list(folder.rglob("*"))
    if len(paths) <= _SYNC_THREADS:
        for path in paths:
            _sync(path)
    else:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(_SYNC_THREADS) as pool:
            list(pool.map(_sync, paths))
    sync_folder(folder)


def _sync(path: Path) -> None:
    (sync_folder if path.is_dir() else sync_file)(path)


def make_private_folder(folder: Path) -> None:
    """Make a folder, and any missing above it, that only its owner can enter."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        sync_folder(folder.parent)


def write_private(path: Path, data: bytes, *, replace: bool = False) -> None:
    """Write a whole file that only its owner can read.

    Without `replace` the first of several racing writers wins, and the others change nothing.
    """
    make_private_folder(path.parent)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".tmp")
    temporary = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        if replace:
            temporary.replace(path)
        else:
            path.hardlink_to(temporary)
    except FileExistsError:
        pass
    finally:
        temporary.unlink(missing_ok=True)
    sync_folder(path.parent)
