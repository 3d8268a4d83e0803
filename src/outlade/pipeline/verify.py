"""`outlade.verify`: check a package, or one file, against the keys that the caller trusts."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from outlade.errors import InputError, file_errors
from outlade.evidence.keys import Keyring, PublicKey
from outlade.evidence.package import Package, open_package, read_record
from outlade.evidence.trust import Trust, parse_fingerprint
from outlade.evidence.verdict import Verification
from outlade.evidence.verification import verify_file, verify_package
from outlade.progress import Progress, no_progress

KeySource = str | Path | PublicKey


def verify(
    path: str | Path,
    *,
    manifest: str | Path | None = None,
    keys: KeySource | Iterable[KeySource] = (),
    fingerprint: str | Iterable[str] | None = None,
    timestamp_roots: Iterable[str | Path] = (),
    deep: bool = False,
    progress: Progress = no_progress,
) -> Verification:
    """Verify a package, or with `manifest` (the path of its envelope) a single file.

    The result is true only if all is intact and the signer is trusted; its `require()` raises
    otherwise. `keys` are PEM files. With no key or fingerprint, this installation's are trusted.
    """
    trust = load_trust(keys, fingerprint)
    if roots := [Path(root) for root in timestamp_roots]:
        from outlade.evidence.timestamps import load_roots

        trust = replace(trust, timestamp_roots=tuple(load_roots(roots)))
    if manifest is None:
        with open_package(path) as package:
            return verify_open_package(package, trust, deep=deep, progress=progress)
    if deep or roots:
        raise InputError(
            "needs_package",
            "A deep verification, or the check of a timestamp, needs more than one file.",
            "Name the whole package, and leave out --manifest.",
        )
    with file_errors(), Path(manifest).open("rb") as envelope, Path(path).open("rb") as file:
        signed = read_record(envelope, str(manifest), Path(manifest).stat().st_size)
        return verify_file(file, Path(path).name, signed, trust)


def verify_open_package(
    package: Package, trust: Trust, *, deep: bool = False, progress: Progress = no_progress
) -> Verification:
    verification = verify_package(package, trust, progress)
    if not deep or not verification.intact:
        return verification
    from outlade.pipeline.deep import check_deep

    return replace(verification, deep=check_deep(package, verification.predicate, progress))


def load_trust(
    keys: KeySource | Iterable[KeySource] = (), fingerprint: str | Iterable[str] | None = None
) -> Trust:
    """The keys and fingerprints given, or else this installation's own keys.

    No outlade.toml is read: one in the current folder may have come with the package.
    """
    sources = [keys] if isinstance(keys, KeySource) else keys
    given = [k if isinstance(k, PublicKey) else PublicKey.from_file(Path(k)) for k in sources]
    texts = [fingerprint] if isinstance(fingerprint, str) else list(fingerprint or ())
    if not given and not texts:
        given = Keyring.default().public_keys()
    return Trust(tuple(given), tuple(map(parse_fingerprint, texts)))
