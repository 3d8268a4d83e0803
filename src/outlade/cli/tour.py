"""The demo's steps. They use the service as an application would, through its HTTP API."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import outlade
from outlade.cli.verify import print_verification
from outlade.client import Client, Job
from outlade.errors import OutsideError
from outlade.pipeline.sample import SAMPLE_ROWS, SAMPLE_TENANT, write_sample_project
from outlade.progress import counted
from outlade.service.api_keys import create_key
from outlade.service.callers import COMMAND_LINE
from outlade.service.startup import open_service
from outlade.templates import SAMPLE_TEMPLATE

_SETTINGS = '''
# The largest contracts, each of which gets a statement of its own.
[datasets.largest]
source = "app"
title = "Largest contracts"
query = """
select tenant, reference, signer, state, amount, signed_at from contracts
where tenant = :tenant and state = 'signed' order by amount desc limit 4
"""
key = "reference"
row_bytes = 100

[templates.statement]
dataset = "largest"
path = "statement.typ"

# The demo's jobs stay apart from this installation's own. Only the signing key is shared.
[service]
database = {database}
store = "service/store"
'''


def take_tour(folder: Path) -> None:
    config = _write_project(folder)
    print(f"Made {SAMPLE_ROWS:,} sample contracts in {folder}. Starting the service.")
    with open_service(config) as service:
        key = create_key(service, COMMAND_LINE, "application", None, "demo")
    with _serving(config) as url, Client(url, key, tenant=SAMPLE_TENANT) as client:
        _export_at_once(client, folder)
        statements = _make_statements(client, folder)
        _bundle_and_split(client, folder, statements)
        _export_as_job(client, folder)
    print("\nTo see all this in the console, run the command below and open the link it prints:")
    print(f"  {shlex.join([_own_name(), 'serve', '--config', str(config)])}")


def _write_project(folder: Path) -> Path:
    config = folder / "outlade.toml"
    (folder / "service").mkdir(mode=0o700, parents=True)
    database = f"sqlite:///{folder.resolve() / 'service' / 'outlade.db'}"
    write_sample_project(
        config, _SETTINGS.format(database=json.dumps(database, ensure_ascii=False))
    )
    shutil.copy(SAMPLE_TEMPLATE, folder / "statement.typ")
    return config


@contextmanager
def _serving(config: Path) -> Iterator[str]:
    command = [sys.executable, "-P", "-m", "outlade", "serve", "--port", "0"]
    command += ["--config", str(config)]
    log = config.parent / "service" / "log.txt"
    with log.open("wb") as file, subprocess.Popen(command, stderr=file) as server:
        try:
            while not (started := re.search(rb"Outlade is at (\S+)\s", log.read_bytes())):
                if server.poll() is not None:
                    raise OutsideError("demo_failed", "The service did not start.", f"See {log}.")
                time.sleep(0.05)
            yield started[1].decode()
        finally:
            server.terminate()


def _export_at_once(client: Client, folder: Path) -> None:
    print("\n1. A small export is answered in the request.")
    file = client.export(["contracts"], ["xlsx"], params={"state": "voided"})
    if isinstance(file, Job):  # On a machine too busy to answer in time.
        file = client.fetch(client.wait(file), "contracts.xlsx")
    (folder / "voided.xlsx").write_bytes(file.data)
    rows = file.verification.predicate["datasets"][0]["rows"]
    print(f"{folder / 'voided.xlsx'}: {counted(rows, 'row')}, {file.verification.summary}")


def _make_statements(client: Client, folder: Path) -> list[Path]:
    print("\n2. A batch makes a PDF for each row.")
    package = _keep(client, client.start_batch("statement"), folder / "statements")
    return sorted(package.glob("*.pdf"))


def _bundle_and_split(client: Client, folder: Path, statements: list[Path]) -> None:
    print("\n3. Those become a bundle with an index and Bates numbers, which is split again.")
    documents = [
        {"id": client.upload(path), "title": f"Statement for contract {path.stem}"}
        for path in statements
    ]
    bundle = client.wait(client.start_merge(documents, bates="ACME", index=True, numbering="pages"))
    _keep(client, bundle, folder / "bundle")
    split = client.start_split(manifest=bundle.manifest_sha256, pages=["5-7"])
    page = outlade.trace(_keep(client, split, folder / "part"), page=1)
    source = page["source"]
    print(f"Its first page, {page['bates']}, traces to page {source['page']} of {source['name']}.")


def _export_as_job(client: Client, folder: Path) -> None:
    print("\n4. A large export is a job: CSV and PDF from one snapshot.")
    _keep(client, client.start_export(["contracts"], ["csv", "pdf"]), folder / "report", deep=True)


def _keep(client: Client, job: Job, package: Path, *, deep: bool = False) -> Path:
    """Wait for a job, unpack its result, and verify that as its reader would."""
    archive = package.with_suffix(".zip")
    client.download(client.wait(job), archive)
    shutil.unpack_archive(archive, package)
    archive.unlink()
    found = outlade.verify(package, deep=deep).require()
    if deep:
        print_verification(package, found)
    else:
        print(f"{package}: {counted(len(found.files), 'file')}, {found.summary}")
    return package


def _own_name() -> str:
    """How the user can run this program, which `make demo` does not put on the PATH."""
    started_as = Path(sys.argv[0])
    on_path = shutil.which("outlade") == str(started_as)
    return "outlade" if on_path or started_as.suffix == ".py" else str(started_as)
