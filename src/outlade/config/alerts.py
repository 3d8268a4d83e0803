"""[alerts]."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from outlade.config.base import Settings

Address = Annotated[str, Field(pattern=r"^[^\s@<>,;]+@[^\s@<>,;]+$")]


class AlertSettings(Settings):
    email: tuple[Address, ...] = ()
    shadow: bool = False
    """Alerts are worked out and shown, but reach nobody."""

    reserve_seconds: NonNegativeFloat = 5
    window_seconds: PositiveFloat = 10
    sustain_seconds: NonNegativeFloat = 5
    resolve_seconds: NonNegativeFloat = 10
    stall_seconds: PositiveFloat = 600
    queue_age_seconds: PositiveFloat = 3600
    failure_seconds: PositiveFloat = 3600
    sweep_failures: PositiveInt = Field(default=3, le=100)
    max_workers: PositiveInt = 8
    runbook: str = "docs/runbook.md"

    admission_budget_seconds: PositiveFloat = 2
    inline_budget_seconds: PositiveFloat = 2
