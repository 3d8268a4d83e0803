"""The table of formats, and the rendering of several at once."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from functools import partial
from importlib import import_module

from outlade.errors import InputError
from outlade.evidence.output import Output
from outlade.pipeline.choices import Names, names_in
from outlade.progress import Progress
from outlade.tables.table import RenderOptions, Table, Writer, Written

# The slowest first, which is the order in which they start. Each is imported only when used.
FORMATS = {
    "pdf": ("outlade.report.writer", "write_pdf"),
    "xlsx": ("outlade.tables.writers.xlsx", "write_xlsx"),
    "parquet": ("outlade.tables.writers.parquet", "write_parquet"),
    "jsonl": ("outlade.tables.writers.jsonl", "write_jsonl"),
    "csv": ("outlade.tables.writers.csv", "write_csv"),
}

_ROWS_WORTH_THREADS = 5000
_REPORT_SECONDS = 0.1


def writer_of(format: str) -> Writer:
    module, name = FORMATS[format]
    writer: Writer = getattr(import_module(module), name)
    return writer


def choose_formats(asked: Names | None, allowed: Sequence[str] | None = None) -> tuple[str, ...]:
    permitted = list(FORMATS if allowed is None else allowed)
    if asked is None:
        asked = permitted[:1] if permitted and "csv" not in permitted else ["csv"]
    formats = tuple(dict.fromkeys(name.lower() for name in names_in(asked)))
    for format in formats or ("",):
        if format not in FORMATS:
            remedy = f"Choose from {', '.join(sorted(FORMATS))}."
            raise InputError("unknown_format", f"{format!r} is not a format.", remedy)
        if format not in permitted:
            remedy = f"Choose from: {', '.join(permitted) or 'none suits all of these datasets'}."
            raise InputError("format_not_allowed", f"The dataset does not allow {format}.", remedy)
    return formats


def write_formats(
    formats: Sequence[str],
    tables: Sequence[Table],
    options: RenderOptions,
    output: Output,
    progress: Progress,
) -> dict[str, Written]:
    """Each format's files, in the order asked. `progress` is only called on this thread."""
    writers = {name: writer_of(name) for name in FORMATS if name in formats}
    rows = sum(table.snapshot.rows for table in tables)
    if len(writers) == 1 or rows < _ROWS_WORTH_THREADS:
        return {name: writers[name](tables, options, output, progress) for name in formats}

    shares = dict.fromkeys(formats, 0.0)
    stopping = threading.Event()

    def note(name: str, stage: str, done: int, total: int | None) -> None:
        if stopping.is_set():
            raise CancelledError
        shares[name] = max(shares[name], done / total if total else 0)

    with ThreadPoolExecutor(max(2, os.process_cpu_count() or 1)) as pool:
        futures = {
            name: pool.submit(writer, tables, options, output, partial(note, name))
            for name, writer in writers.items()
        }
        try:
            running = set(futures.values())
            while running:
                finished, running = wait(running, _REPORT_SECONDS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                progress("render", int(rows * sum(shares.values()) / len(shares)), rows)
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)
    return {name: futures[name].result() for name in formats}
