"""Imports: every contender types and validates the same rows, and writes them as JSON Lines."""

import csv
import io
import json
import sys
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from pathlib import Path

import xlsxwriter

from bench.harness import OUTLADE, Command, Figure, faster, memory, race, time_process
from outlade.pipeline.sample import Contract, contracts

ROWS = 200_000
LARGE_BYTES = 1 << 30
PEERS = Path(__file__).parents[1] / "peers"

_STATES = ["signed", "awaiting_signature", "declined", "expired", "voided"]
_FIELDS = [
    {"name": "id", "type": "integer", "constraints": {"required": True, "unique": True}},
    {"name": "tenant", "type": "string"},
    {"name": "reference", "type": "string", "constraints": {"required": True}},
    {"name": "signer", "type": "string"},
    {"name": "state", "type": "string", "constraints": {"enum": _STATES}},
    {"name": "amount", "type": "number", "constraints": {"minimum": 0}},
    {"name": "signed_at", "type": "datetime"},
]
_HEADER = [field["name"] for field in _FIELDS]


def run(folder: Path) -> Iterator[Figure]:
    schema = folder / "schema.json"
    schema.write_text(json.dumps({"fields": _FIELDS}))
    rows = list(contracts(ROWS))

    def ours(file: Path) -> Command:
        return lambda out: [OUTLADE, "import", file, "--schema", schema, "--out", out / "o.jsonl"]

    def peer(name: str, file: Path, *more: str) -> Command:
        script = PEERS / f"intake_{name}.py"
        return lambda out: [sys.executable, script, file, schema, out / "o.jsonl", *more]

    file = _write_csv(folder / "contracts.csv", rows)
    times = race({"ours": ours(file), "peer": peer("frictionless", file)}, folder)
    work = f"Import {ROWS:,} typed, validated rows"
    ours_seconds, peer_seconds = times["ours"].seconds, times["peer"].seconds
    yield faster(f"{work} from CSV", ours_seconds, "frictionless", peer_seconds, at_least=5)

    file = _write_xlsx(folder / "contracts.xlsx", rows)
    engines = {"openpyxl": 5, "calamine": 1}
    peers = {engine: peer("pandas", file, engine) for engine in engines}
    times = race({"ours": ours(file), **peers}, folder)
    for engine, ratio in engines.items():
        rival = f"pandas with {engine}", times[engine].seconds
        yield faster(f"{work} from XLSX", times["ours"].seconds, *rival, at_least=ratio)

    file = _write_csv(folder / "large.csv", rows, at_least=LARGE_BYTES)
    timing = time_process(ours(file)(folder))
    yield memory("Import 1 GB of CSV with the same schema", timing, at_most_mb=300)


def _write_csv(path: Path, rows: list[Contract], at_least: int = 1) -> Path:
    """The rows once, or again and again under new ids until the file has that size."""
    text = io.StringIO()
    csv.writer(text).writerows(row[1:] for row in rows)
    lines = text.getvalue().encode().splitlines(keepends=True)
    ids = count(1)
    with path.open("wb") as file:
        file.write(",".join(_HEADER).encode() + b"\r\n")
        end = file.tell() + at_least
        while file.tell() < end:
            file.write(b"".join([b"%d,%b" % (next(ids), line) for line in lines]))
    return path


def _write_xlsx(path: Path, rows: list[Contract]) -> Path:
    """With shared strings and typed cells, as Excel saves it."""
    options = {"default_date_format": "yyyy-mm-dd hh:mm:ss", "remove_timezone": True}
    with xlsxwriter.Workbook(path, options) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, _HEADER)
        for number, (*texts, amount, moment) in enumerate(rows, 1):
            cells = [*texts, float(amount), moment and datetime.fromisoformat(moment)]
            sheet.write_row(number, 0, cells)
    return path
