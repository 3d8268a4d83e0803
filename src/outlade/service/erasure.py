"""Erasing a tenant: close it, wait for its attempts, remove all that it has, sign a receipt.

Each step can be repeated, so the next call or sweep finishes an erasure that broke off.
"""

import time

import sqlalchemy as sa

from outlade.errors import PassingError, file_errors
from outlade.evidence.canonical import JsonObject
from outlade.evidence.envelope import sign_envelope
from outlade.evidence.statement import build_statement, describe_signer
from outlade.service import leases
from outlade.service.batches.chunks import running_chunks
from outlade.service.callers import Caller
from outlade.service.identifiers import time_text
from outlade.service.ledger import INSTALLATION, Change, changing, within
from outlade.service.refusals import ConflictError, not_found
from outlade.service.regions import regions_ever_allowed
from outlade.service.runtime import Service
from outlade.service.schema import api_keys, artifacts, audit_events, jobs, metadata, tenants
from outlade.service.stores.local import remove_tree
from outlade.service.tenants import get_tenant

RECEIPT_TYPE = "urn:outlade:erasure:v1"
_BATCH = 1000
_PAUSE_SECONDS = 0.05


def erase_tenant(service: Service, caller: Caller, name: str) -> bytes:
    """The receipt, a DSSE envelope. It is the last thing to hold the tenant's name."""
    caller.require_operator()
    tenant_id = get_tenant(service, name).id
    _close(service, tenant_id, caller.key_id)
    deadline = time.monotonic() + service.settings.erase_wait_seconds
    while _still_writing(service, tenant_id):
        if time.monotonic() > deadline:
            raise PassingError(
                "erasure_pending",
                f"The tenant (id {tenant_id}) is closed, but one of its jobs has not stopped yet.",
                "Repeat the call. If a sweep finishes first, use `outlade tenants receipt ID`.",
            )
        time.sleep(_PAUSE_SECONDS)
    _remove(service, tenant_id)
    return receipt(service, tenant_id, name)


def finish_erasures(service: Service) -> int:
    with service.database.read() as connection:
        closed = connection.scalars(
            sa.select(tenants.c.id).where(tenants.c.state == "erasing")
        ).all()
    ready = [tenant_id for tenant_id in closed if not _still_writing(service, tenant_id)]
    for tenant_id in ready:
        _remove(service, tenant_id)
    return len(ready)


def receipt(service: Service, tenant_id: str, name: str | None = None) -> bytes:
    query = sa.select(tenants).where(tenants.c.id == tenant_id, tenants.c.state == "erased")
    with service.database.read() as connection:
        tenant = connection.execute(query).first()
    if tenant is None:
        raise not_found("erased tenant")
    key = service.signing.key
    predicate = {**tenant.erasure, "tenant": name, "tenant_id": tenant.id}
    predicate |= {"audit_events": tenant.audit_sequence, "signer": describe_signer(key.public)}
    subject = [("audit-chain", tenant.audit_hash)]
    return sign_envelope(build_statement(RECEIPT_TYPE, subject, predicate), key)


def _close(service: Service, tenant_id: str, key_id: str) -> None:
    """From here on nothing of the tenant's can be read, requested or published."""
    with changing(service, tenant_id, live=False) as change:
        if change.tenant.state != "live":
            return
        own = jobs.c.tenant_id == tenant_id
        if held := change.execute(sa.select(jobs.c.id).where(own, jobs.c.held).limit(1)).scalar():
            raise ConflictError(
                "legal_hold",
                f"The tenant has jobs under a legal hold, such as {held}.",
                "Lift each hold first, if the law allows it.",
            )
        unfinished = jobs.update().where(own, jobs.c.finished_at.is_(None))
        change.execute(unfinished.values(state="cancelled", stage=None, finished_at=change.now))
        facts = {"closed_at": time_text(change.now), "key_id": key_id, "removed": _count(change)}
        change.update_tenant(state="erasing", erasure=facts)
        change.audit("tenant_closed", None, key_id, None)


def _count(change: Change) -> JsonObject:
    def count(table: sa.Table, *conditions: sa.ColumnElement[bool]) -> int:
        own = table.c.tenant_id == change.tenant.id
        return int(change.execute(sa.select(sa.func.count()).where(own, *conditions)).scalar_one())

    stored = artifacts.c.deleted_at.is_(None)
    kinds = {"results": ["result"], "snapshots": ["snapshot"], "uploads": ["upload", "spreadsheet"]}
    return {
        "jobs": count(jobs),
        "manifests": count(jobs, jobs.c.manifest_sha256.is_not(None)),
        "keys": count(api_keys),
        **{name: count(artifacts, stored, artifacts.c.kind.in_(kinds[name])) for name in kinds},
    }


def _still_writing(service: Service, tenant_id: str) -> bool:
    """A silent worker is not waited for. If it wakes, it is fenced and removes what it wrote."""
    writing = (*running_chunks(service), *leases.running_attempts(service))
    running = {each.worker_id for each in writing if each.tenant_id == tenant_id}
    return any(worker.id in running for worker in leases.live_workers(service))


def _remove(service: Service, tenant_id: str) -> None:
    with service.database.read() as connection:
        tenant = connection.execute(sa.select(tenants).where(tenants.c.id == tenant_id)).one()
    for region in map(service.region, regions_ever_allowed(tenant)):
        region.store.probe()
        region.store.delete(tenant_id)
    with file_errors():
        remove_tree(service.scratch / tenant_id)
    _delete_rows(service, tenant_id)
    service.database.scrub()
    with changing(service, tenant_id, live=False) as change:
        if change.tenant.state == "erased":
            return
        facts = {**change.tenant.erasure, "erased_at": time_text(change.now)}
        change.update_tenant(state="erased", name=None, erasure=facts)
        change.audit("erased", None, facts["key_id"], None, **facts["removed"])
        with within(service, change.connection, INSTALLATION) as installation:
            installation.audit("tenant_erased", tenant_id, facts["key_id"], None)
    # Again, for the name, which had to last until here so that the call could be repeated.
    service.database.scrub()


def _delete_rows(service: Service, tenant_id: str) -> None:
    """A batch at a time, so that other tenants' writes get their turn."""
    some_jobs = sa.select(jobs.c.id).where(jobs.c.tenant_id == tenant_id).limit(_BATCH)
    while _execute(service, jobs.delete().where(jobs.c.id.in_(some_jobs))):
        pass
    for table in reversed(metadata.sorted_tables):
        if "tenant_id" in table.c and table is not audit_events:
            _execute(service, table.delete().where(table.c.tenant_id == tenant_id))
    own, sequence = audit_events.c.tenant_id == tenant_id, audit_events.c.sequence
    emptied = audit_events.update().values(actor=None, details=None, salt=None)
    start = 1
    while _execute(service, emptied.where(own, sequence >= start, sequence < start + _BATCH)):
        start += _BATCH


def _execute(service: Service, statement: sa.Update | sa.Delete) -> int:
    with service.database.write() as connection:
        return connection.execute(statement).rowcount
