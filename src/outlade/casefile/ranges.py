"""Page ranges as people type them, and the longest run of pages under a size. Pure rules."""

import re
from collections.abc import Callable, Iterator

from outlade.casefile.origins import LabelFinder, no_such_page, only_page
from outlade.errors import InputError

_DASH = re.compile("[-‐‑‒–—−]")
_POSITIONS = re.compile(rf"\s*(\d{{1,9}})\s*(?:({_DASH.pattern})\s*(\d{{1,9}}|end)?\s*)?", re.I)


def by_position(text: str, count: int, name: str) -> list[int]:
    return sorted(set().union(*position_spans(text, count, name)))


def position_spans(text: str, count: int, name: str) -> list[range]:
    """The indexes for "10-12", "10", "10-" or "1,4-6", which it checks but does not spell out."""
    spans = []
    for piece in text.split(","):
        if not (match := _POSITIONS.fullmatch(piece)):
            raise _bad_range(text, "is not a range of pages")
        first = int(match[1])
        last = int(match[3]) if (match[3] or "").isdigit() else count if match[2] else first
        for page in (first, last):
            if not 1 <= page <= count:
                raise no_such_page(page, count, name)
        spans.append(_span(text, first - 1, last - 1))
    return spans


def by_label(text: str, finder: LabelFinder, name: str) -> list[int]:
    """The indexes for "A3-A7", "A3" or "A3,B1-B2". A label may itself hold a dash or a comma."""
    pieces = [text] if _readings(text, finder) else text.split(",")
    indexes: set[int] = set()
    for piece in pieces:
        readings = _readings(piece, finder)
        if len(readings) > 1:
            raise _bad_range(piece, "can be read in more than one way")
        first, last = readings[0] if readings else _likeliest_ends(piece, finder)
        ends = (only_page(finder.find(end), end.strip(), name) for end in (first, last))
        indexes.update(_span(text, *ends))
    return sorted(indexes)


def _cuts(text: str) -> list[tuple[str, str]]:
    return [(text, text), *((text[: m.start()], text[m.end() :]) for m in _DASH.finditer(text))]


def _readings(text: str, finder: LabelFinder) -> list[tuple[str, str]]:
    return [ends for ends in _cuts(text) if all(map(finder.find, ends))]


def _likeliest_ends(text: str, finder: LabelFinder) -> tuple[str, str]:
    """So that the error names the end that is wrong."""
    cuts = _cuts(text)
    return next((ends for ends in cuts if any(map(finder.find, ends))), cuts[0])


def _span(text: str, first: int, last: int) -> range:
    if last < first:
        raise _bad_range(text, "ends before it starts")
    return range(first, last + 1)


def _bad_range(text: str, problem: str) -> InputError:
    remedy = "Write positions like --pages 10-12, or printed numbers like --labels A3-A7."
    return InputError("bad_range", f"{text!r} {problem}.", remedy)


def by_size(
    count: int, cap: int, measure: Callable[[range], int], guess: int, name: str
) -> Iterator[range]:
    """Each part as long as it can be. `measure` builds a part, so it is asked sparingly."""
    start = 0
    while start < count:
        guess = _most_pages(start, count - start, cap, measure, guess)
        if not guess:
            size = measure(range(start, start + 1))
            raise InputError(
                "page_too_large",
                f"Page {start + 1} of {name} alone takes {size:,} bytes, and a part may have "
                f"{max(cap, 0):,}.",
                "Allow larger parts, or scan that page at a lower resolution.",
            )
        yield range(start, start + guess)
        start += guess


def _most_pages(
    start: int, left: int, cap: int, measure: Callable[[range], int], guess: int
) -> int:
    """Gallops away from a good guess until it has both bounds, then bisects."""
    fits, too_many = 0, left + 1
    pages, step = min(max(guess, 1), left), 1
    while too_many - fits > 1:
        size = measure(range(start, start + pages))
        fits, too_many = (pages, too_many) if size <= cap else (fits, pages)
        if fits and too_many <= left:
            pages = (fits + too_many) // 2
        elif step == 1:
            pages = pages * cap // size
        else:
            pages += step // 2 if fits else -step // 2
        pages, step = min(max(pages, fits + 1), too_many - 1), step * 2
    return fits
