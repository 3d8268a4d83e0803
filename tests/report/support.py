"""Reports made straight from values."""

import re
from pathlib import Path
from typing import NamedTuple

from outlade.evidence.output import FolderOutput
from outlade.progress import no_progress
from outlade.report.writer import write_pdf
from outlade.tables.table import RenderOptions, Table
from tests.support.pdf import page_words
from tests.support.snapshots import snapshot_of

CONTRACTS = {
    "id": "integer",
    "tenant": "text",
    "reference": "text",
    "signer": "text",
    "state": "text",
    "amount": "decimal",
    "signed_at": "timestamp",
}


class Report(NamedTuple):
    path: Path
    details: dict
    notices: dict
    table: Table


def report_of(folder, columns, rows, *, name="report", options=None, batch_rows=1000, **described):
    table = Table(name, snapshot_of(columns, rows, batch_rows=batch_rows), **described)
    written = write_pdf([table], RenderOptions(**options or {}), FolderOutput(folder), no_progress)
    notices = {notice.code: notice.message for notice in written.notices}
    return Report(folder / f"{name}.pdf", written.files[0].details, notices, table)


def found(pattern, pages):
    return re.findall(pattern, "\n".join(pages))


def assert_tidy(path):
    """Every word is inside the margins, and none lies over another."""
    for page in page_words(path):
        words = sorted(page.words, key=lambda word: word.top)
        for index, word in enumerate(words):
            assert 39 < word.left <= word.right < page.width - 39, word
            assert 20 < word.top < word.bottom < page.height - 20, word
            for other in words[index + 1 :]:
                if other.top >= word.bottom - 0.1:
                    break
                assert min(word.right, other.right) - max(word.left, other.left) < 0.1, (
                    word,
                    other,
                )
