"""Importing a spreadsheet: `read_table`, and the piece of work that the service runs."""

import tempfile
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from outlade.errors import CheckError, bad_option, file_errors
from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import Contents
from outlade.evidence.output import FolderOutput, Output, sha256_of
from outlade.intake.container import identify
from outlade.intake.limits import workbook_memory_mb
from outlade.intake.options import DateOrder, DecimalMark, ReadOptions, Totals
from outlade.intake.origin import read_beside
from outlade.intake.report import Report
from outlade.intake.request import Imported, Rendering, Request
from outlade.intake.schema import (
    bad_schema,
    dataset_descriptor,
    parse_schema,
    read_descriptor,
    resource_for,
)
from outlade.progress import Progress, no_progress

if TYPE_CHECKING:
    from outlade.tables.table import Table

SchemaSource = str | Path | Mapping[str, Any]
"""A Table Schema or a datapackage.json: its file, or what that holds."""


@dataclass(frozen=True)
class ImportWork:
    """Both the Work and the Capture of an import, since its file is already fixed."""

    request: Request

    def capture(self, scratch: Path | None = None, progress: Progress = no_progress) -> ImportWork:
        return self

    def run(self, output: Output, progress: Progress = no_progress) -> Imported:
        """Write the accepted rows, the rejected rows and the report, in this process."""
        from outlade.intake.run import run_import

        with file_errors():
            return run_import(self.request, output, progress)

    def run_limited(self, folder: Path, progress: Progress = no_progress) -> Imported:
        """The same, but a workbook, which is held whole, is read in a child with capped memory."""
        with file_errors():
            file = identify(self.request.path, self.request.name)
        if file.format == "text":
            return self.run(FolderOutput(folder), progress)
        from outlade.isolate.pool import Pool

        with Pool(1, memory_mb=workbook_memory_mb(file.inflated_bytes)) as pool:
            return pool.run(self.run, FolderOutput(folder), progress=progress)

    def render(self, output: Output, progress: Progress) -> Contents:
        request, imported = self.request, self.run(output, progress)
        report = imported.report
        source = {"name": request.name, "sha256": sha256_of(request.path), **report.source}
        counts = {"read": report.read, "accepted": report.accepted, "rejected": report.rejected}
        return Contents(
            "import",
            request.to_json(),
            imported.files,
            inputs=(source,),
            notices=report.notices,
            details={"rows": counts, "columns": imported.columns},
        )

    def check(self, output: Output, contents: Contents, progress: Progress) -> Contents:
        counts = contents.details["rows"]
        written = counts["accepted"]
        if self.request.rendering.format == "jsonl":
            with output.open(self.request.rendering.file_name) as file:
                written = sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))
        if written + counts["rejected"] != counts["read"]:
            raise CheckError(
                "rows_differ",
                f"{counts['read']:,} rows were read, but {written:,} were written and"
                f" {counts['rejected']:,} rejected.",
                "Nothing was published. Try again, and report it if it happens again.",
            )
        return contents


def plan_import(
    path: str | Path,
    *,
    name: str | None = None,
    schema: SchemaSource | None = None,
    options: ReadOptions | None = None,
    rendering: Rendering | None = None,
) -> ImportWork:
    """Check the request, without opening the file.

    `name` is for an upload, whose path says nothing; no file beside it is then looked at.
    """
    path = Path(path).absolute()
    folder = None if name else path.parent
    name = name or path.name
    descriptor = None if schema is None else read_descriptor(schema)
    if descriptor and "resources" in descriptor:
        resource = resource_for(descriptor, name, or_only=True)
        if not resource or not isinstance(resource.get("schema"), dict):
            raise bad_schema(f"the data package has no schema for {name}")
        descriptor = resource["schema"]
    else:
        resource = _resource_beside(folder, name)
    own_name = resource and resource.get("name")
    parsed = None if descriptor is None else parse_schema(descriptor, own_name)
    settings = options or ReadOptions(), rendering or Rendering()
    return ImportWork(Request(path, name, *settings, parsed, resource, folder))


def _resource_beside(folder: Path | None, name: str) -> JsonObject | None:
    package = read_beside(folder, "datapackage.json")
    if isinstance(package, dict) and isinstance(package.get("resources"), list):
        return resource_for(package, name, or_only=False)
    return None


def schema_of_table(table: Table) -> JsonObject:
    """The Table Schema of a dataset, from what `Catalog.describe` gives."""
    columns = [column.to_json() for column in table.snapshot.columns]
    labels = {name: style.label for name, style in table.styles.items()}
    return dataset_descriptor(columns, labels, table.key)


def choose_schema(
    schema: SchemaSource | None, dataset: str | None, config: str | Path | None
) -> SchemaSource | None:
    if dataset is None:
        return schema
    if schema is not None:
        raise bad_option("Both a schema and a dataset were given.", "Give one of them.")
    from outlade.config.file import load_config
    from outlade.pipeline.datasets import Catalog

    with closing(Catalog(load_config(config, needed=[f"datasets.{dataset}"]))) as catalog:
        return schema_of_table(catalog.describe(dataset))


@dataclass(frozen=True)
class TableRead:
    columns: tuple[str, ...]
    rows: list[dict[str, Any]]
    """The accepted rows only."""
    row_numbers: list[int]
    """Where each of them stands in the spreadsheet."""
    report: Report

    def raise_if_rejected(self) -> None:
        if self.report.rejected:
            raise CheckError(
                "rows_rejected",
                f"{self.report.rejected:,} of {self.report.read:,} rows were rejected."
                f" {' '.join(map(str, self.report.problems[:5]))}",
                "Correct these rows and try again.",
            )


def read_table(
    path: str | Path,
    *,
    schema: SchemaSource | None = None,
    dataset: str | None = None,
    config: str | Path | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
    first_row: int | None = None,
    last_row: int | None = None,
    column_range: str | None = None,
    date_order: DateOrder | None = None,
    first_year: int | None = None,
    decimal: DecimalMark | None = None,
    timezone: str | None = None,
    totals: Totals = "auto",
    pad_rows: bool = False,
    exact: bool = False,
    progress: Progress = no_progress,
) -> TableRead:
    """Read a CSV, TSV, XLSX, XLS or ODS file: as text, or typed and checked by a schema."""
    options = ReadOptions(
        sheet=sheet,
        encoding=encoding,
        delimiter=delimiter,
        header_row=header_row,
        first_row=first_row,
        last_row=last_row,
        column_range=column_range,
        date_order=date_order,
        first_year=first_year,
        decimal=decimal,
        timezone=timezone,
        totals=totals,
        pad_rows=pad_rows,
        exact=exact,
    )
    schema = choose_schema(schema, dataset, config)
    work = plan_import(path, schema=schema, options=options, rendering=Rendering("arrow"))
    with file_errors(), tempfile.TemporaryDirectory(prefix="outlade-") as scratch:
        imported = work.run_limited(Path(scratch), progress)
        from outlade.intake.values import read_rows

        rows, numbers = read_rows(Path(scratch, imported.files[0].name), imported.columns)
    names = tuple(column["name"] for column in imported.columns)
    return TableRead(names, rows, numbers, imported.report)
