"""Writes that survive a power cut: write, sync, rename, sync the folder."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

# Syncs that wait together share one journal commit.
_MOST_THREADS = 16
_FILES_PER_THREAD = 8


def sync_file(path: Path) -> None:
    with path.open("r+b", buffering=0) as file:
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
    for inner, _, names in os.walk(folder, topdown=False, onerror=_raise):
        if (threads := min(len(names) // _FILES_PER_THREAD, _MOST_THREADS)) < 2:
            _sync_files(inner, names)
        else:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(threads) as pool:
                shares = (names[first::threads] for first in range(threads))
                list(pool.map(partial(_sync_files, inner), shares))
        sync_folder(Path(inner))


def _raise(error: OSError) -> None:
    raise error


def _sync_files(folder: str, names: list[str]) -> None:
    for name in names:
        sync_file(Path(folder, name))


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
