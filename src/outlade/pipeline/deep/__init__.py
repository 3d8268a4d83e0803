"""`verify --deep`: proof that every file of an export shows the rows that the manifest names.

1. Each CSV, JSON Lines and Parquet file is read back, and must have its dataset's digest.
2. From those rows every other file is rendered again, and must have the same bytes.

The package is intact by now, but its signer may be a stranger, or mistaken.
"""

import tempfile
from pathlib import Path

from outlade.errors import OutladeError, file_errors
from outlade.evidence.canonical import JsonObject
from outlade.evidence.names import APPROVALS, ENVELOPE, INSTRUCTIONS, MANIFEST, TIMESTAMP
from outlade.evidence.package import Package
from outlade.evidence.verdict import Finding
from outlade.progress import Progress, no_progress

_NOT_DATA = {MANIFEST, ENVELOPE, TIMESTAMP, INSTRUCTIONS}


def check_deep(
    package: Package, predicate: JsonObject, progress: Progress = no_progress
) -> tuple[Finding, ...]:
    """One finding for each file that holds data."""
    names = sorted(n for n in package.entries.keys() - _NOT_DATA if not n.startswith(APPROVALS))
    if (kind := predicate.get("kind")) != "export":
        reason = f"Only an export holds what its files are made from, and this {kind} is not one."
        return tuple(Finding(name, "not_checked", reason) for name in names)

    from outlade.pipeline.deep.claim import read_claim
    from outlade.pipeline.deep.renditions import check_renditions
    from outlade.pipeline.deep.rows import check_row_files

    try:
        claim = read_claim(package, predicate)
    except OutladeError, LookupError, TypeError, ValueError, AttributeError:
        reason = "The manifest does not describe the rows in a way that this Outlade can read."
        return tuple(Finding(name, "not_checked", reason) for name in names)
    with file_errors(), tempfile.TemporaryDirectory(prefix="outlade-deep-") as scratch:
        findings, rebuilt = check_row_files(package, claim, Path(scratch), progress)
        settled = {finding.name for finding in findings} | {claim.options.logo_name}
        others = [name for name in names if name not in settled]
        findings += check_renditions(others, package, claim, rebuilt, Path(scratch), progress)
    return tuple(sorted(findings, key=lambda finding: finding.name))
