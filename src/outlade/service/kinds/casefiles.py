"""What merges and splits share: their stored inputs, and how an attempt at either runs."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from outlade.casefile.request import Check
from outlade.errors import CheckError, InputError
from outlade.evidence.trust import Trust
from outlade.pipeline.stages import Work
from outlade.service.attempt import Attempt
from outlade.service.callers import Caller
from outlade.service.differences import keep_differences
from outlade.service.downloads import package_files
from outlade.service.jobs import find_by_manifest
from outlade.service.links import has_files
from outlade.service.refusals import expired
from outlade.service.requests import CaseFileRequest
from outlade.service.runtime import Service
from outlade.service.schema import Row

_EVIDENCE = "mismatch"


def find_parent(service: Service, caller: Caller, manifest_sha256: str, *kinds: str) -> Row:
    """The job whose package a split or an amendment starts from, which is of these kinds."""
    job = find_by_manifest(service, caller, manifest_sha256)
    if job.kind not in kinds:
        raise InputError(
            "not_a_bundle",
            f"That manifest's kind is {job.kind}, not {' or '.join(kinds)}.",
            "Upload the PDF that you mean, and name that document.",
        )
    if not has_files(job, service.clock()):
        raise expired("bundle")
    return job


def fetch_package(service: Service, result: Row, scratch: Path) -> Path:
    names = [file.name for file in package_files(service, result.id)]
    return service.region(result.region).store.fetch(result.prefix, names, scratch)


def shared_options(service: Service, request: CaseFileRequest, scratch: Path) -> dict[str, Any]:
    return {
        "name": request.name,
        "check": replace(check_of(request), evidence=scratch / _EVIDENCE),
        "trust": Trust(tuple(service.reload_keys())),
        "room": service.signing.pdf_room,
    }


def check_of(request: CaseFileRequest) -> Check:
    return Check(request.check, tuple(request.accept_differences), request.reason)


def run_work(attempt: Attempt, work: Work) -> None:
    """Even the capture parses uploads, so it too runs in a child."""
    capture = attempt.in_child(work.capture, attempt.scratch)
    try:
        output, contents = attempt.render(capture)
    except CheckError as error:
        raise keep_differences(attempt, error, attempt.scratch / _EVIDENCE) from None
    attempt.publish(output, contents)
