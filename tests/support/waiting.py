"""Waiting for what another process does."""

import time

PATIENCE_SECONDS = 120


def wait_for(condition, what="the condition", seconds=PATIENCE_SECONDS):
    """The condition's first true value."""
    deadline, pause = time.monotonic() + seconds, 0.02
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause := min(pause * 1.3, 0.25))
    return value
