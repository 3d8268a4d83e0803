"""What every call of the API goes through: who calls is settled before its body is read."""

import json
import re
from collections.abc import AsyncIterator, Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import anyio
from fastapi import Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from outlade.errors import OutladeError
from outlade.service.callers import Caller, authenticate, in_region
from outlade.service.links import link_caller
from outlade.service.loops import log_fault
from outlade.service.refusals import MalformedError, TooLargeError, not_found
from outlade.service.runtime import Service
from outlade.service.transitions import internal_error

MAX_WAIT_SECONDS = 120
_WAIT = re.compile(r'(?:^|[,;\s])wait\s*=\s*"?([0-9]{1,9})')
_WAITING = 32


@dataclass(frozen=True)
class Call:
    request: Request
    service: Service
    caller: Caller

    @property
    def origin(self) -> str:
        """What links start with."""
        return (self.service.settings.public_url or str(self.request.base_url)).rstrip("/")

    @property
    def idempotency_key(self) -> str | None:
        return self.request.headers.get("idempotency-key")

    @property
    def prefers_job(self) -> bool:
        return "respond-async" in self._preferences

    @property
    def wait_seconds(self) -> int:
        match = _WAIT.search(self._preferences)
        return min(int(match[1]), MAX_WAIT_SECONDS) if match else 0

    @property
    def _preferences(self) -> str:
        return ",".join(self.request.headers.getlist("prefer")).lower()

    async def slowly[**P, T](
        self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """In threads of their own, so that a slow source or child cannot hold up other calls."""
        limiter = self.request.app.state.slow_threads
        return await anyio.to_thread.run_sync(partial(function, *args, **kwargs), limiter=limiter)

    async def beside_children[**P, T](
        self, purpose: str, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """For a call that waits for a child. A burst of them leaves exports their threads."""
        limiter = self.service.once(f"threads {purpose}", lambda: anyio.CapacityLimiter(_WAITING))
        return await anyio.to_thread.run_sync(partial(function, *args, **kwargs), limiter=limiter)


async def _current_call(request: Request) -> Call:
    call: Call = request.state.call
    return call


CurrentCall = Annotated[Call, Depends(_current_call)]


class KeyedRoute(APIRoute):
    """A route that needs an API key."""

    def identify(self, service: Service, request: Request) -> Caller:
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        caller = authenticate(
            service,
            key.strip() if scheme.lower() == "bearer" else None,
            text_header(request, "outlade-tenant"),
            text_header(request, "outlade-actor"),
            create=request.method == "POST",
        )
        region = text_header(request, "outlade-region")
        return caller if region is None else in_region(service, caller, region)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_call(request: Request) -> Response:
            service = request.app.state.service
            try:
                caller = await anyio.to_thread.run_sync(self.identify, service, request)
                refuse_nul(request)
                if self.body_field:
                    request = await _with_json(request, service.settings.body_bytes)
                request.state.call = Call(request, service, caller)
                response = await handle(request)
            except OutladeError, RequestValidationError, HTTPException:
                raise
            except ClientDisconnect:
                raise _malformed("The body broke off.") from None
            except Exception as error:
                log_fault(f"{request.method} {self.path}", error)
                raise internal_error() from None
            response.raw_headers += _PRIVATE
            return response

        return handle_call


class LinkRoute(KeyedRoute):
    """A route that a download link opens as well."""

    def identify(self, service: Service, request: Request) -> Caller:
        if (token := request.query_params.get("token")) is None:
            return super().identify(service, request)
        named = request.path_params
        return link_caller(service, named["job_id"], named.get("name"), token)


_PRIVATE = [(b"cache-control", b"private, no-store"), (b"x-content-type-options", b"nosniff")]


def text_header(request: Request, name: str) -> str | None:
    """Clients send UTF-8, which the server hands over as if it were Latin-1."""
    values = request.headers.getlist(name)
    if not values:
        return None
    try:
        (value,) = values
        return value.encode("latin-1").decode()
    except ValueError:
        raise _malformed(f"The header {name} is given twice, or is not UTF-8.") from None


class _JsonRequest(Request):
    """A request whose body has been read already."""

    content: bytes
    parsed: object

    async def body(self) -> bytes:
        return self.content

    async def json(self) -> object:
        return self.parsed


async def _with_json(request: Request, most_bytes: int) -> Request:
    # Whatever the stated type: a bearer key is no cookie, so no other site can send this.
    headers = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
    request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
    read = _JsonRequest(request.scope, request.receive)
    read.content = b"".join([chunk async for chunk in limited_body(request, most_bytes)])
    try:
        # A fraction stays text, so that a decimal parameter keeps every digit.
        read.parsed = json.loads(read.content or "null", parse_float=str, parse_constant=str)
        json.dumps(read.parsed, ensure_ascii=False).encode()  # Refuses half a surrogate pair.
    except ValueError, RecursionError:
        raise _malformed("The body is not valid JSON in UTF-8.") from None
    return read


async def limited_body(request: Request, most_bytes: int) -> AsyncIterator[bytes]:
    received = 0
    if int(request.headers.get("content-length", 0)) <= most_bytes:
        async for chunk in request.stream():
            if (received := received + len(chunk)) > most_bytes:
                break
            yield chunk
        else:
            return
    raise body_too_large(most_bytes)


def body_too_large(most_bytes: int) -> TooLargeError:
    return TooLargeError(
        "body_too_large",
        f"The body is larger than the limit of {most_bytes:,} bytes.",
        "Send less, or have the operator raise body_bytes or upload_bytes.",
    )


def refuse_nul(request: Request) -> None:
    """PostgreSQL cannot even compare text that holds one."""
    if "\0" in request.scope["path"]:
        raise not_found("thing")
    if b"%00" in request.scope["query_string"]:
        raise _malformed("The query holds a NUL character.")


def _malformed(message: str) -> MalformedError:
    return MalformedError("malformed_request", message, "Correct it and send it again.")
