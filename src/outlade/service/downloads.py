"""Stored files on their way out: audited before the first byte, and checked before the last."""

import hashlib
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from pathlib import Path

import sqlalchemy as sa

from outlade.errors import OutsideError, PassingError, file_errors
from outlade.evidence.canonical import JsonObject
from outlade.evidence.output import FolderOutput
from outlade.pipeline.seal import Sealed
from outlade.progress import Progress, no_progress
from outlade.service import archive
from outlade.service.approvals import packaged_approvals
from outlade.service.archive import Member, Part, Zip, within_range
from outlade.service.callers import Caller
from outlade.service.jobs import find_job, require_result
from outlade.service.ledger import changing
from outlade.service.links import has_files
from outlade.service.publishing import Packed
from outlade.service.refusals import expired, not_found
from outlade.service.runtime import Service
from outlade.service.schema import Row, artifacts, files, jobs
from outlade.service.stores import CHUNK_BYTES, Store

_FILES_AT_ONCE = 1000


@dataclass(frozen=True)
class Download:
    service: Service
    caller: Caller
    artifact: Row
    name: str
    sha256: str
    size: int
    parts: Iterable[Part]

    def read(self, start: int, stop: int) -> Iterator[bytes]:
        """Without an audit event, so only for bytes that `begin` or another event covers."""
        return _read(self.service, self.artifact, self.parts, start, stop)

    def begin(self, start: int, stop: int) -> Iterator[bytes]:
        """The bytes of a range. A file that is gone or, if small, damaged raises here and now."""
        chunks = self.read(start, stop)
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
    job, artifact = _result(service, caller, job_id)
    query = sa.select(files).where(files.c.job_id == job_id, files.c.name == name, files.c.listed)
    with service.database.read() as connection:
        file = connection.execute(query).first()
    if file is None:
        raise not_found("file in the manifest")
    _require_not_superseded(service, job)
    return Download(service, caller, artifact, name, file.sha256, file.size, [_part(file)])


def open_inline(service: Service, caller: Caller, job_id: str) -> Download | None:
    """The file with which this job was answered in its request, if it was."""
    if find_job(service, caller, job_id).workload != "inline":
        return None
    return open_file(service, caller, job_id, package_files(service, job_id)[0].name)


def open_package(service: Service, caller: Caller, job_id: str) -> Download:
    job, artifact = _result(service, caller, job_id)
    parts = Zip(partial(_members, service, job))
    first = next(_members(service, job)).name.rpartition("/")[2].rpartition(".")[0]
    name = f"{job.request.get('template', first)}.zip"
    return Download(
        service, caller, artifact, name, *_measure(service, job, artifact, parts), parts
    )


def measure_package(
    service: Service,
    job: Row,
    output: FolderOutput,
    sealed: Sealed,
    crc32: Mapping[str, int],
    packed: Mapping[str, Packed],
    progress: Progress,
) -> JsonObject:
    """A new result's details, so that no download of its ZIP waits for a pass over the store.

    Packed files are checked on the way: other workers stored them, perhaps days ago.
    """

    def members() -> Iterator[Member]:
        for file in (*sealed.contents.files, *sealed.seal_files):
            among = packed.get(file.name)
            where = (among.key, among.offset) if among else None
            part = Part(file.size, name=file.name, sha256=where and file.sha256, packed=where)
            yield Member(file.name, crc32[file.name], part)

    def read_own(name: str, start: int, stop: int) -> Iterator[bytes]:
        with output.open(name) as file:
            yield from iter(partial(file.read, CHUNK_BYTES), b"")

    read = partial(_read_parts, service.region(job.region).store, read_own)
    return {"zip": _digest(read, Zip(members), _zip_state(job, sealed.sha256), progress)}


def read_stored(service: Service, artifact: Row, rows: Iterable[Row]) -> Iterator[bytes]:
    """These files end to end, each checked against its digest. Not audited: nothing leaves."""
    parts = [*map(_part, rows)]
    return _read(service, artifact, parts, 0, sum(part.size for part in parts))


def audit_viewing(
    service: Service, caller: Caller, subject: str, name: str, pages: Sequence[int]
) -> None:
    """A picture of a page gives away as much as the page."""
    with changing(service, caller.own_tenant().id) as change:
        shown = [pages[0], pages[-1]]
        change.audit("viewed", subject, caller.key_id, caller.actor, name=name, pages=shown)


def package_files(service: Service, job_id: str) -> list[Row]:
    query = sa.select(files).where(files.c.job_id == job_id).order_by(files.c.position)
    with service.database.read() as connection:
        return list(connection.execute(query))


def _result(service: Service, caller: Caller, job_id: str) -> tuple[Row, Row]:
    caller.own_tenant()
    job = find_job(service, caller, job_id)
    require_result(job)
    if not has_files(job, service.clock()):
        raise expired("result")
    return job, _stored(service, job.id)


def _stored(service: Service, artifact_id: str) -> Row:
    query = sa.select(artifacts).where(artifacts.c.id == artifact_id, artifacts.c.state == "stored")
    with service.database.read() as connection:
        if artifact := connection.execute(query).first():
            return artifact
    raise expired("result")


def _part(file: Row) -> Part:
    packed = (file.object_key, file.object_offset) if file.object_key else None
    return Part(file.size, name=file.name, sha256=file.sha256, packed=packed)


def _members(service: Service, job: Row) -> Iterator[Member]:
    own = sa.select(files).where(files.c.job_id == job.id).order_by(files.c.position)
    for start in count(0, _FILES_AT_ONCE):
        with service.database.read() as connection:
            query = own.where(files.c.position >= start).limit(_FILES_AT_ONCE)
            page = connection.execute(query).all()
        _require_not_superseded(service, job)
        yield from (Member(file.name, file.crc32, _part(file)) for file in page)
        if len(page) < _FILES_AT_ONCE:
            break
    for name, envelope in packaged_approvals(service, job):
        yield Member(name, zlib.crc32(envelope), archive.literal(envelope))


def _require_not_superseded(service: Service, job: Row) -> None:
    """Ask after reading `files`, whose rows a batch's retry replaces and an erasure removes."""
    with service.database.read() as connection:
        current = connection.scalar(sa.select(jobs.c.manifest_sha256).where(jobs.c.id == job.id))
    if current != job.manifest_sha256:
        raise PassingError(
            "result_superseded", "The job's result was replaced during the call.", "Ask again."
        )


def _measure(service: Service, job: Row, artifact: Row, parts: Zip) -> tuple[str, int]:
    """The ZIP's digest takes a pass over the files, so it is kept while the ZIP stays the same."""
    state = _zip_state(job, job.manifest_sha256)
    known = artifact.details.get("zip", {})
    if known.get("state") != state:
        known = _digest(partial(_read, service, artifact), parts, state, no_progress)
        own = artifacts.update().where(artifacts.c.id == artifact.id, artifacts.c.state == "stored")
        with service.database.write(durable=False) as connection:
            connection.execute(own.values(details={**artifact.details, "zip": known}))
    return known["sha256"], known["size"]


def _zip_state(job: Row, manifest_sha256: str) -> list[object]:
    return [archive.LAYOUT, manifest_sha256, job.approval_count]


def _digest(
    read: Callable[[Zip, int, int], Iterator[bytes]],
    parts: Zip,
    state: list[object],
    progress: Progress,
) -> JsonObject:
    digest, size = hashlib.sha256(), sum(part.size for part in parts)
    for chunk in read(parts, 0, size):
        digest.update(chunk)
        progress("store", 0, None)
    return {"state": state, "sha256": digest.hexdigest(), "size": size}


def _read(
    service: Service, artifact: Row, parts: Iterable[Part], start: int, stop: int
) -> Iterator[bytes]:
    store = service.region(artifact.region).store

    def read_own(name: str, first: int, last: int) -> Iterator[bytes]:
        return store.read(f"{artifact.prefix}/{name}", first, last)

    return _read_parts(store, read_own, parts, start, stop)


def _read_parts(
    store: Store,
    read_own: Callable[[str, int, int], Iterator[bytes]],
    parts: Iterable[Part],
    start: int,
    stop: int,
) -> Iterator[bytes]:
    neighbours, left = _Neighbours(store), stop - start
    for part, first, last in within_range(parts, start, stop):
        size = last - first
        if part.name is None:
            yield part.literal[first:last]
        else:
            if part.packed:
                key, offset = part.packed
                chunks = neighbours.read(key, offset + first, size, left)
            else:
                chunks = read_own(part.name, first, last)
            yield from _checked(chunks, size, part.sha256 if size == part.size else None)
        left -= size


class _Neighbours:
    """Reads files that follow one another in an object with one request to the store."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._next: tuple[str, int] | None = None
        self._chunks: Iterator[bytes] = iter(())
        self._waiting = memoryview(b"")

    def read(self, key: str, start: int, size: int, at_most: int) -> Iterator[bytes]:
        """`at_most` bounds what this and the following calls will ask for together."""
        if self._next != (key, start):
            self._chunks = self._store.read(key, start, start + at_most)
            self._waiting = memoryview(b"")
        self._next = (key, start + size)
        while size and (waiting := self._waiting or memoryview(next(self._chunks, b""))):
            piece, self._waiting = waiting[:size], waiting[size:]
            size -= len(piece)
            yield bytes(piece)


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
