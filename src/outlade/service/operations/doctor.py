"""`outlade doctor`: tries each thing that a job depends on, the way a job would."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import partial
from typing import Literal

import sqlalchemy as sa

from outlade.errors import OutladeError, file_errors
from outlade.service.callers import COMMAND_LINE
from outlade.service.downloads import damaged_file
from outlade.service.identifiers import new_id
from outlade.service.ledger import INSTALLATION
from outlade.service.operations.agreement import disagreements, latest_results
from outlade.service.operations.status import Status, read_status
from outlade.service.refusals import not_found
from outlade.service.runtime import Region, Service
from outlade.service.schema import api_keys, outbox
from outlade.service.scratch import scratch_folder
from outlade.service.signing_keys import check_key
from outlade.service.store_addresses import agree_on_stores

_CERTIFICATE_WARNING_DAYS = 21
_PROBE = b"outlade doctor"


@dataclass(frozen=True)
class Check:
    name: str
    result: Literal["ok", "warning", "failed"]
    message: str
    remedy: str | None = None


def examine(service: Service, sample: int) -> Iterator[Check]:
    yield from _tried("config", partial(_config, service))
    for region in map(service.region, service.region_names):
        where = f" in {region.name}" if len(service.region_names) > 1 else ""
        for dataset in region.config.datasets:
            yield from _tried(f"dataset {dataset}{where}", partial(_dataset, region, dataset))
        yield from _tried(f"store{where}", partial(_store, service, region))
    yield from _tried("signing key", partial(_signing_key, service))
    yield from _pdf_signing(service)
    yield _api_keys(service)
    status = read_status(service, COMMAND_LINE)
    yield from _processes(status)
    yield _alerting(service, status)
    yield from examine_jobs(service, latest_results(service, sample))


def examine_jobs(
    service: Service, job_ids: Sequence[str], *, named: bool = False
) -> Iterator[Check]:
    agreed = 0
    for job_id in job_ids:
        try:
            found = disagreements(service, job_id)
        except OutladeError as error:
            message = f"It could not be checked. {error.message} ({error.code})"
            yield Check(f"job {job_id}", "failed", message, error.remedy)
            continue
        if found is None:
            if named:
                raise not_found("job")
        elif found:
            remedy = (
                "Treat its result as unproven, run `outlade audit verify`, and ask for it anew."
            )
            yield Check(f"job {job_id}", "failed", " ".join(found), remedy)
        else:
            agreed += 1
    if agreed:
        message = f"Audit record, manifest, stored bytes and timings agree for {agreed}."
        yield Check("jobs", "ok", message)
    elif not job_ids:
        yield Check("jobs", "ok", "None has a result yet, so there was nothing to compare.")


def _tried(name: str, attempt: Callable[[], str]) -> Iterator[Check]:
    try:
        yield Check(name, "ok", attempt())
    except OutladeError as error:
        yield Check(name, "failed", f"{error.message} ({error.code})", error.remedy)


def _config(service: Service) -> str:
    config = service.config
    agree_on_stores(service)
    if config.templates:
        from outlade.service.kinds.batch import check_templates

        check_templates(config)
    parts = ("sources", "datasets", "templates", "webhooks")
    return "Valid; " + ", ".join(f"{part}: {len(getattr(config, part))}" for part in parts) + "."


def _dataset(region: Region, name: str) -> str:
    columns = region.catalog.describe(name).snapshot.columns
    return f"Its source runs its query; columns: {len(columns)}."


def _store(service: Service, region: Region) -> str:
    store, prefix = region.store, f"doctor-{new_id()}"
    store.probe()
    try:
        with scratch_folder(service, INSTALLATION) as scratch, file_errors():
            (scratch / "probe").mkdir()
            (scratch / "probe" / "file").write_bytes(_PROBE)
            store.put(prefix, scratch / "probe")
        if b"".join(store.read(f"{prefix}/file", 0, len(_PROBE))) != _PROBE:
            raise damaged_file()
    finally:
        store.delete(prefix)
    return "It took a file, gave it back and deleted it."


def _signing_key(service: Service) -> str:
    check_key(service)
    return f"The installation's own: {service.signing.key.public.fingerprint}."


def _pdf_signing(service: Service) -> Iterator[Check]:
    if (signer := service.signing.pdf) is None:
        return

    def sign() -> str:
        signer.sign([hashlib.sha256(_PROBE).digest()])
        return "A trial signature was made" + (" and stamped." if signer.authority else ".")

    (check,) = _tried("PDF signing", sign)
    if check.result == "ok" and signer.certificate:
        last = signer.certificate.leaf.not_valid_after_utc
        if (last - datetime.now(UTC)).days < _CERTIFICATE_WARNING_DAYS:
            message = f"The certificate expires on {last:%Y-%m-%d}."
            check = Check(check.name, "warning", message, "Renew it, and name it in [signing].")
    yield check


def _api_keys(service: Service) -> Check:
    query = sa.select(sa.func.count()).where(api_keys.c.revoked_at.is_(None))
    with service.database.read() as connection:
        count = connection.scalar(query)
    if count:
        return Check("API keys", "ok", f"Valid keys: {count}.")
    return Check("API keys", "warning", "There is none.", "Run `outlade api-keys create`.")


def _processes(status: Status) -> Iterator[Check]:
    if status.watched:
        yield Check("server", "ok", "One is running, and works out alerts.")
    else:
        message = "None is running, so there are no alerts, deliveries or sweeps."
        yield Check("server", "warning", message, "Run `outlade serve`.")
    for region in status.regions:
        name = f"workers in {region.name}" if len(status.regions) > 1 else "workers"
        if region.workers:
            yield Check(name, "ok", f"Alive: {region.workers}; slots: {region.slots}.")
            continue
        left = region.waiting + region.busy
        message, remedy = f"None is alive; unfinished jobs: {left}.", "Run `outlade worker"
        yield Check(
            name, "failed" if left else "warning", message, f"{remedy} --region {region.name}`."
        )


def _alerting(service: Service, status: Status) -> Check:
    config, name = service.config, "alerts"
    hooks = [
        hook
        for hook, settings in config.webhooks.items()
        if any(fnmatchcase("alert.opened", pattern) for pattern in settings.events)
    ]
    recipients = [*hooks, *config.alerts.email]
    if config.alerts.shadow:
        return Check(name, "warning", "They run in shadow.", "Take `shadow` out of [alerts].")
    if not recipients:
        remedy = "Add a webhook for `alert.*` or [alerts] email, unless Prometheus pages you."
        return Check(name, "warning", "They reach no webhook and no email address.", remedy)
    latest = sa.select(outbox.c.error).where(outbox.c.job_id.is_(None), outbox.c.tries > 0)
    latest = latest.order_by(outbox.c.id.desc()).limit(1)
    with service.database.read() as connection:
        for recipient in recipients:
            if error := connection.scalar(latest.where(outbox.c.recipient == recipient)):
                message = f"The last one did not reach {recipient} ({error})."
                return Check(name, "failed", message, "Mend it, then run `outlade alerts test`.")
    return Check(name, "ok", f"They go to {', '.join(recipients)}; open now: {len(status.alerts)}.")
