"""A store in an S3 bucket."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import obstore.store
from obstore import exceptions

from outlade.config.service import S3Settings
from outlade.errors import InputError, OutsideError, PassingError
from outlade.service.stores import CHUNK_BYTES, missing_file

_TRANSFERS = 4
# S3 takes at most 10,000 parts of at least 5 MiB.
_PART_BYTES = 8 << 20
_MAX_PARTS = 10_000


class S3Store:
    def __init__(self, address: str, settings: S3Settings) -> None:
        endpoint = settings.endpoint or os.environ.get("AWS_ENDPOINT_URL", "")
        with _store_errors():
            self._bucket = obstore.store.S3Store.from_url(
                address,
                config=_connection(settings),
                client_options={
                    "allow_http": endpoint.startswith("http://"),
                    # The overall limit also covers a slow download's body.
                    "timeout": timedelta(hours=12),
                    "read_timeout": timedelta(seconds=60),
                },
                # Jobs have retries of their own, which free the slot while they wait.
                retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=30)},
            )

    def put(self, prefix: str, folder: Path) -> None:
        def upload(name: str) -> None:
            path = folder / name
            part = max(_PART_BYTES, path.stat().st_size // _MAX_PARTS + 1)
            self._bucket.put(f"{prefix}/{name}", path, chunk_size=part, max_concurrency=_TRANSFERS)

        paths = (path for path in folder.rglob("*") if path.is_file())
        _transfer(upload, (path.relative_to(folder).as_posix() for path in paths))

    def read(self, key: str, start: int, stop: int) -> Iterator[bytes]:
        if start < stop:
            yield from self._stream(key, {"range": (start, stop)})

    def fetch(self, prefix: str, names: Iterable[str], scratch: Path) -> Path:
        folder = scratch / prefix.rpartition("/")[2]

        def download(name: str) -> None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("wb") as file:
                file.writelines(self._stream(f"{prefix}/{name}", {}))

        _transfer(download, names)
        return folder

    def delete(self, prefix: str) -> bool:
        found = False
        with _store_errors():
            for page in self._bucket.list(prefix, chunk_size=1000):
                self._bucket.delete([entry["path"] for entry in page])
                found = True
        return found

    def prefixes(self, tenant_id: str) -> list[str]:
        with _store_errors():
            return list(self._bucket.list_with_delimiter(tenant_id)["common_prefixes"])

    def check(self) -> None:
        self.prefixes("check")

    def _stream(self, key: str, options: Any) -> Iterator[bytes]:
        with _store_errors():
            try:
                response = self._bucket.get(key, options=options)
            except (FileNotFoundError, exceptions.NotFoundError):
                raise missing_file() from None
            for chunk in response.stream(CHUNK_BYTES):
                yield bytes(chunk)


def _transfer(move: Callable[[str], None], names: Iterable[str]) -> None:
    with _store_errors(), ThreadPoolExecutor(_TRANSFERS) as pool:
        list(pool.map(move, names))


def _connection(settings: S3Settings) -> Any:
    has_keys = settings.access_key_id or "AWS_ACCESS_KEY_ID" in os.environ
    if not has_keys and not settings.machine_credentials:
        raise InputError(
            "no_store_credentials",
            "The store is on S3, but no keys for it are given.",
            "Set access_key_id and secret_access_key under [service.s3], or"
            " machine_credentials = true to use this machine's role.",
        )
    secret = settings.secret_access_key
    given = {
        "endpoint": settings.endpoint,
        "region": settings.region,
        "access_key_id": settings.access_key_id,
        "secret_access_key": secret.get_secret_value() if secret else None,
    }
    return {name: value for name, value in given.items() if value}


@contextmanager
def _store_errors() -> Iterator[None]:
    # obstore's own texts quote keys, which hold users' file names.
    try:
        yield
    except (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError) as error:
        raise OutsideError(
            "store_refused", "The S3 store refused our keys.", "Check the keys and their policy."
        ) from error
    except (exceptions.BaseError, OSError) as error:
        raise PassingError(
            "store_failed", "A transfer to or from S3 failed.", "Check the bucket and the network."
        ) from error
