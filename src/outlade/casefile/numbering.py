"""Which page of a bundle comes where, and with which numbers. Pure rules."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal, NamedTuple

from outlade.casefile.labels import Label
from outlade.casefile.origins import LabelFinder, Origin, PageRecord, only_page
from outlade.casefile.request import Bates, Numbering
from outlade.errors import bad_option

# "B", "B - Pleadings", "Section B: Pleadings" and "2. Orders" bring their own code.
_SECTION_CODE = re.compile(
    r"(?i:(?:section|tab|part|exhibit) )?([A-Za-z](?=$)|[A-Z]{1,2}|\d{1,2})(?:$|\s*[.:)]| [-–—] )"
)


class Place(NamedTuple):
    """Where a bundle's page is taken from."""

    kind: Literal["index", "parent", "input"]
    file: int
    position: int


class Sheet(NamedTuple):
    place: Place
    record: PageRecord


@dataclass(frozen=True)
class Scheme:
    numbering: Numbering | None = None
    bates: Bates | None = None

    @property
    def stamps(self) -> bool:
        return bool(self.numbering or self.bates)


class Entry(NamedTuple):
    """A new document."""

    origins: Sequence[Origin]
    labels: Sequence[Label]
    labelled: bool
    """Whether it brings labels of its own."""
    section: str = ""
    """The code of its section."""


def bates_label(bates: Bates, number: int) -> Label:
    """A page label cannot pad its number, so the zeros join the prefix."""
    return Label(bates.prefix + "0" * (bates.width - len(str(number))), "D", number)


def own_code(section: str) -> str:
    match = _SECTION_CODE.match(section)
    return match[1].upper() if match else ""


def section_codes(
    names: Sequence[str | None], earlier: Sequence[tuple[str | None, str]] = ()
) -> list[str]:
    """A code for each document's section. `earlier` are an amended bundle's names and codes.

    A document that names no section is in the one before it, unless none is named at all.
    """
    known = {name.casefold(): code for name, code in earlier if name}
    own = {name: own_code(name) for name in names if name}
    taken = {*own.values(), *(code for _, code in earlier)}
    free = (code for n in count(1) if (code := str(Label("", "A", n))) not in taken)
    is_sectioned = bool(known) or any(names)
    codes = [code for _, code in earlier[-1:]]
    for name in names:
        if name and name.casefold() not in known:
            known[name.casefold()] = own[name] or next(free)
        if name:
            codes.append(known[name.casefold()])
        else:
            codes.append(codes[-1] if codes and is_sectioned else next(free))
    return codes[len(codes) - len(names) :]


def lay_out(
    scheme: Scheme,
    entries: Sequence[Entry],
    index_pages: int,
    earlier: Sequence[Sheet] = (),
    after: str | None = None,
) -> list[Sheet]:
    """The whole bundle. `earlier` are the pages of the bundle being amended, with its index."""
    sheets = _with_index(scheme, index_pages, earlier)
    if after is not None:
        return _insert_after(sheets, entries, after, index_pages)
    keeps_labels = not scheme.stamps and (
        any(entry.labelled for entry in entries) or not are_distinct(s.record for s in earlier)
    )
    if keeps_labels and not earlier:
        sheets = [Sheet(p, r._replace(label=r.label._replace(prefix="Index "))) for p, r in sheets]
    counters = _Counters(scheme, sheets)
    for file, entry in enumerate(entries):
        prefix = _section_prefix(entry.section) if scheme.numbering == "sections" else ""
        new = []
        for position, origin in enumerate(entry.origins):
            label, bates = counters.take(prefix)
            record = PageRecord(origin, entry.labels[position] if keeps_labels else label, bates)
            new.append(Sheet(Place("input", file, position), record))
        at = _end_of_section(sheets, prefix) if earlier and prefix else len(sheets)
        sheets[at:at] = new
    return sheets


def are_distinct(records: Iterable[PageRecord]) -> bool:
    labels = [str(record.label) for record in records]
    return len(set(labels)) == len(labels)


class _Counters:
    """Goes on from the highest number that a page already has."""

    def __init__(self, scheme: Scheme, sheets: Sequence[Sheet]) -> None:
        self._scheme = scheme
        self._labels = [sheet.record.label for sheet in sheets]
        self._last: dict[str, int] = {}
        if bates := scheme.bates:
            used = [sheet.record.bates for sheet in sheets]
            self._last_bates = _highest(bates.prefix, used, bates.start - 1)

    def take(self, prefix: str = "", style: str = "D") -> tuple[Label, Label | None]:
        bates = None
        if self._scheme.bates:
            self._last_bates += 1
            bates = bates_label(self._scheme.bates, self._last_bates)
            if not self._scheme.numbering:
                return bates, bates
        last = self._last[prefix] if prefix in self._last else _highest(prefix, self._labels)
        self._last[prefix] = last + 1
        return Label(prefix, style, last + 1), bates


def _highest(prefix: str, labels: Iterable[Label | None], default: int = 0) -> int:
    rests = (str(label).removeprefix(prefix) for label in labels if str(label).startswith(prefix))
    return max((int(rest) for rest in rests if rest.isascii() and rest.isdigit()), default=default)


def _section_prefix(code: str) -> str:
    return f"{code}-" if code.isdigit() else code


def _end_of_section(sheets: Sequence[Sheet], prefix: str) -> int:
    within = re.compile(re.escape(prefix) + r"[\d.]+")
    found = [at for at, sheet in enumerate(sheets) if within.fullmatch(str(sheet.record.label))]
    return found[-1] + 1 if found else len(sheets)


def _with_index(scheme: Scheme, pages: int, earlier: Sequence[Sheet]) -> list[Sheet]:
    """An index that grows takes numbers between the old ones, as late documents do."""
    old = [sheet.record for sheet in earlier if sheet.record.origin.document is None]
    numbers = [(record.label, record.bates) for record in old]
    style = "r" if scheme.numbering == "sections" else "D"
    if not earlier:
        counters = _Counters(scheme, ())
        numbers = [counters.take("", style) for _ in range(pages)]
    elif pages > len(old):
        numbers += _between([sheet.record for sheet in earlier], old[-1], pages - len(old))
    if style == "r":
        numbers = [(Label("", "r", page), bates) for page, (_, bates) in enumerate(numbers, 1)]
    index = [
        Sheet(Place("index", 0, at), PageRecord(Origin(None, None, at + 1), *numbers[at]))
        for at in range(pages)
    ]
    return index + [sheet for sheet in earlier if sheet.record.origin.document is not None]


def _between(
    records: Sequence[PageRecord], anchor: PageRecord, pages: int
) -> list[tuple[Label, Label | None]]:
    """Numbers for pages that follow `anchor`: 45.1 after 45, and 45.3 after a last 45.2."""
    label = _next_point(anchor.label, [record.label for record in records])
    bates = anchor.bates and _next_point(anchor.bates, [record.bates for record in records])
    return [(label.plus(step), bates and bates.plus(step)) for step in range(pages)]


def _next_point(anchor: Label, labels: Sequence[Label | None]) -> Label:
    is_point = anchor.prefix.endswith(".") and anchor.prefix[:-1] in set(map(str, labels))
    is_last = is_point and _highest(anchor.prefix, labels) == anchor.number
    prefix = anchor.prefix if is_last else f"{anchor}."
    return Label(prefix, "D", _highest(prefix, labels) + 1)


def _insert_after(
    sheets: list[Sheet], entries: Sequence[Entry], after: str, index_pages: int
) -> list[Sheet]:
    records = [sheet.record for sheet in sheets]
    at = only_page(LabelFinder(records).find(after), after, "the bundle")
    anchor = records[at]
    at += 1
    while at < len(records) and records[at].label.prefix.startswith(f"{anchor.label}."):
        at += 1
    if at < index_pages:
        raise bad_option(
            f"Page {after} is inside the index.", "Name its last page, or a later one."
        )
    places = [
        (Place("input", file, position), origin)
        for file, entry in enumerate(entries)
        for position, origin in enumerate(entry.origins)
    ]
    numbers = _between(records, anchor, len(places))
    new = [Sheet(p, PageRecord(o, *n)) for (p, o), n in zip(places, numbers, strict=True)]
    return [*sheets[:at], *new, *sheets[at:]]
