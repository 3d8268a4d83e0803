"""What kind of file this is, by its first bytes: a name says nothing reliable."""

import stat
import zipfile
from dataclasses import dataclass
from pathlib import Path

from outlade.errors import InputError
from outlade.intake import limits

_ZIP = b"PK\x03\x04"
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_FOREIGN = {b"%PDF-": "a PDF", b"PAR1": "Parquet", b"\x1f\x8b": "compressed with gzip"}
_MARKS = {"xl/workbook.xml": "xlsx", "xl/workbook.bin": "xlsb", "content.xml": "ods"}
# All that an ODS shows of itself once LibreOffice 24.8 or later has locked it.
_LOCKED_ODS = "encrypted-package"


@dataclass(frozen=True)
class Container:
    path: Path
    name: str
    """What the sender calls the file."""
    format: str
    """text, xlsx, xlsb, xls or ods."""
    inflated_bytes: int


def identify(path: Path, name: str) -> Container:
    """Refuses what is no table, or is too large, without reading it."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InputError("bad_path", f"{name} is not a file.", "Name a saved file.")
    if not status.st_size:
        raise no_table(name)
    with path.open("rb") as file:
        start = file.read(len(_COMPOUND_FILE))
    for signature, description in _FOREIGN.items():
        if start.startswith(signature):
            raise not_a_spreadsheet(name, f"it is {description}")
    is_workbook = start.startswith((_ZIP, _COMPOUND_FILE))
    limit = limits.WORKBOOK_BYTES if is_workbook else limits.TEXT_BYTES
    limits.check_limit("file_too_large", name, status.st_size, limit, "bytes")
    if start.startswith(_ZIP):
        return _identify_zip(path, name)
    return Container(path, name, "xls" if is_workbook else "text", status.st_size)


def _identify_zip(path: Path, name: str) -> Container:
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = {
                entry.filename.replace("\\", "/"): entry.file_size for entry in archive.filelist
            }
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise damaged(name, error) from None
    inflated = sum(sizes.values())
    subject = f"{name}, once inflated,"
    limits.check_limit("inflated_too_large", subject, inflated, limits.INFLATED_BYTES, "bytes")
    for part, kind in _MARKS.items():
        if part in sizes:
            return Container(path, name, kind, inflated)
    if _LOCKED_ODS in sizes:
        raise locked(name)
    raise not_a_spreadsheet(name, "it is a ZIP file with no workbook in it")


def no_table(name: str) -> InputError:
    return InputError("no_table", f"{name} is empty.", "Check that it was saved with its rows.")


def not_a_spreadsheet(name: str, reason: str) -> InputError:
    return InputError(
        "not_a_spreadsheet",
        f"{name} is not a spreadsheet: {reason}.",
        "Save it as CSV, TSV, XLSX, XLS or ODS.",
    )


def locked(name: str) -> InputError:
    return InputError(
        "workbook_locked", f"{name} needs a password to open.", "Save a copy without the password."
    )


def damaged(name: str, error: BaseException) -> InputError:
    return InputError(
        "damaged_workbook",
        f"{name} cannot be read as a workbook ({error}).",
        "It may be cut short or damaged. Open it in a spreadsheet program and save it again.",
    )
