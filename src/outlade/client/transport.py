"""Calls that are repeated through passing faults, and never take effect twice."""

import random
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import httpx

from outlade.errors import OutladeError, PassingError

_PASSING_STATUSES = (429, 502, 503, 504)
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 10


class ServiceError(OutladeError):
    """The service refused a call. `code` is the one that its manual lists."""

    status: int


def whole(response: httpx.Response) -> httpx.Response:
    response.read()
    return response


class Transport:
    def __init__(self, http: httpx.Client, patience: float) -> None:
        self._http = http
        self._patience = patience

    def call[T](
        self,
        method: str,
        path: str,
        receive: Callable[[httpx.Response], T],
        *,
        headers: Mapping[str, str | None] | None = None,
        upload: Path | None = None,
        parts: Mapping[str, str] | None = None,
        **request: Any,
    ) -> T:
        """`receive` reads a good answer's body, and starts again if that breaks off.

        With `parts`, they and the upload are sent as a form.
        """
        once = {"Idempotency-Key": str(uuid.uuid4())} if method == "POST" else {}
        request["headers"] = in_utf8({**once, **(headers or {})})
        deadline, pause = time.monotonic() + self._patience, _FIRST_PAUSE_SECONDS
        while True:
            wait = pause * random.uniform(0.5, 1)
            try:
                with (
                    upload.open("rb") if upload else nullcontext() as file,
                    self._http.stream(method, path, **_body(file, parts), **request) as response,
                ):
                    if response.is_success:
                        return receive(response)
                    error: OutladeError = _refusal(whole(response))
                if response.status_code not in _PASSING_STATUSES:
                    raise error
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    wait += int(asked)
            except httpx.TransportError as fault:
                error = PassingError(
                    "service_unreachable",
                    f"The service did not answer ({type(fault).__name__}).",
                    "Check its address, and that it is running.",
                )
            if time.monotonic() + wait > deadline:
                raise error
            time.sleep(wait)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)


def _body(file: BinaryIO | None, parts: Mapping[str, str] | None) -> dict[str, Any]:
    return {"files": {"file": file}, "data": parts} if parts else {"content": file}


def in_utf8(headers: Mapping[str, str | None]) -> dict[bytes, bytes]:
    """Tenants, people and passwords can have any letters; httpx would send only ASCII."""
    return {name.encode(): value.encode() for name, value in headers.items() if value is not None}


def _refusal(response: httpx.Response) -> ServiceError:
    if response.headers.get("Content-Type", "").startswith("application/problem+json"):
        problem = response.json()
        error = ServiceError(problem["code"], problem["detail"], problem["remedy"])
    else:
        error = ServiceError(
            "unexpected_answer",
            f"The answer was {response.status_code} {response.reason_phrase}.",
            "Check the service's address, and any proxy in front of it.",
        )
    error.status = response.status_code
    return error
