"""Splits of an uploaded document, or of a bundle named by its manifest."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from outlade.casefile.origins import choose_file
from outlade.casefile.ranges import position_spans
from outlade.casefile.request import SplitRule, parse_size
from outlade.errors import bad_option
from outlade.progress import Progress
from outlade.service import artifacts
from outlade.service.admission import Size, admit, earlier_job, open_order
from outlade.service.attempt import Attempt
from outlade.service.callers import Caller
from outlade.service.documents import fetch_document, find_documents
from outlade.service.history import read_manifest
from outlade.service.kinds import casefiles
from outlade.service.requests import SplitRequest
from outlade.service.runtime import Service
from outlade.service.schema import Row

if TYPE_CHECKING:
    from outlade.pipeline.split import SplitWork


def plan(service: Service, caller: Caller, request: SplitRequest) -> tuple[list[str], Size]:
    """The id of the artifact that it reads, and its size."""
    _ = _rule(request), casefiles.check_of(request)
    if request.manifest and not request.document:
        parent = casefiles.find_parent(service, caller, request.manifest, "merge", "split")
        file = choose_file(read_manifest(service, caller, parent.id)[0].predicate, request.file)
        _check_positions(request, file["pages"], file["name"])
        return [parent.id], Size(pages=parent.pages, bytes=parent.bytes)
    if request.document and not request.manifest:
        (row,) = find_documents(service, caller, [request.document])
        _check_positions(request, row.details["pages"], row.details["name"])
        return [row.id], Size(pages=row.details["pages"], bytes=row.size)
    raise bad_option("A split needs exactly one source.", "Give `manifest` or `document`.")


def submit(
    service: Service, caller: Caller, request: SplitRequest, idempotency_key: str | None = None
) -> str:
    order = open_order(service, caller, "split", request, idempotency_key)
    if job_id := earlier_job(service, order):
        return job_id
    inputs, size = plan(service, caller, request)
    return admit(service, order, ["pdf"], size, inputs=inputs)


def run(attempt: Attempt) -> None:
    service, request = attempt.service, SplitRequest.model_validate(attempt.job.request)
    inputs = artifacts.pinned_by(service, attempt.job.id)
    casefiles.run_work(attempt, work(service, request, inputs, attempt.scratch, attempt.progress))


def work(
    service: Service,
    request: SplitRequest,
    inputs: Iterable[Row],
    scratch: Path,
    progress: Progress,
) -> SplitWork:
    from outlade.pipeline.split import SplitWork

    (stored,) = inputs
    progress("capture", 0, None)
    fetch = casefiles.fetch_package if stored.kind == "result" else fetch_document
    return SplitWork(
        fetch(service, stored, scratch),
        _rule(request),
        file=request.file,
        **casefiles.shared_options(service, request, scratch),
    )


def _check_positions(request: SplitRequest, count: int, name: str) -> None:
    for text in request.pages:
        position_spans(text, count, name)


def _rule(request: SplitRequest) -> SplitRule:
    size = None if request.max_size is None else parse_size(request.max_size)
    return SplitRule(tuple(request.pages), tuple(request.labels), request.by_document, size)
