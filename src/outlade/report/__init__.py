"""A snapshot as a PDF table."""
