"""An import from start to end: extract, validate, write."""

import json
from collections.abc import Generator, Iterator
from contextlib import closing

from outlade.evidence.output import FileWriter, Output
from outlade.intake import writing
from outlade.intake.container import identify
from outlade.intake.opening import open_table
from outlade.intake.rejects import Rejects
from outlade.intake.request import DEFAULT_MAX_BYTES, REJECTED, REPORT, Imported, Rendering, Request
from outlade.intake.validation import Checked, Validation
from outlade.progress import Progress


def run_import(request: Request, output: Output, progress: Progress) -> Imported:
    file = identify(request.path, request.name)
    table = open_table(file, request.options, request.schema, request.resource, request.folder)
    validation = Validation(table, request.schema)
    report = validation.report
    with (
        output.create(request.rendering.file_name) as rows,
        output.create(REJECTED) as rejected,
        closing(_checked(validation, Rejects(table, rejected.write), progress)) as batches,
    ):
        _write_rows(validation, batches, request.rendering, rows)
    text = json.dumps(report.to_json(), indent=2, ensure_ascii=False)
    files = (
        rows.record(**({} if report.cut else {"rows": report.accepted})),
        rejected.record(rows=report.rejected),
        output.write(REPORT, f"{text}\n".encode(errors="backslashreplace")),
    )
    return Imported(report, tuple(column.to_json() for column in validation.columns), files)


def _checked(validation: Validation, rejects: Rejects, progress: Progress) -> Generator[Checked]:
    for checked in validation.batches():
        rejects.add(checked)
        progress("import", validation.report.read, None)
        yield checked


def _write_rows(
    validation: Validation, batches: Iterator[Checked], rendering: Rendering, file: FileWriter
) -> None:
    columns, report = validation.columns, validation.report
    if rendering.format == "jsonl":
        writing.write_jsonl(columns, batches, file.write)
    elif rendering.format == "arrow":
        writing.write_arrow(columns, batches, file)
    elif rendering.format == "csv":
        guarded = rendering.csv_profile == "spreadsheet"
        if count := writing.write_csv(columns, batches, file.write, guarded=guarded):
            report.note(
                "cells_guarded",
                f"Text that a spreadsheet would run as a formula has an apostrophe before it"
                f" ({count:,} in all). --csv-profile exact adds none.",
            )
    else:
        size = rendering.max_bytes or DEFAULT_MAX_BYTES
        text, report.cut = writing.text_rendering(columns, batches, size)
        file.write(text)
        if report.cut:
            report.note("text_cut", f"The text was cut to fit {size:,} bytes; the file has more.")
