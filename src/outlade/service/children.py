"""What runs in child processes. Nothing here sees a key, or any database."""

import io
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import Contents
from outlade.evidence.output import MemoryOutput, Output
from outlade.pipeline.seal import awaits_signature
from outlade.pipeline.stages import Capture
from outlade.progress import no_progress

PREVIEW_PAGES = 2
_NICENESS = 10


def in_background[T](function: Callable[..., T], *arguments: object, **callbacks: object) -> T:
    """At a low priority, so that rendering gives way to capture, signing and requests."""
    if sys.platform != "win32":
        os.nice(max(_NICENESS - os.nice(0), 0))
    return function(*arguments, **callbacks)


def sign_pdfs(output: Output, contents: Contents, slot: Any, *, sign: Any) -> Contents:
    """Sign here, where PDFs are parsed. `sign` sends each digest to the parent, who has the key."""
    from outlade.pades.files import sign_files

    waiting = list(filter(awaits_signature, contents.files))
    signed = {file.name: file for file in sign_files(output, waiting, slot, sign)}
    return replace(contents, files=tuple(signed.get(file.name, file) for file in contents.files))


def inspect_upload(path: Path, name: str, password: str | None, unlocked: Path) -> JsonObject:
    from outlade.casefile.inspection import inspect_pdf

    found = inspect_pdf(
        path, name=name, passwords=[password] if password else [], unlocked=unlocked
    )
    found.require()
    facts = found.to_json()
    return {key: facts[key] for key in ("sha256", "pages", "notices", "findings")}


def render_preview(capture: Capture) -> tuple[str, bytes]:
    """The name and bytes of the first file; of a PDF, only its first pages."""
    output = MemoryOutput()
    name = capture.render(output, no_progress).files[0].name
    if not name.endswith(".pdf"):
        return name, output.files[name]
    import pikepdf

    shortened = io.BytesIO()
    with pikepdf.open(output.open(name)) as whole, pikepdf.new() as first:
        first.pages.extend(whole.pages[:PREVIEW_PAGES])
        first.save(shortened, deterministic_id=True)
    return name, shortened.getvalue()
