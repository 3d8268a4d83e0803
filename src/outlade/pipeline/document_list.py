"""A merge request as a paralegal keeps it: a spreadsheet of path, title, date and section."""

from pathlib import Path

from outlade.casefile.request import Document
from outlade.errors import InputError
from outlade.pipeline.intake import read_table

_SCHEMA = {
    "fieldsMatch": "partial",
    "fields": [
        {
            "name": "path",
            "aliases": ["file", "file name", "filename", "file path", "pdf"],
            "constraints": {"required": True},
        },
        {"name": "title", "aliases": ["description", "document", "document title"]},
        # As text, since the index shows it as typed: "undated", or "March to May 2026".
        {"name": "date", "aliases": ["document date", "dated"]},
        {"name": "section"},
    ],
}


def read_document_list(path: Path) -> list[Document]:
    """Paths are relative to the list's own folder."""
    table = read_table(path, schema=_SCHEMA, pad_rows=True)
    table.raise_if_rejected()
    return [
        Document(
            _locate(str(row["path"]), path, number),
            title=row["title"],
            date=row["date"],
            section=row["section"],
        )
        for row, number in zip(table.rows, table.row_numbers, strict=True)
    ]


def _locate(text: str, list_file: Path, row: int) -> Path:
    # Windows copies a path in quotes, and with backslashes.
    typed = text.strip().strip('"')
    for spelling in (text, typed, typed.replace("\\", "/")):
        if (found := list_file.parent / spelling).is_file():
            return found
    raise InputError(
        "bad_path",
        f"Row {row} of {list_file.name} names {typed}, which is not a file.",
        f"Correct the path. It counts from the list's own folder, {list_file.parent.resolve()}.",
    )
