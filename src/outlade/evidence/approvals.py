"""A named person's approval of one file: its own signed statement, so the manifest is unchanged."""

from dataclasses import asdict, dataclass

from outlade.errors import CheckError
from outlade.evidence.envelope import sign_envelope
from outlade.evidence.keys import SigningKey
from outlade.evidence.names import MANIFEST
from outlade.evidence.statement import Statement, build_statement, describe_signer

APPROVAL_TYPE = "urn:outlade:approval:v1"


@dataclass(frozen=True)
class Approval:
    person: str
    vouched_by: str
    """The id of the API key whose holder said who the person was."""
    manifest_sha256: str
    file: str
    sha256: str
    approved_at: str
    reason: str


def sign_approval(approval: Approval, key: SigningKey) -> bytes:
    """The envelope that travels under approvals/."""
    subject = [(approval.file, approval.sha256), (MANIFEST, approval.manifest_sha256)]
    predicate = {**asdict(approval), "signer": describe_signer(key.public)}
    return sign_envelope(build_statement(APPROVAL_TYPE, subject, predicate), key)


def read_approval(statement: Statement) -> Approval:
    try:
        return Approval(**{name: statement.predicate[name] for name in Approval.__match_args__})
    except KeyError as error:
        raise CheckError(
            "bad_statement", f"An approval lacks {error}.", "Get it again from its sender."
        ) from error
