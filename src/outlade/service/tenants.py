"""Tenants: made at their first use, paused and limited by the operator."""

import re
from collections.abc import Sequence

import sqlalchemy as sa

from outlade.errors import InputError
from outlade.service.identifiers import new_id
from outlade.service.ledger import INSTALLATION, changing, within
from outlade.service.refusals import ConflictError, not_found
from outlade.service.runtime import Service
from outlade.service.schema import Row, tenants

_NAME = re.compile(r"(?!\s)[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,200}(?<!\s)")


def check_name(name: str, noun: str) -> str:
    """The rule for a tenant's or an actor's name."""
    if not _NAME.fullmatch(name):
        raise InputError(
            "bad_name",
            f"The {noun}'s name is empty or too long, or holds a control character.",
            "Use 1 to 200 characters of UTF-8, with no space at either end.",
        )
    return name


def find_tenant(service: Service, name: str) -> Row | None:
    query = sa.select(tenants).where(tenants.c.name == check_name(name, "tenant"))
    with service.database.read() as connection:
        return connection.execute(query).first()


def get_tenant(service: Service, name: str) -> Row:
    if (tenant := find_tenant(service, name)) is None:
        raise not_found("tenant")
    return tenant


def list_tenants(service: Service) -> list[Row]:
    query = sa.select(tenants).where(tenants.c.name.is_not(None)).order_by(tenants.c.name)
    with service.database.read() as connection:
        return list(connection.execute(query))


def ensure_tenant(
    service: Service,
    name: str,
    key_id: str,
    region: str | None = None,
    fallbacks: Sequence[str] = (),
) -> Row:
    """The tenant of this name, made now if there is none. Its id has never been used before."""
    if (tenant := find_tenant(service, name)) is None:
        remedy = "Create the tenant first: `outlade tenants create --region`, or POST /v1/tenants."
        home = service.chosen_region(region, remedy)
        _insert(service, new_id(), name, key_id, home, checked_fallbacks(service, home, fallbacks))
        tenant = get_tenant(service, name)
    allowed = {tenant.home_region, *tenant.fallback_regions}
    if region not in (None, tenant.home_region) or not allowed.issuperset(fallbacks):
        raise ConflictError(
            "tenant_exists",
            f"The tenant exists, with its home in {tenant.home_region} and a policy of its own.",
            "A home never changes. For the other regions use `outlade tenants policy`.",
        )
    return tenant


def checked_fallbacks(service: Service, home: str, names: Sequence[str]) -> list[str]:
    return sorted({service.region(name).name for name in names} - {home})


def ensure_installation(service: Service) -> None:
    """Start the audit chain of the events that belong to no tenant."""
    with service.database.read() as connection:
        if connection.scalar(sa.select(tenants.c.id).where(tenants.c.id == INSTALLATION)):
            return
    _insert(service, INSTALLATION, None, None, service.region_names[0], [])


def change_tenant(service: Service, name: str, key_id: str, **settings: bool | int | None) -> Row:
    """Set `paused`, `running_limit` or `backlog_limit`. A limit of None is the service's own."""
    running = settings.get("running_limit")
    if running and running > service.settings.tenant_running:
        raise InputError(
            "limit_too_high",
            f"No tenant may run more than {service.settings.tenant_running} jobs at once.",
            "Give a lower number, or raise tenant_running under [service].",
        )
    with changing(service, get_tenant(service, name).id) as change:
        change.update_tenant(**settings)
        change.audit("tenant_changed", None, key_id, None, **settings)
    return get_tenant(service, name)


def _insert(
    service: Service,
    tenant_id: str,
    name: str | None,
    key_id: str | None,
    region: str,
    fallbacks: list[str],
) -> None:
    insert = service.database.insert(tenants).on_conflict_do_nothing().returning(tenants.c.id)
    row = {"id": tenant_id, "name": name, "state": "live", "region": region}
    policy = {"home_region": region, "fallback_regions": fallbacks}
    with service.database.write() as connection:
        if connection.scalar(insert, {**row, **policy, "created_at": service.clock()}):
            with within(service, connection, tenant_id) as change:
                change.audit("tenant_created", None, key_id, None, name=name, **policy)
