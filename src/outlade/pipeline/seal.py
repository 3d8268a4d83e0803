"""The seal stage: build the canonical manifest and sign it."""

import hashlib
from dataclasses import dataclass, replace

from outlade.evidence.envelope import sign_envelope
from outlade.evidence.instructions import write_instructions
from outlade.evidence.manifest import Contents, FileRecord, Provenance, build_manifest
from outlade.evidence.names import ENVELOPE, INSTRUCTIONS, MANIFEST
from outlade.evidence.output import Output
from outlade.pipeline.signing import Signing


@dataclass(frozen=True)
class Sealed:
    contents: Contents
    """As the manifest lists them, so with VERIFY.txt."""
    manifest: bytes
    envelope: bytes
    seal_files: tuple[FileRecord, ...]
    """The files that no manifest can list: itself, its envelope and its timestamp."""

    @property
    def sha256(self) -> str:
        """The name by which other manifests refer to this one."""
        return hashlib.sha256(self.manifest).hexdigest()


def seal(output: Output, contents: Contents, provenance: Provenance, signing: Signing) -> Sealed:
    instructions = output.write(INSTRUCTIONS, write_instructions(signing.key.public))
    contents = replace(contents, files=(*contents.files, instructions))
    manifest = build_manifest(contents, provenance)
    envelope = sign_envelope(manifest, signing.key)
    seal_files = (output.write(MANIFEST, manifest), output.write(ENVELOPE, envelope))
    return Sealed(contents, manifest, envelope, seal_files)
