"""python -m tests.frozen.freeze NAME: keeps what this version stores, for later ones to open.

Run it for each release that changes a stored format. Never change what a release has frozen.
"""

import json
import os
import shutil
import sqlite3
import sys
import tempfile
import zipfile
from contextlib import closing, suppress
from pathlib import Path
from unittest.mock import patch

import sqlalchemy as sa

from outlade.config.file import load_config
from outlade.pipeline.sample import CONTRACTS_TABLE, contracts
from outlade.progress import no_progress
from outlade.service import documents
from outlade.service.api_keys import create_key
from outlade.service.approvals import ApprovalRequest, approve
from outlade.service.attempt import Attempt
from outlade.service.batches.runner import run_chunk
from outlade.service.callers import COMMAND_LINE, authenticate
from outlade.service.downloads import open_package, package_files
from outlade.service.erasure import erase_tenant
from outlade.service.jobs import hold_job
from outlade.service.kinds import batch, export, merge
from outlade.service.moving import move
from outlade.service.requests import ExportRequest, MergeRequest
from outlade.service.runner import run_job
from outlade.service.schema import chunks, stores
from outlade.service.scratch import scratch_folder
from outlade.service.startup import open_service
from outlade.service.worker import Worker
from tests.support.postgres import running_postgres
from tests.support.service import blank_pdf
from tests.support.tools import run_tool

ROWS = 12
SETTINGS = """\
[sources.app]
url = "app.db"

[datasets.contracts]
source = "app"
query = "select * from contracts where tenant = :tenant order by id"
key = "id"

[templates.contract]
dataset = "contracts"
path = "contract.typ"

[service]
retention_seconds = 3_000_000_000
chunk_rows = 6
"""
TEMPLATE = '#set document(title: "Contract")\nContract #json(bytes(sys.inputs.record)).id\n'
EXPORT = {"datasets": ["contracts"], "formats": ["csv", "xlsx", "parquet", "jsonl", "pdf"]}


class Killed(BaseException):
    """Ends an attempt without a word, as its worker's death would."""


def freeze(target, folder):
    os.environ["OUTLADE_HOME"] = str(folder / "home")
    (folder / "outlade.toml").write_text(SETTINGS)
    (folder / "contract.typ").write_text(TEMPLATE)
    _write_source(folder / "app.db")
    config = load_config(folder / "outlade.toml")
    with (
        open_service(config, queues=True) as service,
        closing(Worker(service, "default")) as worker,
    ):
        facts = _fill(service, worker, target)
        (target / "public.pem").write_text(service.signing.key.public.pem)
        service.database.scrub()
    (target / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")
    shutil.rmtree(service.scratch)
    kept = [folder / name for name in ("outlade.toml", "contract.typ", "app.db")]
    kept += filter(Path.is_file, service.folder.rglob("*"))  # Not the private key.
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in kept}
    files["postgres.sql"] = _dump_from_postgres(folder, config).encode()
    with zipfile.ZipFile(target / "service.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in sorted(files.items()):
            assert not any(os.fsencode(path) in data for path in (folder, sys.prefix)), name
            archive.writestr(name, data)


def _write_source(path):
    with closing(sqlite3.connect(path)) as source, source:
        source.execute(CONTRACTS_TABLE)
        for row in contracts(ROWS, "acme"):
            values = [value if isinstance(value, int | None) else str(value) for value in row]
            source.execute(f"insert into contracts values ({','.join('?' * len(row))})", values)


def _fill(service, worker, target):
    """Finished jobs of each kind, one in flight at each point, and an erased tenant."""
    key = create_key(service, COMMAND_LINE, "application")
    caller = authenticate(service, key, "acme", "alice", create=True)
    erased = authenticate(service, key, "gone", None, create=True).tenant.id
    erase_tenant(service, COMMAND_LINE, "gone")
    with scratch_folder(service, caller.tenant.id) as scratch:
        (upload := scratch / "upload").write_bytes(blank_pdf([210, 220, 230]))
        document = documents.add_document(service, caller, upload, "exhibit.pdf")

    def submit(kind, idempotency_key=None):
        if kind == "export":
            request = ExportRequest(**EXPORT)
            return export.submit(service, caller, request, idempotency_key, as_job=True)
        if kind == "merge":
            return merge.submit(service, caller, MergeRequest(documents=[{"id": document.id}]))
        return batch.submit(service, caller, batch.BatchRequest(template="contract"))

    finished = {kind: submit(kind, "frozen") for kind in ("export", "merge", "batch")}
    for job_id in finished.values():
        _run(worker, job_id)
    hold_job(service, caller, finished["merge"])
    first = package_files(service, finished["export"])[0]
    approve(
        service, caller, finished["export"], ApprovalRequest(sha256=first.sha256, reason="Read")
    )
    download = open_package(service, caller, finished["export"])
    (target / "package.zip").write_bytes(b"".join(download.begin(0, download.size)))

    in_flight = {"queued export": submit("export"), "queued merge": submit("merge")}
    in_flight |= {"captured export": submit("export"), "half-done batch": submit("batch")}
    with patch.object(Attempt, "render", side_effect=Killed), suppress(Killed):
        _run(worker, in_flight["captured export"])
    _run(worker, in_flight["half-done batch"], most_chunks=1)
    facts = {"rows": ROWS, "api_key": key, "erased_tenant": erased, "request": EXPORT}
    return {**facts, "finished": finished, "in_flight": in_flight}


def _run(worker, job_id, most_chunks=None):
    run_job(worker, job_id, 1)
    query = sa.select(chunks).where(chunks.c.job_id == job_id).order_by("chunk").limit(most_chunks)
    with worker.service.database.read() as connection:
        queued = connection.execute(query).all()
    for chunk in queued:
        run_chunk(worker, job_id, chunk.attempt, chunk.chunk, chunk.turn)


def _dump_from_postgres(folder, config):
    """The same installation, over the same folder of files."""
    with running_postgres() as postgres:
        url = postgres.create_database()
        (folder / "postgres.toml").write_text(f'{SETTINGS}database = "{url}"\n')
        move(config, load_config(folder / "postgres.toml"), "freeze", no_progress, keep=True)
        return run_tool("pg_dump", "--no-owner", f"--exclude-table-data={stores.name}", url)


if __name__ == "__main__":
    (name,) = sys.argv[1:]
    frozen = Path(__file__).with_name(name)
    frozen.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="outlade-freeze-") as temporary:
        freeze(frozen, Path(temporary))
