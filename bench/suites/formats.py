"""XLSX, Parquet and JSON Lines from PostgreSQL, as whole processes."""

import sys
from collections.abc import Iterator
from pathlib import Path

from bench.data import contracts_server, outlade_export, psql_copy
from bench.harness import Command, Figure, faster, memory, race, time_process, within
from tests.support.tools import tool

PEER = Path(__file__).parents[1] / "peers" / "formats_xlsx.py"
LIBRARIES = ("XlsxWriter", "pandas", "polars")


def run(folder: Path) -> Iterator[Figure]:
    with contracts_server(usual=200_000, large=1_000_000) as url:
        yield from workbooks(url, folder)
        yield from typed_rows(url, folder)


def workbooks(url: str, folder: Path) -> Iterator[Figure]:
    work = "200,000 PostgreSQL rows to XLSX"
    peers = {name: xlsx_peer(name, url, "usual") for name in (*LIBRARIES, "DuckDB")}
    times = race({"ours": outlade_export(url, "usual", "xlsx"), **peers}, folder)
    ours = times["ours"].seconds
    for name in LIBRARIES:
        yield faster(work, ours, name, times[name].seconds, at_least=10)
    yield faster(work, ours, "DuckDB", times["DuckDB"].seconds, at_least=2)
    large = time_process(outlade_export(url, "large", "xlsx")(folder / "large"))
    yield memory("1,000,000 PostgreSQL rows to XLSX", large, at_most_mb=250)


def typed_rows(url: str, folder: Path) -> Iterator[Figure]:
    formats = {"Parquet": "parquet", "JSON Lines": "jsonl"}
    ours = {name: outlade_export(url, "large", format) for name, format in formats.items()}
    times = race({**ours, "psql": psql_copy(url, "large")}, folder)
    for name in formats:
        work = f"1,000,000 PostgreSQL rows to {name}"
        yield within(work, times[name].seconds, "`psql \\copy`", times["psql"].seconds, at_most=2)


def xlsx_peer(name: str, url: str, table: str) -> Command:
    return lambda out: [sys.executable, PEER, name, tool("psql"), url, table, out / "out.xlsx"]
