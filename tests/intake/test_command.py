import csv
import json
import shutil

import pytest

import outlade
from outlade.evidence.output import FolderOutput, MemoryOutput
from outlade.intake.request import Rendering
from outlade.isolate.pool import Pool
from outlade.pipeline.intake import plan_import
from outlade.pipeline.signing import load_signing
from outlade.pipeline.stages import make_package, render_checked
from tests.intake.support import read, schema_of, text_file, values, workbook_file
from tests.support.tools import run_outlade

SCHEMA = schema_of(id="integer", note="string", qty="integer")
MIXED = "id,note,qty\n1,ok,3\n2,=1+1,three\n"


def rendered(path, **rendering):
    output, rendering = MemoryOutput(), Rendering(**rendering)
    report = plan_import(path, rendering=rendering).run(output).report
    return output.files[rendering.file_name], report


def test_rejected_rows_are_reported_saved_fixed_and_sent_again(tmp_path):
    (tmp_path / "schema.json").write_text(json.dumps(SCHEMA))
    options = ["--schema", "schema.json", "--rejected", "fix.csv", "--report", "report.json"]
    done = run_outlade("import", text_file(tmp_path, MIXED), *options, expect=1, cwd=tmp_path)
    assert json.loads(done.stdout) == {"id": 1, "note": "ok", "qty": 3}
    assert "Row 3, column 'qty': 'three' is not a whole number." in done.stderr
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["read"], report["accepted"], report["rejected"]) == (2, 1, 1)

    saved = (tmp_path / "fix.csv").read_text("utf-8-sig")
    assert list(csv.reader(saved.splitlines()))[1][2:] == ["2", "'=1+1", "three"]
    again = read(text_file(tmp_path, saved.replace(",three", ",3")), SCHEMA)
    assert (values(again), again.report.notices) == ([[2, "=1+1", 3]], ())


def test_a_workbook_on_standard_input_becomes_a_csv_file(tmp_path):
    path = workbook_file(tmp_path, [["code", "change"], ["0042", -8.25], ["@home", 1]])
    out = tmp_path / "new/rows.csv"
    run_outlade("import", "-", "--out", out, input=path.read_bytes(), text=False)
    assert out.read_bytes() == b"\xef\xbb\xbfcode,change\r\n0042,-8.25\r\n'@home,1\r\n"
    assert list(out.parent.iterdir()) == [out]


def test_a_late_error_leaves_no_rows_and_the_earlier_file(tmp_path):
    path = text_file(tmp_path, "a,b\n" + "x,y\n" * 9_000 + 'x,"y\n')
    (tmp_path / "rows.jsonl").write_text("earlier")
    assert run_outlade("import", path, expect=2).stdout == ""
    run_outlade("import", path, "--out", tmp_path / "rows.jsonl", expect=2)
    assert (tmp_path / "rows.jsonl").read_text() == "earlier"
    assert "already used" in run_outlade("import", path, "--out", path, expect=2).stderr


def test_text_is_cut_between_characters_and_says_so(tmp_path):
    syllables = ["w", "\n", "গু", "দা", "ম", "\n", "👩‍🎨", " ", "é"] + ["x"] * 9
    path = text_file(tmp_path, "".join(syllables))
    whole, report = rendered(path, format="text")
    assert (whole.decode(), report.cut) == ("".join(syllables) + "\n", False)
    starts = ["".join(syllables[:count]) + "\n[cut]\n" for count in range(len(syllables))]
    for size in range(8, len(whole)):
        text, report = rendered(path, format="text", max_bytes=size)
        assert text.decode() == [start for start in starts if len(start.encode()) <= size][-1]
        assert [notice.code for notice in report.notices] == ["text_cut"]


def test_read_table_keeps_rejected_rows_out_and_can_raise(tmp_path):
    table = outlade.read_table(text_file(tmp_path, MIXED), schema=SCHEMA)
    assert (table.rows, table.row_numbers) == ([{"id": 1, "note": "ok", "qty": 3}], [2])
    with pytest.raises(outlade.OutladeError, match="Row 3, column 'qty'"):
        table.raise_if_rejected()


def test_an_upload_is_imported_in_a_child_and_can_be_sealed(tmp_path):
    upload = shutil.copy(text_file(tmp_path, MIXED), tmp_path / "3f9a")
    work = plan_import(upload, name="stock.csv", schema=SCHEMA)
    with Pool(1) as pool:
        contents = pool.run(render_checked, work, FolderOutput(tmp_path))
    assert contents.details["rows"] == {"read": 2, "accepted": 1, "rejected": 1}
    assert contents.inputs[0]["name"] == "stock.csv"

    result = make_package(work, tmp_path / "out", load_signing())
    assert result.files[:3] == contents.files
    assert outlade.verify(result.path).ok
