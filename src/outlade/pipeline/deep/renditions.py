"""Files that cannot be read back as rows are rendered again, and their bytes compared."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from outlade.errors import CheckError, InputError
from outlade.evidence.output import FolderOutput
from outlade.evidence.package import Package
from outlade.evidence.verdict import Finding
from outlade.pipeline.deep.claim import Claim
from outlade.pipeline.formats import write_formats
from outlade.progress import Progress
from outlade.tables.table import Table
from outlade.tables.writers.datapackage import DATAPACKAGE

_BLOCK = 1 << 20
_SAME = "Rendered again from the snapshot's rows, it has the same bytes"
_UNEXPECTED = "It is not a file that an export of these datasets has."


def check_renditions(
    names: Sequence[str],
    package: Package,
    claim: Claim,
    rebuilt: Sequence[Table],
    scratch: Path,
    progress: Progress,
) -> Iterator[Finding]:
    if lacking := {table.name for table in claim.tables} - {table.name for table in rebuilt}:
        reason = (
            f"No CSV, JSON Lines or Parquet file gives the rows of {', '.join(sorted(lacking))},"
            " so it cannot be rendered again."
        )
        yield from (Finding(name, "not_checked", reason) for name in names)
        return
    output = FolderOutput(scratch / "rendered")
    output.folder.mkdir()
    formats = sorted({format for name in names if (format := _format_of(name))})
    try:
        results = write_formats(formats, rebuilt, claim.options, output, progress)
    except (InputError, CheckError, ValueError, LookupError) as error:
        # A stranger's rows can have their digest and still be none that a source would give.
        reason = f"The rows cannot be rendered again: {getattr(error, 'message', error)}"
        yield from (Finding(name, "not_checked", reason) for name in names)
        return
    libraries = {f.name: result.renderer for result in results.values() for f in result.files}
    for name in names:
        if name not in libraries:
            yield Finding(name, "not_checked", _UNEXPECTED)
            continue
        given, ours = package.local_path(name, scratch / "copies"), output.folder / name
        if agreement := _agreement(given, ours, signed=name in claim.signed_pdfs):
            yield Finding(name, "agreed", agreement)
        elif versions := claim.other_versions(libraries[name]):
            reason = f"It was made by another renderer, whose bytes differ: {versions}."
            yield Finding(name, "not_checked", reason)
        else:
            yield Finding(name, "differs", "The snapshot's rows render to another file.")


def _format_of(name: str) -> str | None:
    if name == DATAPACKAGE:
        return "csv"
    return next((format for format in ("pdf", "xlsx") if name.endswith(f".{format}")), None)


def _agreement(given: Path, ours: Path, *, signed: bool) -> str | None:
    with given.open("rb") as theirs, ours.open("r+b") as own:
        if signed:
            from outlade.pipeline.deep.signed_pdf import repeat_signature

            same = repeat_signature(theirs, own) and _same_bytes(theirs, own)
            return f"{_SAME}, and a valid signature that adds nothing else." if same else None
        if _same_bytes(theirs, own):
            return f"{_SAME}."
        if given.suffix == ".xlsx" and _same_parts(theirs, own):
            return f"{_SAME} in every part, compressed in another way."
    return None


def _same_bytes(first: IO[bytes], second: IO[bytes]) -> bool:
    first.seek(0)
    second.seek(0)
    while (block := first.read(_BLOCK)) == second.read(_BLOCK):
        if not block:
            return True
    return False


def _same_parts(first: IO[bytes], second: IO[bytes]) -> bool:
    """ISA-L picks its code by the processor, so another kind may compress to other bytes."""
    try:
        with zipfile.ZipFile(first) as theirs, zipfile.ZipFile(second) as ours:
            if theirs.namelist() != ours.namelist() or theirs.infolist()[0].header_offset:
                return False
            return all(_same_bytes(theirs.open(n), ours.open(n)) for n in ours.namelist())
    except zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError:
        return False
