"""Console sessions, and the one-time links that open them.

Only a token's hash is stored, in the job database, so every server knows every session. One ends
with the key that vouches for it, and with its tenant.
"""

import secrets
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field, StrictBool, StrictInt

from outlade.errors import InputError
from outlade.service import scopes
from outlade.service.callers import COMMAND_LINE, Caller, Tenant, authenticate, key_digest
from outlade.service.datasets import describe_dataset
from outlade.service.identifiers import time_text
from outlade.service.jobs import find_job
from outlade.service.ledger import INSTALLATION, Change, changing
from outlade.service.refusals import MalformedError, UnauthenticatedError
from outlade.service.requests import Columns, Id, Name, Request
from outlade.service.runtime import Service
from outlade.service.schema import Row, api_keys, sessions, tenants
from outlade.service.scopes import Scope
from outlade.service.tenants import check_name, ensure_tenant, get_tenant, list_tenants
from outlade.tables.sources.base import choose_columns

ENTRANCE = "/console/enter"
OWNER_LINK_SECONDS = 600

Role = Literal["application", "tenant", "operator", "owner"]
"""An owner is whoever can run commands on the server, and so could make any key."""

_VOUCHED = sa.or_(
    sessions.c.role == "owner",
    sa.exists().where(api_keys.c.id == sessions.c.key_id, api_keys.c.revoked_at.is_(None)),
)
_FIND = (
    sa.select(sessions, *tenants.c["name", "region", "paused"])
    .select_from(sessions.outerjoin(tenants, tenants.c.id == sessions.c.tenant_id))
    .where(_VOUCHED, sa.or_(sessions.c.tenant_id.is_(None), tenants.c.state == "live"))
)


class LinkRequest(Request):
    datasets: list[Name] = Field(max_length=200, description="The only ones that it reaches.")
    columns: Annotated[dict[str, Columns], Field(max_length=200)] | Columns | None = None
    params: dict[str, Any] = Field(default_factory=dict, max_length=100, description="Locked.")
    open_params: list[Name] = Field(
        default_factory=list, max_length=100, description="Free, though columns are withheld."
    )
    holds: StrictBool = Field(False, description="Whether its user may place and lift holds.")
    job: Id | None = Field(None, description="Open this job's page first.")
    link_seconds: Annotated[StrictInt, Field(ge=1, le=3600)] = 300
    session_seconds: Annotated[StrictInt, Field(ge=1, le=86_400)] = 3600


class ConsoleLink(BaseModel):
    url: str
    expires_at: str


@dataclass(frozen=True)
class Session:
    role: Role
    key_id: str
    expires_at: float
    tenant: Tenant | None = None
    actor: str | None = None
    scope: Scope | None = None

    @property
    def chooses_tenant(self) -> bool:
        return self.role in ("application", "owner")

    @property
    def operates(self) -> bool:
        return self.role in ("operator", "owner")

    @property
    def caller(self) -> Caller:
        if self.role == "owner":
            role = "application" if self.tenant else "operator"
            return Caller(role, self.key_id, self.tenant, self.actor)  # type: ignore[arg-type]
        return Caller(self.role, self.key_id, self.tenant, self.actor, self.scope)

    @property
    def operator(self) -> Caller:
        """The caller who looks across tenants."""
        caller = Caller("operator", self.key_id) if self.operates else self.caller
        caller.require_operator()
        return caller


def sign_in(service: Service, key: str) -> str:
    """A new session's token."""
    try:
        caller = authenticate(service, key.strip(), None, None, create=False)
    except UnauthenticatedError as error:
        remedy = "Paste the whole key, which starts with outlade_, or ask for a new one."
        raise UnauthenticatedError(error.code, "That key is unknown or revoked.", remedy) from None
    assert caller.role != "link"
    ends = service.clock() + service.settings.session_seconds
    return _open(service, Session(caller.role, caller.key_id, ends, caller.tenant), "key")


def find_session(service: Service, token: str | None) -> Session | None:
    row = _find(service, token, sessions.c.link.is_(None)) if token else None
    return _session(row) if row else None


def switch(service: Service, token: str, session: Session, tenant: str, actor: str | None) -> str:
    """Go on as this tenant and person, under a new token, so that no open page acts for them."""
    if session.scope or session.role == "operator":
        raise scopes.outside_scope("another tenant or person")
    chosen = session.tenant
    if session.chooses_tenant:
        found = ensure_tenant(service, tenant, session.key_id)
        chosen = Tenant(found.id, found.name, found.region)
    person = check_name(actor, "person") if actor else None
    new_token = _open(service, replace(session, tenant=chosen, actor=person), "switch")
    _forget(service, token)
    return new_token


def sign_out(service: Service, token: str, session: Session) -> None:
    with changing(service, _chain(session)) as change:
        change.execute(sessions.delete().where(sessions.c.sha256 == key_digest(token)))
        change.audit("signed_out", None, session.key_id, session.actor)


def owner_link(
    service: Service, origin: str, tenant: str | None = None, seconds: float = OWNER_LINK_SECONDS
) -> str:
    """For the server's own terminal: it opens every tenant's pages, and the operator's.

    It starts at the tenant named, or at the only one that there is.
    """
    ends = service.clock() + seconds
    session = Session("owner", COMMAND_LINE.key_id, ends)
    named = list_tenants(service) if tenant is None else [get_tenant(service, tenant)]
    if len(named) == 1 and (found := named[0]).state == "live":
        session = replace(session, tenant=Tenant(found.id, found.name, found.region))
    return _issue(service, session, origin, service.settings.session_seconds, None)


def scoped_link(service: Service, caller: Caller, request: LinkRequest, origin: str) -> ConsoleLink:
    """For one of an application's users, who then reaches only what it names."""
    tenant = caller.own_tenant()
    if caller.scope:
        raise scopes.outside_scope("making links")
    if caller.actor is None:
        raise MalformedError(
            "actor_required",
            "A link to the console is for one named person.",
            "Send the header Outlade-Actor.",
        )
    if request.columns and not request.datasets:
        raise InputError("bad_columns", "Columns are named, but no dataset.", "Name its dataset.")
    limits = request.model_dump(include={"datasets", "columns", "params", "open_params", "holds"})
    scope = scopes.make_scope(service.config, **limits)
    for name, grant in scope.datasets.items():
        if grant.columns:
            columns = describe_dataset(service, caller, name).columns
            choose_columns([column.name for column in columns], grant.columns)  # Or refuses.
    if request.job:
        find_job(service, replace(caller, scope=scope), request.job)
    ends = service.clock() + request.link_seconds
    session = Session("tenant", caller.key_id, ends, tenant, caller.actor, scope)
    lasts = min(request.session_seconds, service.settings.session_seconds)
    url = _issue(service, session, origin, lasts, request.job)
    return ConsoleLink(url=url, expires_at=time_text(ends))


def redeem(service: Service, link_token: str) -> tuple[str, str | None]:
    """A new session's token, and the job that its link points at. It works once."""
    row = _find(service, link_token, sessions.c.link.is_not(None))
    if row is None or not _forget(service, link_token):
        raise UnauthenticatedError(
            "link_used",
            "This link has been used already, or has run out.",
            "Get a new one from your application, or with `outlade console` on the server.",
        )
    session = replace(_session(row), expires_at=service.clock() + row.link["session_seconds"])
    return _open(service, session, "link"), row.link["job"]


def _open(service: Service, session: Session, by: str) -> str:
    with changing(service, _chain(session)) as change:
        change.audit("signed_in", None, session.key_id, session.actor, role=session.role, by=by)
        return _insert(change, session, None)


def _issue(service: Service, session: Session, origin: str, lasts: float, job: str | None) -> str:
    with changing(service, _chain(session)) as change:
        limits = session.scope and session.scope.model_dump(mode="json")
        change.audit("console_link_made", job, session.key_id, session.actor, scope=limits)
        token = _insert(change, session, {"session_seconds": lasts, "job": job})
    # In the fragment, which reaches no proxy's log and which a mail scanner's GET does not use up.
    return f"{(service.settings.public_url or origin).rstrip('/')}{ENTRANCE}#{token}"


def _insert(change: Change, session: Session, link: dict[str, Any] | None) -> str:
    token = secrets.token_urlsafe(32)
    own = sessions.c.tenant_id == (session.tenant.id if session.tenant else None)
    change.execute(sessions.delete().where(own, sessions.c.expires_at <= change.now))
    row = {
        "sha256": key_digest(token),
        "role": session.role,
        "key_id": session.key_id,
        "tenant_id": session.tenant.id if session.tenant else None,
        "actor": session.actor,
        "scope": session.scope and session.scope.model_dump(mode="json"),
        "link": link,
        "expires_at": session.expires_at,
    }
    change.execute(sessions.insert(), row)
    return token


def _find(service: Service, token: str, kind: sa.ColumnElement[bool]) -> Row | None:
    current = sessions.c.expires_at > service.clock()
    with service.database.read() as connection:
        query = _FIND.where(sessions.c.sha256 == key_digest(token), kind, current)
        return connection.execute(query).first()


def _forget(service: Service, token: str) -> bool:
    with service.database.write() as connection:
        gone = sessions.delete().where(sessions.c.sha256 == key_digest(token))
        return bool(connection.execute(gone).rowcount)


def _session(row: Row) -> Session:
    tenant = Tenant(row.tenant_id, row.name, row.region, row.paused) if row.tenant_id else None
    scope = None if row.scope is None else Scope.model_validate(row.scope)
    return Session(row.role, row.key_id, row.expires_at, tenant, row.actor, scope)


def _chain(session: Session) -> str:
    return session.tenant.id if session.tenant else INSTALLATION
