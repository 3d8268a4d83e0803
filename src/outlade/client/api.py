"""The calls of the HTTP API, as methods."""

import copy
import hashlib
import io
import json
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, unquote

import httpx

from outlade.client.imports import ImportedRows
from outlade.client.jobs import Job, require_success
from outlade.client.transport import Transport, in_utf8, whole
from outlade.errors import CheckError, PassingError, file_errors
from outlade.evidence.approvals import Approval
from outlade.evidence.canonical import JsonObject
from outlade.evidence.keys import PublicKey
from outlade.evidence.package import open_package
from outlade.evidence.trust import Trust, parse_fingerprint
from outlade.evidence.verdict import Verification
from outlade.evidence.verification import verify_file, verify_package

_LONG_POLL_SECONDS = 10
# The service looks inside an upload before it answers.
_TIMEOUT = httpx.Timeout(180, connect=10)


@dataclass(frozen=True)
class VerifiedFile:
    """Bytes that a trusted manifest lists."""

    name: str
    data: bytes = field(repr=False)
    job_id: str
    verification: Verification = field(repr=False)


class Client:
    """Threads may share one. A failed call is repeated for up to `patience` seconds.

    Results must be signed by a key with one of `fingerprints`; without any, by a key that the
    service names as its own.
    """

    def __init__(
        self,
        url: str,
        key: str,
        *,
        tenant: str | None = None,
        actor: str | None = None,
        fingerprints: Iterable[str] = (),
        patience: float = 30,
    ) -> None:
        headers = in_utf8({"Authorization": f"Bearer {key}"})
        self._http = httpx.Client(base_url=url, headers=headers, timeout=_TIMEOUT)
        self._transport = Transport(self._http, patience)
        self._who = {"Outlade-Tenant": tenant, "Outlade-Actor": actor}
        self._fingerprints = tuple(map(parse_fingerprint, fingerprints))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def acting_for(self, tenant: str, actor: str | None = None) -> Self:
        """A client for one tenant and person, on the same connections."""
        other = copy.copy(self)
        other._who = {"Outlade-Tenant": tenant, "Outlade-Actor": actor}
        return other

    def export(
        self, datasets: Sequence[str], formats: Sequence[str] = ("csv",), **request: Any
    ) -> VerifiedFile | Job:
        """The file if it is small, or else the job that makes it."""
        body = {"datasets": datasets, "formats": formats, **request}
        answer = self._send("POST", "/v1/exports", body)
        if answer.status_code == httpx.codes.ACCEPTED:
            return Job.from_json(answer.json())
        name = answer.headers["Content-Disposition"].rpartition("filename*=UTF-8''")[2]
        return self._verified(answer.headers["Outlade-Job"], unquote(name), answer.content)

    def start_export(
        self, datasets: Sequence[str], formats: Sequence[str] = ("csv",), **request: Any
    ) -> Job:
        """A job, however small the export."""
        return self._start("/v1/exports", {"datasets": datasets, "formats": formats, **request})

    def start_batch(self, template: str, **request: Any) -> Job:
        return self._start("/v1/batches", {"template": template, **request})

    def upload(self, path: str | Path, *, password: str | None = None) -> str:
        """Send a PDF, and return its id as a document."""
        with file_errors():
            answer = self._send(
                "POST",
                "/v1/documents",
                headers={"Content-Type": "application/pdf", "Outlade-Pdf-Password": password},
                params={"name": Path(path).name},
                upload=Path(path),
            )
        return str(answer.json()["id"])

    def start_merge(self, documents: Iterable[str | JsonObject], **request: Any) -> Job:
        """Each document is an id, or an object with `id` and `title`."""
        listed = [{"id": each} if isinstance(each, str) else each for each in documents]
        return self._start("/v1/merges", {"documents": listed, **request})

    def start_split(self, **request: Any) -> Job:
        return self._start("/v1/splits", request)

    def import_rows(
        self, path: str | Path, *, schema: JsonObject | None = None, **options: Any
    ) -> ImportedRows | Job:
        """A spreadsheet's rows if it is small, or else the job that reads it."""
        query = {"name": Path(path).name, **options, "format": "jsonl"}
        parts = None if schema is None else {"schema": json.dumps(schema, default=_as_text)}
        params = {name: value for name, value in query.items() if value is not None}
        with file_errors():
            answer = self._send(
                "POST", "/v1/imports", params=params, upload=Path(path), parts=parts
            )
        found = answer.json()
        if answer.status_code == httpx.codes.ACCEPTED:
            return Job.from_json(found)
        # The rows of the file that the manifest lists, not the answer's unsigned copy.
        lines = self.fetch(found["id"], "rows.jsonl").data.splitlines()
        return ImportedRows(found["id"], [*map(json.loads, lines)], found["report"])

    def approve(
        self, job: Job | str, data: bytes | str, *, person: str | None = None, reason: str = ""
    ) -> Approval:
        """Record that a person approved a file, given as its bytes or as their SHA-256."""
        sha256 = data if isinstance(data, str) else hashlib.sha256(data).hexdigest()
        body = {"sha256": sha256, "person": person, "reason": reason}
        found = self.call("POST", f"{_path(job)}/approvals", body)
        return Approval(*(found[name] for name in Approval.__match_args__))

    def job(self, job: Job | str) -> Job:
        return Job.from_json(self.call("GET", _path(job)))

    def cancel(self, job: Job | str) -> Job:
        return Job.from_json(self.call("POST", f"{_path(job)}/cancel"))

    def retry(self, job: Job | str) -> Job:
        return self._start(f"{_path(job)}/retry", None)

    def wait(
        self, job: Job | str, *, seconds: float = 3600, watch: Callable[[Job], object] | None = None
    ) -> Job:
        """The job once it has succeeded; JobFailedError if it ends otherwise.

        `watch` is called with it about once a second.
        """
        deadline = time.monotonic() + seconds
        while True:
            hold = min(1 if watch else _LONG_POLL_SECONDS, max(deadline - time.monotonic(), 1))
            answer = self._send("GET", _path(job), headers={"Prefer": f"wait={hold:.0f}"})
            job = Job.from_json(answer.json())
            if watch:
                watch(job)
            if job.finished:
                return require_success(job)
            if time.monotonic() >= deadline:
                raise PassingError(
                    "still_running",
                    f"The job {job.id} has not finished after {seconds:g} seconds.",
                    "It goes on. Wait for it again, or cancel it.",
                )

    def fetch(self, job: Job | str, name: str) -> VerifiedFile:
        """One file of a result, in memory."""
        answer = self._send("GET", f"{_path(job)}/files/{quote(name)}")
        return self._verified(_id(job), name, answer.content)

    def download(self, job: Job | str, path: str | Path) -> Verification:
        """Save a result's package as a ZIP file, which appears only once it has verified."""
        with file_errors(), tempfile.TemporaryDirectory(dir=Path(path).parent) as folder:
            draft = Path(folder) / "package.zip"
            save = partial(_save, draft)
            self._transport.call("GET", f"{_path(job)}/package", save, headers=self._who)
            with open_package(draft) as package:
                found = _of_job(verify_package(package, self._trust()), _id(job))
            draft.replace(path)
        return found

    def call(self, method: str, path: str, body: JsonObject | None = None, **query: Any) -> Any:
        """Any other call that answers with JSON."""
        return self._send(method, path, body, params=query).json()

    def _start(self, path: str, body: JsonObject | None) -> Job:
        answer = self._send("POST", path, body, headers={"Prefer": "respond-async"})
        return Job.from_json(answer.json())

    def _send(
        self,
        method: str,
        path: str,
        body: JsonObject | None = None,
        headers: Mapping[str, str | None] | None = None,
        **request: Any,
    ) -> httpx.Response:
        if body is not None:
            # Decimals and times travel as their exact text.
            request["json"] = json.loads(json.dumps(body, default=_as_text))
        headers = {**self._who, **(headers or {})}
        return self._transport.call(method, path, whole, headers=headers, **request)

    def _verified(self, job_id: str, name: str, data: bytes) -> VerifiedFile:
        envelope = self._send("GET", f"{_path(job_id)}/manifest").content
        found = verify_file(io.BytesIO(data), name, envelope, self._trust())
        return VerifiedFile(name, data, job_id, _of_job(found, job_id))

    def _trust(self) -> Trust:
        if self._fingerprints:
            return Trust(fingerprints=self._fingerprints)
        own = self.call("GET", "/v1/keys")["items"]
        return Trust(tuple(PublicKey.from_pem(key["public_key"].encode()) for key in own))


def _of_job(found: Verification, job_id: str) -> Verification:
    """A good signature on another job's result is still the wrong result."""
    if found.require().predicate["id"] != job_id:
        raise CheckError(
            "wrong_result",
            f"The result that arrived is not that of the job {job_id}.",
            "Check any cache or proxy in front of the service.",
        )
    return found


def _save(path: Path, response: httpx.Response) -> None:
    with path.open("wb") as file:
        file.writelines(response.iter_bytes())


def _as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)


def _id(job: Job | str) -> str:
    return job if isinstance(job, str) else job.id


def _path(job: Job | str) -> str:
    # Dots too: an id from a user's URL must not be able to name another call.
    return f"/v1/jobs/{quote(_id(job), safe='').replace('.', '%2E')}"
