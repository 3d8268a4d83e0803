"""An export: rows are captured once, and every format is rendered from that snapshot."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from outlade.errors import CheckError, InputError, file_errors
from outlade.evidence.canonical import JsonObject
from outlade.evidence.manifest import Contents
from outlade.evidence.names import safe_stem
from outlade.evidence.output import Output
from outlade.pipeline.capture import NO_LIMITS, Limits, Presentation, Rows
from outlade.pipeline.choices import Names, names_in
from outlade.pipeline.formats import choose_formats, write_formats
from outlade.pipeline.rows import RowOptions, open_rows
from outlade.pipeline.signing import load_signing
from outlade.pipeline.stages import Result, make_package
from outlade.progress import Progress, no_progress
from outlade.tables.table import ColumnStyle, RenderOptions, Table


@dataclass(frozen=True)
class ExportCapture:
    tables: tuple[Table, ...]
    formats: tuple[str, ...]
    options: RenderOptions
    request: JsonObject
    """How the rows were asked for. The manifest adds the formats and options."""
    failures: tuple[str, ...] = ()
    """The error code of each capture that broke off before this one."""

    def render(self, output: Output, progress: Progress) -> Contents:
        options = self.options if "pdf" in self.formats else replace(self.options, logo=None)
        written = write_formats(self.formats, self.tables, options, output, progress).values()
        files = [file for result in written for file in result.files]
        if options.logo and options.logo_name:
            files.append(output.write(options.logo_name, options.logo))
        renderer = {name: value for result in written for name, value in result.renderer.items()}
        if options.timezone != "UTC":
            from outlade.tables.zones import zone_rules_version

            renderer["tzdata"] = zone_rules_version()
        return Contents(
            "export",
            {**self.request, "formats": list(self.formats), "options": options.to_json()},
            tuple(files),
            datasets=tuple(table.to_json() for table in self.tables),
            notices=(
                *(notice for table in self.tables for notice in table.snapshot.notices),
                *(notice for result in written for notice in result.notices),
            ),
            renderer=renderer,
        )

    def check(self, output: Output, contents: Contents, progress: Progress) -> Contents:
        for format in self.formats:
            written = Counter[str]()
            for file in contents.files:
                if file.name.endswith(f".{format}"):
                    written.update(file.details["datasets"])
            for table in self.tables:
                if written.get(table.name) != table.snapshot.rows:
                    raise CheckError(
                        "rows_differ",
                        f"{table.snapshot.rows:,} rows of {table.name} were captured, but"
                        f" {written[table.name]:,} were written as {format}.",
                        "Check the disk and try again. If it recurs, report it as a bug.",
                    )
        return contents


@dataclass(frozen=True)
class ExportWork:
    rows: Rows
    formats: tuple[str, ...]
    options: RenderOptions
    limits: Limits = NO_LIMITS
    compress: bool = True
    """Worth its time only for a snapshot that is kept."""

    def capture(self, scratch: Path | None, progress: Progress = no_progress) -> ExportCapture:
        """Without `scratch` the snapshots are in memory."""
        captured = self.rows.capture(scratch, progress, self.limits, compress=self.compress)
        return ExportCapture(
            captured.tables, self.formats, self.options, self.rows.request, captured.failures
        )


def plan_export(
    rows: Rows, formats: Names | None = None, *, limits: Limits = NO_LIMITS, **options: Any
) -> ExportWork:
    """Check formats and options (the fields of RenderOptions), without touching the source.

    An option that is None or left out comes from the first dataset, or else has its default.
    """
    chosen = {**rows.defaults, **{key: val for key, val in options.items() if val is not None}}
    usual_name = rows.selections[0].name if len(rows.selections) == 1 else "export"
    chosen["name"] = safe_stem(chosen.get("name") or usual_name)
    render_options = RenderOptions.asked(chosen)
    return ExportWork(rows, choose_formats(formats, rows.formats), render_options, limits)


def export(
    *datasets: str,
    out: str | Path,
    formats: Names | None = None,
    csv_profile: str | None = None,
    delimiter: str | None = None,
    decimal_comma: bool | None = None,
    timezone: str | None = None,
    title: str | None = None,
    key: str | None = None,
    labels: Mapping[str, str] | None = None,
    values: Mapping[str, Mapping[str, str]] | None = None,
    totals: Names = (),
    artifact: str | None = None,
    note: str | None = None,
    policy_version: str | None = None,
    paper: str | None = None,
    language: str | None = None,
    logo: str | Path | bytes | None = None,
    progress: Progress = no_progress,
    **rows: Unpack[RowOptions],
) -> Result:
    """Export rows into the new folder `out`, with a signed manifest.

    Name the rows with `db` and one of `table`, `query` and `query_file`; with `data`, which is
    any Arrow stream; or as `datasets` from outlade.toml, with a `tenant`.
    """
    styles = _styles(labels or {}, values or {}, names_in(totals))
    wording = Presentation(title, key, styles, artifact, note, policy_version)
    _refuse_broken_text(asdict(wording), rows.get("tenant"), rows.get("actor"))
    with file_errors():
        picture = Path(logo).read_bytes() if isinstance(logo, str | Path) else logo
    with open_rows(datasets, **rows) as request:
        work = plan_export(
            _reworded(request, wording),
            formats,
            name=rows.get("name"),
            csv_profile=csv_profile,
            delimiter=delimiter,
            decimal_comma=decimal_comma,
            timezone=timezone,
            paper=paper,
            language=language,
            logo=picture,
        )
        return make_package(
            replace(work, compress=False),
            out,
            load_signing(rows.get("config")),
            tenant=rows.get("tenant"),
            actor=rows.get("actor"),
            progress=progress,
        )


def _refuse_broken_text(*values: object) -> None:
    """Bytes that are not UTF-8 arrive from a command line as lone surrogates."""
    try:
        json.dumps(values, ensure_ascii=False).encode()
    except UnicodeError:
        remedy = "Set the terminal to UTF-8, or put the text in outlade.toml."
        raise InputError("bad_option", "An option's text is not valid Unicode.", remedy) from None


def _styles(
    labels: Mapping[str, str], values: Mapping[str, Mapping[str, str]], totals: list[str]
) -> dict[str, ColumnStyle]:
    return {
        name: ColumnStyle(labels.get(name), dict(values.get(name, {})), name in totals)
        for name in (*labels, *values, *totals)
    }


def _reworded(rows: Rows, wording: Presentation) -> Rows:
    """The caller's wording, laid over the dataset's own."""
    given = {field: value for field, value in vars(wording).items() if value}
    if not given:
        return rows
    if len(rows.selections) > 1:
        raise InputError(
            "bad_usage",
            "A title, key, label, total, note or policy version is for one dataset, not several.",
            "Set it for each dataset in outlade.toml.",
        )
    (selection,) = rows.selections
    styles = dict(selection.presentation.styles)
    for name, style in wording.styles.items():
        own = styles.get(name, style)
        styles[name] = ColumnStyle(
            style.label or own.label, {**own.values, **style.values}, style.total or own.total
        )
    presentation = replace(selection.presentation, **{**given, "styles": styles})
    return replace(rows, selections=(replace(selection, presentation=presentation),))
