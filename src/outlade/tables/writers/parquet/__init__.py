"""Parquet: each column in the type that holds all of its values exactly."""

from outlade.tables.writers.parquet.file import write_parquet

__all__ = ["write_parquet"]
