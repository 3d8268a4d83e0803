"""The service on PostgreSQL: a second worker, 1,000 tenants, and a million finished jobs."""

import json
import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import psutil

from bench.harness import Figure, faster, within
from bench.suites.service import Client
from outlade.service.callers import authenticate
from outlade.service.kinds import export
from outlade.service.requests import ExportRequest
from outlade.service.schema import artifacts, jobs
from outlade.service.sweep import sweep
from outlade.service.tenants import ensure_tenant
from tests.support.postgres import running_postgres
from tests.support.service import Installation, Process, Source
from tests.support.waiting import wait_for

REPORTS = 16
REPORT_ROWS = 10_000
TENANTS = 1000
FEW_JOBS = 10_000
MANY_JOBS = int(os.environ.get("BENCH_FINISHED_JOBS", "1000000"))
EXPIRING = 200
CALLS = 30
_ROWS = "select id, signer, state, amount, signed_at from contracts"
# Text that has to be shaped and wrapped, so that rendering takes nearly all of a job's time.
_WORDY = "select id, signer, repeat(signer || ' গুদাম مخزن ', 20) as note from contracts"
_SETTINGS = {
    "datasets": {
        "contracts": {"source": "app", "query": f"{_ROWS} limit 30", "shared": True},
        "report": {"source": "app", "query": _WORDY, "shared": True},
    }
}


def run(folder: Path) -> Iterator[Figure]:
    with ExitStack() as stack:
        source = Source(stack.enter_context(running_postgres()).create_database())
        source.add_tenant(REPORT_ROWS)
        postgres = stack.enter_context(running_postgres(durable=True))
        site = stack.enter_context(closing(Installation(folder, source)))
        settings = {"database": postgres.create_database(), "sweep_seconds": 86_400}
        site.configure(_SETTINGS, worker_slots=1, **settings)
        yield _second_worker(site)
        site.configure(_SETTINGS, **settings)
        yield from _many_tenants(site)
        yield from _many_finished_jobs(site)


def _second_worker(site: Installation) -> Figure:
    """Each worker has one core, as if it had a small machine of its own."""
    tenants = [f"reports-{number}" for number in range(4)] * (REPORTS // 4)
    workers, seconds = [], []
    for core in psutil.Process().cpu_affinity()[:2]:
        workers.append(site.worker())
        psutil.Process(workers[-1].popen.pid).cpu_affinity([core])
        workers[-1].logged("serves the region")
        # A worker's first job loads its renderer, which is not what is compared.
        while len(site.sql("select distinct worker_id from attempts")) < len(workers):
            _finish(site, _submit(site, tenants[: len(workers)], "report", "pdf"))
        seconds.append(_finish(site, _submit(site, tenants, "report", "pdf")))
    _stop(workers)
    work = f"{REPORTS} PDF reports of {REPORT_ROWS:,} wordy rows, two workers on a core each"
    return faster(work, seconds[1], "one worker", seconds[0], at_least=1.7)


def _many_tenants(site: Installation) -> Iterator[Figure]:
    """The jobs are queued first, so that every tenant's queue holds work at once."""
    tenants = [f"tenant-{number}" for number in range(TENANTS)]
    for name in tenants:
        ensure_tenant(site.service, name, "bench")
    start = time.perf_counter()
    job_ids = _submit(site, tenants, "contracts", "csv")
    yield _rate(f"Admitting a job for each of {TENANTS:,} tenants", time.perf_counter() - start)
    workers = [site.worker(), site.worker()]
    yield _rate("Running those 30-row exports on two workers", _finish(site, job_ids))
    _stop(workers)


def _many_finished_jobs(site: Installation) -> Iterator[Figure]:
    server = site.serve()
    busiest = Client(int(server.url.rpartition(":")[2]), site.key(), "tenant-0")
    everyone = site.api(server, key=site.key("operator"))
    calls: dict[str, Callable[[], Any]] = {
        "Listing 100 of a tenant's jobs": lambda: busiest.read("/v1/jobs"),
        "Listing its failed jobs": lambda: busiest.read("/v1/jobs?state=failed"),
        "Listing its merges": lambda: busiest.read("/v1/jobs?kind=merge"),
        "Listing its expired jobs": lambda: busiest.read("/v1/jobs?state=expired"),
        "Listing all tenants' failed jobs": lambda: everyone.read("/v1/jobs", state="failed"),
        "Admitting a job": busiest.submit,
    }
    times = []
    for start, stop in ((0, FEW_JOBS), (FEW_JOBS, MANY_JOBS)):
        _add_finished_jobs(site, start, stop)
        times.append({work: _median_seconds(call) for work, call in calls.items()})
        times[-1][f"A sweep that expires {EXPIRING} artifacts"] = _sweep_seconds(site)
    few, many = times
    for work in many:
        peer = f"with {FEW_JOBS:,}"
        yield within(f"{work}, {MANY_JOBS:,} finished", many[work], peer, few[work], at_most=2)


def _add_finished_jobs(site: Installation, start: int, stop: int) -> None:
    """Copies of a real job's row and its result's, a day old. One tenant has half of them.

    One in a hundred still has a result within its retention.
    """
    (busiest,), *others = site.sql(
        "select id from tenants where name like 'tenant-%' order by name"
    )
    tenant_ids = json.dumps([each.id for each in others])
    ((model,),) = site.sql("select max(id) from jobs where state = 'succeeded'")
    owner = f"case when n % 2 = 0 then '{busiest}' else (cast(:ids as jsonb) ->> (n % 999)) end"
    shared = {"id": "'00' || lpad(n::text, 34, '0')", "tenant_id": owner}
    shared["created_at"] = "created_at - 86400"
    job = {"finished_at": "finished_at - 86400", "manifest_sha256": "md5(n::text)"}
    job["state"] = "case when n % 100 = 0 then 'succeeded' else 'expired' end"
    result = {"prefix": "tenant_id || '/' || n"}
    result["state"] = "case when n % 100 = 0 then 'stored' else 'expired' end"
    result["deleted_at"] = "case when n % 100 <> 0 then created_at end"
    for table, own in ((jobs, job), (artifacts, result)):
        names = [column.name for column in table.c]
        values = ", ".join((shared | own).get(name, name) for name in names)
        site.sql(
            f"insert into {table.name} ({', '.join(names)}) select {values}"
            f" from {table.name}, generate_series({start + 1}, {stop}) n where id = :model",
            model=model,
            ids=tenant_ids,
        )
    with site.service.database.read() as connection:
        connection.exec_driver_sql("analyze")
        connection.exec_driver_sql("checkpoint")


def _sweep_seconds(site: Installation) -> float:
    """Of real results and snapshots, as a server's own sweep would."""
    real = "select id from artifacts where state = 'stored' and id not like '00%' order by id desc"
    site.sql(f"update artifacts set expires_at = 0 where id in ({real} limit {EXPIRING})")
    start = time.perf_counter()
    if sweep(site.service, thorough=False)["expired"] != EXPIRING:
        raise RuntimeError("The sweep did not expire what was due.")
    return time.perf_counter() - start


def _submit(site: Installation, tenants: list[str], dataset: str, format: str) -> list[str]:
    service, key = site.service, site.key()
    request = ExportRequest(datasets=[dataset], formats=[format])
    callers = (authenticate(service, key, name, None, create=True) for name in tenants)
    return [str(export.submit(service, caller, request, as_job=True)) for caller in callers]


def _finish(site: Installation, job_ids: list[str]) -> float:
    """The seconds from the first job's start to the last one's end."""
    wait_for(lambda: not site.sql("select 1 from jobs where finished_at is null limit 1"))
    ((seconds, succeeded),) = site.sql(
        "select max(finished_at) - min(started_at), count(*) from jobs"
        " where id = any(:ids) and state = 'succeeded'",
        ids=job_ids,
    )
    if succeeded != len(job_ids):
        raise RuntimeError("A job failed.")
    return float(seconds)


def _stop(workers: list[Process]) -> None:
    for worker in workers:
        worker.stop()


def _median_seconds(call: Callable[[], Any]) -> float:
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _rate(work: str, seconds: float) -> Figure:
    return Figure(
        work, f"{seconds:.2f} s", "", f"{TENANTS / seconds:.0f} jobs a second", "none", True
    )
