"""`outlade.trace`: follow a page back to its source, or a row to the files that hold it."""

from collections.abc import Iterable
from pathlib import Path

from outlade.errors import InputError
from outlade.evidence.canonical import JsonObject
from outlade.pipeline.verify import KeySource, verify


def trace(
    package: str | Path,
    *,
    file: str | None = None,
    page: int | None = None,
    label: str | None = None,
    row: int | None = None,
    keys: KeySource | Iterable[KeySource] = (),
    fingerprint: str | Iterable[str] | None = None,
) -> JsonObject:
    """Answer from the manifest of an intact package. `trusted` says if its signer is, too."""
    if [page, label, row].count(None) != 2:
        raise InputError(
            "bad_trace", "Trace follows one page or one row.", "Give --page, --label or --row."
        )
    found = verify(package, keys=keys, fingerprint=fingerprint)
    # The good rows of a batch with failures can be traced like any others.
    if any(problem.area != "completeness" for problem in found.problems):
        found.require()
    answer = trace_in(found.predicate, file=file, page=page, label=label, row=row)
    signer = {"trusted": found.trusted, "fingerprint": found.fingerprint}
    return {**answer, "manifest_sha256": found.manifest_sha256, **signer}


def trace_in(
    predicate: JsonObject,
    *,
    file: str | None = None,
    page: int | None = None,
    label: str | None = None,
    row: int | None = None,
) -> JsonObject:
    """The same answer from a manifest that the caller already trusts."""
    if row is None and predicate["kind"] in ("merge", "split"):
        from outlade.casefile.origins import trace_page

        return trace_page(predicate, file, page=page, label=label)
    from outlade.pipeline.row_origins import trace_row, trace_rows_of_page

    if row is not None:
        return trace_row(predicate, file, row)
    return trace_rows_of_page(predicate, file, page)
