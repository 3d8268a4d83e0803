"""What the captures of a merge and of a split share: the check of what they wrote."""

from dataclasses import dataclass, field, replace

import pikepdf

from outlade.casefile.check import Checker, Written
from outlade.casefile.request import Check
from outlade.evidence.manifest import Contents
from outlade.evidence.output import Output
from outlade.progress import Progress

LIBRARIES = {"pikepdf": pikepdf.__version__, "qpdf": pikepdf.__libqpdf_version__}


@dataclass(kw_only=True)
class CaseFileCapture:
    depth: Check
    _written: list[Written] = field(default_factory=list, init=False, repr=False)
    """What `render` read in the inputs, for `check` to find again in the output."""
    _checker: Checker = field(init=False, repr=False)

    def _start(self) -> None:
        self._written = []
        self._checker = Checker(self.depth)

    def check(self, output: Output, contents: Contents, progress: Progress) -> Contents:
        self._checker.run(output, self._written, progress)
        return replace(
            contents,
            notices=(*contents.notices, *self._checker.notices()),
            details={**contents.details, "check": self._checker.to_json()},
        )
