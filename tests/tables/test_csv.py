import csv
import hashlib
import io
import json
import struct
import subprocess
import sys

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from outlade.evidence.output import FolderOutput, MemoryOutput
from outlade.progress import no_progress
from outlade.tables.guard import guard, unguard
from outlade.tables.table import RenderOptions, Table
from outlade.tables.text import float_text
from outlade.tables.writers.csv import write_csv
from tests.support.snapshots import snapshot_of
from tests.tables.support import codes_of, csv_cells

EVERY_TYPE = {
    "text": "-8+1",
    "integer": 7000000000000000013,
    "float": 12345678901.5,
    "decimal": "-8.250",
    "boolean": True,
    "date": "1874-06-09",
    "time": "00:30:00.5",
    "datetime": "2026-10-25T00:30:00",
    "timestamp": "2026-10-25T00:30:00.25Z",
    "interval": "P1DT2H",
    "uuid": "abababab-abab-4bab-abab-abababababab",
    "json": '{"a": 1}',
    "array": '[1,"b"]',
    "binary": "+w==",
    "mixed": "-2.5",
}


def written(columns, rows, batch_rows=1000, **options):
    output = MemoryOutput()
    table = Table("t", snapshot_of(columns, rows, batch_rows=batch_rows))
    result = write_csv([table], RenderOptions(**options), output, no_progress)
    return output.files["t.csv"], json.loads(output.files["datapackage.json"]), result


def test_the_bytes_of_every_type():
    data, _, _ = written({kind: kind for kind in EVERY_TYPE}, [EVERY_TYPE.values()])
    assert data.decode() == (
        f"\ufeff{','.join(EVERY_TYPE)}\r\n"
        "'-8+1,7000000000000000013,12345678901.5,-8.250,true,1874-06-09,00:30:00.5,"
        "2026-10-25T00:30:00,2026-10-25T00:30:00.25Z,P1DT2H,abababab-abab-4bab-abab-abababababab,"
        '"{""a"": 1}","[1,""b""]",\'+w==,-2.5\r\n'
    )


def test_formulas_are_guarded_in_cells_and_headers_unless_exact():
    risky = ["=2*3", "＝2*3", "+1", "＋1", "-8+1", "－1", "@a", "＠a", "\tx", "\rx", "\nx", "''=1"]
    safe = ["'quoted", "a=1", " =1", "ｘ", "", None]
    rows = [(text,) for text in risky + safe]
    data, package, result = written({"=h": "text"}, rows)
    assert csv_cells(data[3:]) == [("'=h",), *((f"'{t}",) for t in risky), *rows[len(risky) :]]
    assert "12 in '=h', 1 in the header" in result.notices[0].message
    assert package["resources"][0]["schema"]["fields"][0]["outlade"]["name"] == "=h"
    data, _, result = written({"=h": "text"}, rows, csv_profile="exact")
    assert (csv_cells(data), codes_of(result)) == ([("=h",), *rows], ["csv_blank_rows"])


@given(st.lists(st.none() | st.text("'=-a＝\t", max_size=4)))
def test_the_guard_can_be_undone(texts):
    assert unguard(guard(pa.array(texts, pa.string()))[0]).to_pylist() == texts


def test_null_empty_and_no_rows():
    exact = {"csv_profile": "exact"}
    assert written({"a": "text", "b": "text"}, [(None, "")], **exact)[0] == b'a,b\r\n,""\r\n'
    assert written({"a": "integer"}, [(None,), (1,)], **exact)[0] == b"a\r\n\r\n1\r\n"
    data, _, result = written({"\ufeffa": "text"}, [], **exact)
    assert (data.decode(), result.files[0].details["rows"]) == ('"\ufeffa"\r\n', 0)


@given(
    st.lists(st.tuples(*[st.text('a,;|\t"\r\n é📦', max_size=5)] * 2), max_size=9),
    st.sampled_from(",;|\t"),
)
def test_the_csv_module_reads_any_text_back_however_it_was_batched(rows, delimiter):
    options = {"csv_profile": "exact", "delimiter": delimiter}
    data, package, _ = written({"a": "text", "b": "text"}, rows, **options)
    read = csv.reader(io.StringIO(data.decode(), newline=""), delimiter=delimiter, strict=True)
    assert [tuple(row) for row in read] == [("a", "b"), *rows]
    assert written({"a": "text", "b": "text"}, rows, batch_rows=2, **options)[:2] == (data, package)


@given(st.lists(st.floats(allow_nan=False)))
def test_floats_read_back_bit_for_bit(numbers):
    texts = float_text(pa.array(numbers, pa.float64())).to_pylist()
    assert [struct.pack("d", float(t)) for t in texts] == [struct.pack("d", n) for n in numbers]


def test_a_decimal_comma_changes_numbers_alone():
    columns = {"d": "decimal", "f": "float", "t": "text", "at": "time"}
    row = ("-8.25", 0.5, "1.5", "10:00:00.5")
    data, _, _ = written(columns, [row], decimal_comma=True, delimiter=";")
    assert data.endswith(b"\r\n-8,25;0,5;1.5;10:00:00.5\r\n")
    assert written(columns, [row], decimal_comma=True)[0].endswith(
        b'"-8,25","0,5",1.5,10:00:00.5\r\n'
    )


def test_a_repeated_hour_is_still_two_instants():
    times = ["2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z", "1800-01-01T00:00:00Z", "infinity"]
    data, package, _ = written({"at": "timestamp"}, [(t,) for t in times], timezone="Europe/London")
    assert data.decode().split()[1:] == [
        "2026-10-25T01:30:00+01:00",
        "2026-10-25T01:30:00+00:00",
        "1799-12-31T23:59:00-00:01",
        "infinity",
    ]
    assert package["resources"][0]["outlade"]["timezone"] == "Europe/London"


def test_frictionless_accepts_every_dialect_and_reads_the_values(tmp_path):
    columns = {kind: kind for kind in EVERY_TYPE} | {'=Größe, "x" ': "text"}
    usual = [*EVERY_TYPE.values(), "a\r\nb"]
    special = {"date": "infinity", "time": "24:00:00", "interval": "P-1D", "decimal": "NaN"}
    special |= {"timestamp": "-000043-03-15T00:00:00Z", "float": float("-inf")}
    tables = [
        Table("Склад", snapshot_of(columns, [usual, [*[None] * len(EVERY_TYPE), "x"]])),
        Table("仓库", snapshot_of(columns, [[*(EVERY_TYPE | special).values(), ""]])),
        Table("No Rows", snapshot_of(columns, [])),
        Table("nulls", snapshot_of(columns, [[None] * len(columns), usual])),
        Table("one null", snapshot_of({"n": "integer"}, [[1], [None]])),
        Table("one empty", snapshot_of({"a\nb": "text"}, [[""], ["x"]])),
    ]
    european = RenderOptions(delimiter=";", decimal_comma=True, timezone="Europe/Berlin")
    dialects = [RenderOptions(), RenderOptions(csv_profile="exact", delimiter="\t"), european]
    for number, options in enumerate(dialects):
        (tmp_path / str(number)).mkdir()
        written = write_csv(tables, options, FolderOutput(tmp_path / str(number)), no_progress)
        blank = [n.message.partition(":")[0] for n in written.notices if n.code == "csv_blank_rows"]
        assert blank == ["nulls.csv", "one null.csv", "one empty.csv"]
    script = """if True:
        import frictionless
        for number in "012":
            package = frictionless.Package(f"{number}/datapackage.json")
            report = package.validate()
            assert report.valid, report.flatten(["type", "message"])
            row = package.resources[0].read_rows()[0]
            print(row["integer"], row["decimal"], row["timestamp"].timestamp())"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "7000000000000000013 -8.250 1792888200.25\n" * 3, done.stderr


@pytest.mark.parametrize("batch_rows", [1, 2, 1000])
def test_the_digest_follows_its_documented_recipe(batch_rows):
    rows = [("é", 1, True, -0.0), (None, None, None, None), ("", -2, False, -float("nan"))]
    columns = {"s": "text", "n": "integer", "b": "boolean", "f": "float"}
    values = {
        "s": "é".encode(),
        "n": struct.pack("<2q", 1, -2),
        "b": b"\x01\x00",
        "f": struct.pack("<dQ", -0.0, 0x7FF8 << 48),
    }

    def described(name):
        lengths = struct.pack("<2i", 2, 0) if name == "s" else b""
        streams = [hashlib.sha256(s).hexdigest() for s in (b"\x01\x00\x01", lengths, values[name])]
        return {"name": name, "streams": streams, "type": columns[name]}

    whole = json.dumps({"columns": list(map(described, columns)), "rows": 3}, separators=(",", ":"))
    snapshot = snapshot_of(columns, rows, batch_rows=batch_rows)
    assert snapshot.digest == hashlib.sha256(whole.encode()).hexdigest()
