"""Pages that would not look as their sources do. A person sees both pictures, and may accept."""

import json
import struct
from dataclasses import dataclass
from pathlib import Path

from outlade.errors import CheckError
from outlade.evidence.output import sha256_of
from outlade.service import artifacts
from outlade.service.archive import Part
from outlade.service.attempt import Attempt
from outlade.service.callers import Caller
from outlade.service.downloads import Download, audit_viewing
from outlade.service.jobs import find_job
from outlade.service.runtime import Service
from outlade.service.stores.local import remove_tree

CODE = "pixels_differ"


@dataclass(frozen=True)
class Picture:
    png: bytes

    @property
    def size(self) -> tuple[int, int]:
        """From the header, which a PNG has first."""
        return struct.unpack_from(">2L", self.png, 16)


@dataclass(frozen=True)
class Difference:
    page: int
    source: Picture
    result: Picture
    region: list[int]
    """Left, top, right and bottom, in the pictures' pixels."""


def keep_differences(attempt: Attempt, error: CheckError, evidence: Path) -> CheckError:
    """Store the pictures that a failed check left in `evidence`. Returns the caller's error."""
    message = error.message.replace(f" The inputs and pictures are in {evidence}.", "")
    if error.code != CODE:
        return CheckError(error.code, message, error.remedy)
    remove_tree(evidence / "inputs")  # They are stored already.
    report = json.loads((evidence / "mismatch.json").read_bytes())
    files = {path.name: (path.stat().st_size, sha256_of(path)) for path in evidence.glob("*.png")}
    place = attempt.put(_artifact_id(attempt.job.id, attempt.number), "differences", evidence)
    with attempt.fenced() as change:
        size = sum(size for size, _ in files.values())
        artifacts.record(change, place, attempt.job.actor, size, {**report, "files": files})
    pages = [entry["page"] for entry in report["differences"]]
    return CheckError(
        CODE,
        message,
        "Compare the pictures on the job's page in the console. If that is harmless, ask again"
        f" with {pages} among `accept_differences`, and a `reason`.",
    )


def read_differences(service: Service, caller: Caller, job_id: str) -> list[Difference]:
    """Those that failed the job's latest attempt."""
    job = find_job(service, caller, job_id)
    wanted = [_artifact_id(job.id, job.attempt)]
    (row,) = artifacts.find(service, caller, "differences", wanted, "comparison")

    def picture(name: str) -> Picture:
        size, sha256 = row.details["files"][name]
        parts = [Part(size, name=name, sha256=sha256)]
        return Picture(
            b"".join(Download(service, caller, row, name, sha256, size, parts).read(0, size))
        )

    found = [
        Difference(
            entry["page"],
            picture(f"page-{entry['page']}-input.png"),
            picture(f"page-{entry['page']}-output.png"),
            entry["region"],
        )
        for entry in row.details["differences"]
    ]
    audit_viewing(service, caller, job.id, row.details["file"], [own.page for own in found])
    return found


def _artifact_id(job_id: str, attempt: int) -> str:
    return f"{job_id}.{attempt}.differences"
