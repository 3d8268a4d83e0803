"""Database rows to CSV, with the snapshot, hashes and signature included."""

import sys
from collections.abc import Iterator
from pathlib import Path

from bench.data import add_contracts, contracts_server, outlade_export, psql_copy
from bench.harness import Command, Figure, faster, memory, race, time_process, within
from outlade.pipeline.sample import write_sample_database

_PANDAS = Path(__file__).parents[1] / "peers" / "csv_pandas.py"


def run(folder: Path) -> Iterator[Figure]:
    with contracts_server(million=1_000_000, report=100_000) as url:
        work = "1,000,000 PostgreSQL rows to CSV"
        contenders = {"ours": outlade_export(url, "million"), "psql": psql_copy(url, "million")}
        times = race({**contenders, "pandas": _pandas(url, "million")}, folder)
        ours = times["ours"]
        yield faster(work, ours.seconds, "pandas", times["pandas"].seconds, at_least=8)
        yield within(work, ours.seconds, "`psql \\copy`", times["psql"].seconds, at_most=1.5)
        yield memory(work, ours, at_most_mb=250)

        yield _all_formats(url, folder)

        work = "10,000,000 PostgreSQL rows to CSV"
        add_contracts(url, "ten_million", 10_000_000)
        ours = time_process(outlade_export(url, "ten_million")(folder / "large"))
        psql = time_process(psql_copy(url, "ten_million")(folder))
        yield within(work, ours.seconds, "`psql \\copy`", psql.seconds, at_most=1.5)
        yield memory(work, ours, at_most_mb=250)

    path = str(folder / "sample.db")
    write_sample_database(Path(path), 200_000)
    contenders = {"ours": outlade_export(path, "contracts"), "pandas": _pandas(path, "contracts")}
    ours, pandas = race(contenders, folder).values()
    yield faster("200,000 SQLite rows to CSV", ours.seconds, "pandas", pandas.seconds, at_least=2)


def _all_formats(url: str, folder: Path) -> Figure:
    formats = ["csv", "xlsx", "pdf", "parquet", "jsonl"]
    times = race(
        {f: outlade_export(url, "report", f) for f in [",".join(formats), *formats]}, folder
    )
    together, *alone = times.values()
    cores = together.cpu_seconds / together.seconds
    work = f"100,000 rows to all five formats, on {cores:.1f} cores"
    return faster(work, together.seconds, "five exports", sum(t.seconds for t in alone), at_least=2)


def _pandas(url: str, table: str) -> Command:
    return lambda out: [sys.executable, _PANDAS, url, table, out / "out.csv"]
