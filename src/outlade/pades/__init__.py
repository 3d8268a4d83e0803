"""Signatures inside PDFs."""
