"""The place that a PDF keeps for its signature."""

from dataclasses import dataclass

MAX_TOKEN_BYTES = 12_288
"""Room for a timestamp with a chain of four 4,096-bit certificates, and half as much again."""

# The update repeats the catalog and the first page, a few hundred bytes each unless that page
# has hundreds of links, fields or resources.
_UPDATE_BYTES = 32_768


@dataclass(frozen=True)
class Slot:
    """All that the side without the key needs to know."""

    size: int
    timestamp_only: bool
    reason: str | None

    @property
    def room(self) -> int:
        """What to leave free for signing in a file whose size is capped."""
        return 2 * self.size + 8 * len(self.reason or "") + _UPDATE_BYTES
