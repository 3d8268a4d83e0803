"""What the console runs in child processes, because it parses files that anyone may have made."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from outlade.errors import CheckError, LimitError, OutladeError
from outlade.evidence.package import open_package
from outlade.evidence.trust import Trust
from outlade.evidence.verdict import Problem, Verification
from outlade.evidence.verification import verify_file
from outlade.pipeline.verify import verify_open_package


def draw_pages(path: Path, name: str, pages: Sequence[int], width: int) -> list[bytes]:
    from outlade.casefile.pixels import thumbnails

    return thumbnails(path, pages, width, name=name)


def draw_preview(path: Path, width: int) -> list[bytes]:
    import pikepdf

    with pikepdf.open(path) as pdf:
        count = len(pdf.pages)
    return draw_pages(path, "The preview", range(1, count + 1), width)


def check_package(
    path: Path, name: str, trust: Trust, roots: Mapping[Path, str], deep: bool, most_bytes: int
) -> Verification:
    """`roots` has the name of each file of a timestamp authority's certificates."""
    try:
        if roots:
            from outlade.evidence.timestamps import load_roots

            trust = replace(trust, timestamp_roots=tuple(load_roots(roots)))
        with open_package(path) as package:
            if sum(entry.size for entry in package.entries.values()) > most_bytes:
                raise LimitError(
                    "package_too_large",
                    f"{name} unpacks to more than {most_bytes:,} bytes.",
                    "Check it on your own machine, with `outlade verify`.",
                )
            return verify_open_package(package, trust, deep=deep)
    except OutladeError as error:
        # The sender knows it by its name, and the server's folders are not their business.
        message = error.message
        for own, shown in reversed({path: name, **roots}.items()):
            message = message.replace(str(own), shown)
        if isinstance(error, CheckError):
            return Verification((Problem("files", error.code, message),))
        raise type(error)(error.code, message, error.remedy) from None


def check_file(path: Path, name: str, envelope: Path, trust: Trust) -> Verification:
    with path.open("rb") as file:
        return verify_file(file, name, envelope.read_bytes(), trust)
