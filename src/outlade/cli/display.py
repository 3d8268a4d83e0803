"""What commands print: results on standard output, progress and notices on standard error."""

import json
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from outlade.errors import OutladeError
from outlade.progress import Progress, counted

if TYPE_CHECKING:
    from outlade.evidence.manifest import FileRecord, Notice
    from outlade.pipeline.stages import Result

_FILES_SHOWN = 20
_CONTROLS = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Users' text on one line, unable to steer the terminal."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


@contextmanager
def reader_may_leave() -> Iterator[None]:
    """A reader such as `head` may close the pipe. That changes no outcome, so no exit status."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_line(text: str) -> None:
    """Also to a file or pipe in a code page that lacks some of its characters."""
    encoding = sys.stdout.encoding or "utf-8"
    with reader_may_leave():
        print(plain(text).encode(encoding, "backslashreplace").decode(encoding))


def print_json(value: object) -> None:
    with reader_may_leave():
        print(json.dumps(value, indent=2))


def print_notices(notices: Iterable[Notice]) -> None:
    for notice in notices:
        print(f"Notice ({notice.code}): {plain(notice.message)}", file=sys.stderr)


def print_error(error: OutladeError) -> None:
    print(f"Error ({error.code}): {plain(error.message)}\n{plain(error.remedy)}", file=sys.stderr)


def print_result(result: Result, *, as_json: bool) -> None:
    print_notices(result.notices)
    if as_json:
        print_json(result.to_json())
        return
    print_line(f"Wrote {result.path}")
    shown = result.files[:_FILES_SHOWN]
    width = max(len(file.name) for file in shown)
    for file in shown:
        print_line(f"  {file.name:<{width}}  {_describe(file)}")
    if len(result.files) > len(shown):
        print_line(f"  and {len(result.files) - len(shown):,} more files")
    print_line(f"Manifest {result.manifest_sha256}")


def _describe(file: FileRecord) -> str:
    counts = [counted(file.details[f"{n}s"], n) for n in ("row", "page") if f"{n}s" in file.details]
    return ", ".join([*counts, counted(file.size, "byte")])


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """One line that updates on a terminal; a line every few seconds in a log."""
    live = sys.stderr.isatty()
    interval = 0.2 if live else 2.0
    due = time.monotonic() + interval

    def show(stage: str, done: int, total: int | None) -> None:
        nonlocal due
        if time.monotonic() < due:
            return
        due = time.monotonic() + interval
        amount = f"{done:,} of {total:,} ({done / total:.0%})" if total else f"{done:,}"
        line = f"{stage}: {amount}" if done or total else stage
        sys.stderr.write(f"\r\x1b[K{line}" if live else f"{line}\n")
        sys.stderr.flush()

    try:
        yield show
    finally:
        if live:
            sys.stderr.write("\r\x1b[K")
