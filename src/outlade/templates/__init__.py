"""A PDF for each row, from the operator's Typst template."""

from pathlib import Path

SAMPLE_TEMPLATE = Path(__file__).with_name("statement.typ")
