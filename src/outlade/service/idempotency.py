"""Idempotency keys: the same request gets the same job or upload, another request is refused."""

import hashlib
import json
from dataclasses import dataclass, replace

import sqlalchemy as sa
from pydantic import BaseModel

from outlade.errors import InputError
from outlade.service.callers import Caller
from outlade.service.ledger import INSTALLATION, Change, changing
from outlade.service.runtime import Service
from outlade.service.schema import Row, idempotency_keys

MAX_KEY_LENGTH = 255


@dataclass(frozen=True)
class Idempotency:
    key_sha256: str
    request_sha256: str

    def earlier(self, connection: sa.Connection, tenant_id: str) -> Row | None:
        """The record of this key's first use, with the id of what it made in `subject`."""
        query = sa.select(idempotency_keys).where(
            idempotency_keys.c.tenant_id == tenant_id,
            idempotency_keys.c.key_sha256 == self.key_sha256,
        )
        used = connection.execute(query).first()
        if used and used.request_sha256 != self.request_sha256:
            raise InputError(
                "idempotency_key_reused",
                "This Idempotency-Key was used for a different request.",
                "Repeat the first request exactly, or send a new key.",
            )
        return used

    def claim(self, change: Change, subject: str | None) -> Row | None:
        """Record the key, or return its first use. The tenant's lock settles concurrent repeats."""
        if used := self.earlier(change.connection, change.tenant.id):
            return used
        row = {"tenant_id": change.tenant.id, "subject": subject, "created_at": change.now}
        change.execute(idempotency_keys.insert(), {**row, **vars(self)})
        return None


def idempotency_of(caller: Caller, key: str | None, *request: object) -> Idempotency | None:
    """`request` names the call and holds all that was asked, as JSON values."""
    if key is None:
        return None
    if not 1 <= len(key) <= MAX_KEY_LENGTH:
        raise InputError(
            "bad_idempotency_key",
            f"An Idempotency-Key has 1 to {MAX_KEY_LENGTH} characters.",
            "Send a random UUID, and the same one with each repeat.",
        )
    return Idempotency(_digest([caller.actor, key]), _digest(request))


def note_use(
    service: Service, caller: Caller, key: str | None, call: str, request: BaseModel
) -> None:
    """For a call that makes nothing: a repeat is answered anew, another request is refused."""
    if idempotency := idempotency_of(caller, key, call, request.model_dump(mode="json")):
        with changing(service, caller.own_tenant().id) as change:
            idempotency.claim(change, None)


def note_administration(
    service: Service, caller: Caller, key: str | None, call: str, request: BaseModel
) -> None:
    """The same for a call that sets a tenant up, which a repeat leaves as it is."""
    asked = (call, request.model_dump(mode="json"))
    if idempotency := idempotency_of(replace(caller, actor=caller.key_id), key, *asked):
        with changing(service, INSTALLATION) as change:
            idempotency.claim(change, None)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
