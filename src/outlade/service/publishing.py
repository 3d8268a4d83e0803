"""The publish stage's rows: a manifest and the files that it lists."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial

import sqlalchemy as sa
from isal import isal_zlib

from outlade.errors import CheckError
from outlade.evidence.canonical import JsonObject
from outlade.evidence.envelope import Envelope
from outlade.evidence.keys import PublicKey
from outlade.evidence.output import Output
from outlade.pipeline.seal import Sealed
from outlade.service.ledger import Change
from outlade.service.remedies import with_fields
from outlade.service.schema import Row, artifacts, files, manifests, pins, superseded_manifests
from outlade.service.stores import CHUNK_BYTES

_NOTICES_KEPT = 100
_INSERT_MANIFEST = manifests.insert()
_INSERT_FILES = files.insert()


@dataclass(frozen=True, slots=True)
class Packed:
    """A file that is stored already, among others in one object."""

    key: str
    offset: int
    crc32: int


NONE_PACKED: Mapping[str, Packed] = {}


def verify_signature(sealed: Sealed, key: PublicKey) -> None:
    envelope = Envelope.parse(sealed.envelope)
    if envelope.payload != sealed.manifest or not envelope.signer([key]):
        raise CheckError(
            "signature_not_verified",
            "The manifest's fresh signature does not verify.",
            "Check the signing key, then retry the job.",
        )


def checksums(
    output: Output, sealed: Sealed, packed: Mapping[str, Packed] = NONE_PACKED
) -> dict[str, int]:
    """Each file's CRC-32, which a ZIP needs before the file's first byte."""
    found = {}
    for file in (*sealed.contents.files, *sealed.seal_files):
        if file.name in packed:
            found[file.name] = packed[file.name].crc32
            continue
        checksum = size = 0
        with output.open(file.name) as stream:
            for chunk in iter(partial(stream.read, CHUNK_BYTES), b""):
                checksum, size = isal_zlib.crc32(chunk, checksum), size + len(chunk)
        if size != file.size:
            raise file_changed(file.name)
        found[file.name] = checksum
    return found


def file_changed(name: str) -> CheckError:
    return CheckError(
        "file_changed",
        f"{name} is not as it was written.",
        "Check the disk that holds OUTLADE_HOME, then retry the job.",
    )


def result_columns(sealed: Sealed) -> JsonObject:
    """What a job's row says of its result."""
    contents = sealed.contents
    rows = sum(dataset["rows"] for dataset in contents.datasets) if contents.datasets else None
    pages = sum(file.details.get("pages", 0) for file in contents.files) or None
    kept = list(dict.fromkeys(contents.notices))[:_NOTICES_KEPT]
    notices = [asdict(notice) | {"message": with_fields(notice.message)} for notice in kept]
    return {
        "rows": rows,
        "pages": pages,
        "bytes": sum(file.size for file in contents.files),
        "file_count": len(contents.files),
        "manifest_sha256": sealed.sha256,
        "notices": notices or None,
        "progress_done": rows or pages,
        "progress_total": rows or pages,
    }


def record_manifest(
    change: Change,
    job_id: str,
    sealed: Sealed,
    crc32: Mapping[str, int] | None,
    packed: Mapping[str, Packed] = NONE_PACKED,
) -> None:
    """Without checksums the files are not stored, and only those that are listed get a row."""
    listed = sealed.contents.files
    rows = [
        {
            "job_id": job_id,
            "name": file.name,
            "position": position,
            "listed": position < len(listed),
            "size": file.size,
            "sha256": file.sha256,
            "crc32": crc32[file.name] if crc32 else None,
            "object_key": packed[file.name].key if file.name in packed else None,
            "object_offset": packed[file.name].offset if file.name in packed else None,
        }
        for position, file in enumerate((*listed, *sealed.seal_files) if crc32 else listed)
    ]
    change.execute(_INSERT_MANIFEST, {"job_id": job_id, "envelope": sealed.envelope})
    change.execute(_INSERT_FILES, rows)


def supersede(change: Change, job: Row) -> None:
    """Make way for a retry's result. The earlier manifest is kept, and its files become a part."""
    own = manifests.c.job_id == job.id
    earlier = sa.select(manifests.c.job_id, sa.literal(job.manifest_sha256), manifests.c.envelope)
    kept = superseded_manifests.insert()
    change.execute(kept.from_select(["job_id", "sha256", "envelope"], earlier.where(own)))
    change.execute(manifests.delete().where(own))
    change.execute(files.delete().where(files.c.job_id == job.id))
    part_id = f"{job.id}.{job.manifest_sha256}"
    change.execute(
        artifacts.update().where(artifacts.c.id == job.id).values(id=part_id, kind="part")
    )
    change.execute(pins.update().where(pins.c.artifact_id == job.id).values(artifact_id=part_id))
