"""Merging and splitting. Outlade's times include its check, signature and sync to disk."""

import random
import shutil
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import reportlab
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

import outlade
from bench.harness import OUTLADE, ROUNDS, Figure, faster, memory, race, time_process, within
from outlade.pipeline.sample import contracts
from tests.support.casefiles import scan

PEERS = Path(__file__).parents[1] / "peers"
JARS = [f"/usr/share/java/{name}.jar" for name in ("pdfbox2", "fontbox2", "commons-logging")]

_PAGES = 10
_DISTINCT = 60
_WORDS = "the claimant shall deliver notice of breach within thirty days under clause schedule"


def run(folder: Path) -> Iterator[Figure]:
    files = documents(folder, 2000)
    yield from _whole_process(files[:600], folder)
    yield from _warm(files[:60], folder)
    scans = [scan(folder / f"scan-{n}.pdf", 10, 1000, seed=n) for n in range(20)]
    timing = time_process([OUTLADE, "merge", *scans, "--out", folder / "scans"])
    yield memory("Merge 200 MB of scans", timing, at_most_mb=150)
    times = race({"2,000": _merge(files[:200]), "20,000": _merge(files)}, folder)
    work = "Merge 20,000 pages"
    yield within(work, times["20,000"].seconds, "2,000 pages", times["2,000"].seconds, at_most=10)
    for rows in (4_000, 40_000):
        yield from _tagged(rows, folder)


def documents(folder: Path, count: int) -> list[Path]:
    """Ten pages of text each, with an embedded font, a bookmark a page and a link."""
    reportlab.rl_config.useA85 = False
    pdfmetrics.registerFont(TTFont("Body", "Vera.ttf"))
    paths = [folder / f"exhibit-{number:04}.pdf" for number in range(count)]
    for number, path in enumerate(paths):
        if number < _DISTINCT:
            _write_document(path, random.Random(number))
        else:
            shutil.copyfile(paths[number % _DISTINCT], path)
    return paths


def _write_document(path: Path, chance: random.Random) -> None:
    canvas = Canvas(str(path), initialFontName="Body", invariant=True)
    for page in range(_PAGES):
        canvas.bookmarkPage(f"page{page}")
        canvas.addOutlineEntry(f"Clause {page + 1}", f"page{page}")
        text = canvas.beginText(72, 770)
        text.setFont("Body", 10)
        text.textLines([" ".join(chance.choices(_WORDS.split(), k=12)) for _ in range(50)])
        canvas.drawText(text)
        if not page:
            canvas.linkRect("", f"page{_PAGES - 1}", (72, 760, 200, 780))
        canvas.showPage()
    canvas.save()


def _merge(files: list[Path], *options: str) -> Callable[[Path], list[str | Path]]:
    return lambda out: [OUTLADE, "merge", *files, *options, "--out", out / "package"]


def _java(peer: str, folder: Path) -> list[str]:
    classes = ":".join([*JARS, str(folder)])
    subprocess.run(["javac", "-cp", classes, "-d", folder, PEERS / f"{peer}.java"], check=True)
    # For a run this short, the quick compiler and the simple collector take the least CPU.
    return ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classes, peer]


def _whole_process(files: list[Path], folder: Path) -> Iterator[Figure]:
    java = _java("MergePdfBox", folder)
    times = race(
        {
            "ours": _merge(files),
            "numbered": _merge(files, "--bates", "ACME"),
            "pypdf": lambda out: [sys.executable, PEERS / "merge_pypdf.py", out / "a.pdf", *files],
            "PDFBox": lambda out: [*java, out / "a.pdf", *files],
        },
        folder,
    )
    work, ours = "Merge 600 files, 6,000 pages", times["ours"]
    yield faster(work, ours.seconds, "pypdf", times["pypdf"].seconds, at_least=2)
    yield faster(
        f"{work} (CPU)", ours.cpu_seconds, "PDFBox", times["PDFBox"].cpu_seconds, at_least=1
    )
    numbered, peer = times["numbered"].seconds, times["pypdf"].seconds
    yield faster(f"{work}, with Bates numbers", numbered, "pypdf, unnumbered,", peer, at_least=1)


def _warm(files: list[Path], folder: Path) -> Iterator[Figure]:
    bundle = folder / "bundle.pdf"
    shutil.copyfile(outlade.merge(files, folder / "warm").path / "bundle.pdf", bundle)
    qpdf = ["qpdf", "--stream-data=preserve"]
    ours, peer = _take_turns(
        lambda out: outlade.merge(files, out / "package"),
        lambda out: subprocess.run(
            [*qpdf, "--empty", "--pages", *files, "--", out / "a.pdf"], check=True
        ),
        folder,
    )
    yield within("Merge 60 files, 600 pages, warm", ours, "qpdf", peer, at_most=1.5)
    for size, work in ((_PAGES, "60, between documents"), (15, "40, within documents")):
        ranges = [f"{first}-{first + size - 1}" for first in range(1, 600, size)]
        ours, peer = _take_turns(
            lambda out, ranges=ranges: outlade.split(bundle, out / "package", pages=ranges),
            lambda out, size=size: subprocess.run(
                [*qpdf, f"--split-pages={size}", bundle, out / "a.pdf"], check=True
            ),
            folder,
        )
        yield within(f"Split 600 pages in {work}, warm", ours, "qpdf", peer, at_most=1.5)


def _tagged(rows: int, folder: Path) -> Iterator[Figure]:
    """A report has a tag for each cell."""
    database = folder / f"{rows}.db"
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("create table report (id, tenant, reference, signer, state, amount, at)")
        connection.executemany("insert into report values (?,?,?,?,?,?,?)", contracts(rows))
    made = outlade.export(db=str(database), table="report", formats="pdf", out=folder / str(rows))
    report, pages = made.path / "report.pdf", made.files[0].details["pages"]
    ranges = [f"--pages={at}-{min(at + _PAGES - 1, pages)}" for at in range(1, pages + 1, _PAGES)]
    merge, split = _java("MergePdfBox", folder), _java("SplitPdfBox", folder)
    times = race(
        {
            "merge": _merge([report, report]),
            "peer's merge": lambda out: [*merge, out / "a.pdf", report, report],
            "split": lambda out: [OUTLADE, "split", report, *ranges, "--out", out / "package"],
            "peer's split": lambda out: [*split, report, _PAGES, out],
        },
        folder,
    )
    for kind, work, peer in (
        ("merge", f"Merge two tagged reports of {rows:,} rows", "PDFBox"),
        ("split", f"Split one of them in {len(ranges)}", "PDFBox 2.0.27, which drops the tags,"),
    ):
        ours, theirs = times[kind], times[f"peer's {kind}"]
        work += f" (CPU; {ours.peak_mb:.0f} MB)"
        yield faster(work, ours.cpu_seconds, peer, theirs.cpu_seconds, at_least=1)


def _take_turns(
    ours: Callable[[Path], object], peer: Callable[[Path], object], folder: Path
) -> tuple[float, float]:
    seconds: tuple[list[float], list[float]] = ([], [])
    for _ in range(3 * ROUNDS):
        for contender, taken in zip((ours, peer), seconds, strict=True):
            (out := folder / "turn").mkdir()
            start = time.perf_counter()
            contender(out)
            taken.append(time.perf_counter() - start)
            shutil.rmtree(out)
    return statistics.median(seconds[0]), statistics.median(seconds[1])
