"""The publish stage for a local folder: files become durable, then appear in one rename."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from outlade.errors import InputError
from outlade.evidence.durable import sync_folder, sync_tree


@dataclass(frozen=True)
class Staging:
    package: Path
    scratch: Path


@contextmanager
def staging(out: Path) -> Iterator[Staging]:
    """Folders to work in. `package` becomes `out` if the block ends without an error."""
    target = out.resolve()
    refuse_occupied(out)
    if target == Path.cwd() or os.path.ismount(target):
        raise InputError(
            "out_in_use",
            f"{out} is the current folder or a mount point, so it cannot appear in one step.",
            f"Name a new folder inside it, such as --out {out / 'package'}.",
        )
    target.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, because a rename is atomic only within one file system.
    root = Path(tempfile.mkdtemp(dir=target.parent, prefix=".outlade-", suffix=".partial"))
    try:
        folders = Staging(root / "package", root / "scratch")
        folders.package.mkdir()
        folders.scratch.mkdir()
        yield folders
        shutil.rmtree(folders.scratch)
        sync_tree(folders.package)
        _rename(folders.package, target)
        sync_folder(target.parent)
    finally:
        _discard(root)


def _discard(root: Path) -> None:
    """Even if a signal arrives meanwhile, or one left a writer's thread running."""
    unreachable = root.with_suffix(".discarded")
    try:
        with suppress(OSError):  # Windows renames no folder while a file in it is open.
            root.rename(unreachable)
        shutil.rmtree(unreachable, ignore_errors=True)
    finally:
        for folder in (unreachable, root):
            shutil.rmtree(folder, ignore_errors=True)


def refuse_occupied(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(
            "out_not_empty",
            f"{out} already exists and is not an empty folder.",
            "Name a new folder with --out; a package never replaces files.",
        )


def _rename(package: Path, target: Path) -> None:
    try:
        if target.is_dir():
            # The user may have made the folder private on purpose.
            shutil.copymode(target, package)
            target.rmdir()
        package.rename(target)
    except OSError as error:
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            refuse_occupied(target)
        raise
