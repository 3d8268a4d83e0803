"""Closing a batch: one manifest over every chunk's files, complete or not."""

from collections.abc import Mapping
from dataclasses import replace

import sqlalchemy as sa

from outlade.errors import CheckError, InputError
from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import Contents, Notice
from outlade.evidence.output import FolderOutput
from outlade.pipeline.batches.close import RECONCILIATION, Tally, close_batch
from outlade.pipeline.batches.plan import Plan
from outlade.pipeline.seal import awaits_signature
from outlade.service.attempt import Attempt
from outlade.service.batches.parts import Finished
from outlade.service.ledger import Change
from outlade.service.schema import artifacts, chunk_attempts, chunks
from outlade.service.transitions import update_job

_FAILED_ROWS_SHOWN = 100


def close(
    attempt: Attempt,
    plan: Plan,
    request: JsonObject,
    finished: Finished,
    templates: Mapping[int, JsonObject],
) -> None:
    """`templates` has the template that each attempt rendered with."""
    attempt.progress("check", 0, None)
    job, tally = attempt.job, finished.tally
    if attempt.service.signing.pdf and any(map(awaits_signature, tally.files.values())):
        raise CheckError(
            "signing_changed",
            "Some of the batch's PDFs were made by a worker that signs none.",
            "Give every worker the same [signing] settings, then send a new request.",
        )
    output = FolderOutput(attempt.scratch / "package")
    output.folder.mkdir()
    contents = close_batch(plan, tally, output, request, supersedes=job.manifest_sha256)
    contents = _with_earlier_templates(contents, finished, templates)
    contents = replace(contents, details=contents.details | {"chunk_faults": _faults(attempt)})

    def summarise(change: Change) -> None:
        failed_rows = contents.details["failed_rows"][:_FAILED_ROWS_SHOWN]
        summary = {"counts": contents.details["counts"], "failed_rows": failed_rows}
        update_job(change, job.id, summary=summary, progress_done=len(tally.files))
        if contents.complete:
            # No retry will read the chunks' records, and the manifest now says it all.
            parts = sa.select(chunks.c.part_id).where(chunks.c.job_id == job.id)
            change.execute(artifacts.update().where(artifacts.c.id.in_(parts)).values(details={}))

    failure = None if contents.complete else _incomplete(tally)
    attempt.publish(output, contents, summarise, packed=finished.packed, failure=failure)


def _with_earlier_templates(
    contents: Contents, finished: Finished, templates: Mapping[int, JsonObject]
) -> Contents:
    """A retry mends rows with the template as it is then. The manifest says which made which."""
    latest = contents.renderer["template"]["digest"]
    earlier = {
        row: templates[attempt]
        for row, attempt in finished.attempts.items()
        if templates[attempt]["digest"] != latest
    }
    if not earlier:
        return contents
    files = tuple(
        replace(file, details={**file.details, "template": earlier[row]["digest"]})
        if (row := file.details.get("row")) in earlier
        else file
        for file in contents.files
    )
    distinct = {template["digest"]: template for template in earlier.values()}
    notice = Notice(
        "templates_differ",
        f"The template changed before a retry. {len(earlier):,} of the"
        f" {len(finished.attempts):,} PDFs were made with an earlier one, named in their entries.",
    )
    renderer = {**contents.renderer, "earlier_templates": list(distinct.values())}
    return replace(contents, files=files, renderer=renderer, notices=(*contents.notices, notice))


def _faults(attempt: Attempt) -> dict[str, int]:
    """How many tries at a chunk ended with each class of error."""
    kind = chunk_attempts.c.error_class
    query = sa.select(kind, sa.func.count()).where(
        chunk_attempts.c.job_id == attempt.job.id, kind.is_not(None)
    )
    with attempt.service.database.read() as connection:
        return {row[0]: row[1] for row in connection.execute(query.group_by(kind))}


def _incomplete(tally: Tally) -> InputError:
    # An operator can read this, so it has no key and no message of the template's.
    first = tally.failed[min(tally.failed)]
    return InputError(
        "batch_incomplete",
        f"{len(tally.failed):,} of {tally.rows:,} rows failed; the first is row {first.row:,}"
        f" ({first.error_class}). The others are sealed under a manifest that says so.",
        f"{RECONCILIATION}.csv names each cause. Retry the job once the template is mended, or send"
        " a new request once the rows are.",
    )
