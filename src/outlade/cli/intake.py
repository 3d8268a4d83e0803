"""outlade import"""

import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from outlade.cli.display import (
    plain,
    print_json,
    print_notices,
    reader_may_leave,
    showing_progress,
)
from outlade.cli.options import PATH, config_option, json_option
from outlade.progress import counted

if TYPE_CHECKING:
    from outlade.intake.report import Report

_PROBLEMS_SHOWN = 100


@click.command("import")
@click.argument("file", type=PATH)
@click.option("--schema", metavar="FILE", type=PATH, help="A Table Schema or datapackage.json.")
@click.option("--dataset", metavar="NAME", help="Use this dataset's columns as the schema.")
@config_option
@click.option("--sheet", metavar="NAME", help="The sheet to read.")
@click.option(
    "--format",
    "format_name",
    type=click.Choice(["jsonl", "csv", "text"]),
    help="Of the accepted rows.  [default: jsonl, or csv for --out FILE.csv]",
)
@click.option("--max-bytes", metavar="N", type=int, help="Cut text to this size.  [default: 65536]")
@click.option(
    "--csv-profile",
    type=click.Choice(["spreadsheet", "exact"]),
    default="spreadsheet",
    help="Whether CSV output guards against formulas.  [default: spreadsheet]",
)
@click.option("--out", metavar="FILE", type=PATH, help="Accepted rows.  [default: standard output]")
@click.option("--rejected", metavar="FILE", type=PATH, help="Save rejected rows, as CSV.")
@click.option("--report", "report_file", metavar="FILE", type=PATH, help="Save the report as JSON.")
@click.option("--encoding", metavar="NAME", help="A text file's encoding, such as cp1252.")
@click.option("--delimiter", metavar="SIGN", help="A text file's delimiter, or tab.")
@click.option("--header-row", metavar="N", type=int, help="The header's row, or 0 for none.")
@click.option("--first-row", metavar="N", type=int, help="The first row of data.")
@click.option("--last-row", metavar="N", type=int, help="The table's last row.")
@click.option("--column-range", metavar="A:C", help="The table's columns.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="For 08/02/2025.")
@click.option("--first-year", metavar="YEAR", type=int, help="The earliest two-digit year.")
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="For 1.234 and 1,234.")
@click.option("--timezone", metavar="ZONE", help="The zone of times that name none.")
@click.option(
    "--totals",
    type=click.Choice(["auto", "keep", "skip"]),
    default="auto",
    help="What to do with a row labelled Total.  [default: auto, skip it if it adds up]",
)
@click.option("--pad-rows", is_flag=True, help="A short row lacks only its last cells.")
@click.option("--exact", is_flag=True, help="Skip no row and change no text.")
@json_option
def command(
    file: Path,
    schema: Path | None,
    dataset: str | None,
    config: Path | None,
    format_name: str | None,
    max_bytes: int | None,
    csv_profile: str,
    out: Path | None,
    rejected: Path | None,
    report_file: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Read a CSV, TSV, XLSX, XLS or ODS file as clean, validated rows.

    Rejected rows are reported on standard error, and the exit status is then 1.
    With --json the report is printed instead of the rows.
    """
    from outlade.intake.options import ReadOptions
    from outlade.intake.request import Rendering
    from outlade.pipeline.intake import choose_schema, plan_import

    targets = [out, rejected, report_file]
    _refuse_overwriting([file, schema], targets)
    is_csv = out is not None and out.suffix.lower() == ".csv"
    rendering = Rendering(format_name or ("csv" if is_csv else "jsonl"), max_bytes, csv_profile)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(_scratch(out)))
        is_stream = str(file) == "-" or file.is_fifo() or file.is_char_device()
        work = plan_import(
            _saved(file, folder) if is_stream else file,
            name="standard input" if is_stream else None,
            schema=choose_schema(schema, dataset, config),
            options=ReadOptions(**options),
            rendering=rendering,
        )
        with showing_progress() as progress:
            imported = work.run_limited(folder, progress)
        for record, target in zip(imported.files, targets, strict=True):
            if target:
                _publish(folder / record.name, target)
        if as_json:
            print_json(imported.report.to_json())
        elif out is None:
            _print_file(folder / rendering.file_name)
    _print_report(imported.report, is_saved=rejected is not None, is_quiet=out is None)
    sys.exit(1 if imported.report.rejected else 0)


def _refuse_overwriting(sources: list[Path | None], targets: list[Path | None]) -> None:
    from outlade.errors import bad_option

    taken = [path.resolve() for path in sources if path]
    for target in filter(None, targets):
        if target.resolve() in taken or target.is_dir():
            message = f"{target} is a folder, or is already used in this command."
            raise bad_option(message, "Name another file to write.")
        taken.append(target.resolve())


def _scratch(out: Path | None) -> tempfile.TemporaryDirectory[str]:
    """Rows wait here until the whole file is read, so a late error leaves no partial result."""
    if out is None or _is_device(out):
        return tempfile.TemporaryDirectory(prefix="outlade-")
    out.parent.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(".partial", ".outlade-", out.resolve().parent)


def _is_device(path: Path) -> bool:
    return path.is_relative_to("/dev") or (path.exists() and not path.is_file())


def _saved(stream: Path, folder: Path) -> Path:
    """A pipe can be read only once, and a column's format may take a second look."""
    from outlade.intake.limits import TEXT_BYTES

    with click.open_file(str(stream), "rb") as source, (folder / "input").open("wb") as copy:
        while copy.tell() <= TEXT_BYTES and (block := source.read(1 << 20)):
            copy.write(block)
    return folder / "input"


def _publish(finished: Path, target: Path) -> None:
    from outlade.evidence.durable import sync_file, sync_folder

    if _is_device(target):
        with finished.open("rb") as source, target.open("ab") as device:
            shutil.copyfileobj(source, device)
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", ".outlade-", target.parent) as near:
        moved = Path(shutil.move(finished, near))
        sync_file(moved)
        if target.exists():
            shutil.copymode(target, moved)
        moved.replace(target)
    sync_folder(target.parent)


def _print_file(path: Path) -> None:
    with reader_may_leave(), path.open("rb") as file:
        shutil.copyfileobj(file, sys.stdout.buffer, 1 << 20)


def _print_report(report: Report, *, is_saved: bool, is_quiet: bool) -> None:
    print_notices(report.notices)
    lines = [plain(str(problem)) for problem in report.problems[:_PROBLEMS_SHOWN]]
    if report.problem_count > len(lines):
        lines.append(f"And {counted(report.problem_count - len(lines), 'more problem')}.")
    if report.rejected or not is_quiet:
        counts = f"{report.accepted:,} accepted, {report.rejected:,} rejected"
        lines.append(f"Read {counted(report.read, 'row')}: {counts}.")
    if report.rejected and not is_saved:
        lines.append("--rejected FILE saves the rejected rows, to correct and import again.")
    sys.stderr.write("".join(f"{line}\n" for line in lines))
