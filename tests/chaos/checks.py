"""What must hold once the faults are over. Each check yields the problems that it finds."""

import io
import json
import subprocess
import zipfile
from collections import Counter, defaultdict
from decimal import Decimal

import pypdf

import outlade
from outlade.service import schema
from outlade.service.audit import verify_chains
from outlade.service.sweep import sweep
from tests.support.service import csv_rows
from tests.support.tools import run_tool

_ENDINGS = {"answered": "succeeded", "stored": "succeeded"}
_ENDINGS |= {"failed": "failed", "cancelled": "cancelled"}
_HOUR = 3600


def jobs_ended_once(cluster, orders):
    sql = cluster.site.sql
    with cluster.site.service.database.read() as connection:
        jobs = {job.id: job for job in connection.execute(schema.jobs.select())}
    endings, announced = defaultdict(list), defaultdict(set)
    for event in sql("select subject, type from audit_events"):
        if event.type in _ENDINGS:
            endings[event.subject].append(_ENDINGS[event.type])
    for _, headers, body in cluster.webhooks:
        data = json.loads(body)["data"]
        event_id = next(value for name, value in headers.items() if name.lower() == "webhook-id")
        announced[data["id"]].add((event_id, data["state"]))
    for order in orders:
        if (job := jobs.pop(order.job_id, None)) is None:
            yield f"The acknowledged {order.kind} {order.job_id} is gone."
            continue
        if job.state != "succeeded" and not (order.cancel and job.state == "cancelled"):
            yield f"The {order.kind} {job.id} is {job.state}: {job.error}"
        if endings[job.id] != [job.state]:
            yield f"The audit trail ends {job.id} as {endings[job.id]}, not once as {job.state}."
        if job.workload != "inline" and [s for _, s in announced[job.id]] != [job.state]:
            yield f"{job.id} is {job.state}, but was announced as {announced[job.id]}."
        if job.kind == "batch" and job.summary:
            yield from _counts_reconcile(job, order)
    for job in jobs.values():
        yield f"The {job.kind} {job.id} was never acknowledged: a repeat made a second job."


def _counts_reconcile(job, order):
    counts = Counter(job.summary["counts"])
    ended = counts["completed"] + counts["failed"] + counts["cancelled"]
    if not counts["accepted"] == ended == len(order.expected):
        yield f"The batch {job.id} of {len(order.expected)} rows counts {counts}."


def packages_hold(cluster, application, orders):
    published = {
        job.id for job in cluster.site.sql("select id from jobs where state = 'succeeded'")
    }
    path = cluster.site.folder / "package.zip"
    for order in orders:
        answer = application.call("GET", f"/v1/jobs/{order.job_id}/package", order.tenant)
        if (answer.status_code == 200) != (order.job_id in published):
            yield f"The package of {order.job_id} answers {answer.status_code}."
        if answer.status_code != 200:
            continue
        path.write_bytes(answer.content)
        verdict = outlade.verify(path, keys=cluster.public_key, deep="formats" in order.body)
        if not verdict.ok or verdict.predicate["id"] != order.job_id:
            yield f"The package of {order.job_id} does not verify: {verdict}"
        with zipfile.ZipFile(path) as package:
            if not _has_what_was_asked(order, package):
                yield f"The {order.kind} {order.job_id} has the wrong contents."


def _has_what_was_asked(order, package):
    def pages(name):
        return pypdf.PdfReader(io.BytesIO(package.read(name))).pages

    pdfs = sorted(name for name in package.namelist() if name.endswith(".pdf"))
    if order.kind in ("merge", "split"):
        return [[page.mediabox.width for page in pages(name)] for name in pdfs] == order.expected
    if order.kind == "batch":
        found = {name: "".join(pages(name)[0].extract_text().split()) for name in pdfs}
        return found == {f"{i}.pdf": f"Contract{i}of{s}for{a}" for i, s, a in order.expected}
    data = package.read("contracts.csv")
    rows = [(int(row[0]), row[1], Decimal(row[3])) for row in csv_rows(data)[1:]]
    return rows == order.expected and order.answer in (None, data)


def audit_holds(cluster):
    service = cluster.site.service
    for chain in verify_chains(service, service.public_keys):
        if chain.problem:
            yield f"The audit chain of {chain.tenant_id}: {chain.problem}"


def nothing_is_erased_in_part(cluster, tenants):
    site = cluster.site
    database = site.service.settings.database
    dump = run_tool("pg_dump", database.get_secret_value()) if database else ""
    keys = [*site.stored(), *cluster.open_uploads()]
    for tenant in tenants:
        # In another process, since closing a file would drop this one's locks on SQLite.
        search = ["grep", "-rlF", tenant.name, site.folder]
        places = subprocess.run(search, capture_output=True, text=True).stdout.splitlines()
        places += [key for key in keys if key.startswith(tenant.erased_id)]
        places += ["the job database"] * (tenant.name in dump)
        for place in places:
            yield f"Bytes of the erased tenant {tenant.name} are in {place}."


def no_orphans(cluster):
    """Hours later, when the uploads of killed servers have been given up too."""
    site = cluster.site
    site.offset = 7 * _HOUR
    sweep(site.service)
    owned = {row.prefix for row in site.sql("select prefix from artifacts where state = 'stored'")}
    found = {"/".join(key.split("/")[:2]) for key in site.stored()}
    yield from (f"{prefix} is an orphan." for prefix in found - owned)
    yield from (f"{prefix} is missing from the store." for prefix in owned - found)
    for key in cluster.open_uploads():
        yield f"The upload of {key} is still open."


def temporary_files(cluster):
    for machine in cluster.machines:
        for path in (*machine.home.glob("service/scratch/*/*"), *machine.home.glob("tmp/*")):
            yield f"The temporary {path} remains."


def logs_are_clean(cluster):
    for machine in cluster.machines:
        for process in machine.started:
            for line in process.log.splitlines():
                if "internal_error" in line:
                    yield f"A log says: {line}"
        for process in (machine.server, machine.worker):
            if process.popen.poll() is not None:
                yield f"A process ended by itself:\n{process.log[-2000:]}"
    if faults := cluster.count("attempts where error_class = 'internal'"):
        yield f"{faults} attempts met a fault in Outlade itself."
