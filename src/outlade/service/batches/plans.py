"""What an attempt stores for its chunks: the pinned template, and each chunk's own rows."""

import hashlib
import math
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from outlade.evidence.canonical import JsonObject
from outlade.pipeline.batches import plan as planning
from outlade.pipeline.batches.chunks import GROUP_ROWS
from outlade.pipeline.batches.plan import Plan
from outlade.service import artifacts
from outlade.service.attempt import Attempt
from outlade.service.batches import chunks
from outlade.service.downloads import damaged_file
from outlade.service.runtime import Service
from outlade.service.schema import Row
from outlade.service.timings import record_timings
from outlade.service.transitions import read_job
from outlade.templates.pinning import Template

_TEMPLATE = "template"
_ROWS = "rows"
# Even a small batch is cut into enough chunks to share out.
_FEWEST_CHUNKS = 16


def plan_id(job_id: str, attempt: int) -> str:
    return f"{job_id}.{attempt}.plan"


def cut(attempt: Attempt, plan: Plan, numbers: Sequence[int], snapshot: Row) -> None:
    """Hand out these rows as chunks. The plan's template is copied, and its rows are read once."""
    size = max(math.ceil(len(numbers) / _FEWEST_CHUNKS), GROUP_ROWS)
    size = min(size, attempt.service.settings.chunk_rows)
    folder = attempt.scratch / "plan"
    shutil.copytree(plan.template.folder, folder / _TEMPLATE)
    pieces: list[JsonObject] = []
    with (folder / _ROWS).open("wb") as file:
        for rows, data in plan.excerpts(numbers, size):
            attempt.progress("store", 0, None)
            where = {"start": file.tell(), "size": file.write(data)}
            pieces.append({"rows": rows, **where, "sha256": hashlib.sha256(data).hexdigest()})
    stored = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    place = attempt.put(plan_id(attempt.job.id, attempt.number), "plan", folder)
    # Each excerpt names its own rows' files.
    details = replace(plan, renamed={}).to_json()
    timings = attempt.stopwatch.read()
    attempt.progress("render", plan.rows - len(numbers), plan.rows)
    with attempt.fenced() as change:
        job = read_job(change, attempt.job.id)
        assert job is not None
        artifacts.record(change, place, job.actor, stored, details, snapshot.expires_at)
        artifacts.pin(change, job.id, [place.id])
        record_timings(change.connection, job.id, attempt.number, timings)
        chunks.hand_out(change, job, attempt.number, pieces)
        facts = {"rows": len(numbers), "chunks": len(pieces), "template": plan.template.digest}
        attempt.audit(change, "rendering", **facts)


def fetch_template(service: Service, stored: Row, scratch: Path) -> Template:
    names = [f"{_TEMPLATE}/{name}" for name in stored.details["template"]["files"]]
    folder = service.region(stored.region).store.fetch(stored.prefix, names, scratch)
    template = Template.from_json(stored.details["template"], folder / _TEMPLATE)
    template.require_unchanged()
    return template


def fetch_chunk(service: Service, chunk: Row, scratch: Path) -> tuple[Plan, list[planning.Row]]:
    """A plan without the snapshot's data, and the chunk's rows."""
    (stored,) = artifacts.by_id(service, [plan_id(chunk.job_id, chunk.attempt)])
    plan = Plan.from_json(stored.details, b"", fetch_template(service, stored, scratch).folder)
    store = service.region(stored.region).store
    data = b"".join(store.read(f"{stored.prefix}/{_ROWS}", chunk.start, chunk.start + chunk.size))
    if hashlib.sha256(data).hexdigest() != chunk.sha256:
        raise damaged_file()
    return plan, plan.read_excerpt(data)
