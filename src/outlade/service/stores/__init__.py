"""Where results, snapshots and uploads are kept.

A prefix is `TENANT_ID/NAME`. It is written once, by one writer, and deleted whole.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol

from outlade.config.service import S3Settings
from outlade.errors import OutsideError, PassingError

CHUNK_BYTES = 1 << 20


class Store(Protocol):
    def put(self, prefix: str, folder: Path) -> None:
        """Make the folder's files durable under a new prefix. The folder may be used up."""

    def read(self, key: str, start: int, stop: int) -> Iterator[bytes]:
        """The bytes from `start` up to `stop`, a chunk at a time."""

    def fetch(self, prefix: str, names: Iterable[str], scratch: Path) -> Path:
        """A local folder, only to be read, that holds these files."""

    def delete(self, prefix: str) -> bool:
        """Delete all under a prefix, or a tenant's id, for good. False if nothing was there."""

    def prefixes(self, tenant_id: str) -> list[str]:
        """Every prefix of this tenant that holds bytes. Some S3 servers add emptied ones."""

    def check(self) -> None:
        """Raise unless the store answers."""

    def probe(self) -> None:
        """Raise unless what is put there now can be deleted for good."""


def open_store(address: str | Path, s3: S3Settings) -> Store:
    if isinstance(address, Path):
        from outlade.service.stores.local import LocalStore

        return LocalStore(address)
    from outlade.service.stores.s3 import S3Store

    return S3Store(address, s3)


def missing_file() -> OutsideError:
    return OutsideError(
        "stored_file_missing",
        "A file that should be in the store is not there.",
        "Restore the store from a backup, or request the result again.",
    )


def s3_refused() -> OutsideError:
    return OutsideError(
        "store_refused", "The S3 store refused our keys.", "Check the keys and their policy."
    )


def s3_failed() -> PassingError:
    return PassingError(
        "store_failed", "A transfer to or from S3 failed.", "Check the bucket and the network."
    )
