"""A store in an S3 bucket."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import obstore.store
from obstore import exceptions

from outlade.config.service import S3Settings
from outlade.errors import InputError, OutsideError
from outlade.service.stores import CHUNK_BYTES, missing_file, s3_failed, s3_refused

if TYPE_CHECKING:
    from outlade.service.stores.s3_uploads import OpenUploads

_TRANSFERS = 4
# S3 takes at most 10,000 parts of at least 5 MiB.
_PART_BYTES = 8 << 20
_MAX_PARTS = 10_000
_PROBE = "outlade-probe"


class S3Store:
    def __init__(self, address: str, settings: S3Settings) -> None:
        connection = _connection(settings)
        with _store_errors():
            self._bucket = obstore.store.S3Store.from_url(
                address,
                config=connection,
                client_options={
                    "allow_http": connection.get("endpoint", "").startswith("http://"),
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
            key = f"{prefix}/{name}"
            stored = self._bucket.put(key, path, chunk_size=part, max_concurrency=_TRANSFERS)
            _refuse_versions(stored["version"])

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
        found = self._uploads.abort(prefix)
        with _store_errors():
            for page in self._bucket.list(prefix, chunk_size=1000):
                self._bucket.delete([entry["path"] for entry in page])
                found = True
        return found

    def prefixes(self, tenant_id: str) -> list[str]:
        with _store_errors():
            finished = self._bucket.list_with_delimiter(tenant_id)["common_prefixes"]
        begun = ("/".join(key.split("/")[:2]) for key in self._uploads.keys(tenant_id))
        return list({*finished, *begun})

    def check(self) -> None:
        with _store_errors():
            self._bucket.list_with_delimiter(_PROBE)

    def probe(self) -> None:
        with _store_errors():
            stored = self._bucket.put(_PROBE, b"")
            self._bucket.delete(_PROBE)
        _refuse_versions(stored["version"])

    def close(self) -> None:
        if "_uploads" in vars(self):
            self._uploads.close()

    @cached_property
    def _uploads(self) -> OpenUploads:
        from outlade.service.stores.s3_uploads import OpenUploads

        return OpenUploads(self._bucket.config, self._bucket.prefix)

    def _stream(self, key: str, options: Any) -> Iterator[bytes]:
        with _store_errors():
            try:
                response = self._bucket.get(key, options=options)
            except FileNotFoundError, exceptions.NotFoundError:
                raise missing_file() from None
            for chunk in response.stream(CHUNK_BYTES):
                yield bytes(chunk)


def _transfer(move: Callable[[str], None], names: Iterable[str]) -> None:
    with _store_errors(), ThreadPoolExecutor(_TRANSFERS) as pool:
        list(pool.map(move, names))


def _refuse_versions(version: str | None) -> None:
    # S3 names no version in a bucket that never had any, and "null" once they are suspended.
    if version not in (None, "null"):
        raise OutsideError(
            "store_versioned",
            "The S3 bucket keeps old versions, so expiry and erasure would delete nothing.",
            "Use a bucket without versioning, or suspend it and delete the versions that it holds.",
        )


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
    variable = os.environ.get
    endpoint = settings.endpoint or variable("AWS_ENDPOINT_URL_S3") or variable("AWS_ENDPOINT_URL")
    # obstore lets this variable win over any setting, which would send every region to one place.
    if variable("AWS_ENDPOINT_URL_S3", endpoint) != endpoint:
        raise InputError(
            "bad_config",
            "AWS_ENDPOINT_URL_S3 names another endpoint than the settings do.",
            "Unset the variable.",
        )
    given = {
        "endpoint": endpoint,
        "region": settings.region or variable("AWS_REGION") or variable("AWS_DEFAULT_REGION"),
        "server_side_encryption": settings.kms_key_id and "aws:kms",
        "sse_kms_key_id": settings.kms_key_id,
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
        raise s3_refused() from error
    except (exceptions.BaseError, OSError) as error:
        raise s3_failed() from error
