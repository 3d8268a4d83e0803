"""Each feature through the library, the command line, the HTTP API and the console's own requests.

A time in the service runs from the first request, uploads included, to the last downloaded byte.
"""

import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

import outlade
from bench.harness import OUTLADE, ROUNDS, Figure
from bench.suites.casefile import documents
from outlade.templates import SAMPLE_TEMPLATE
from tests.support.postgres import running_postgres
from tests.support.service import Api, Installation, Source

ROWS = (30, 100_000)
DOCUMENTS = (3, 300)
FILES = (2, 100)
"""Of ten pages each."""
# As the console's script sends them.
_UPLOADS_AT_ONCE = 3
_QUERY = "select * from contracts where tenant = :tenant order by id"
_TABLES = {
    "datasets": {"contracts": {"source": "app", "query": _QUERY, "key": "reference"}},
    "templates": {"summary": {"dataset": "contracts", "path": str(SAMPLE_TEMPLATE)}},
}


@dataclass(frozen=True)
class Case:
    work: str
    library: Callable[[Path], object]
    command: Callable[[Path], list[Any]]
    http: Callable[[], object] | None
    console: Callable[[], object]


class Caller:
    """One tenant, who calls the API as a backend does and the console as its scripts do."""

    def __init__(self, site: Installation, stack: ExitStack, url: str, rows: int) -> None:
        self.tenant, self.config = site.source.add_tenant(rows), site.config
        key = site.key("tenant", self.tenant)
        self._api = stack.enter_context(Api(url, key))
        self._browser = stack.enter_context(Api(url, None))
        self._browser.post("/console/sign-in", data={"key": key})
        token = re.findall(r'data-csrf="(\w+)"', self._browser.get("/console/verify").text)[0]
        self._browser.headers.update({"Outlade-Script": "1", "Outlade-Csrf": token})

    def call(self, path: str, **request: Any) -> None:
        answer = self._api.post(path, headers={"Prefer": "wait=120"}, **request).raise_for_status()
        if answer.status_code == 202:
            _download(self._api, answer.json()["package_url"])

    def upload(self, file: Path) -> str:
        answer = self._api.post("/v1/documents", content=file.read_bytes())
        return answer.raise_for_status().json()["id"]

    def send(self, path: str, **fields: Any) -> None:
        self._follow(self._browser.post(f"/console{path}", data=fields).raise_for_status())

    def drop(self, path: str, file: Path, **query: str) -> str:
        named = {"name": file.name, "size": file.stat().st_size, **query}
        answer = self._browser.post(f"/console{path}", params=named, content=file.read_bytes())
        self._follow(answer.raise_for_status())
        if rows := re.search(r'href="([^"]+/files/rows\.jsonl)"', answer.text):
            _download(self._browser, rows[1])
        return answer.text

    def drop_pdf(self, file: Path) -> str:
        return re.findall(r'name="id" value="([\w-]+)"', self.drop("/documents", file))[0]

    def drop_package(self, file: Path) -> None:
        if "<h2>Verified</h2>" not in self.drop("/verify", file):
            raise RuntimeError("The console did not verify a package.")

    def _follow(self, answer: httpx.Response) -> None:
        if page := answer.headers.get("Outlade-Location"):
            shown = self._browser.get(page)
            while "data-live" in shown.raise_for_status().text:
                shown = self._browser.get(page, headers={"Prefer": "wait=1"})
            _download(self._browser, f"{page}/package")


def run(folder: Path) -> Iterator[Figure]:
    with ExitStack() as stack:
        source = Source(stack.enter_context(running_postgres()).create_database())
        site = stack.enter_context(closing(Installation(folder, source)))
        site.configure(_TABLES)
        url = site.serve(workers=1).url
        callers = {rows: Caller(site, stack, url, rows) for rows in (*ROWS, *DOCUMENTS)}
        source.execute("create index on contracts (tenant, id); analyze")
        for case in _cases(callers, folder):
            yield _figure(case, folder / "out")


def _cases(callers: dict[int, Caller], folder: Path) -> Iterator[Case]:
    for format in ("csv", "xlsx", "pdf"):
        yield from (_export(callers[rows], rows, format) for rows in ROWS)
    yield from (_batch(callers[rows], rows) for rows in DOCUMENTS)
    files, anyone = documents(folder, max(FILES)), callers[min(ROWS)]
    yield from (_merge(anyone, files[:count]) for count in FILES)
    for count in FILES:
        bundle = outlade.merge(files[:count], folder / f"bundle-{count}").path / "bundle.pdf"
        yield _split(anyone, Path(shutil.copy(bundle, folder / f"{count}.pdf")), count)
    packages = {rows: _export(callers[rows], rows, "csv").library for rows in ROWS}
    for rows, make in packages.items():
        make(folder / str(rows))
        sheet = shutil.copy(folder / str(rows) / "contracts.csv", folder / f"{rows}.csv")
        yield _import(anyone, Path(sheet), rows)
    for rows in ROWS:
        archive = shutil.make_archive(str(folder / str(rows)), "zip", folder / str(rows))
        yield _verify(anyone, Path(archive), rows)


def _export(who: Caller, rows: int, format: str) -> Case:
    named = {"tenant": who.tenant, "config": who.config}
    return Case(
        f"Export {rows:,} rows to {format.upper()}",
        lambda out: outlade.export("contracts", formats=format, out=out, **named),
        lambda out: ["export", "contracts", *_options(format=format, out=out, **named)],
        lambda: who.call("/v1/exports", json={"datasets": ["contracts"], "formats": [format]}),
        lambda: who.send("/export", dataset="contracts", format=format),
    )


def _batch(who: Caller, rows: int) -> Case:
    named = {"template": "summary", "tenant": who.tenant, "config": who.config}
    return Case(
        f"A batch of {rows:,} PDFs",
        lambda out: outlade.batch(out=out, **named),
        lambda out: ["batch", *_options(out=out, **named)],
        lambda: who.call("/v1/batches", json={"template": "summary"}),
        lambda: who.send("/batches", template="summary"),
    )


def _merge(who: Caller, files: list[Path]) -> Case:
    blank = dict.fromkeys(("title", "date", "section"), [""] * len(files))

    def uploaded(send: Callable[[Path], str]) -> list[str]:
        with ThreadPoolExecutor(_UPLOADS_AT_ONCE) as pool:
            return list(pool.map(send, files))

    return Case(
        f"Merge {len(files):,} files, {len(files) * 10:,} pages",
        lambda out: outlade.merge(files, out),
        lambda out: ["merge", *files, "--out", out],
        lambda: who.call(
            "/v1/merges", json={"documents": [{"id": d} for d in uploaded(who.upload)]}
        ),
        lambda: who.send("/casefiles", id=uploaded(who.drop_pdf), **blank),
    )


def _split(who: Caller, file: Path, parts: int) -> Case:
    ranges = [f"{first}-{first + 9}" for first in range(1, parts * 10, 10)]
    return Case(
        f"Split {parts * 10:,} pages in {parts}",
        lambda out: outlade.split(file, out, pages=ranges),
        lambda out: ["split", file, *(f"--pages={each}" for each in ranges), "--out", out],
        lambda: who.call("/v1/splits", json={"document": who.upload(file), "pages": ranges}),
        lambda: who.send("/split", document=who.drop_pdf(file), pages=",".join(ranges), apart="on"),
    )


def _import(who: Caller, file: Path, rows: int) -> Case:
    named = {"dataset": "contracts", "config": who.config}
    query = {"dataset": "contracts", "name": file.name}
    return Case(
        f"Import {rows:,} typed rows",
        lambda out: outlade.read_table(file, **named),
        lambda out: ["import", file, *_options(out=out.with_suffix(".jsonl"), **named)],
        lambda: who.call("/v1/imports", params=query, content=file.read_bytes()),
        lambda: who.drop("/import", file, dataset="contracts", format="jsonl"),
    )


def _verify(who: Caller, archive: Path, rows: int) -> Case:
    return Case(
        f"Verify the ZIP of {rows:,} rows",
        lambda out: outlade.verify(archive).require(),
        lambda out: ["verify", archive],
        None,  # Verifying is done offline, so the API has no such call.
        lambda: who.drop_package(archive),
    )


def _figure(case: Case, scratch: Path) -> Figure:
    def command(out: Path) -> None:
        subprocess.run([OUTLADE, *case.command(out)], check=True, capture_output=True)

    ways = {"library": case.library, "command": command, "console": lambda out: case.console()}
    if http := case.http:
        ways["HTTP"] = lambda out: http()
    runs: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(min(ROUNDS, 3)):
        for name, way in ways.items():
            scratch.mkdir()
            start = time.perf_counter()
            way(scratch / "result")
            runs[name].append(time.perf_counter() - start)
            shutil.rmtree(scratch)
    seconds = {name: statistics.median(taken) for name, taken in runs.items()}
    shown = {name: f"{name} {taken * 1000:,.0f} ms" for name, taken in seconds.items()}
    ours = ", ".join(shown[name] for name in ("library", "HTTP", "console") if name in shown)
    served = "HTTP" if http else "console"
    ratio = f"{served} {seconds[served] / seconds['command']:.2f}× its time"
    return Figure(case.work, ours, shown["command"], ratio, "none", True)


def _options(**named: object) -> list[str]:
    return [f"--{name}={value}" for name, value in named.items()]


def _download(client: httpx.Client, url: str) -> None:
    with client.stream("GET", url) as answer:
        for _ in answer.raise_for_status().iter_raw():
            pass
