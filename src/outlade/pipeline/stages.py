"""The steps that every kind of work takes: capture, render, check, seal, publish."""

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

from outlade.errors import file_errors
from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import Contents, FileRecord, Notice, Provenance
from outlade.evidence.output import FolderOutput, Output
from outlade.pipeline.publish import staging
from outlade.pipeline.seal import Sealed, seal
from outlade.pipeline.signing import Signing
from outlade.progress import Progress, no_progress


class Capture(Protocol):
    """Inputs that can no longer change, with what is to be made of them.

    It can be pickled and holds no key or connection string, so a child process can render it.
    """

    def render(self, output: Output, progress: Progress) -> Contents:
        """Write the files. The same capture gives the same bytes."""

    def check(self, output: Output, contents: Contents, progress: Progress) -> Contents:
        """Raise CheckError unless the files agree with the inputs. May add what it found."""


class Work(Protocol):
    """A validated request of one kind: an export, a batch, a merge or a split."""

    def capture(self, scratch: Path, progress: Progress) -> Capture:
        """Fix the inputs, keeping in `scratch` whatever that takes."""


@dataclass(frozen=True)
class Result:
    """A published package."""

    path: Path
    manifest_sha256: str
    files: tuple[FileRecord, ...]
    notices: tuple[Notice, ...]
    complete: bool
    details: JsonObject
    """The fields of the manifest's predicate that only this kind of work has."""
    manifest_bytes: bytes = field(repr=False)

    @cached_property
    def manifest(self) -> JsonObject:
        """Parsed on demand: that of a large batch takes more memory than all the rest."""
        parsed: JsonObject = json.loads(self.manifest_bytes)
        return parsed

    def to_json(self) -> JsonObject:
        predicate = self.manifest["predicate"]
        return {
            "path": str(self.path),
            "kind": predicate["kind"],
            "id": predicate["id"],
            "manifest_sha256": self.manifest_sha256,
            "complete": self.complete,
            "datasets": predicate["datasets"],
            "files": [
                {**f.details, "name": f.name, "size": f.size, "sha256": f.sha256}
                for f in self.files
            ],
            "notices": [asdict(notice) for notice in self.notices],
        }


def render_checked(capture: Capture, output: Output, progress: Progress = no_progress) -> Contents:
    progress("render", 0, None)
    contents = capture.render(output, progress)
    progress("check", 0, None)
    return capture.check(output, contents, progress)


def make_package(
    work: Work,
    out: str | Path,
    signing: Signing,
    *,
    tenant: str | None = None,
    actor: str | None = None,
    progress: Progress = no_progress,
) -> Result:
    """Take work through every stage into the folder `out`, which appears whole or not at all."""
    with file_errors(), staging(Path(out)) as folders:
        progress("capture", 0, None)
        capture = work.capture(folders.scratch, progress)
        output = FolderOutput(folders.package)
        contents = render_checked(capture, output, progress)
        progress("seal", 0, None)
        provenance = Provenance(tenant=tenant, actor=actor, attempts=_attempts(capture))
        sealed = seal(output, contents, provenance, signing)
        progress("publish", 0, None)
    return _result(Path(out), sealed)


def _attempts(capture: Capture) -> tuple[JsonObject, ...]:
    """A capture of rows knows the error codes of those that broke off before it."""
    outcomes = (*getattr(capture, "failures", ()), None)
    return tuple({"number": n, "error_class": code} for n, code in enumerate(outcomes, 1))


def _result(path: Path, sealed: Sealed) -> Result:
    contents = sealed.contents
    notices = tuple(dict.fromkeys(contents.notices))
    return Result(
        path,
        sealed.sha256,
        contents.files,
        notices,
        contents.complete,
        contents.details,
        sealed.manifest,
    )
