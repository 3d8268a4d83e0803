"""What a manifest says, and how it is laid out as an in-toto Statement."""

import uuid
from dataclasses import asdict, dataclass, field
from typing import Literal

from outlade import __version__
from outlade.errors import CheckError
from outlade.evidence.canonical import JsonObject, now
from outlade.evidence.keys import PublicKey
from outlade.evidence.names import ENVELOPE, MANIFEST, TIMESTAMP, folded, stays_inside
from outlade.evidence.statement import build_statement, describe_signer

PREDICATE_TYPE = "urn:outlade:manifest:v1"

Kind = Literal["export", "batch", "merge", "split", "import"]


@dataclass(frozen=True)
class Notice:
    """One way in which a result differs from its source."""

    code: str
    message: str


@dataclass(frozen=True, slots=True)
class FileRecord:
    """A file as it was written. `details` (rows, pages, origins) joins its entry in `files`."""

    name: str
    size: int
    sha256: str
    details: JsonObject = field(default_factory=dict)


@dataclass(frozen=True)
class Contents:
    """What a kind of work made, and from what."""

    kind: Kind
    request: JsonObject
    files: tuple[FileRecord, ...]
    datasets: tuple[JsonObject, ...] = ()
    inputs: tuple[JsonObject, ...] = ()
    notices: tuple[Notice, ...] = ()
    parent: str | None = None
    complete: bool = True
    renderer: JsonObject = field(default_factory=dict)
    details: JsonObject = field(default_factory=dict)
    """Further fields of the predicate that only this kind has."""


@dataclass(frozen=True)
class Provenance:
    """Who asked for a result, and when and where it was made."""

    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    created_at: str = field(default_factory=now)
    tenant: str | None = None
    actor: str | None = None
    region: str | None = None
    attempts: tuple[JsonObject, ...] = ({"number": 1, "error_class": None},)


def build_manifest(contents: Contents, provenance: Provenance, signer: PublicKey) -> bytes:
    _check_names(contents.files)
    predicate = {
        **contents.details,
        **asdict(provenance),
        "kind": contents.kind,
        "request": contents.request,
        "datasets": contents.datasets,
        "inputs": contents.inputs,
        "parent": contents.parent,
        "complete": contents.complete,
        "files": [{**f.details, "name": f.name, "size": f.size} for f in contents.files],
        "notices": [asdict(notice) for notice in dict.fromkeys(contents.notices)],
        "renderer": {"outlade": __version__, **contents.renderer},
        "signer": describe_signer(signer),
    }
    return build_statement(PREDICATE_TYPE, [(f.name, f.sha256) for f in contents.files], predicate)


def _check_names(files: tuple[FileRecord, ...]) -> None:
    seen = {MANIFEST, ENVELOPE, TIMESTAMP}
    for file in files:
        if not stays_inside(file.name) or folded(file.name) in seen:
            raise CheckError(
                "bad_file_name",
                f"The file name {file.name!r} is unsafe, or is used twice in the package.",
                "Choose another name.",
            )
        seen.add(folded(file.name))
