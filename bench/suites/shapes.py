"""Inputs of awkward shapes that nothing was tuned to, against a peer and at ten times the size."""

import json
import random
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from bench.data import outlade_export
from bench.harness import OUTLADE, Command, Figure, faster, race, time_process
from bench.suites.report import PEERS, SCRIPTS, typst
from outlade.pipeline.sample import CONTRACTS_TABLE, contracts
from tests.support.mysql import running_mariadb
from tests.support.packages import package_of
from tests.support.service import blank_pdf

_PAGE_POINTS = 515
_PDF_SHARE = 10
"""A report gets this fraction of the rows, since its peer would take minutes over all."""

Row = Callable[[random.Random], list[object]]


def prose(script: int) -> Row:
    letters, vowels, _ = SCRIPTS[script]
    spelling = random.Random(script)
    syllables = [letter + vowel for letter in letters for vowel in vowels]
    words = ["".join(spelling.choices(syllables, k=spelling.randint(2, 4))) for _ in range(5000)]
    return lambda chance: [" ".join(chance.choices(words, k=25)) for _ in range(3)]


def many_columns(chance: random.Random) -> list[object]:
    return [n if n % 2 else f"k{n}" for n in chance.choices(range(100_000), k=200)]


def large_json(chance: random.Random) -> list[object]:
    events = [{"at": chance.getrandbits(30), "by": f"user {n}", "ok": True} for n in range(400)]
    return [chance.getrandbits(30), json.dumps({"events": events})]


SHAPES: dict[str, tuple[Row, int]] = {
    "200 columns of mixed numbers and words": (many_columns, 5000),
    "long Bengali text": (prose(2), 10_000),
    "long Arabic text": (prose(4), 10_000),
    "all nulls": (lambda chance: [None] * 7, 100_000),
    "20 KB of JSON": (large_json, 1000),
}


def run(folder: Path) -> Iterator[Figure]:
    for shape, (row, count) in SHAPES.items():
        yield from _shape(shape, row, count, folder)
    yield _mysql(folder)
    yield _small_documents(folder)
    yield from _verifying(folder)


def _shape(shape: str, row: Row, count: int, folder: Path) -> Iterator[Figure]:
    few, usual, large = (
        _table(folder / f"{shape} {rows}.db", row, rows)
        for rows in (count // _PDF_SHARE, count, count * 10)
    )
    for format, peer in (("csv", "Python's `csv`"), ("xlsx", "XlsxWriter")):
        work = f"{count * 10:,} SQLite rows of {shape} to {format.upper()}"
        small = time_process(_export(usual, format)(folder / f"{shape} {format}"))
        ours, theirs = race(
            {"ours": _export(large, format), "peer": _any_table(large, format)}, folder, rounds=1
        ).values()
        grown = f" ({ours.seconds / small.seconds:.1f}× the time of a tenth, {ours.peak_mb:.0f} MB)"
        yield faster(work + grown, ours.seconds, peer, theirs.seconds, at_least=1)
    columns = len(row(random.Random()))
    widths = [max(_PAGE_POINTS // columns, 30)] * columns
    ours, theirs = race(
        {"ours": _export(few, "pdf"), "peer": typst(few, widths)}, folder, 1
    ).values()
    work = f"{count // _PDF_SHARE:,} SQLite rows of {shape} to PDF"
    yield faster(work, ours.seconds, "Typst", theirs.seconds, at_least=1)


def _table(path: Path, row: Row, count: int) -> Path:
    chance = random.Random(count)
    distinct = [row(chance) for _ in range(min(count, 1000))]
    names = [f"c{number}" for number in range(len(distinct[0]))]
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(f"create table contracts ({', '.join(names)})")
        insert = f"insert into contracts values ({', '.join('?' * len(names))})"
        connection.executemany(insert, chance.choices(distinct, k=count))
    return path


def _export(database: Path, format: str) -> Command:
    return outlade_export(str(database), "contracts", format)


def _any_table(database: Path, format: str) -> Command:
    return lambda out: [sys.executable, PEERS / "any_table.py", format, database, out / "peer"]


def _mysql(folder: Path) -> Figure:
    with running_mariadb() as server:
        url = server.create_database()
        with server.connect(url) as connection, connection.cursor() as cursor:
            cursor.execute(CONTRACTS_TABLE.replace("timestamptz", "datetime"))
            rows = [(*row[:-1], row[-1] and row[-1][:-1]) for row in contracts(200_000)]
            cursor.executemany("insert into contracts values (%s, %s, %s, %s, %s, %s, %s)", rows)
        pandas = [sys.executable, PEERS / "csv_pandas.py", url, "contracts"]
        contenders = {
            "ours": outlade_export(url, "contracts"),
            "peer": lambda o: [*pandas, o / "a"],
        }
        ours, theirs = race(contenders, folder).values()
    return faster("200,000 MariaDB rows to CSV", ours.seconds, "pandas", theirs.seconds, at_least=1)


def _small_documents(folder: Path) -> Figure:
    files = [folder / f"page-{number:04}.pdf" for number in range(3000)]
    for number, path in enumerate(files):
        path.write_bytes(blank_pdf([200 + number % 400]))
    ours, theirs = race(
        {
            "ours": lambda out: [OUTLADE, "merge", *files, "--out", out],
            "peer": lambda out: [sys.executable, PEERS / "merge_pypdf.py", out / "a.pdf", *files],
        },
        folder,
    ).values()
    return faster("Merge 3,000 one-page PDFs", ours.seconds, "pypdf", theirs.seconds, at_least=1)


def _verifying(folder: Path) -> Iterator[Figure]:
    chance = random.Random(0)
    for count in (2, 20_000):
        files = {f"{number}.pdf": chance.randbytes(30_000) for number in range(count)}
        package = package_of(folder / f"package-{count}", files)
        sums = "jq -r '.subject[] | .digest.sha256 + \"  \" + .name' manifest.json | sha256sum -c"
        ours, theirs = race(
            {
                "ours": lambda out, package=package: [OUTLADE, "verify", package],
                "peer": lambda out, p=package, sums=sums: ["sh", "-c", f"cd '{p}' && {sums}"],
            },
            folder,
        ).values()
        work = f"Verify a package of {count:,} files"
        yield faster(work, ours.seconds, "`jq` and `sha256sum`", theirs.seconds, at_least=1)
