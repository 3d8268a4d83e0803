"""XLSX: a workbook with a sheet for each table, streamed a chunk of rows at a time."""

from outlade.tables.writers.xlsx.workbook import write_xlsx

__all__ = ["write_xlsx"]
