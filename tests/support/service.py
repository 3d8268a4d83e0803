"""An installation of the service for tests: its settings, its processes and calls to it."""

import csv
import io
import json
import os
import re
import signal
import subprocess
import threading
import time
import uuid
import zipfile
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import psutil
import psycopg
import pypdf
import sqlalchemy as sa

from outlade.config.file import load_config
from outlade.pipeline.sample import CONTRACTS_TABLE, contracts
from outlade.service.api_keys import create_key
from outlade.service.callers import COMMAND_LINE, authenticate
from outlade.service.downloads import open_file
from outlade.service.jobs import find_job
from outlade.service.kinds import export
from outlade.service.requests import ExportRequest
from outlade.service.runner import run_job
from outlade.service.startup import open_service
from outlade.service.views import get_job
from outlade.service.worker import Worker
from tests.support.tools import OUTLADE, run_outlade
from tests.support.waiting import PATIENCE_SECONDS, wait_for

SETUPS = ("embedded", "postgres-s3")
FINISHED = ("succeeded", "failed", "cancelled", "expired")
WEBHOOK_SECRET = "whsec_" + "dGVzdC1zZWNyZXQtb2YtdGhlLXdlYmhvb2s="

# On a busy machine, the defaults would send a small export to a queue, or to the wrong one.
_PATIENCE = dict.fromkeys(("inline_seconds", "estimate_seconds", "preview_seconds"), 100)
_OWN_ROWS = "select id, signer, state, amount, signed_at from contracts where tenant = :tenant"
_SERIES = "select n, repeat('x', :width::int) as text from generate_series(1, :rows) n"
DATASETS = {
    "contracts": {
        "query": f"{_OWN_ROWS} and amount >= :least order by id",
        "title": "Contract report",
        "key": "id",
        "params": {"least": {"type": "decimal", "default": "0"}},
    },
    "series": {
        "query": _SERIES,
        "shared": True,
        "row_bytes": 20,
        "params": {"rows": {"type": "integer"}, "width": {"type": "integer", "default": 1}},
    },
    # Its capture waits for as long as a test holds the gate of that number shut.
    "gated": {
        "query": "select 1 as n from (select pg_advisory_xact_lock_shared(:gate)) gate",
        "count_query": "select 1",
        "shared": True,
        "params": {"gate": {"type": "integer"}},
    },
    "broken": {"query": "select 1 / (n - 3) as n from generate_series(1, 5) n", "shared": True},
}
TOO_WIDE = {"datasets": ["series"], "formats": ["xlsx"], "params": {"rows": 1, "width": 40_000}}
"""A request that is admitted, and whose job then fails on the caller's input."""


def csv_rows(data):
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def blank_pdf(widths=(200,), password=None):
    """A PDF whose pages can be told apart by their widths."""
    writer, data = pypdf.PdfWriter(), io.BytesIO()
    for width in widths:
        writer.add_blank_page(width, 300)
    if password:
        writer.encrypt(password, algorithm="AES-128")
    writer.write(data)
    return data.getvalue()


class Source:
    """The application's database."""

    def __init__(self, url):
        self.url = url
        self.execute(CONTRACTS_TABLE.replace("primary key", ""))

    def execute(self, sql, *values):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(sql, values or None)
            return cursor.fetchall() if cursor.description else None

    def add_tenant(self, rows=30, name=None):
        name = name or f"tenant-{uuid.uuid4().hex[:10]}"
        with psycopg.connect(self.url) as connection:
            with connection.cursor().copy("copy contracts from stdin") as copy:
                for row in contracts(rows, name):
                    copy.write_row(row)
            return name

    @contextmanager
    def shut_gate(self):
        """A request for an export that cannot finish its capture within this block."""
        gate = uuid.uuid4().int >> 100
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute("select pg_advisory_lock(%s)", [gate])
            yield {"datasets": ["gated"], "params": {"gate": gate}}

    def waiting_at(self, request):
        sql = "select count(*) from pg_locks where locktype = 'advisory' and not granted"
        return self.execute(f"{sql} and objid::bigint = %s", request["params"]["gate"])[0][0]


class Process:
    """`outlade serve` or `outlade worker`, with its log in a file."""

    def __init__(self, installation, *arguments):
        self._log = installation.folder / f"{arguments[0]}-{uuid.uuid4().hex[:6]}.log"
        command = [OUTLADE, *map(str, arguments), "--config", installation.config]
        with self._log.open("wb") as log:
            self.popen = subprocess.Popen(command, env=installation.env, stdout=log, stderr=log)

    @property
    def log(self):
        return self._log.read_text()

    def logged(self, pattern):
        def found():
            ended = self.popen.poll() is not None
            match = re.search(pattern, self.log)
            assert match or not ended, self.log
            return match

        return wait_for(found, f"{pattern} in the log")

    @property
    def url(self):
        return self.logged(r"Outlade is at (\S+)\n")[1]

    def children(self):
        return psutil.Process(self.popen.pid).children(recursive=True)

    def send(self, number):
        self.popen.send_signal(number)

    def stop(self):
        self.send(signal.SIGTERM)
        return self.popen.wait(PATIENCE_SECONDS)

    def kill(self):
        if self.popen.poll() is None:
            family = self.children()
            self.popen.kill()
            for child in family:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        self.popen.wait()


class Installation:
    """A home folder and a config file, embedded or on PostgreSQL and S3."""

    def __init__(self, folder, source, postgres=None, s3=None):
        self.folder, self.source, self._s3 = folder, source, s3
        self.home, self.config = folder / "home", folder / "outlade.toml"
        self.env = {**os.environ, "OUTLADE_HOME": str(self.home)}
        self._storage = {"database": postgres.create_database(), **s3.settings()} if s3 else {}
        self._stack = ExitStack()
        self._service = None
        self.offset = 0
        """Seconds by which the clock of `service` is ahead."""
        self.configure()

    def configure(self, tables=None, **service):
        """Write the config file: these [service] settings, and further tables."""
        datasets = {name: {"source": "app", **own} for name, own in DATASETS.items()}
        settings = {
            "sources": {"app": {"url": self.source.url, "max_connections": 12}},
            "datasets": datasets,
            "service": {"retry_seconds": 0.05, **_PATIENCE, **self._storage, **service},
            **(tables or {}),
        }
        self.config.write_text("".join(f"{key} = {_toml(own)}\n" for key, own in settings.items()))
        self._service = None

    @property
    def service(self):
        """The service, opened in the test's own process."""
        if self._service is None:
            earlier, os.environ["OUTLADE_HOME"] = os.environ.get("OUTLADE_HOME"), str(self.home)
            opening = open_service(
                load_config(self.config), queues=True, clock=lambda: time.time() + self.offset
            )
            self._service = self._stack.enter_context(opening)
            os.environ.update(OUTLADE_HOME=earlier) if earlier else os.environ.pop("OUTLADE_HOME")
        return self._service

    def close(self):
        self._stack.close()

    def key(self, role="application", tenant=None):
        return create_key(self.service, COMMAND_LINE, role, tenant)

    def serve(self, workers=0, port=0):
        return self._start("serve", "--port", port, "--workers", workers)

    def worker(self, *arguments):
        return self._start("worker", *arguments)

    def run(self, *arguments, **options):
        return run_outlade(*arguments, "--config", self.config, env=self.env, **options)

    def api(self, server, tenant=None, *, key=None, actor=None):
        api = Api(server.url, self.key() if key is None else key, tenant, actor)
        self._stack.callback(api.close)
        return api

    def sql(self, text, **values):
        with self.service.database.write() as connection:
            result = connection.execute(sa.text(text), values)
            return result.all() if result.returns_rows else None

    def stored(self):
        """Every key in the store, read without the service's own code."""
        if self._s3:
            return self._s3.keys(self._storage["store"])
        root = self.home / "service" / "store"
        return sorted(p.relative_to(root).as_posix() for p in root.rglob("*") if p.is_file())

    def scratch(self):
        return list((self.home / "service" / "scratch").glob("*/*"))

    def verify(self, package, *options):
        """Check a package's ZIP with the real command. Returns the manifest's predicate."""
        path = self.folder / f"{uuid.uuid4().hex}.zip"
        path.write_bytes(package)
        run_outlade("verify", path, *options, env=self.env)
        return json.loads(zipfile.Path(io.BytesIO(package), "manifest.json").read_bytes())[
            "predicate"
        ]

    def _start(self, *arguments):
        process = Process(self, *arguments)
        self._stack.callback(process.kill)
        return process


class Desk:
    """Calls the service's functions directly, and runs a job's attempts by hand, one at a time."""

    def __init__(self, installation, tenant=None):
        self.service = installation.service
        self.tenant = tenant or installation.source.add_tenant()
        self.caller = authenticate(self.service, installation.key(), self.tenant, None, create=True)
        self.worker = self.service.once("worker", lambda: Worker(self.service, "default"))

    def submit(self, **request):
        asked = ExportRequest(**{"datasets": ["contracts"], **request})
        return export.submit(self.service, self.caller, asked, as_job=True)

    def attempt(self, job_id):
        """Run the job's next attempt, and return the job."""
        run_job(self.worker, job_id, find_job(self.service, self.caller, job_id).turn)
        return self.job(job_id)

    def job(self, job_id):
        return get_job(self.service, self.caller, job_id)

    def read(self, job_id, name="contracts.csv"):
        download = open_file(self.service, self.caller, job_id, name)
        return b"".join(download.begin(0, download.size))


class Api(httpx.Client):
    def __init__(self, url, key, tenant=None, actor=None):
        self.key, self.tenant = key, tenant
        named = {"Authorization": key and f"Bearer {key}", "Outlade-Tenant": tenant}
        named["Outlade-Actor"] = actor
        headers = {name: value.encode() for name, value in named.items() if value}
        # Without `verify`, no certificates are loaded, which takes longer than most tests.
        options = {"timeout": PATIENCE_SECONDS, "verify": False, "trust_env": False}
        super().__init__(base_url=url, headers=headers, **options)

    def read(self, path, expect=200, **params):
        answer = self.get(path, params=params)
        assert answer.status_code == expect, answer.text
        return answer.json()

    def submit(self, body, path="/v1/exports", **headers):
        """The id of the job that this request becomes."""
        answer = self.post(path, json=body, headers={"Prefer": "respond-async", **headers})
        assert answer.status_code == 202, answer.text
        return answer.json()["id"]

    def job(self, job_id):
        return self.read(f"/v1/jobs/{job_id}")

    def until(self, job_id, condition):
        def met():
            job = self.job(job_id)
            return condition(job) and job

        return wait_for(met, f"job {job_id}")

    def finished(self, job_id, state="succeeded"):
        job = self.until(job_id, lambda job: job["state"] in FINISHED)
        assert job["state"] == state, job
        return job

    def run(self, body, path="/v1/exports", state="succeeded"):
        return self.finished(self.submit(body, path), state)

    def download(self, job, name=None):
        answer = self.get(f"/v1/jobs/{job['id']}/{f'files/{name}' if name else 'package'}")
        assert answer.status_code == 200, answer.text
        return answer.content

    def events(self, job_id):
        return [event["type"] for event in self.read("/v1/audit", job=job_id)["items"]]


def refusal(answer):
    """A problem's status and code."""
    assert answer.headers["content-type"] == "application/problem+json", answer.text
    assert answer.json()["remedy"]
    return answer.status_code, answer.json()["code"]


@contextmanager
def webhook_receiver(answer=lambda received: (204, {})):
    """Its URL, and a list that gains (path, headers, body) with each call."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            received.append((self.path, dict(self.headers), body))
            status, headers = answer(received)
            self.send_response(status)
            for name, value in {**headers, "Content-Length": "0"}.items():
                self.send_header(name, value)
            self.end_headers()

        do_GET = do_POST

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/hook", received
        finally:
            server.shutdown()


@contextmanager
def installed(request, setup, folder):
    """An installation of one of SETUPS, over the session's source."""
    parts = map(request.getfixturevalue, ("postgres", "s3") if setup == "postgres-s3" else ())
    installation = Installation(folder, request.getfixturevalue("app_source"), *parts)
    try:
        yield installation
    finally:
        installation.close()


def _toml(value):
    if isinstance(value, dict):
        pairs = (f"{json.dumps(key)} = {_toml(item)}" for key, item in value.items())
        return f"{{ {', '.join(pairs)} }}"
    return json.dumps(value, ensure_ascii=False)
