"""What an import found, when the service answers at once."""

from dataclasses import dataclass, field

from outlade.evidence.canonical import JsonObject


@dataclass(frozen=True)
class ImportedRows:
    job_id: str
    """Its files include rejected.csv."""
    rows: list[JsonObject] = field(repr=False)
    """The accepted rows only, as JSON Lines gives them."""
    report: JsonObject
