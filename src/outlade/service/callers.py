"""Who is calling, and what they may reach. Every service function takes a Caller."""

import hashlib
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import sqlalchemy as sa

from outlade.service.refusals import (
    ConflictError,
    ForbiddenError,
    MalformedError,
    UnauthenticatedError,
    not_found,
)
from outlade.service.regions import allowed_regions, require_allowed
from outlade.service.runtime import Service
from outlade.service.schema import api_keys, tenants
from outlade.service.tenants import check_name, ensure_tenant, get_tenant

if TYPE_CHECKING:
    from outlade.service.scopes import Scope

Role = Literal["application", "tenant", "operator", "link"]

_OWN_OR_NAMED = sa.or_(
    tenants.c.id == api_keys.c.tenant_id,
    sa.and_(api_keys.c.tenant_id.is_(None), tenants.c.name == sa.bindparam("name")),
)
_FIND = (
    sa.select(
        api_keys.c.id.label("key_id"),
        api_keys.c.role,
        *tenants.c["id", "name", "state", "region", "paused"],
    )
    .select_from(api_keys.outerjoin(tenants, _OWN_OR_NAMED))
    .where(api_keys.c.sha256 == sa.bindparam("sha256"), api_keys.c.revoked_at.is_(None))
)


@dataclass(frozen=True)
class Tenant:
    id: str
    """Empty for a name that has not been used yet, which therefore owns nothing."""
    name: str
    region: str
    paused: bool = False
    region_asked: bool = False
    """The call named the region. Otherwise its job follows the tenant through a failover."""


@dataclass(frozen=True)
class Caller:
    role: Role
    key_id: str
    """The key that vouches for the call."""
    tenant: Tenant | None = None
    actor: str | None = None
    scope: Scope | None = None
    """The limits of the application's link that the caller came with."""

    @property
    def sees_data(self) -> bool:
        """Parameters and file names are data too. The command line could read them off the disk."""
        return self.role != "operator" or self.key_id == COMMAND_LINE.key_id

    def own_tenant(self) -> Tenant:
        """The tenant whose data this call works on. An operator key reaches no such data."""
        if self.role == "operator":
            raise ForbiddenError(
                "wrong_key_role",
                "An operator key cannot request or read a tenant's data.",
                "Use an application key or a tenant key.",
            )
        if self.tenant is None:
            raise MalformedError(
                "tenant_required",
                "An application key must say which tenant it calls for.",
                "Send the header Outlade-Tenant.",
            )
        return self.tenant

    def require_operator(self) -> None:
        if self.role != "operator":
            raise ForbiddenError(
                "wrong_key_role",
                "Only an operator key may do this.",
                "Make one with `outlade api-keys create --operator`.",
            )

    def reaches(self, table: sa.Table) -> sa.ColumnElement[bool]:
        """The rows of a table with `tenant_id` and `actor` that this caller may see."""
        tenant = self.tenant if self.role == "operator" else self.own_tenant()
        return sa.and_(
            table.c.tenant_id == tenant.id if tenant else sa.true(),
            table.c.actor == self.actor if self.actor else sa.true(),
        )


COMMAND_LINE = Caller("operator", "command-line")


def key_digest(key: str) -> str:
    # A key is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def authenticate(
    service: Service, key: str | None, tenant: str | None, actor: str | None, *, create: bool
) -> Caller:
    """With `create`, a tenant that an application key names for the first time is made."""
    found = None
    if key:
        wanted = {"sha256": key_digest(key), "name": tenant and check_name(tenant, "tenant")}
        with service.database.read() as connection:
            found = connection.execute(_FIND, wanted).first()
    if found is None:
        raise UnauthenticatedError(
            "bad_key",
            "The API key is missing, unknown or revoked.",
            "Send `Authorization: Bearer KEY`, with a key from `outlade api-keys create`.",
        )
    # An empty header is refused, not ignored: ignoring it would widen the call's reach.
    tenant = None if tenant is None else check_name(tenant, "tenant")
    actor = None if actor is None else check_name(actor, "actor")
    if found.role == "tenant" and tenant not in (None, found.name):
        raise not_found("tenant")
    if found.id is not None:
        if found.state != "live" and found.role != "operator":
            raise ConflictError(
                "tenant_closed",
                "The tenant is being erased.",
                "Wait until that has finished; the name is then free again.",
            )
        known = Tenant(found.id, found.name, found.region, found.paused)
        return Caller(found.role, found.key_id, known, actor)
    if tenant is None:
        return Caller(found.role, found.key_id, None, actor)
    if create and found.role == "application":
        made = ensure_tenant(service, tenant, found.key_id)
        return Caller(found.role, found.key_id, Tenant(made.id, tenant, made.region), actor)
    return Caller(found.role, found.key_id, Tenant("", tenant, service.region_names[0]), actor)


def in_region(service: Service, caller: Caller, region: str) -> Caller:
    """The same caller, asking for one of the regions that the tenant's policy allows."""
    tenant = caller.own_tenant()
    require_allowed(allowed_regions(get_tenant(service, tenant.name)), region)
    return replace(caller, tenant=replace(tenant, region=region, region_asked=True))


def command_line_for(service: Service, tenant: str | None) -> Caller:
    """The operator at the command line, looking at one tenant or at all."""
    if tenant is None:
        return COMMAND_LINE
    found = get_tenant(service, tenant)
    return replace(COMMAND_LINE, tenant=Tenant(found.id, found.name, found.region))
