"""Fonts, shaping and the PDF page writer."""
