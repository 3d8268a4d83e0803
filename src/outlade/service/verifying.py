"""Verifying what someone hands in: a package, a file with its envelope, or a file alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from outlade.errors import InputError, file_errors
from outlade.evidence.names import folded, stays_inside
from outlade.evidence.output import sha256_of
from outlade.evidence.trust import Trust, parse_fingerprint
from outlade.evidence.verdict import Problem, Verification
from outlade.service import children, console_children
from outlade.service.callers import Caller
from outlade.service.jobs import WITH_TENANT, in_scope, read_envelope
from outlade.service.runtime import Service
from outlade.service.schema import files, jobs

_INFLATION = 4
"""A package may unpack to this many times `upload_bytes`."""
_CANDIDATES = 200


@dataclass(frozen=True)
class Upload:
    name: str
    """As its sender calls it; within a folder that was sent whole, its path there."""
    path: Path


@dataclass(frozen=True)
class Verdict:
    name: str
    found: Verification
    whole_package: bool
    own_key: bool
    """Whether the signer is this installation."""
    job_id: str | None = None
    """The job whose manifest a file that came alone was found in."""


def verify_uploads(
    service: Service,
    caller: Caller,
    uploads: Sequence[Upload],
    *,
    fingerprint: str | None = None,
    timestamp_roots: Sequence[Upload] = (),
    deep: bool = False,
) -> Verdict:
    """The uploads lie in a scratch folder. A fingerprint, if given, is the only key trusted."""
    own_keys = tuple(service.reload_keys())
    trust = Trust((), (parse_fingerprint(fingerprint),)) if fingerprint else Trust(own_keys)
    envelopes = [upload for upload in uploads if _is_envelope(upload.name)]
    others = [upload for upload in uploads if upload not in envelopes]
    if not others or len(envelopes) > 1 or (len(others) > 1 and not envelopes):
        raise _cannot_tell()
    first, job_id, whole = others[0], None, False
    if len(others) > 1:
        first, whole = Upload("The files", _as_folder(uploads)), True
    elif not envelopes:
        whole = first.name.lower().endswith(".zip")
    if whole:
        most = service.settings.upload_bytes * _INFLATION
        roots = {root.path: root.name for root in timestamp_roots}
        found = _in_child(service, console_children.check_package, first, trust, roots, deep, most)
    elif timestamp_roots:
        raise InputError(
            "needs_package",
            "A timestamp travels in the package, not with a single file.",
            "Drop the whole package, or take the root certificates out.",
        )
    elif envelopes:
        found = _in_child(service, console_children.check_file, first, envelopes[0].path, trust)
    elif job_id := _job_that_made(service, caller, first):
        envelope = first.path.with_name("envelope")
        envelope.write_bytes(read_envelope(service, caller, job_id))
        found = _in_child(service, console_children.check_file, first, envelope, trust)
    else:
        message = f"No result that you can reach here has the bytes of {first.name}."
        found = Verification((Problem("files", "file_unknown", message, first.name),))
    own_key = found.fingerprint in [key.fingerprint for key in own_keys]
    return Verdict(first.name, found, whole, own_key, job_id)


def _in_child(service: Service, check: Any, upload: Upload, *arguments: object) -> Verification:
    found: Verification = service.children("uploads").run(
        children.in_background,
        check,
        upload.path,
        upload.name,
        *arguments,
        seconds=service.settings.inspect_seconds,
    )
    return found


def _is_envelope(name: str) -> bool:
    # Also `manifest.dsse (1).json`, as a browser names a second download.
    return bool(re.fullmatch(r"[^/]*\.dsse[^/]*\.json", name, re.IGNORECASE))


def _as_folder(uploads: Sequence[Upload]) -> Path:
    names = [upload.name for upload in uploads]
    taken = {folded(name) for name in names}
    folders = {folded(str(parent)) for name in names for parent in PurePosixPath(name).parents}
    usable = all(stays_inside(name) and len(name.encode()) < 256 for name in names)
    if not usable or len(taken) < len(names) or taken & folders:
        raise _cannot_tell()
    folder = uploads[0].path.with_name("package")
    with file_errors():
        for upload in uploads:
            (folder / upload.name).parent.mkdir(parents=True, exist_ok=True)
            upload.path.rename(folder / upload.name)
    return folder


def _job_that_made(service: Service, caller: Caller, upload: Upload) -> str | None:
    """The first within the caller's reach; one that gave these bytes this name, if any did."""
    if caller.role == "operator" or caller.tenant is None:
        return None
    sha256 = sha256_of(upload.path)
    query = WITH_TENANT.where(
        files.c.job_id == jobs.c.id, files.c.sha256 == sha256, files.c.listed, caller.reaches(jobs)
    ).order_by(files.c.name != upload.name, jobs.c.id)
    with service.database.read() as connection:
        made = connection.execute(query.limit(_CANDIDATES)).all()
    return next((job.id for job in made if in_scope(service, caller, job)), None)


def _cannot_tell() -> InputError:
    return InputError(
        "nothing_to_verify",
        "Those files are not one package, or one file with its manifest.",
        "Choose a package's ZIP file or folder, or one file, alone or with manifest.dsse.json.",
    )
