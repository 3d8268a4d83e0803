"""The checks of a package, offline and in this order:

1. The envelope holds a manifest, and a trusted or enclosed key signed it.
2. manifest.json is the bytes that were signed.
3. Every listed name stays inside the package, and its file has the listed SHA-256.
4. The package holds nothing else.
5. The result is complete.
6. Each approval is signed, and is about this manifest and one of its files.
7. A timestamp is over this manifest; if roots were given, one of them vouches for it.
"""

import hashlib
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from typing import IO

from outlade.errors import CheckError
from outlade.evidence.approvals import APPROVAL_TYPE, Approval, read_approval
from outlade.evidence.canonical import JsonObject
from outlade.evidence.instructions import enclosed_key
from outlade.evidence.keys import PublicKey
from outlade.evidence.manifest import PREDICATE_TYPE
from outlade.evidence.names import (
    APPROVALS,
    ENVELOPE,
    INSTRUCTIONS,
    MANIFEST,
    TIMESTAMP,
    folded,
    stays_inside,
)
from outlade.evidence.package import Package
from outlade.evidence.statement import Statement
from outlade.evidence.trust import Trust
from outlade.evidence.verdict import Problem, Verification
from outlade.progress import Progress, no_progress

_BLOCK = 1 << 20


def verify_package(
    package: Package, trust: Trust, progress: Progress = no_progress
) -> Verification:
    if ENVELOPE not in package:
        message = f"{ENVELOPE} is missing, so nothing is signed."
        return Verification((Problem("signature", "envelope_missing", message, ENVELOPE),))
    try:
        manifest = Statement.parse(package.read(ENVELOPE), PREDICATE_TYPE, ENVELOPE)
    except CheckError as error:
        return Verification((Problem("signature", error.code, error.message, ENVELOPE),))
    signed = _check_signature(manifest, trust, _enclosed_keys(package))
    file_problems = [*_check_listed(package, manifest, progress)]
    failed = {problem.name for problem in file_problems}
    approvals, approval_problems = _check_approvals(package, manifest, trust, signed.fingerprint)
    timestamp, timestamp_problems = _check_timestamp(package, manifest, trust)
    problems = (
        *signed.problems,
        *_check_manifest_copy(package, manifest),
        *file_problems,
        *_check_unlisted(package, manifest),
        *_check_complete(manifest),
        *approval_problems,
        *timestamp_problems,
    )
    files = {name: sha256 for name, sha256 in manifest.subject if name not in failed}
    return replace(signed, problems=problems, files=files, approvals=approvals, timestamp=timestamp)


def verify_file(file: IO[bytes], name: str, envelope: bytes, trust: Trust) -> Verification:
    """One file against its package's envelope. A file that was only renamed still verifies."""
    try:
        manifest = Statement.parse(envelope, PREDICATE_TYPE, "The manifest given")
    except CheckError as error:
        return Verification((Problem("signature", error.code, error.message),))
    signed = _check_signature(manifest, trust, [])
    sha256 = _sha256(file)
    # Under another listed file's name it would pass for that file.
    namesakes = [entry for entry in manifest.subject if folded(entry[0]) == folded(name)]
    files = {own: digest for own, digest in namesakes or manifest.subject if digest == sha256}
    problems = [*signed.problems, *_check_complete(manifest)]
    if not files:
        problems.append(_changed(name) if namesakes else _unlisted(name))
    return replace(signed, problems=tuple(problems), files=files)


def _check_signature(manifest: Statement, trust: Trust, enclosed: list[PublicKey]) -> Verification:
    signer = trust.signer(manifest, enclosed)
    unsigned = Verification((), manifest_sha256=manifest.sha256, predicate=manifest.predicate)
    if signer:
        return replace(unsigned, fingerprint=signer.fingerprint, trusted=trust.accepts(signer))
    message = "The signature does not match the manifest, under any trusted or enclosed key."
    return replace(unsigned, problems=(Problem("signature", "signature_invalid", message),))


def _enclosed_keys(package: Package) -> list[PublicKey]:
    key = enclosed_key(package.read(INSTRUCTIONS)) if INSTRUCTIONS in package else None
    return [key] if key else []


def _check_manifest_copy(package: Package, manifest: Statement) -> Iterator[Problem]:
    if MANIFEST not in package:
        yield _missing(MANIFEST)
    elif package.read(MANIFEST) != manifest.envelope.payload:
        message = f"{MANIFEST} differs from the manifest that was signed."
        yield Problem("signature", "manifest_changed", message, MANIFEST)


def _check_listed(package: Package, manifest: Statement, progress: Progress) -> Iterator[Problem]:
    sizes = _listed_sizes(manifest)
    seen: set[str] = set()
    for done, (name, sha256) in enumerate(manifest.subject):
        progress("verify", done, len(manifest.subject))
        stored = unicodedata.normalize("NFC", name)
        if not stays_inside(name) or folded(name) in seen:
            yield _unsafe(name)
        elif stored not in package:
            yield _missing(name)
        elif not _matches(package, stored, sizes.get(name), sha256):
            yield _changed(name)
        seen.add(folded(name))


def _listed_sizes(manifest: Statement) -> dict[str, int]:
    try:
        return {file["name"]: file["size"] for file in manifest.predicate["files"]}
    except KeyError, TypeError:
        return {}


def _matches(package: Package, name: str, size: int | None, sha256: str) -> bool:
    # The size first, so that a ZIP entry that inflates without end is never read.
    if size not in (None, package.entries[name].size):
        return False
    with package.open(name) as file:
        return _sha256(file) == sha256


def _check_unlisted(package: Package, manifest: Statement) -> Iterator[Problem]:
    yield from map(_unsafe, package.unsafe)
    listed = {unicodedata.normalize("NFC", name) for name, _ in manifest.subject}
    for name in sorted(package.entries.keys() - listed - {MANIFEST, ENVELOPE, TIMESTAMP}):
        if not name.startswith(APPROVALS):
            yield _unlisted(name)


def _check_complete(manifest: Statement) -> Iterator[Problem]:
    if manifest.predicate.get("complete") is not True:
        message = "The manifest says that the result is incomplete, and lists the rows that failed."
        yield Problem("completeness", "incomplete", message)


def _check_approvals(
    package: Package, manifest: Statement, trust: Trust, manifest_signer: str | None
) -> tuple[tuple[Approval, ...], list[Problem]]:
    approvals, problems = [], []
    for name in sorted(name for name in package.entries if name.startswith(APPROVALS)):
        try:
            statement = Statement.parse(package.read(name), APPROVAL_TYPE, name)
            approval = read_approval(statement)
        except CheckError as error:
            problems.append(Problem("approvals", "approval_invalid", error.message, name))
            continue
        signer = trust.signer(statement)
        if not signer:
            fault = "has a signature that does not match it"
        elif signer.fingerprint != manifest_signer and not trust.accepts(signer):
            fault = f"is signed by a key that is not trusted ({signer.fingerprint})"
        elif approval.manifest_sha256 != manifest.sha256:
            fault = "is about another manifest"
        elif (approval.file, approval.sha256) not in manifest.subject:
            fault = "is about bytes that the manifest does not list"
        else:
            approvals.append(approval)
            continue
        problems.append(Problem("approvals", "approval_invalid", f"{name} {fault}.", name))
    return tuple(sorted(approvals, key=lambda approval: str(approval.approved_at))), problems


def _check_timestamp(
    package: Package, manifest: Statement, trust: Trust
) -> tuple[JsonObject | None, list[Problem]]:
    if TIMESTAMP not in package:
        expected = manifest.predicate.get("timestamped") or trust.timestamp_roots
        missing = Problem("timestamp", "timestamp_missing", f"{TIMESTAMP} is missing.", TIMESTAMP)
        return None, [missing] if expected else []
    from outlade.evidence.timestamps import check_timestamp  # X.509 is slow to import

    try:
        response = package.read(TIMESTAMP)
        found = check_timestamp(response, manifest.envelope.payload, trust.timestamp_roots)
    except CheckError as error:
        return None, [Problem("timestamp", error.code, error.message, TIMESTAMP)]
    if trust.timestamp_roots and not found.trusted:
        message = f"None of the roots given vouches for the timestamp of {found.authority}."
        return found.to_json(), [Problem("timestamp", "timestamp_not_trusted", message, TIMESTAMP)]
    return found.to_json(), []


def _sha256(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while block := file.read(_BLOCK):
        digest.update(block)
    return digest.hexdigest()


def _missing(name: str) -> Problem:
    return Problem("files", "file_missing", f"{name} is missing.", name)


def _changed(name: str) -> Problem:
    return Problem("files", "file_changed", f"{name} has changed since it was signed.", name)


def _unlisted(name: str) -> Problem:
    return Problem("files", "file_unlisted", f"{name} is not listed in the manifest.", name)


def _unsafe(name: str) -> Problem:
    message = (
        f"{name} leads outside the package, is a link, is named twice, or is not a portable name."
    )
    return Problem("files", "name_unsafe", message, name)
