"""What an import does in a child process, when it is to be answered in the request."""

from outlade.evidence.manifest import Contents
from outlade.evidence.output import Output
from outlade.intake.container import identify
from outlade.pipeline.intake import ImportWork
from outlade.pipeline.stages import render_checked

# A workbook's XML takes about this much more room than the same cells as text.
_INFLATION = 10


class _TooMany(Exception):
    pass


def import_if_small(work: ImportWork, output: Output, rows: int, size: int) -> Contents | None:
    """None unless it stays under both ceilings. Giving up here spares killing the child."""

    def progress(stage: str, done: int, total: int | None) -> None:
        if done >= rows:
            raise _TooMany

    if identify(work.request.path, work.request.name).inflated_bytes >= size * _INFLATION:
        return None
    try:
        contents = render_checked(work, output, progress)
    except _TooMany:
        return None
    return contents if contents.files[0].size < size else None
