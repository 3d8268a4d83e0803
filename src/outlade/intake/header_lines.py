"""A header that takes more than one line: groups above the names, or units below them."""

import re
from collections import Counter
from collections.abc import Sequence

from outlade.errors import InputError
from outlade.intake.cells import Row
from outlade.intake.shapes import (
    column_shapes,
    figure_columns,
    filled,
    is_name,
    is_year,
    shape,
    shown,
)

_NO_UNIT = ("-", "–", "[-]", "(-)")
_MEASURE = (
    r"[$€£¥₹%t]|°?[CF]|[kmcµ]?[gm][23²³]?|m?[sl]|k?Wh?|lbs?|pcs|min|h"
    r"|hours|days|years|units|USD|EUR|GBP|CHF|JPY|INR|CAD|AUD"
)
_UNITS = {
    "number": re.compile(rf"[(\[][^\d()\[\]]{{1,20}}[)\]]|(in )?({_MEASURE})(/({_MEASURE}))?"),
    "date": re.compile(r"(?i)[(\[]?[ymdtj]{2,4}([-/.][ymdtj]{2,4}){2}[)\]]?"),
}


def is_units_row(row: Row, below: Sequence[Row]) -> bool:
    """Only units such as `kg` or `(EUR)`, each above a column of numbers, or a date's format."""
    shapes = column_shapes(below)
    units = {n: text for n, text in filled(row).items() if text not in _NO_UNIT}
    patterns = {n: _UNITS.get(shapes.get(n, "text")) for n in units}
    return bool(units) and all(p and p.fullmatch(units[n]) for n, p in patterns.items())


def joined(upper: Row, lower: Row) -> list[str | None]:
    """Each name after that of its group, which is written once, above the group's first column."""
    groups, names = filled(upper), filled(lower)
    cells: list[str | None] = []
    group = None
    for position in range(max(len(upper.cells), len(lower.cells))):
        group = groups.get(position, group if position in names and position - 1 in names else None)
        parts = dict.fromkeys(filter(None, (group, names.get(position))))
        cells.append(" ".join(parts) or None)
    return cells


def told_apart(upper: Row, lower: Row) -> set[int]:
    """The columns that have no name of their own without the lower line, if all have with it."""
    groups = filled(upper)
    uses = Counter(groups.values())
    needed = {n for n in filled(lower) if n not in groups or uses[groups[n]] > 1}
    return needed if _are_distinct(joined(upper, lower)) else set()


def heads_groups(above: Row, header: Row) -> bool:
    """Whether the line above a header names its groups, and is no title."""
    groups, names = filled(above), filled(header)
    if above.number + 1 != header.number or not _are_distinct(joined(above, header)):
        return False
    if not all((is_name(t) and not t.endswith(":")) or is_year(t) for t in groups.values()):
        return False
    spanning = [n for n in groups if n + 1 in names and n + 1 not in groups]
    names_more = len(spanning) > 1 and not groups.keys() <= names.keys()
    return names_more or not _are_distinct(header.cells)


def is_second_line(header: Row, row: Row, below: Sequence[Row], file: str) -> bool:
    """Whether the row tells apart the columns of each group that the header names."""
    cells, needed = filled(row), told_apart(header, row)
    if row.number != header.number + 1 or not below or not needed:
        return False
    if not all(is_name(text) or is_year(text) for text in cells.values()):
        return False
    has_gap = _lacks_first_cell(row, below)
    figures = figure_columns(below) & cells.keys()
    years = {n for n in figures if is_year(cells[n])}
    if years and (not has_gap or any(is_year(filled(r).get(n, "")) for r in below for n in years)):
        return False
    if has_gap and not figures & needed:
        raise _ambiguous(row, file)
    if not figures & needed or len(figures) + has_gap < 2:
        return False
    # Ann below `name` is what a record has, even if words stand in for its figures.
    names = filled(header)
    grouped = needed | {n - 1 for n in needed if n not in names}
    if any(text != names.get(n) for n, text in cells.items() if n not in figures | grouped):
        raise _ambiguous(row, file)
    return True


def describes_columns(row: Row, below: Sequence[Row], file: str) -> bool:
    """Whether it is all words, above columns that hold nothing but numbers or dates."""
    cells, figures = filled(row), figure_columns(below)
    words = {cells.get(position) for position in figures}
    if not words - {None} or any(shape(text) != "text" for text in cells.values()):
        return False
    if not all(map(is_name, filter(None, words))):
        return False
    # With a word in a column of words, it may well be a record that lacks its first value.
    if _lacks_first_cell(row, below) and cells.keys() <= figures:
        return True
    if len(words) > 1 and None not in words:
        raise _ambiguous(row, file)
    return False


def _lacks_first_cell(row: Row, below: Sequence[Row]) -> bool:
    firsts = {min(filled(other)) for other in below}
    return len(firsts) == 1 and min(firsts) < min(filled(row))


def _are_distinct(cells: Sequence[str | None]) -> bool:
    names = [cell.strip() for cell in cells if cell and not cell.isspace()]
    return len(set(names)) == len(names)


def _ambiguous(row: Row, file: str) -> InputError:
    return InputError(
        "ambiguous_header",
        f"Row {row.number} of {file} could be data, or a second line of the header: {shown(row)}.",
        f"Give --first-row {row.number} if it is data, and --first-row {row.number + 1} if not.",
    )
