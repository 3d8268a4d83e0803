"""What a verification found. Files, signature and trust are reported apart."""

from dataclasses import asdict, dataclass, field
from typing import Literal

from outlade.errors import CheckError
from outlade.evidence.approvals import Approval
from outlade.evidence.canonical import JsonObject


@dataclass(frozen=True)
class Problem:
    area: Literal["files", "signature", "completeness", "approvals", "timestamp"]
    code: str
    message: str
    name: str | None = None


@dataclass(frozen=True)
class Finding:
    """What a deep verification learnt of one file."""

    name: str
    outcome: Literal["agreed", "differs", "not_checked"]
    reason: str


@dataclass(frozen=True)
class Verification:
    problems: tuple[Problem, ...]
    fingerprint: str | None = None
    """Of the key that made the signature; None if no known or enclosed key did."""
    trusted: bool = False
    manifest_sha256: str | None = None
    predicate: JsonObject = field(default_factory=dict, repr=False)
    """What the manifest claims. Rely on it only if the verification is `ok`."""
    files: dict[str, str] = field(default_factory=dict, repr=False)
    """The SHA-256 of each file that matched, by its name in the manifest."""
    approvals: tuple[Approval, ...] = ()
    timestamp: JsonObject | None = None
    """Its `time` and `authority`, and whether a root that was given vouches for it (`trusted`)."""
    deep: tuple[Finding, ...] | None = None

    @property
    def intact(self) -> bool:
        """Whether everything is as the holder of `fingerprint` signed it."""
        return self.fingerprint is not None and not self.problems

    @property
    def ok(self) -> bool:
        return self.intact and self.trusted and not self._unproven()

    def __bool__(self) -> bool:
        return self.ok

    @property
    def summary(self) -> str:
        if not self.intact:
            return "failed"
        if self._unproven():
            differs = any(finding.outcome == "differs" for finding in self._unproven())
            return "failed" if differs else "intact, but not every file could be checked in depth"
        return "verified" if self.trusted else "intact, signer not trusted"

    def require(self) -> Verification:
        """Raise CheckError unless the verification is `ok`."""
        reasons = [problem.message for problem in self.problems]
        reasons += [f"{finding.name}: {finding.reason}" for finding in self._unproven()]
        if reasons:
            more = f" There are {len(reasons) - 3:,} more problems." if len(reasons) > 3 else ""
            raise CheckError(
                "not_verified",
                f"The package does not verify. {' '.join(reasons[:3])}{more}",
                "Get it again from its sender; `outlade verify` lists every problem.",
            )
        if not self.ok:
            raise CheckError(
                "signer_not_trusted",
                f"The package is intact, signer not trusted: the key is {self.fingerprint}.",
                "Get the sender's key or fingerprint from them, and give --key or --fingerprint.",
            )
        return self

    def to_json(self) -> JsonObject:
        areas = {problem.area for problem in self.problems}
        return {
            "ok": self.ok,
            "summary": self.summary,
            "files": {
                "intact": self.manifest_sha256 is not None and "files" not in areas,
                "matched": len(self.files),
            },
            "signature": {"valid": self.fingerprint is not None and "signature" not in areas},
            "trust": {"trusted": self.trusted, "fingerprint": self.fingerprint},
            "manifest_sha256": self.manifest_sha256,
            **{key: self.predicate.get(key) for key in ("kind", "id", "created_at", "complete")},
            "problems": [asdict(problem) for problem in self.problems],
            "approvals": [asdict(approval) for approval in self.approvals],
            "timestamp": self.timestamp,
            "deep": None if self.deep is None else [asdict(finding) for finding in self.deep],
        }

    def _unproven(self) -> list[Finding]:
        return [finding for finding in self.deep or () if finding.outcome != "agreed"]
