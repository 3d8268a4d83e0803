"""Where each page came from, as a manifest records it. Needs no PDF library."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from outlade.casefile import labels
from outlade.casefile.labels import Label
from outlade.errors import InputError
from outlade.evidence.canonical import JsonObject


class Step(NamedTuple):
    """A page of a file in an earlier package."""

    manifest: str
    file: str
    page: int


class Origin(NamedTuple):
    document: int | None
    """An index into the manifest's `documents`. None on the bundle's own index."""
    source: tuple[str, str] | None
    """The first source file's name and SHA-256. None on any index."""
    page: int
    """In that file, counted from 1."""
    via: tuple[Step, ...] = ()
    """The nearest package first."""

    def plus(self, pages: int) -> Origin:
        via = tuple(Step(s.manifest, s.file, s.page + pages) for s in self.via)
        return Origin(self.document, self.source, self.page + pages, via)


class PageRecord(NamedTuple):
    origin: Origin
    label: Label
    bates: Label | None = None


def describe_file(records: Sequence[PageRecord]) -> JsonObject:
    """A PDF's details in the manifest's `files`."""
    spans: list[list[int]] = []
    expected = None
    for position, (origin, _, _) in enumerate(records, 1):
        if origin != expected:
            spans.append([position, 0])
        spans[-1][1] += 1
        expected = origin.plus(1)
    details = {
        "pages": len(records),
        "origins": [_span(records[first - 1].origin, first, count) for first, count in spans],
        "labels": labels.to_json(record.label for record in records),
    }
    if bates := [record.bates for record in records if record.bates]:
        details["bates"] = labels.to_json(bates)
    return details


def _span(origin: Origin, first: int, count: int) -> JsonObject:
    def pages(start: int) -> list[int]:
        return [start, start + count - 1]

    span: JsonObject = {"pages": pages(first), "document": origin.document}
    if origin.source:
        name, sha256 = origin.source
        span["source"] = {"name": name, "sha256": sha256, "pages": pages(origin.page)}
    else:
        span["generated"] = "index"
    if origin.via:
        span["via"] = [
            {"manifest": s.manifest, "file": s.file, "pages": pages(s.page)} for s in origin.via
        ]
    return span


def read_file(details: JsonObject) -> list[PageRecord]:
    """The inverse of `describe_file`."""
    origins: list[Origin] = []
    for span in details["origins"]:
        source = span.get("source")
        first = Origin(
            span["document"],
            (source["name"], source["sha256"]) if source else None,
            source["pages"][0] if source else span["pages"][0],
            tuple(Step(s["manifest"], s["file"], s["pages"][0]) for s in span.get("via", ())),
        )
        origins += map(first.plus, range(span["pages"][1] - span["pages"][0] + 1))
    count = len(origins)
    bates = labels.from_json(details["bates"], count) if "bates" in details else [None] * count
    return list(
        map(PageRecord, origins, labels.from_json(details["labels"], count), bates, strict=True)
    )


def as_parent(details: JsonObject, manifest_sha256: str) -> list[PageRecord]:
    """A file's pages as the start of further work: their chain now includes this package."""
    return [
        record._replace(
            origin=record.origin._replace(
                via=(Step(manifest_sha256, details["name"], page), *record.origin.via)
            )
        )
        for page, record in enumerate(read_file(details), 1)
    ]


def case_files(predicate: JsonObject) -> list[JsonObject]:
    """The bundle or the parts, without the signed originals."""
    return [file for file in predicate["files"] if "origins" in file]


def choose_file(predicate: JsonObject, name: str | None) -> JsonObject:
    files = case_files(predicate)
    chosen = [file for file in files if name in (None, file["name"])]
    if len(chosen) == 1:
        return chosen[0]
    listed = ", ".join(file["name"] for file in files[:5]) + (", ..." if len(files) > 5 else "")
    problem = f"has no bundle or part {name}" if name else f"has {len(files):,} parts"
    raise InputError("which_file", f"The package {problem}.", f"Name one with --file: {listed}.")


class LabelFinder:
    """Finds pages by a printed number. Letter case counts only where it tells pages apart."""

    def __init__(self, records: Sequence[PageRecord]) -> None:
        self._exact: dict[str, list[int]] = defaultdict(list)
        self._folded: dict[str, list[int]] = defaultdict(list)
        for index, (_, label, bates) in enumerate(records):
            for text in {str(label).strip(), str(bates or label).strip()}:
                self._exact[text].append(index)
                self._folded[text.casefold()].append(index)

    def find(self, text: str) -> list[int]:
        return self._exact.get(text.strip()) or self._folded.get(text.strip().casefold(), [])


def only_page(found: Sequence[int], label: str, where: str) -> int:
    if not found:
        raise InputError(
            "no_such_label",
            f"No page of {where} is numbered {label!r}.",
            "Give the number as it is printed, or give the page's position instead.",
        )
    if len(found) > 1:
        positions = ", ".join(str(index + 1) for index in found[:8])
        raise InputError(
            "ambiguous_label",
            f"{len(found):,} pages of {where} are numbered {label!r} (positions {positions}).",
            "Give the page's position instead.",
        )
    return found[0]


def no_such_page(page: int, count: int, name: str) -> InputError:
    return InputError(
        "no_such_page", f"{name} has no page {page}.", f"Give a position from 1 to {count:,}."
    )


def trace_page(
    predicate: JsonObject,
    file_name: str | None,
    *,
    page: int | None = None,
    label: str | None = None,
) -> JsonObject:
    """Follow one page of a merge or split back to its first source file."""
    if label is not None and file_name is None:
        holders = [f for f in case_files(predicate) if LabelFinder(read_file(f)).find(label)]
        file_name = (holders or case_files(predicate))[0]["name"] if len(holders) < 2 else None
    details = choose_file(predicate, file_name)
    records = read_file(details)
    if page is None:
        where = details["name"] if len(case_files(predicate)) == 1 else "the package"
        page = only_page(LabelFinder(records).find(label or ""), label or "", where) + 1
    if not 1 <= page <= len(records):
        raise no_such_page(page, len(records), details["name"])
    origin, printed, bates = records[page - 1]
    name, sha256 = origin.source or ("", "")
    document = None if origin.document is None else predicate["documents"][origin.document]
    return {
        "file": details["name"],
        "page": page,
        "label": str(printed),
        "bates": str(bates) if bates else None,
        "document": document,
        "generated": None if origin.source else "index",
        "source": {"name": name, "sha256": sha256, "page": origin.page} if origin.source else None,
        "via": [step._asdict() for step in origin.via],
    }
