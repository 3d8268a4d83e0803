"""Merges of uploaded documents, and amendments of an earlier bundle."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from outlade.casefile.request import Bates
from outlade.progress import Progress
from outlade.service import artifacts
from outlade.service.admission import Size, admit, earlier_job, open_order
from outlade.service.attempt import Attempt
from outlade.service.callers import Caller
from outlade.service.documents import check_pages, fetch_document, find_documents
from outlade.service.kinds import casefiles
from outlade.service.requests import BatesOptions, MergeRequest
from outlade.service.runtime import Service
from outlade.service.schema import Row

if TYPE_CHECKING:
    from outlade.pipeline.merge import MergeWork


def plan(service: Service, caller: Caller, request: MergeRequest) -> tuple[list[str], Size]:
    """The ids of the artifacts that it reads, and its size."""
    _ = _options(request), casefiles.check_of(request)
    documents = find_documents(service, caller, [entry.id for entry in request.documents])
    inputs = [(row.id, row.details["pages"], row.size) for row in documents]
    if request.amends:
        parent = casefiles.find_parent(service, caller, request.amends, "merge")
        inputs.append((parent.id, parent.pages or 0, parent.bytes))
    ids, pages, sizes = zip(*inputs, strict=True)
    check_pages(service, sum(pages))
    return list(ids), Size(pages=sum(pages), bytes=sum(sizes))


def submit(
    service: Service, caller: Caller, request: MergeRequest, idempotency_key: str | None = None
) -> str:
    order = open_order(service, caller, "merge", request, idempotency_key)
    if job_id := earlier_job(service, order):
        return job_id
    inputs, size = plan(service, caller, request)
    return admit(service, order, ["pdf"], size, inputs=inputs)


def run(attempt: Attempt) -> None:
    service, request = attempt.service, MergeRequest.model_validate(attempt.job.request)
    inputs = artifacts.pinned_by(service, attempt.job.id)
    casefiles.run_work(attempt, work(service, request, inputs, attempt.scratch, attempt.progress))


def work(
    service: Service,
    request: MergeRequest,
    inputs: Iterable[Row],
    scratch: Path,
    progress: Progress,
) -> MergeWork:
    from outlade.pipeline.merge import MergeWork

    stored = {row.id: row for row in inputs}
    documents = []
    for done, entry in enumerate(request.documents):
        progress("capture", done, len(request.documents))
        labels = entry.model_dump(exclude={"id"})
        documents.append(fetch_document(service, stored[entry.id], scratch, **labels))
    parent = next((row for row in stored.values() if row.kind == "result"), None)
    return MergeWork(
        tuple(documents),
        amend=casefiles.fetch_package(service, parent, scratch) if parent else None,
        **_options(request),
        **casefiles.shared_options(service, request, scratch),
    )


def _options(request: MergeRequest) -> dict[str, Any]:
    from outlade.casefile.profiles import load_profile

    bates = BatesOptions(prefix=request.bates) if isinstance(request.bates, str) else request.bates
    return {
        "bates": Bates(**bates.model_dump()) if bates else None,
        "numbering": request.numbering,
        "index": request.index,
        "profile": load_profile(request.profile) if request.profile else None,
        "after": request.after,
    }
