"""Merging, splitting and numbering PDFs."""
