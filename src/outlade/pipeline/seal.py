"""The seal stage: sign the PDFs, build the canonical manifest, sign it and have it stamped."""

import hashlib
from dataclasses import dataclass, replace

from outlade.evidence.envelope import sign_envelope
from outlade.evidence.instructions import write_instructions
from outlade.evidence.manifest import Contents, FileRecord, Provenance, build_manifest
from outlade.evidence.names import ENVELOPE, INSTRUCTIONS, MANIFEST, TIMESTAMP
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
    files = _with_signed_pdfs(output, contents.files, signing)
    instructions = output.write(INSTRUCTIONS, write_instructions(signing.key.public))
    # Said under the signature, so that nobody can take the timestamp away unnoticed.
    stamped = {"timestamped": True} if signing.authority else {}
    contents = replace(contents, files=(*files, instructions), details=contents.details | stamped)
    manifest = build_manifest(contents, provenance, signing.key.public)
    envelope = sign_envelope(manifest, signing.key)
    seals = {MANIFEST: manifest, ENVELOPE: envelope}
    if signing.authority:
        seals = {TIMESTAMP: signing.authority.response(hashlib.sha256(manifest).digest()), **seals}
    return Sealed(
        contents, manifest, envelope, tuple(map(output.write, seals, seals.values(), strict=True))
    )


def awaits_signature(file: FileRecord) -> bool:
    """Whether this is a PDF of our own making that is not signed yet."""
    return (
        file.name.endswith(".pdf")
        and not file.name.startswith("originals/")
        and "pages" in file.details
        and "signature" not in file.details
    )


def _with_signed_pdfs(
    output: Output, files: tuple[FileRecord, ...], signing: Signing
) -> tuple[FileRecord, ...]:
    if signing.pdf is None or not (waiting := list(filter(awaits_signature, files))):
        return files
    from outlade.pades.files import sign_files

    signed = {f.name: f for f in sign_files(output, waiting, signing.pdf.slot, signing.pdf.sign)}
    return tuple(signed.get(file.name, file) for file in files)
