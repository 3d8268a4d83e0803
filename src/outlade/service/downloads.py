"""Stored files on their way out: audited before the first byte, and checked before the last."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import sqlalchemy as sa

from outlade.errors import OutsideError, file_errors
from outlade.service.archive import Part, within_range, zip_parts
from outlade.service.callers import Caller
from outlade.service.jobs import find_job, require_result
from outlade.service.ledger import changing
from outlade.service.links import has_files
from outlade.service.refusals import expired, not_found
from outlade.service.runtime import Service
from outlade.service.schema import Row, artifacts, files


@dataclass(frozen=True)
class Download:
    service: Service
    caller: Caller
    artifact: Row
    name: str
    sha256: str
    parts: list[Part]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def begin(self, start: int, stop: int) -> Iterator[bytes]:
        """The bytes of a range. A file that is gone or, if small, damaged raises here and now."""
        chunks = _read(self.service, self.artifact, self.parts, start, stop)
        try:
            first = next(chunks, b"")
        except OutsideError:
            _stored(self.service, self.artifact.id)  # The sweep may just have taken it.
            raise
        caller = self.caller
        with changing(self.service, self.artifact.tenant_id) as change:
            sent = {"name": self.name, "sha256": self.sha256, "start": start, "bytes": stop - start}
            sent["by_link"] = caller.role == "link"
            change.audit("downloaded", self.artifact.id, caller.key_id, caller.actor, **sent)
        return chain([first], chunks)

    def copy_to(self, path: Path) -> None:
        """For the service's own use: checked against its digest, but not audited."""
        with file_errors(), path.open("wb") as copy:
            copy.writelines(_read(self.service, self.artifact, self.parts, 0, self.size))


def open_file(service: Service, caller: Caller, job_id: str, name: str) -> Download:
    artifact = _result(service, caller, job_id)
    query = sa.select(files).where(files.c.job_id == job_id, files.c.name == name, files.c.listed)
    with service.database.read() as connection:
        file = connection.execute(query).first()
    if file is None:
        raise not_found("file in the manifest")
    part = Part(file.size, name=name, sha256=file.sha256)
    return Download(service, caller, artifact, name, file.sha256, [part])


def open_inline(service: Service, caller: Caller, job_id: str) -> Download | None:
    """The file with which this job was answered in its request, if it was."""
    if find_job(service, caller, job_id).workload != "inline":
        return None
    return open_file(service, caller, job_id, package_files(service, job_id)[0].name)


def open_package(service: Service, caller: Caller, job_id: str) -> Download:
    artifact = _result(service, caller, job_id)
    members = package_files(service, job_id)
    parts = zip_parts(members)
    name = f"{members[0].name.rpartition('/')[2].rpartition('.')[0]}.zip"
    return Download(service, caller, artifact, name, _zip_digest(service, artifact, parts), parts)


def package_files(service: Service, job_id: str) -> list[Row]:
    query = sa.select(files).where(files.c.job_id == job_id).order_by(files.c.position)
    with service.database.read() as connection:
        return list(connection.execute(query))


def _result(service: Service, caller: Caller, job_id: str) -> Row:
    caller.own_tenant()
    job = find_job(service, caller, job_id)
    require_result(job)
    if not has_files(job, service.clock()):
        raise expired("result")
    return _stored(service, job.id)


def _stored(service: Service, artifact_id: str) -> Row:
    query = sa.select(artifacts).where(artifacts.c.id == artifact_id, artifacts.c.state == "stored")
    with service.database.read() as connection:
        if artifact := connection.execute(query).first():
            return artifact
    raise expired("result")


def _zip_digest(service: Service, artifact: Row, parts: list[Part]) -> str:
    """It takes a pass over the files, so it is kept while the ZIP's directory stays the same."""
    directory = hashlib.sha256(parts[-1].literal).hexdigest()
    known = artifact.details.get("zip", {})
    if known.get("directory") == directory:
        return str(known["sha256"])
    digest = hashlib.sha256()
    for chunk in _read(service, artifact, parts, 0, sum(part.size for part in parts)):
        digest.update(chunk)
    details = {**artifact.details, "zip": {"directory": directory, "sha256": digest.hexdigest()}}
    with service.database.write(durable=False) as connection:
        connection.execute(
            artifacts.update().where(artifacts.c.id == artifact.id).values(details=details)
        )
    return digest.hexdigest()


def _read(
    service: Service, artifact: Row, parts: list[Part], start: int, stop: int
) -> Iterator[bytes]:
    store = service.region(artifact.region).store
    for part, first, last in within_range(parts, start, stop):
        if part.name is None:
            yield part.literal[first:last]
            continue
        chunks = store.read(f"{artifact.prefix}/{part.name}", first, last)
        whole = last - first == part.size
        yield from _checked(chunks, last - first, part.sha256 if whole else None)


def _checked(chunks: Iterator[bytes], size: int, sha256: str | None) -> Iterator[bytes]:
    """Holds the last chunk back, so that a damaged file never arrives looking complete."""
    digest, waiting = hashlib.sha256(), b""
    for chunk in chunks:
        if waiting:
            yield waiting
        waiting, size = chunk, size - len(chunk)
        if sha256:
            digest.update(chunk)
    if size or (sha256 and digest.hexdigest() != sha256):
        raise damaged_file()
    yield waiting


def damaged_file() -> OutsideError:
    return OutsideError(
        "stored_file_damaged",
        "A file in the store is not the one that was put there.",
        "Restore the store from a backup, or request the result again.",
    )
