"""Typed rows: their sources, snapshots and writers."""
