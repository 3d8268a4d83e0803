"""Spreadsheets read as validated rows."""
