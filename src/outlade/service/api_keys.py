"""API keys. Only a key's hash is stored; its id names it in the audit trail."""

import secrets

import sqlalchemy as sa

from outlade.service.callers import Caller, Role, key_digest
from outlade.service.ledger import INSTALLATION, changing
from outlade.service.refusals import not_found
from outlade.service.runtime import Service
from outlade.service.schema import Row, api_keys, tenants
from outlade.service.tenants import ensure_tenant


def create_key(
    service: Service,
    caller: Caller,
    role: Role,
    tenant: str | None = None,
    label: str | None = None,
) -> str:
    """The key itself, which cannot be shown again: `outlade_ID_SECRET`."""
    caller.require_operator()
    tenant_id = None if tenant is None else ensure_tenant(service, tenant, caller.key_id).id
    key_id = secrets.token_hex(6)
    key = f"outlade_{key_id}_{secrets.token_hex(32)}"
    row = {"id": key_id, "sha256": key_digest(key), "role": role, "label": label}
    with changing(service, tenant_id or INSTALLATION) as change:
        change.execute(api_keys.insert(), {**row, "tenant_id": tenant_id, "created_at": change.now})
        change.audit("key_created", key_id, caller.key_id, None, role=role, label=label)
    return key


def list_keys(service: Service, caller: Caller) -> list[Row]:
    caller.require_operator()
    query = (
        sa.select(*api_keys.c["id", "role", "label", "created_at", "revoked_at"], tenants.c.name)
        .select_from(api_keys.outerjoin(tenants, tenants.c.id == api_keys.c.tenant_id))
        .order_by(api_keys.c.created_at)
    )
    with service.database.read() as connection:
        return list(connection.execute(query))


def revoke_key(service: Service, caller: Caller, key_or_id: str) -> str:
    """Stop a key, and the links that were made with it, at once. Returns its id."""
    caller.require_operator()
    named = sa.or_(api_keys.c.id == key_or_id, api_keys.c.sha256 == key_digest(key_or_id))
    with service.database.read() as connection:
        key = connection.execute(sa.select(api_keys).where(named)).first()
    if key is None:
        raise not_found("key")
    with changing(service, key.tenant_id or INSTALLATION) as change:
        revoke = api_keys.update().where(api_keys.c.id == key.id, api_keys.c.revoked_at.is_(None))
        if change.execute(revoke.values(revoked_at=change.now)).rowcount:
            change.audit("key_revoked", key.id, caller.key_id, None)
    return str(key.id)
