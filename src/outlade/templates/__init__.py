"""A PDF for each row, from a Typst template."""
