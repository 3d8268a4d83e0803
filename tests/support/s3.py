"""A throwaway S3 server (SeaweedFS) on loopback, with static keys and no telemetry."""

import json
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

from tests.support.tools import free_port, run_tool, tool

ACCESS_KEY = "outlade-test"
SECRET_KEY = "s3cret-of-the-test-bucket"
BUCKET = "outlade"


class S3:
    def __init__(self, folder):
        self.folder = folder
        self._ports = {}
        for part in ("master", "volume", "filer", "s3"):
            self._ports |= {f"{part}.port": self._new_port()}
            self._ports |= {f"{part}.port.grpc": self._new_port()}
        self.endpoint = f"http://127.0.0.1:{self._ports['s3.port']}"

    def start(self):
        keys = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
        identity = {"name": "test", "credentials": keys, "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = {
            **self._ports,
            "dir": self.folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 64,
            "volume.minFreeSpace": "100MiB",
            "filer.localSocket": self.folder / "filer.sock",
            "s3": "true",
            "s3.config": self.folder / "s3.json",
            "s3.localSocket": self.folder / "s3.sock",
            "s3.port.iceberg": 0,
        }
        command = [tool("weed"), "server", *(f"-{name}={value}" for name, value in options.items())]
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        deadline = time.monotonic() + 120
        while not self._takes_writes():
            assert self._process.poll() is None, (self.folder / "log").read_text()
            assert time.monotonic() < deadline, (self.folder / "log").read_text()
            time.sleep(0.2)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def settings(self):
        """[service] settings for a new, empty store."""
        keys = {"access_key_id": ACCESS_KEY, "secret_access_key": SECRET_KEY}
        own = {"endpoint": self.endpoint, "region": "us-east-1", **keys}
        return {"store": f"s3://{BUCKET}/{uuid.uuid4().hex}", "s3": own}

    def call(self, method, path, *options):
        """What curl is answered, as XML. The path starts with the bucket."""
        answer = run_tool("curl", *self._request(path), "-X", method, *options)
        return ElementTree.fromstring(answer) if answer else None

    def open_uploads(self, store):
        """The keys of a store's unfinished multipart uploads."""
        bucket, _, prefix = f"{store}/".removeprefix("s3://").partition("/")
        keys = self.call("GET", f"{bucket}?uploads=").iterfind("{*}Upload/{*}Key")
        return [key.text.removeprefix(prefix) for key in keys if key.text.startswith(prefix)]

    def keys(self, store):
        """Every key in a store, as curl sees them."""
        bucket, _, prefix = f"{store}/".removeprefix("s3://").partition("/")
        found = []
        while True:
            # Sorted and encoded here: older versions of curl sign the query just as it is given.
            after = {"start-after": found[-1]} if found else {}
            query = urlencode({"list-type": 2, "prefix": prefix, **after}, quote_via=quote)
            listing = self.call("GET", f"{bucket}?{query}")
            found += [key.text for key in listing.iterfind("{*}Contents/{*}Key")]
            if listing.findtext("{*}IsTruncated") != "true":
                return sorted(key.removeprefix(prefix) for key in found)

    def _takes_writes(self):
        def put(path, *options):
            command = [tool("curl"), *self._request(BUCKET + path), "-X", "PUT", *options]
            return subprocess.run(command, capture_output=True).returncode == 0

        put("")
        # It takes one write at once, and then none for about 15 seconds while it warms up.
        return all(put(f"/ready-{n}", "--data-binary", "ready" * 1000) for n in (1, 2))

    def _request(self, path):
        signing = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{ACCESS_KEY}:{SECRET_KEY}"]
        signing += ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        return ["-sSf", "--max-time", "20", *signing, f"{self.endpoint}/{path}"]

    def _new_port(self):
        while (port := free_port()) in self._ports.values():
            pass
        return port


@contextmanager
def running_s3():
    with tempfile.TemporaryDirectory(prefix="outlade-s3-") as folder:
        server = S3(Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()
