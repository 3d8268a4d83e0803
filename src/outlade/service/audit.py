"""Reading the audit trail, and verifying its chains."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from pydantic import BaseModel

from outlade.errors import CheckError
from outlade.evidence.canonical import JsonObject
from outlade.evidence.envelope import Envelope, sign_envelope
from outlade.evidence.keys import PublicKey
from outlade.service import ledger, scopes, withholding
from outlade.service.callers import Caller
from outlade.service.identifiers import time_text
from outlade.service.paging import PAGE_SIZE, Page, cut
from outlade.service.runtime import Service
from outlade.service.schema import Row, audit_events, tenants

_BATCH = 2000


class AuditEvent(BaseModel):
    sequence: int
    at: str
    type: str
    subject: str | None
    key_id: str | None
    actor: str | None
    details: JsonObject | None
    hash: str


@dataclass(frozen=True)
class ChainReport:
    tenant_id: str
    tenant: str | None
    events: int
    problem: str | None


def list_events(
    service: Service,
    caller: Caller,
    *,
    subject: str | None = None,
    cursor: int | None = None,
    limit: int = PAGE_SIZE,
    newest_first: bool = False,
) -> Page[AuditEvent]:
    """An operator who names no tenant reads the installation's own chain."""
    if caller.scope:
        raise scopes.outside_scope("reading the audit trail")
    sequence = audit_events.c.sequence
    query = sa.select(audit_events).where(caller.reaches(audit_events))
    if subject is not None:
        query = query.where(audit_events.c.subject == subject)
    elif caller.tenant is None:
        query = query.where(audit_events.c.tenant_id == ledger.INSTALLATION)
    if cursor is not None:
        query = query.where(sequence < cursor if newest_first else sequence > cursor)
    query = query.order_by(sequence.desc() if newest_first else sequence).limit(limit + 1)
    with service.database.read() as connection:
        rows, following = cut(connection.execute(query).all(), limit, "sequence")
    return Page(items=[_describe(row, caller) for row in rows], next=following)


def _describe(row: Row, caller: Caller) -> AuditEvent:
    details = row.details and json.loads(row.details)
    if details and not caller.sees_data and row.tenant_id != ledger.INSTALLATION:
        details = withholding.of_event(row.type, details)
    return AuditEvent(
        **{name: getattr(row, name) for name in ("sequence", "type", "subject", "key_id", "actor")},
        at=time_text(row.milliseconds / 1000),
        details=details,
        hash=row.hash,
    )


def signed_heads(service: Service) -> list[bytes]:
    """A DSSE envelope for each sound chain. Kept elsewhere, they show a later roll-back."""
    return [
        sign_envelope(head.payload, service.signing.key, ledger.HEAD_TYPE)
        for head in map(ledger.stored_head, _tenants(service))
        if head.signer(service.public_keys)
    ]


def verify_chains(
    service: Service,
    keys: Sequence[PublicKey],
    tenant_id: str | None = None,
    earlier_heads: Sequence[bytes] = (),
) -> list[ChainReport]:
    anchors: dict[str, dict[int, str]] = {}
    for head in (_read_head(envelope, keys) for envelope in earlier_heads):
        anchors.setdefault(head["tenant_id"], {})[head["sequence"]] = head["hash"]
    # Read before the tenants, so that one made meanwhile is not taken for lost.
    expected = _chain_ids(service) | set(anchors) | {ledger.INSTALLATION}
    known = {tenant.id: tenant for tenant in _tenants(service)}
    reports = []
    for chain in [tenant_id] if tenant_id else sorted(expected | set(known)):
        if tenant := known.get(chain):
            problem = _find_problem(service, tenant, keys, anchors.get(chain, {}))
            reports.append(ChainReport(chain, tenant.name, tenant.audit_sequence, problem))
        else:
            reports.append(ChainReport(chain, None, 0, "The chain's head was removed."))
    return reports


def _find_problem(
    service: Service, tenant: Row, keys: Sequence[PublicKey], anchors: dict[int, str]
) -> str | None:
    previous, expected = "", 0
    closed = tenant.state != "live" and _was_closed(service, tenant)
    for expected, event in enumerate(_events(service, tenant), start=1):
        if event.sequence != expected:
            return f"Event {expected} was removed."
        if ledger.event_hash(previous, event._mapping) != event.hash:
            return f"Event {expected} was edited or moved."
        if not _details_hold(event, may_be_erased=closed):
            return f"The details of event {expected} were edited or removed."
        if anchors.get(expected, event.hash) != event.hash:
            return f"Event {expected} differs from the head that was saved earlier."
        if event.type == "head_rejected" and not _was_signed(service, event, keys):
            return f"Before event {expected}, the head was not signed by a trusted key."
        previous = event.hash
    if expected < max([tenant.audit_sequence, *anchors]):
        return f"The events after {expected} were removed."
    if previous != tenant.audit_hash or not ledger.stored_head(tenant).signer(keys):
        return "The head does not match the events, or is not signed by a trusted key."
    if _has_events_past_head(service, tenant.id):
        return "Events were added after the signed head."
    return None


def _was_closed(service: Service, tenant: Row) -> bool:
    """Only an erasure that the chain itself records may have taken details away."""
    query = sa.select(audit_events.c.sequence).where(
        audit_events.c.tenant_id == tenant.id,
        audit_events.c.type == "tenant_closed",
        audit_events.c.sequence <= tenant.audit_sequence,
    )
    with service.database.read() as connection:
        return connection.scalar(query) is not None


def _details_hold(event: Row, may_be_erased: bool) -> bool:
    if (event.salt, event.actor, event.details) == (None, None, None):
        return may_be_erased
    digest = ledger.details_digest(event.salt, event.actor, event.details)
    return bool(digest == event.details_digest)


def _was_signed(service: Service, event: Row, keys: Sequence[PublicKey]) -> bool:
    """Whether a head that the service did not know the key for is signed by one of these."""
    if event.details is None:
        return False
    found = json.loads(event.details)
    query = sa.select(audit_events.c.hash).where(
        audit_events.c.tenant_id == event.tenant_id, audit_events.c.sequence == found["sequence"]
    )
    with service.database.read() as connection:
        chain_hash = connection.scalar(query) or ""
    payload = ledger.head_payload(event.tenant_id, found["sequence"], chain_hash)
    head = Envelope(ledger.HEAD_TYPE, payload, (bytes.fromhex(found["signature"]),))
    return head.signer(keys) is not None


def _events(service: Service, tenant: Row) -> Iterator[Row]:
    """Up to the head as it was read: the service may be appending meanwhile."""
    sequence, after = audit_events.c.sequence, -(2**63)
    own = sa.select(audit_events).where(
        audit_events.c.tenant_id == tenant.id, sequence <= tenant.audit_sequence
    )
    while True:
        with service.database.read() as connection:
            query = own.where(sequence > after).order_by(sequence).limit(_BATCH)
            events = connection.execute(query).all()
        if not events:
            return
        yield from events
        after = events[-1].sequence


def _has_events_past_head(service: Service, tenant_id: str) -> bool:
    past = sa.exists().where(
        tenants.c.id == tenant_id,
        audit_events.c.tenant_id == tenant_id,
        audit_events.c.sequence > tenants.c.audit_sequence,
    )
    with service.database.read() as connection:
        return bool(connection.scalar(sa.select(past)))


def _tenants(service: Service) -> Sequence[Row]:
    with service.database.read() as connection:
        return connection.execute(sa.select(tenants)).all()


def _chain_ids(service: Service) -> set[str]:
    with service.database.read() as connection:
        return set(connection.scalars(sa.select(audit_events.c.tenant_id).distinct()))


def _read_head(data: bytes, keys: Sequence[PublicKey]) -> JsonObject:
    envelope = Envelope.parse(data, "A saved head")
    if envelope.payload_type != ledger.HEAD_TYPE or not envelope.signer(keys):
        raise CheckError(
            "bad_audit_head",
            "A saved head is not an audit head signed by a trusted key.",
            "Use the output of `outlade audit head`, and name an earlier key with --key.",
        )
    head: JsonObject = json.loads(envelope.payload)
    return head
