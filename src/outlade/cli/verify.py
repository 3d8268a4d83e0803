"""outlade verify"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from outlade.cli.display import print_json, print_line, showing_progress
from outlade.cli.options import PATH, json_option, trust_options
from outlade.progress import counted

if TYPE_CHECKING:
    from outlade.evidence.verdict import Verification

_PROBLEMS_SHOWN = 20
_WORST_FIRST = ("differs", "not_checked", "agreed")


@click.command("verify")
@click.argument("path", metavar="PACKAGE", type=PATH)
@click.option("--manifest", metavar="ENVELOPE", type=PATH, help="Check one file against this.")
@trust_options
@click.option(
    "--timestamp-root",
    "timestamp_roots",
    metavar="FILE",
    type=PATH,
    multiple=True,
    help="Require a timestamp that this certificate authority vouches for.",
)
@click.option("--deep", is_flag=True, help="Also prove that every format holds the same rows.")
@json_option
def command(
    path: Path,
    manifest: Path | None,
    keys: tuple[Path, ...],
    fingerprints: tuple[str, ...],
    timestamp_roots: tuple[Path, ...],
    deep: bool,
    as_json: bool,
) -> None:
    """Check a package's files, signature and signer, offline.

    PACKAGE is a folder, its ZIP file, or with --manifest a single file.
    """
    import outlade

    with showing_progress() as progress:
        found = outlade.verify(
            path,
            manifest=manifest,
            keys=keys,
            fingerprint=fingerprints,
            timestamp_roots=timestamp_roots,
            deep=deep,
            progress=progress,
        )
    if as_json:
        print_json(found.to_json())
    else:
        print_verification(path, found)
    sys.exit(0 if found.ok else 1)


def print_verification(path: Path, found: Verification) -> None:
    print_line(f"{path}: {found.summary}")
    previous = ""
    for heading, text in _lines(found):
        print_line(f"  {heading if heading != previous else '':<11}{text}")
        previous = heading


def _lines(found: Verification) -> Iterator[tuple[str, str]]:
    if found.manifest_sha256:
        only = f"matches {next(iter(found.files))}" if len(found.files) == 1 else None
        matched = only or f"{counted(len(found.files), 'file')} as listed"
        yield from _area(found, "files", matched)
    yield from _area(found, "signature", "valid")
    if found.fingerprint:
        yield "Signer", f"{'trusted' if found.trusted else 'NOT TRUSTED'}, key {found.fingerprint}"
        if not found.trusted:
            yield "Signer", "Confirm this fingerprint with the sender, then give --fingerprint."
        claims = found.predicate
        yield "Manifest", f"{claims.get('kind')} of {claims.get('created_at')}"
        yield "Manifest", str(found.manifest_sha256)
    yield from _area(found, "completeness", heading="Result")
    for approval in found.approvals:
        reason = f": {approval.reason}" if approval.reason else ""
        who = f"{approval.person} (vouched for by key {approval.vouched_by})"
        yield "Approvals", f"{who} approved {approval.file} at {approval.approved_at}{reason}"
    yield from _area(found, "approvals")
    if stamp := found.timestamp:
        trust = "trusted" if stamp["trusted"] else "authority not trusted; see --timestamp-root"
        yield "Timestamp", f"{stamp['time']} by {stamp['authority']} ({trust})"
    yield from _area(found, "timestamp")
    findings = sorted(found.deep or (), key=lambda finding: _WORST_FIRST.index(finding.outcome))
    for finding in findings[:_PROBLEMS_SHOWN]:
        yield "Deep", f"{finding.name}: {finding.outcome.replace('_', ' ')}. {finding.reason}"
    if len(findings) > _PROBLEMS_SHOWN:
        yield "Deep", f"and {len(findings) - _PROBLEMS_SHOWN:,} more, which --json lists"


def _area(
    found: Verification, area: str, sound: str | None = None, *, heading: str | None = None
) -> Iterator[tuple[str, str]]:
    heading = heading or area.capitalize()
    problems = [problem for problem in found.problems if problem.area == area]
    for problem in problems[:_PROBLEMS_SHOWN]:
        yield heading, f"FAILED ({problem.code}): {problem.message}"
    if len(problems) > _PROBLEMS_SHOWN:
        yield heading, f"and {len(problems) - _PROBLEMS_SHOWN:,} more, which --json lists"
    if sound and not problems:
        yield heading, sound
