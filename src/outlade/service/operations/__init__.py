"""Deadline risk, alerts and measures. The rules are pure functions over a `Scene`."""
