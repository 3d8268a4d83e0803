"""The answers that several routes give: a file, with ranges, and an accepted job."""

import base64
import re
import time
import unicodedata
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from urllib.parse import quote

import anyio
from fastapi import Response
from fastapi.responses import StreamingResponse

from outlade.errors import InputError
from outlade.evidence.names import safe_stem
from outlade.service.downloads import Download
from outlade.service.inline import Answer
from outlade.service.jobs import find_job, is_unfinished
from outlade.service.views import Job, get_job
from outlade.web.calls import Call
from outlade.web.problems import problem

MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "parquet": "application/vnd.apache.parquet",
    "jsonl": "application/jsonl",
    "pdf": "application/pdf",
    "json": "application/json",
    "txt": "text/plain; charset=utf-8",
    "zip": "application/zip",
}
A_FILE: dict[str, Any] = {"description": "The file.", "content": {"*/*": {}}}
A_DOWNLOAD: dict[int | str, dict[str, Any]] = {200: A_FILE, 206: A_FILE}

_RANGE = re.compile(r"bytes=([0-9]{0,19})-([0-9]{0,19})")
_LONGEST_PAUSE_SECONDS = 0.25
_LONGEST_RETRY_AFTER = 60


def file_headers(name: str, sha256: str | None = None) -> dict[str, str]:
    stem, dot, extension = name.rpartition(".")
    if not (dot and extension.isascii() and extension.isalnum() and len(extension) < 10):
        stem, dot, extension = name, "", ""
    safe = safe_stem(stem) + dot + extension
    # RFC 6266: a plain name for old clients, then the real one.
    unaccented = "".join(
        c for c in unicodedata.normalize("NFD", safe) if not unicodedata.combining(c)
    )
    plain = re.sub(r"[^A-Za-z0-9._ ()~-]+", "_", unaccented)
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(safe, safe='')}"
    headers = {
        "Content-Type": MEDIA_TYPES.get(extension.lower(), "application/octet-stream"),
        "Content-Disposition": disposition,
    }
    if sha256:
        headers["Repr-Digest"] = f"sha-256=:{base64.b64encode(bytes.fromhex(sha256)).decode()}:"
        headers["ETag"] = f'"{sha256}"'
    return headers


def send_inline(answer: Answer) -> Response:
    headers = file_headers(answer.file.name, answer.file.sha256)
    return Response(answer.data, headers={**headers, "Outlade-Job": answer.job_id})


def send_download(call: Call, download: Download) -> Response:
    """Call this in a thread: it opens the file and commits the audit event."""
    asked, size = call.request.headers, download.size
    headers = {**file_headers(download.name, download.sha256), "Accept-Ranges": "bytes"}
    if call.request.method == "HEAD":
        return Response(headers={**headers, "Content-Length": str(size)})
    unchanged = asked.get("if-range", headers["ETag"]) == headers["ETag"]
    # Only a GET has ranges (RFC 9110, 14.2): a repeated POST gets the whole file, as the first did.
    ranged = unchanged and call.request.method == "GET"
    wanted = _wanted_range(asked.get("range", ""), size) if ranged else None
    start, stop = wanted or (0, size)
    if wanted and start >= stop:
        message = f"The range lies outside the file's {size:,} bytes."
        refusal = InputError("bad_range", message, "Ask for a range within it.")
        return problem(refusal, 416, {"Content-Range": f"bytes */{size}"})
    if wanted:
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
    headers["Content-Length"] = str(stop - start)
    return StreamingResponse(_joined(download.begin(start, stop)), 206 if wanted else 200, headers)


def _wanted_range(header: str, size: int) -> tuple[int, int] | None:
    """RFC 9110 lets a server ignore several ranges, and a range that makes no sense."""
    match = _RANGE.fullmatch(header.strip())
    if not match or not any(match.groups()):
        return None
    first, last = match.groups()
    if not first:
        return max(size - int(last), 0), size
    if last and int(last) < int(first):
        return None
    return int(first), min(int(last) + 1, size) if last else size


def _joined(chunks: Iterator[bytes], enough: int = 1 << 18) -> Iterator[bytes]:
    """Each chunk costs a hop between threads, and a ZIP of small files has very many."""
    waiting, size = [], 0
    for chunk in chunks:
        waiting.append(chunk)
        if (size := size + len(chunk)) >= enough:
            yield b"".join(waiting)
            waiting, size = [], 0
    yield b"".join(waiting)


async def await_end(call: Call, job_id: str) -> None:
    """Until the job has finished, or the caller's `Prefer: wait` has run out."""
    if not (seconds := call.wait_seconds):
        return
    started = time.monotonic()
    await anyio.to_thread.run_sync(find_job, call.service, call.caller, job_id)
    while await anyio.to_thread.run_sync(is_unfinished, call.service, job_id):
        if (
            waited := time.monotonic() - started
        ) >= seconds or await call.request.is_disconnected():
            return
        await anyio.sleep(min(0.005 + waited / 25, _LONGEST_PAUSE_SECONDS))


async def awaited_job(call: Call, job_id: str) -> Job:
    await await_end(call, job_id)
    return await anyio.to_thread.run_sync(get_job, call.service, call.caller, job_id, call.origin)


async def accepted(call: Call, job_id: str) -> Response:
    """Always 202, even if the job has finished meanwhile, so that a 200 is always a file."""
    job = await awaited_job(call, job_id)
    headers = {"Location": f"{call.origin}/v1/jobs/{job.id}", "Retry-After": retry_after(job)}
    return Response(job.model_dump_json(), 202, headers, "application/json")


def retry_after(job: Job) -> str:
    """Halfway to its ETA, so that an estimate that is too long costs the caller little."""
    if job.eta is None:
        return "5" if job.workload == "large" and job.finished_at is None else "1"
    left = datetime.fromisoformat(job.eta).timestamp() - time.time()
    return str(min(max(round(left / 2), 1), _LONGEST_RETRY_AFTER))
