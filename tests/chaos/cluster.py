"""Two machines, each with a server, a worker and a home of its own, and what they depend on.

Without an S3 server it is the embedded set-up, and they share one home.
"""

import subprocess
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlsplit

from outlade.evidence.keys import SigningKey
from tests.support.postgres import running_postgres
from tests.support.relay import Relay
from tests.support.service import WEBHOOK_SECRET, Installation, Process, webhook_receiver
from tests.support.tools import free_port

LEASE_SECONDS = 3
TEMPLATE = """#let record = json(bytes(sys.inputs.record))
#set document(title: "Contract")
Contract #record.id of #record.signer for #record.amount
"""
_DISK_MEGABYTES = 512


class Machine:
    def __init__(self, site, home):
        self.folder, self.config, self.home = site.folder, site.config, home
        (home / "tmp").mkdir(parents=True, exist_ok=True)
        self.env = {**site.env, "OUTLADE_HOME": str(home), "TMPDIR": str(home / "tmp")}
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.started = []

    def start_server(self):
        self.server = self._start("serve", "--port", self.port, "--workers", 0)

    def start_worker(self):
        self.worker = self._start("worker")

    def wait_until_up(self):
        assert self.server.url == self.url
        self.worker.logged("serves the region")

    def close(self):
        for process in self.started:
            process.kill()

    def _start(self, *arguments):
        self.started.append(Process(self, *arguments))
        return self.started[-1]


class Cluster:
    def __init__(self, stack, folder, source, s3, machines, settings):
        self.source, self.s3 = source, s3
        self.database = stack.enter_context(running_postgres()) if s3 else None
        self.disk = folder / "disk"
        self.disk_is_own = stack.enter_context(_small_disk(self.disk))
        self.site = stack.enter_context(closing(Installation(folder, source, self.database, s3)))
        source_port = urlsplit(source.url).port
        self.source_relay = stack.enter_context(closing(Relay(source_port)))
        homes = [self.disk / f"machine-{number if s3 else 0}" for number in range(machines)]
        if s3:
            self.store_relay = stack.enter_context(closing(Relay(urlsplit(s3.endpoint).port)))
            endpoint = f"http://127.0.0.1:{self.store_relay.port}"
            settings["s3"] = {**s3.settings()["s3"], "endpoint": endpoint}
        else:
            self.site.home = homes[0]
        hook_url, self.webhooks = stack.enter_context(webhook_receiver())
        key = SigningKey.generate()
        (folder / "signing.pem").write_bytes(key.private_pem())
        self.public_key = folder / "public.pem"
        self.public_key.write_text(key.public.pem)
        (folder / "contract.typ").write_text(TEMPLATE)
        relayed = source.url.replace(f":{source_port}/", f":{self.source_relay.port}/")
        template = {"dataset": "contracts", "path": "contract.typ"}
        self.site.configure(
            {
                "sources": {"app": {"url": relayed}},
                "signing": {"key": "signing.pem"},
                "templates": {"contract": template},
                "webhooks": {
                    "app": {"url": hook_url, "secret": WEBHOOK_SECRET, "events": ["job.*"]}
                },
            },
            **settings,
        )
        self.machines = [stack.enter_context(closing(Machine(self.site, home))) for home in homes]
        # All at once on an empty database, so they race to migrate it.
        for machine in self.machines:
            machine.start_server()
            machine.start_worker()
        for machine in self.machines:
            machine.wait_until_up()
        self.key, self.operator_key = self.site.key(), self.site.key("operator")

    def count(self, rows):
        return self.site.sql(f"select count(*) from {rows}")[0][0]

    def open_uploads(self):
        return self.s3.open_uploads(self.site.service.settings.store) if self.s3 else []

    def unfinished(self):
        return self.count("jobs where finished_at is null")


@contextmanager
def running_cluster(folder, source, s3, *, machines=2, **settings):
    with ExitStack() as stack:
        yield Cluster(stack, folder, source, s3, machines, settings)


@contextmanager
def _small_disk(folder):
    """Whether the folder became a file system of its own, which only root may arrange."""
    folder.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", f"size={_DISK_MEGABYTES}m", "tmpfs", folder]
    mounted = subprocess.run(command, capture_output=True).returncode == 0
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)
