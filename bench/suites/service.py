"""The running service against a bare handler, alone and behind one tenant's 500 queued jobs."""

import http.client
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from typing import Any

from bench.harness import Figure, within
from bench.peers.bare_export import QUERY
from tests.support.postgres import running_postgres
from tests.support.service import Installation, Source
from tests.support.tools import ROOT, free_port
from tests.support.waiting import wait_for

SMALL_ROWS = 300
JOB_ROWS = 18_240
QUEUED_JOBS = 500
REQUESTS = 400
PROBES = 15
BARE = "bare FastAPI handler"
BODY = json.dumps({"datasets": ["contracts"], "formats": ["csv"]}).encode()


class Client:
    """The standard library's, on one kept connection: a slower client would flatter the ratio."""

    def __init__(self, port: int, key: str, tenant: str) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        self._headers = {"Authorization": f"Bearer {key}", "Outlade-Tenant": tenant}
        self._headers["Content-Type"] = "application/json"

    def call(self, method: str, path: str, expect: int, **headers: str) -> tuple[float, bytes]:
        start = time.perf_counter()
        body = BODY if method == "POST" else None
        self._connection.request(method, path, body, self._headers | headers)
        response = self._connection.getresponse()
        data = response.read()
        if response.status != expect:
            raise RuntimeError(f"{path} answered {response.status}: {data[:300]!r}")
        return time.perf_counter() - start, data

    def export(self) -> float:
        seconds, data = self.call("POST", "/v1/exports", 200)
        if data.count(b"\r\n") != SMALL_ROWS + 1:
            raise RuntimeError("An export has the wrong number of rows.")
        return seconds

    def submit(self) -> tuple[float, str]:
        seconds, data = self.call("POST", "/v1/exports", 202, Prefer="respond-async")
        return seconds, json.loads(data)["id"]

    def read(self, path: str, **headers: str) -> Any:
        return json.loads(self.call("GET", path, 200, **headers)[1])


def run(folder: Path) -> Iterator[Figure]:
    with ExitStack() as stack:
        source = Source(stack.enter_context(running_postgres()).create_database())
        source.add_tenant(SMALL_ROWS, "small")
        source.add_tenant(JOB_ROWS, "busy")
        source.execute("create index on contracts (tenant, id); analyze")
        site = stack.enter_context(closing(Installation(folder, source)))
        site.configure({"datasets": {"contracts": {"source": "app", "query": QUERY}}})
        port = int(site.serve().url.rpartition(":")[2])
        ours, busy = (Client(port, site.key(), tenant) for tenant in ("small", "busy"))
        bare = Client(_start_bare(stack, source.url, folder), "", "small")

        _in_turn(ours, bare, 50)
        alone = _in_turn(ours, bare, REQUESTS)
        work = f"Inline CSV of {SMALL_ROWS} rows, audited and signed"
        yield _against_bare(f"{work}: median", alone, statistics.median)

        admissions, queued = zip(*(busy.submit() for _ in range(QUEUED_JOBS)), strict=True)
        site.worker()
        busy.read(f"/v1/jobs/{queued[5]}", Prefer="wait=60")
        loaded = _in_turn(ours, bare, REQUESTS)
        probes = [_probe(ours) for _ in range(PROBES)]
        if busy.read(f"/v1/jobs/{queued[-1]}")["state"] != "accepted":
            raise RuntimeError("The backlog ran out before the measurements ended.")
        done = busy.read("/v1/jobs?state=succeeded")["items"]
        behind = f"behind another tenant's {QUEUED_JOBS} jobs"
        yield _against_bare(f"{work}, {behind}: p95", loaded, _p95)

        longest_wait = max(_between(job, "created_at", "started_at") for _, job in probes)
        one_job = statistics.median(_between(job, "started_at", "finished_at") for job in done)
        work = f"Longest wait of a job {behind}"
        yield within(work, longest_wait, "one of those jobs", one_job, at_most=1)
        yield _latency(f"Admission of a {JOB_ROWS:,}-row job", admissions)
        yield _latency(f"Admission of a {SMALL_ROWS}-row job {behind}", [s for s, _ in probes])
        completions = [_between(job, "created_at", "finished_at") for _, job in probes]
        yield _latency(f"Completion of a {SMALL_ROWS}-row job {behind}", completions)


def _start_bare(stack: ExitStack, url: str, folder: Path) -> int:
    port, log = free_port(), folder / "bare.log"
    command = [sys.executable, "-m", "bench.peers.bare_export", url, str(port)]
    process = subprocess.Popen(command, cwd=ROOT, stderr=stack.enter_context(log.open("w")))
    stack.callback(process.wait)
    stack.callback(process.kill)
    wait_for(lambda: "Uvicorn running" in log.read_text(), "the bare handler")
    return port


def _in_turn(ours: Client, bare: Client, count: int) -> list[tuple[float, float]]:
    return [(ours.export(), bare.export()) for _ in range(count)]


def _probe(client: Client) -> tuple[float, Any]:
    seconds, job_id = client.submit()
    job = client.read(f"/v1/jobs/{job_id}", Prefer="wait=60")
    if job["state"] != "succeeded":
        raise RuntimeError(f"A job is {job['state']}.")
    return seconds, job


def _against_bare(work: str, pairs: list[tuple[float, float]], summary: Any) -> Figure:
    ours, bare = map(summary, zip(*pairs, strict=True))
    return within(work, ours, BARE, bare, at_most=3)


def _latency(work: str, seconds: Any) -> Figure:
    median, p95 = (
        f"{value * 1000:.1f} ms" for value in (statistics.median(seconds), _p95(seconds))
    )
    return Figure(work, median, "", f"p95 {p95}", "none", True)


def _p95(seconds: Any) -> float:
    return statistics.quantiles(seconds, n=20, method="inclusive")[-1]


def _between(job: Any, start: str, end: str) -> float:
    return (datetime.fromisoformat(job[end]) - datetime.fromisoformat(job[start])).total_seconds()
