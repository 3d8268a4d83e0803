"""Finds out which earlier package a case file's pages come from, trusting only what verifies."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from outlade.casefile.inputs import Parent, Pinned
from outlade.casefile.merging import ORIGINALS
from outlade.casefile.origins import as_parent, case_files, choose_file
from outlade.errors import CheckError, InputError
from outlade.evidence.manifest import PREDICATE_TYPE
from outlade.evidence.names import ENVELOPE
from outlade.evidence.package import open_package, read_record
from outlade.evidence.statement import Statement
from outlade.evidence.trust import Trust
from outlade.pipeline.verify import load_trust, verify_open_package
from outlade.progress import Progress


def verified_parent(
    path: Path,
    trust: Trust | None,
    scratch: Path,
    progress: Progress,
    *,
    amending: bool = False,
    file: str | None = None,
) -> Parent:
    """A package to amend, with all its files, or to split, with the one that is chosen."""
    with open_package(path) as package:
        found = verify_open_package(package, trust or load_trust(), progress=progress).require()
        predicate, sha256 = found.predicate, str(found.manifest_sha256)
        if predicate["kind"] not in (("merge",) if amending else ("merge", "split")):
            raise InputError(
                "not_a_bundle",
                f"{path} is the package of {'an' if predicate['kind'][0] in 'ei' else 'a'} "
                f"{predicate['kind']}, not of a merge.",
                "Name the package that `outlade merge` made, or a PDF by itself.",
            )

        def pinned(name: str) -> Pinned:
            return Pinned(name, package.local_path(name, scratch / "parent"), found.files[name])

        chosen = case_files(predicate) if amending else [choose_file(predicate, file)]
        documents = predicate["documents"]
        files = tuple(
            replace(pinned(f["name"]), lineage=as_parent(f, sha256), documents=documents)
            for f in chosen
        )
        names = [f["name"] for f in predicate["files"] if f["name"].startswith(ORIGINALS)]
        return Parent(sha256, predicate, files, tuple(map(pinned, names)) if amending else ())


def with_lineage(inputs: Iterable[Pinned], trust: Trust | None) -> list[Pinned]:
    """A PDF that still lies in its package keeps its pages' history, if the signer is trusted."""
    beside: dict[Path, dict[str, tuple[Statement, int]]] = {}
    traced = []
    for pinned in inputs:
        folder = pinned.path.parent
        if folder not in beside:
            beside[folder] = _listed_files(folder / ENVELOPE, trust)
        if listed := beside[folder].get(pinned.sha256):
            manifest, at = listed
            lineage = as_parent(manifest.predicate["files"][at], manifest.sha256)
            pinned = replace(pinned, lineage=lineage, documents=manifest.predicate["documents"])
        traced.append(pinned)
    return traced


def _listed_files(envelope: Path, trust: Trust | None) -> dict[str, tuple[Statement, int]]:
    """By SHA-256, each bundle or part with its place in the manifest's `files`."""
    if not envelope.is_file():
        return {}
    try:
        with envelope.open("rb") as file:
            signed = read_record(file, ENVELOPE, envelope.stat().st_size)
        manifest = Statement.parse(signed, PREDICATE_TYPE, ENVELOPE)
    except CheckError:
        return {}
    trust = trust or load_trust()
    signer = trust.signer(manifest)
    if not signer or not trust.accepts(signer):
        return {}
    digests, files = dict(manifest.subject), manifest.predicate["files"]
    return {digests[f["name"]]: (manifest, at) for at, f in enumerate(files) if "origins" in f}
