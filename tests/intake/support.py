"""Files as people send them, and what reading them gives."""

import zipfile

import openpyxl

from outlade.evidence.output import FolderOutput
from outlade.intake.options import ReadOptions
from outlade.intake.request import Rendering
from outlade.intake.values import read_rows
from outlade.pipeline.intake import TableRead, plan_import
from tests.support.refusals import refused


def read(path, schema=None, **options):
    """As `read_table`, without the child process that it starts for each workbook."""
    work = plan_import(
        path, schema=schema, options=ReadOptions(**options), rendering=Rendering("arrow")
    )
    folder = path.parent.with_name(f"{path.parent.name}-read")
    folder.mkdir(exist_ok=True)
    imported = work.run(FolderOutput(folder))
    rows, numbers = read_rows(folder / imported.files[0].name, imported.columns)
    report = imported.report
    assert report.accepted + report.rejected == report.read
    assert report.accepted == len(rows)
    return TableRead(tuple(c["name"] for c in imported.columns), rows, numbers, report)


def refusal(code, path, schema=None, **options):
    with refused(code) as caught:
        read(path, schema, **options)
    return str(caught.value)


def text_file(folder, content, encoding="utf-8"):
    path = folder / "in.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path


def workbook_file(folder, rows=None, *, epoch=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    book.epoch = epoch or book.epoch
    for name, own in (sheets or {"Data": rows}).items():
        sheet = book.create_sheet(name)
        for row in own:
            sheet.append(row)
    book.save(folder / "in.xlsx")
    return folder / "in.xlsx"


def edit_part(path, old, new, part="xl/worksheets/sheet1.xml"):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old.encode() in parts[part]
    parts[part] = parts[part].replace(old.encode(), new.encode())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)


def schema_of(**fields):
    """Each field is its type's name, or its whole entry."""
    entries = {n: {"type": f} if isinstance(f, str) else f for n, f in fields.items()}
    return {"fields": [{"name": name, **entry} for name, entry in entries.items()]}


def values(table):
    return [list(row.values()) for row in table.rows]


def faults(table):
    return [(problem.row, problem.column, problem.code) for problem in table.report.problems]


def skipped(table):
    return sorted((rows.first, rows.last, rows.reason) for rows in table.report.skipped)


def notice_codes(table):
    return {notice.code for notice in table.report.notices}
