"""Rows to PDF/A through one warm Typst compiler. This runs in a child process, without Arrow."""

import io
import json
import os
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from outlade.templates.document import Document, Failure, Layout
from outlade.templates.pinning import FONTS_FOLDER, Template

if TYPE_CHECKING:
    import typst

LIBRARIES = ("typst", "pikepdf")
"""For a child to load ahead. The parent only names `render_documents`, and needs neither."""

_MESSAGE_LENGTH = 300
_COMPILERS_KEPT = 4
_PLACE = re.compile(r"([^\s/\\][^\n/\\]*:\d+):\d+$", re.MULTILINE)

_compilers: dict[tuple[Path, str], typst.Compiler] = {}


def render_documents(layout: Layout, rows: Sequence[tuple[int, str]]) -> list[Document | Failure]:
    """One outcome for each row, given as its number and its record."""
    compiler = _compiler(layout)
    return [_render(compiler, layout, number, record) for number, record in rows]


def _compiler(layout: Layout) -> typst.Compiler:
    import typst

    # Each child has one core; more threads would only contend with the other children.
    os.environ.setdefault("RAYON_NUM_THREADS", "1")
    template = layout.template
    if (key := (template.folder, template.digest)) not in _compilers:
        template.require_unchanged()
        folders = [template.folder / FONTS_FOLDER, *layout.font_folders]
        fonts = typst.Fonts(include_system_fonts=False, font_paths=folders)
        if len(_compilers) >= _COMPILERS_KEPT:
            del _compilers[next(iter(_compilers))]
        _compilers[key] = typst.Compiler(
            template.folder / template.name, root=template.folder, font_paths=fonts
        )
    return _compilers[key]


def _render(
    compiler: typst.Compiler, layout: Layout, number: int, record: str
) -> Document | Failure:
    import pikepdf
    import typst

    from outlade.templates.overflow import first_overflow

    try:
        data, warnings = compiler.compile_with_warnings(
            sys_inputs={"record": record, "batch": json.dumps({**layout.facts, "row": number})},
            pdf_standards=["a-2a", "ua-1"] if layout.accessible else ["a-2b"],
            # Also the template's "today", so that the same snapshot gives the same bytes.
            timestamp=int(datetime.fromisoformat(layout.facts["captured_at"]).timestamp()),
        )
    except typst.TypstError as error:
        return Failure(_classify(error.message), _describe(error, layout.template))
    assert isinstance(data, bytes)
    # Typst only warns when it gives up, but page numbers or totals are then wrong.
    if unsettled := [warning for warning in warnings if "converge" in warning.message]:
        return Failure("layout_unsettled", _describe(unsettled[0], layout.template))
    with pikepdf.open(io.BytesIO(data), attempt_recovery=False) as pdf:
        pages, overflow = len(pdf.pages), first_overflow(pdf)
    if overflow:
        remedy = "give it room or places to break, or wrap a stamp in pdf.artifact(...)"
        return Failure("text_overflow", f"{overflow}; {remedy}")
    return Document(data, pages, tuple(_describe(w, layout.template) for w in warnings))


def _classify(message: str) -> str:
    if "could not be displayed" in message:
        return "missing_glyph"
    return "not_conformant" if message.startswith("PDF/") else "template_error"


def _describe(problem: typst.TypstError | typst.TypstWarning, template: Template) -> str:
    """File, line and message, without any path of this machine."""
    message = problem.message.replace(f"{template.folder}{os.sep}", "")[:_MESSAGE_LENGTH]
    if "file not found" in message:
        message += '; name it, or its "folder/", in a plain string'
    place = _PLACE.search(problem.diagnostic.partition("┌─")[2])
    return f"{place[1]}: {message}" if place else message
