"""When a finding opens an alert, changes one, and when an alert resolves. No I/O."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from outlade.config.alerts import AlertSettings
from outlade.service.operations.findings import Finding

_REFRESH_SECONDS = 5
_OF_WAITING_WORK = ("no_capacity", "deadline_risk", "stalled", "queue_age")


class Standing(NamedTuple):
    """An open alert."""

    id: str
    region: str
    stage: str
    reason: str
    remedy: str
    shadow: bool
    updated_at: float


class Step(NamedTuple):
    event: Literal["opened", "changed", "refreshed", "resolved"]
    alert_id: str | None
    finding: Finding | None


class Lifecycle:
    def __init__(self, settings: AlertSettings) -> None:
        self._settings = settings
        self._since: dict[tuple[str, bool], float] = {}

    def steps(
        self, standing: Sequence[Standing], found: Sequence[Finding], now: float
    ) -> list[Step]:
        earlier, self._since = self._since, {}
        pairs = list(_paired(standing, found))
        return [step for pair in pairs if (step := self._step(*pair, now, earlier))]

    def _step(
        self,
        alert: Standing | None,
        finding: Finding | None,
        now: float,
        earlier: dict[tuple[str, bool], float],
    ) -> Step | None:
        settings = self._settings
        if alert is None:
            return Step("opened", None, finding)
        if finding and alert.shadow and not settings.shadow:
            return Step("opened", alert.id, finding)  # Nobody has heard of it yet.
        if finding and (finding.stage, finding.remedy) == (alert.stage, alert.remedy):
            due = now - alert.updated_at >= _REFRESH_SECONDS or finding.reason != alert.reason
            return Step("refreshed", alert.id, finding) if due else None
        # Only what lasts is worth another message.
        state = alert.id, finding is None
        since = self._since[state] = earlier.get(state, now)
        if finding is None:
            return (
                Step("resolved", alert.id, None)
                if now - since >= settings.resolve_seconds
                else None
            )
        return (
            Step("changed", alert.id, finding) if now - since >= settings.sustain_seconds else None
        )


def _paired(
    standing: Sequence[Standing], found: Sequence[Finding]
) -> Iterator[tuple[Standing | None, Finding | None]]:
    """Trouble that moves on to another stage keeps its alert."""
    by_key = {finding.key: finding for finding in found}
    own = [(alert, by_key.pop((alert.region, alert.stage), None)) for alert in standing]
    for alert, finding in own:
        if finding is None and alert.reason in _OF_WAITING_WORK:
            moved = (
                key
                for key, other in by_key.items()
                if other.region == alert.region and other.reason in _OF_WAITING_WORK
            )
            key = next(moved, None)
            finding = by_key.pop(key) if key else None
        yield alert, finding
    yield from ((None, finding) for finding in by_key.values())
