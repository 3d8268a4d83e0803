"""A store in a folder: write, sync, rename, sync the folder."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from outlade.errors import PassingError
from outlade.evidence.durable import make_private_folder, sync_folder, sync_tree
from outlade.service.stores import CHUNK_BYTES, missing_file


class LocalStore:
    def __init__(self, root: Path) -> None:
        self._root = root
        with _store_errors():
            make_private_folder(root)

    def put(self, prefix: str, folder: Path) -> None:
        target = self._root / prefix
        with _store_errors():
            target.parent.mkdir(mode=0o700, exist_ok=True)
            # A rename, or a copy to another disk. Nothing reads a prefix until a row names it.
            shutil.move(folder, target)
            sync_tree(target)
            sync_folder(target.parent)
            sync_folder(self._root)

    def read(self, key: str, start: int, stop: int) -> Iterator[bytes]:
        with _store_errors():
            try:
                file = (self._root / key).open("rb", buffering=0)
            except FileNotFoundError:
                raise missing_file() from None
            with file:
                file.seek(start)
                while start < stop and (chunk := file.read(min(CHUNK_BYTES, stop - start))):
                    start += len(chunk)
                    yield chunk

    def fetch(self, prefix: str, names: Iterable[str], scratch: Path) -> Path:
        self.check()
        folder = self._root / prefix
        if not all((folder / name).is_file() for name in names):
            raise missing_file()
        return folder

    def delete(self, prefix: str) -> bool:
        self.check()
        with _store_errors():
            found = (self._root / prefix).exists()
            remove_tree(self._root / prefix)
            with suppress(FileNotFoundError):
                sync_folder((self._root / prefix).parent)
        return found

    def prefixes(self, tenant_id: str) -> list[str]:
        with _store_errors(), suppress(FileNotFoundError):
            return [f"{tenant_id}/{path.name}" for path in (self._root / tenant_id).iterdir()]
        return []

    def check(self) -> None:
        with _store_errors():
            os.scandir(self._root).close()

    def probe(self) -> None:
        self.check()


def remove_tree(folder: Path) -> None:
    """Remove a folder that someone else may be removing too."""
    while folder.exists():
        with suppress(FileNotFoundError):
            shutil.rmtree(folder) if folder.is_dir() else folder.unlink()


@contextmanager
def _store_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PassingError(
            "store_failed",
            f"The store's folder cannot be used ({error.strerror or 'a copy failed'}).",
            "Check its disk, its free space and its permissions.",
        ) from error
