"""PDF reports against Typst and ReportLab, as whole processes that read one SQLite file."""

import random
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from bench.harness import OUTLADE, Command, Figure, faster, memory, race
from outlade.pipeline.sample import SAMPLE_ROWS, write_sample_database

PEERS = Path(__file__).parents[1] / "peers"
WIDTHS = [40, 40, 75, 125, 85, 55, 95]
WIDTHS_WITH_NOTES = [35, 35, 72, 115, 85, 50, 95, 274]
DISTINCT_WORDS = 20_000

# The letters that start a syllable, what may follow them, and what stands between words.
LATIN = ("bcdfghklmnprstvw", "aeiou", " ")
SCRIPTS = (
    ("бвгдклмнпрст", "аеиоуя", " "),
    ("βγδκλμνπρστ", "αεηιοω", " "),
    ("কখগচজটডতদনপবমরলসহ", ["", "া", "ি", "ী", "ু", "ে", "ো", "্র"], " "),
    ("कखगचजटडतदनपबमरलसह", ["", "ा", "ि", "ी", "ु", "े", "ो", "्र"], " "),
    ("بتجحخدرسشصطعفقكلمنه", ["", "ا", "و", "ي"], " "),
    ("בגדהזחטכלמנסעפקרשת", ["", "ו", "י"], " "),
    ("กขคงจชดตทนบปพมยรลวสห", ["า", "ิ", "ี", "ุ", "ู", "่า", "้อ"], ""),
    ([chr(point) for point in range(0x4E00, 0x4E00 + 3000)], [""], ""),
)


def run(folder: Path) -> Iterator[Figure]:
    usual, large, noted = (folder / f"{name}.db" for name in ("usual", "large", "noted"))
    write_sample_database(usual)
    write_sample_database(large, 10 * SAMPLE_ROWS)
    write_sample_database(noted)
    add_notes(noted)

    work = "18,240 rows, 7 columns, to PDF"
    peers = {"typst": typst(usual, WIDTHS), "tables": reportlab(usual, "tables")}
    times = race({"ours": ours(usual), **peers}, folder)
    yield faster(work, times["ours"].seconds, "Typst", times["typst"].seconds, at_least=10)
    peer = "ReportLab in page-sized tables"
    yield faster(work, times["ours"].seconds, peer, times["tables"].seconds, at_least=3)
    yield memory(work, times["ours"], at_most_mb=250)

    work = "182,400 rows to PDF"
    times = race({"ours": ours(large), "canvas": reportlab(large, "canvas")}, folder)
    peer = "ReportLab drawn by hand"
    yield faster(work, times["ours"].seconds, peer, times["canvas"].seconds, at_least=3)
    yield memory(work, times["ours"], at_most_mb=300)

    work = "18,240 rows with a wrapped column, a tenth in other scripts, to PDF"
    times = race({"ours": ours(noted), "typst": typst(noted, WIDTHS_WITH_NOTES)}, folder)
    yield faster(work, times["ours"].seconds, "Typst", times["typst"].seconds, at_least=10)
    yield memory(work, times["ours"], at_most_mb=250)


def ours(database: Path) -> Command:
    export = [OUTLADE, "export", "--db", database, "--table", "contracts", "--format", "pdf"]
    return lambda out: [*export, "--out", out / "package"]


def typst(database: Path, widths: list[int]) -> Command:
    return lambda out: [sys.executable, PEERS / "report_typst.py", database, out, str(widths)]


def reportlab(database: Path, way: str) -> Command:
    script = PEERS / "report_reportlab.py"
    return lambda out: [sys.executable, script, database, out, str(WIDTHS), way]


def add_notes(database: Path) -> None:
    """10 to 40 words a row. Every tenth row draws on 20,000 words in eight other scripts."""
    chance = random.Random(20_000)
    latin = vocabulary(chance, LATIN, DISTINCT_WORDS)
    others = [vocabulary(chance, script, DISTINCT_WORDS // len(SCRIPTS)) for script in SCRIPTS]
    notes = []
    for number in range(1, SAMPLE_ROWS + 1):
        words = latin if number % 10 else chance.choice(others)
        notes.append(("".join(chance.choices(words, k=chance.randint(10, 40))).strip(), number))
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("alter table contracts add column notes text")
        connection.executemany("update contracts set notes = ? where id = ?", notes)


def vocabulary(chance: random.Random, script: tuple, count: int) -> list[str]:
    starts, ends, space = script
    words: dict[str, None] = {}
    while len(words) < count:
        syllables = range(chance.randint(2, 4))
        words["".join(chance.choice(starts) + chance.choice(ends) for _ in syllables) + space] = (
            None
        )
    return list(words)
