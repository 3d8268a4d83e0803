"""A change to one tenant: a transaction that also appends to its audit chain.

Every change takes the tenant's row first. That orders its events, settles races between
admission, cancel, publishing, holds, the sweep and erasure, and leaves no room for a deadlock.
"""

import hashlib
import json
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from outlade.evidence.canonical import JsonObject
from outlade.evidence.envelope import Envelope, signed_bytes
from outlade.service.refusals import not_found
from outlade.service.schema import Row, audit_events, tenants

if TYPE_CHECKING:
    from outlade.service.runtime import Service

INSTALLATION = "installation"
"""In place of a tenant's id, for the events that belong to none."""
HEAD_TYPE = "application/vnd.outlade.audit-head.v1+json"

_LOCK = sa.select(tenants).where(tenants.c.id == sa.bindparam("tenant")).with_for_update()
_MOVE_HEAD = tenants.update().where(tenants.c.id == sa.bindparam("tenant"))
_APPEND = audit_events.insert()


class Change:
    def __init__(self, service: Service, connection: sa.Connection, tenant: Row) -> None:
        self.service = service
        self.connection = connection
        self.tenant = tenant
        self.now = service.clock()
        self.after_commit: list[Callable[[], None]] = []
        self._events: list[JsonObject] = []
        self._sequence: int = tenant.audit_sequence
        self._hash: str = tenant.audit_hash or ""

    def execute(self, statement: sa.Executable, parameters: Any = None) -> sa.CursorResult[Any]:
        return self.connection.execute(statement, parameters)

    def update_tenant(self, **values: object) -> None:
        """`self.tenant` stays as it was when the change began."""
        self.execute(tenants.update().where(tenants.c.id == self.tenant.id).values(values))

    def audit(
        self,
        event_type: str,
        subject: str | None,
        key_id: str | None,
        actor: str | None,
        /,
        **details: object,
    ) -> None:
        self._sequence += 1
        text, salt = json.dumps(details, separators=(",", ":")), secrets.token_hex(16)
        event = {
            "tenant_id": self.tenant.id,
            "sequence": self._sequence,
            "milliseconds": int(self.now * 1000),
            "type": event_type,
            "subject": subject,
            "key_id": key_id,
            "actor": actor,
            "details": text,
            "salt": salt,
            "details_digest": details_digest(salt, actor, text),
        }
        event["hash"] = self._hash = event_hash(self._hash, event)
        self._events.append(event)

    def _append(self) -> None:
        if not self._events:
            return
        self._note_unsigned_head()
        payload = head_payload(self.tenant.id, self._sequence, self._hash)
        signature = self.service.signing.key.sign(signed_bytes(HEAD_TYPE, payload))
        self.execute(_APPEND, self._events)
        head = {"audit_sequence": self._sequence, "audit_hash": self._hash}
        self.execute(_MOVE_HEAD, {"tenant": self.tenant.id, "audit_signature": signature, **head})
        self.service.signed_heads[self.tenant.id] = payload

    def _note_unsigned_head(self) -> None:
        """Signing on top of a forged head would vouch for it, so the chain says what it found."""
        tenant = self.tenant
        if not tenant.audit_sequence and self._events[0]["type"] == "tenant_created":
            return
        head = stored_head(tenant)
        if self.service.signed_heads.get(tenant.id) == head.payload:
            return
        if not head.signer(self.service.public_keys) and not head.signer(
            self.service.reload_keys()
        ):
            found = {"sequence": tenant.audit_sequence, "signature": head.signatures[0].hex()}
            self.audit("head_rejected", None, None, None, **found)


@contextmanager
def changing(
    service: Service, tenant_id: str, *, live: bool = True, durable: bool = True
) -> Iterator[Change]:
    """With `live`, a tenant that is being erased is refused as if it had never been.

    Only a change that has no audit event, and that a power cut may undo, need not be `durable`.
    """
    with (
        service.database.write(durable=durable) as connection,
        within(service, connection, tenant_id) as change,
    ):
        if live and change.tenant.state != "live":
            raise not_found("tenant")
        yield change
    for action in change.after_commit:
        action()


@contextmanager
def within(service: Service, connection: sa.Connection, tenant_id: str) -> Iterator[Change]:
    """A change inside a transaction that is already open."""
    tenant = connection.execute(_LOCK, {"tenant": tenant_id}).first()
    if tenant is None:
        raise not_found("tenant")
    change = Change(service, connection, tenant)
    yield change
    change._append()


def details_digest(salt: str, actor: str | None, details: str) -> str:
    return _digest([salt, actor, details])


def event_hash(previous: str, event: Any) -> str:
    fields = (
        "tenant_id",
        "sequence",
        "milliseconds",
        "type",
        "subject",
        "key_id",
        "details_digest",
    )
    return _digest([previous, *(event[field] for field in fields)])


def head_payload(tenant_id: str, sequence: int, chain_hash: str) -> bytes:
    head = {"hash": chain_hash, "sequence": sequence, "tenant_id": tenant_id}
    return json.dumps(head, separators=(",", ":")).encode()


def stored_head(tenant: Row) -> Envelope:
    payload = head_payload(tenant.id, tenant.audit_sequence, tenant.audit_hash or "")
    return Envelope(HEAD_TYPE, payload, (tenant.audit_signature or b"",))


def _digest(values: list[object]) -> str:
    return hashlib.sha256(json.dumps(values, separators=(",", ":")).encode()).hexdigest()
