"""What every request to the console goes through: its session, forgery checks and headers."""

import hmac
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import anyio
import jinja2
from fastapi import APIRouter, Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from starlette.datastructures import ImmutableMultiDict
from starlette.requests import ClientDisconnect

from outlade.errors import InputError, OutladeError
from outlade.service.callers import Caller
from outlade.service.loops import log_fault
from outlade.service.refusals import ForbiddenError, MalformedError, UnauthenticatedError
from outlade.service.runtime import Service
from outlade.service.sessions import Session, find_session
from outlade.service.transitions import internal_error
from outlade.web.calls import Call, limited_body, refuse_nul
from outlade.web.console import assets, wording
from outlade.web.problems import status_of

Form = ImmutableMultiDict[str, str]

OPEN = "open"
"""The tag of the routes that need no session."""
_FORM_TYPE = "application/x-www-form-urlencoded"
_MOST_FIELDS = 50_000
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "font-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "private, no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.ChainableUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {function.__name__: function for function in wording.FILTERS}
    environment.globals |= wording.TABLES
    return environment


@dataclass
class Visit:
    request: Request
    service: Service
    known: Session | None = None
    form: Form = field(default_factory=Form)

    @property
    def session(self) -> Session:
        if self.known is None:
            raise UnauthenticatedError("signed_out", "You are signed out.", "Sign in again.")
        return self.known

    @property
    def caller(self) -> Caller:
        return self.session.caller

    @property
    def call(self) -> Call:
        return Call(self.request, self.service, self.caller)

    @property
    def root(self) -> str:
        """The path under which a proxy serves the whole service."""
        return urlsplit(self.service.settings.public_url or "").path.rstrip("/")

    @property
    def by_script(self) -> bool:
        return "outlade-script" in self.request.headers

    @property
    def token(self) -> str:
        return self.request.cookies.get(self._cookie_name, "")

    @property
    def csrf_token(self) -> str:
        """Only one who can read the cookie, or a page that was made with it, knows this."""
        return hmac.new(self.token.encode(errors="replace"), b"csrf", "sha256").hexdigest()

    async def in_turn[**P, T](
        self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self.call.beside_children("console", function, *args, **kwargs)

    def text(self, name: str) -> str | None:
        """A field of the form, or None if it was left blank."""
        return self.form.get(name, "").strip() or None

    def render(self, template: str, status: int = 200, /, **values: object) -> Response:
        shared = {
            "session": self.known,
            "csrf": self.csrf_token,
            "home": f"{self.root}/console",
            "static": f"{self.root}/console/static/{assets.version()}",
            "settings": self.service.settings,
            "now": self.service.clock(),
        }
        page = _templates().get_template(template).render({**shared, **values})
        return Response(page.encode(errors="replace"), status, media_type="text/html")

    def go_to(self, path: str) -> Response:
        """`path` is under /console. A script would follow a redirect without showing it."""
        address = f"{self.root}/console{path}"
        if self.by_script:
            return Response(status_code=204, headers={"Outlade-Location": address})
        return Response(status_code=303, headers={"Location": address})

    def with_cookie(self, response: Response, token: str | None) -> Response:
        response.set_cookie(
            self._cookie_name,
            token or "",
            max_age=None if token else 0,
            secure=self._is_secure,
            httponly=True,
            samesite="lax",
        )
        return response

    @property
    def _is_secure(self) -> bool:
        public = self.service.settings.public_url or ""
        return public.startswith("https:") or self.request.url.scheme == "https"

    @property
    def _cookie_name(self) -> str:
        # With the prefix, no neighbouring host can plant a cookie of this name.
        return "__Host-outlade" if self._is_secure else "outlade"


async def _current_visit(request: Request) -> Visit:
    visit: Visit = request.state.visit
    return visit


CurrentVisit = Annotated[Visit, Depends(_current_visit)]


class _ConsoleRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_visit(request: Request) -> Response:
            request.state.visit = visit = Visit(request, request.app.state.service)
            try:
                await _admit(visit, needs_session=OPEN not in self.tags)
                response = await handle(request)
            except Exception as error:
                response = _failure(visit, _as_ours(error, f"{request.method} {self.path}"))
            response.headers.update(_HEADERS)
            return response

        return handle_visit


def console_router() -> APIRouter:
    return APIRouter(route_class=_ConsoleRoute, include_in_schema=False)


def checked[M: BaseModel](model: type[M], **fields: object) -> M:
    """A service request from a form's fields, of which the blank ones are left out."""
    return model.model_validate({name: own for name, own in fields.items() if own is not None})


async def _admit(visit: Visit, *, needs_session: bool) -> None:
    request, posted = visit.request, visit.request.method == "POST"
    refuse_nul(request)
    if posted and not _is_from_here(visit):
        raise _forged("The request came from another site.")
    if visit.token:
        visit.known = await anyio.to_thread.run_sync(find_session, visit.service, visit.token)
    if needs_session:
        _ = visit.session
    if posted and request.headers.get("content-type", "").startswith(_FORM_TYPE):
        visit.form = await _read_form(request, visit.service.settings.body_bytes)
    if posted and needs_session:
        sent = request.headers.get("outlade-csrf") or visit.form.get("csrf", "")
        if not hmac.compare_digest(sent.encode(), visit.csrf_token.encode()):
            raise _forged("This page is from an earlier sign-in, or for another tenant.")


def _is_from_here(visit: Visit) -> bool:
    """Browsers say where a request comes from. This also guards the forms that sign in."""
    headers = visit.request.headers
    if site := headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    own = (headers.get("host"), urlsplit(visit.service.settings.public_url or "").netloc or None)
    return "origin" not in headers or headers["origin"].partition("://")[2] in own


async def _read_form(request: Request, most_bytes: int) -> Form:
    body = b"".join([chunk async for chunk in limited_body(request, most_bytes)])
    try:
        fields = parse_qsl(body.decode(), True, errors="strict", max_num_fields=_MOST_FIELDS)
        if any("\0" in name + text for name, text in fields):
            raise ValueError
    except ValueError:
        raise _unreadable() from None
    return Form(fields)


def _as_ours(error: Exception, doing: str) -> OutladeError:
    if isinstance(error, ValidationError | RequestValidationError):
        first = error.errors()[0]
        names = [part for part in first["loc"] if isinstance(part, str) and part.isidentifier()]
        message = f"{wording.sentence(names[-1] if names else 'request')}: {first['msg']}."
        return InputError("bad_request", message, "Correct it and try again.")
    if isinstance(error, ClientDisconnect):
        return _unreadable()
    if not isinstance(error, OutladeError) or status_of(error) >= 500:
        log_fault(doing, error)
    return error if isinstance(error, OutladeError) else internal_error()


def _failure(visit: Visit, error: OutladeError) -> Response:
    if visit.by_script:
        return visit.render("parts/error.html", status_of(error), error=error)
    path = visit.request.scope["path"].removeprefix("/console")
    returning = path if visit.request.method == "GET" else ""
    if error.code == "signed_out":
        return visit.render("signin.html", 401, returning=returning)
    if error.code == "tenant_required":
        return visit.go_to(f"/switch?{urlencode({'returning': returning})}")
    return visit.render("error.html", status_of(error), error=error)


def _forged(message: str) -> ForbiddenError:
    return ForbiddenError("forged_request", message, "Reload the page and try again.")


def _unreadable() -> MalformedError:
    return MalformedError("malformed_request", "The form cannot be read.", "Send it again.")
