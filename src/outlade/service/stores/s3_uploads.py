"""Multipart uploads that a killed writer left open. No listing of objects shows their parts.

obstore can neither list nor abort them, so this much goes through botocore.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import botocore.config
import botocore.exceptions
import botocore.session

from outlade.service.stores import s3_failed, s3_refused

_REFUSED = (401, 403)


class OpenUploads:
    def __init__(self, connection: Mapping[str, Any], root: str | None) -> None:
        """`connection` is obstore's configuration, so that both reach the same bucket."""
        self._bucket, self._root = connection["bucket"], f"{root}/" if root else ""
        options = botocore.config.Config(
            connect_timeout=5,
            read_timeout=60,
            retries={"mode": "standard", "total_max_attempts": 2},
            s3={"addressing_style": "path"},
        )
        with _errors():
            self._client = botocore.session.Session().create_client(
                "s3",
                region_name=connection.get("region"),
                endpoint_url=connection.get("endpoint"),
                aws_access_key_id=connection.get("access_key_id"),
                aws_secret_access_key=connection.get("secret_access_key"),
                config=options,
            )

    def close(self) -> None:
        self._client.close()

    def keys(self, prefix: str) -> list[str]:
        return [upload["Key"].removeprefix(self._root) for upload in self._list(prefix)]

    def abort(self, prefix: str) -> bool:
        """False if there was none."""
        uploads = self._list(prefix)
        for upload in uploads:
            with _errors(), suppress(self._client.exceptions.NoSuchUpload):
                self._client.abort_multipart_upload(
                    Bucket=self._bucket, Key=upload["Key"], UploadId=upload["UploadId"]
                )
        return bool(uploads)

    def _list(self, prefix: str) -> list[dict[str, str]]:
        with _errors():
            pages = self._client.get_paginator("list_multipart_uploads").paginate(
                Bucket=self._bucket, Prefix=f"{self._root}{prefix}/"
            )
            return [upload for page in pages for upload in page.get("Uploads", ())]


@contextmanager
def _errors() -> Iterator[None]:
    try:
        yield
    except botocore.exceptions.ClientError as error:
        refused = error.response["ResponseMetadata"].get("HTTPStatusCode") in _REFUSED
        raise (s3_refused() if refused else s3_failed()) from error
    except botocore.exceptions.BotoCoreError as error:
        raise s3_failed() from error
