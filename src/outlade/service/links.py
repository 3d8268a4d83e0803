"""Short-lived download links, which need no key and are signed anew at each read of a job."""

import hmac
import json
from urllib.parse import quote

import sqlalchemy as sa

from outlade.service.callers import Caller, Tenant
from outlade.service.jobs import WITH_TENANT
from outlade.service.refusals import ForbiddenError, expired, not_found
from outlade.service.runtime import Service
from outlade.service.schema import Row, api_keys, jobs


def has_files(job: Row, now: float) -> bool:
    if job.manifest_sha256 is None or job.state == "expired":
        return False
    return bool(job.held or job.expires_at > now)


def make_link(service: Service, caller: Caller, job: Row, name: str | None) -> str:
    """The path and query of a link to one file, or without a name to the package."""
    until = service.clock() + service.settings.link_seconds
    claims = f"{int((until if job.held else min(until, job.expires_at)) * 1000)}.{caller.key_id}"
    path = "package" if name is None else f"files/{quote(name)}"
    return f"/v1/jobs/{job.id}/{path}?token={claims}.{_signature(service, job.id, name, claims)}"


def link_caller(service: Service, job_id: str, name: str | None, token: str) -> Caller:
    """Whoever holds this link, vouched for by the key that it was made with."""
    claims, _, signature = token.rpartition(".")
    expected = _signature(service, job_id, name, claims)
    if not hmac.compare_digest(expected.encode(), signature.encode(errors="replace")):
        raise _refused("bad_link", "The link is damaged, or is for another file.")
    until, _, key_id = claims.partition(".")
    valid_key = sa.select(api_keys.c.id).where(
        api_keys.c.id == key_id, api_keys.c.revoked_at.is_(None)
    )
    with service.database.read() as connection:
        job = connection.execute(WITH_TENANT.where(jobs.c.id == job_id)).first()
        key = connection.scalar(valid_key)
    if job is None:
        raise not_found("job")
    if not has_files(job, service.clock()):
        raise expired("result")
    if key is None or int(until) / 1000 < service.clock():
        raise _refused("link_expired", "The link has run out, or its key was revoked.")
    return Caller("link", key_id, Tenant(job.tenant_id, job.tenant, job.region), job.actor)


def _signature(service: Service, job_id: str, name: str | None, claims: str) -> str:
    message = json.dumps([job_id, name, claims]).encode()
    return hmac.new(service.secret("download links"), message, "sha256").hexdigest()


def _refused(code: str, message: str) -> ForbiddenError:
    return ForbiddenError(code, message, "Read the job again for a fresh link.")
