"""Exports, PDF case files and imports, each result with a signed manifest."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from outlade.casefile.request import Bates, Document
    from outlade.errors import OutladeError
    from outlade.pipeline.batch import batch
    from outlade.pipeline.export import export
    from outlade.pipeline.intake import read_table
    from outlade.pipeline.merge import merge
    from outlade.pipeline.split import split
    from outlade.pipeline.trace import trace
    from outlade.pipeline.verify import verify

__version__ = "0.1.0"
__all__ = [
    "Bates",
    "Document",
    "OutladeError",
    "batch",
    "export",
    "merge",
    "read_table",
    "split",
    "trace",
    "verify",
]

# Loaded on first use, so that verifying a package does not wait for Arrow or a PDF library.
_MODULES = {
    "Bates": "outlade.casefile.request",
    "Document": "outlade.casefile.request",
    "OutladeError": "outlade.errors",
    "batch": "outlade.pipeline.batch",
    "export": "outlade.pipeline.export",
    "merge": "outlade.pipeline.merge",
    "read_table": "outlade.pipeline.intake",
    "split": "outlade.pipeline.split",
    "trace": "outlade.pipeline.trace",
    "verify": "outlade.pipeline.verify",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
