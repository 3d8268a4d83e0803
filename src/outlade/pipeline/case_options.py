"""Arguments that `outlade.merge` and `outlade.split` both take."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, cast

from outlade.casefile.request import Check
from outlade.evidence.trust import Trust
from outlade.pipeline.verify import KeySource, load_trust

PREVIEW_PAGES = 2


def listed(texts: str | Iterable[str]) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts)


def asked_check(method: str, accepted: Iterable[int], reason: str | None, out: str | Path) -> Check:
    """The evidence of a mismatch goes beside the package, which is then never published."""
    target = Path(out).resolve()
    evidence = target.parent / f"{target.name}.mismatch"
    return Check(cast(Literal["structure", "pixels"], method), tuple(accepted), reason, evidence)


def asked_trust(
    keys: KeySource | Iterable[KeySource], fingerprint: str | Iterable[str] | None
) -> Trust | None:
    """None leaves this installation's keys unread until a package turns up."""
    return load_trust(keys, fingerprint) if keys or fingerprint else None
