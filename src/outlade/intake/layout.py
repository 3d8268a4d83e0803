"""Where the table stands in a sheet or a text file, as its first rows show."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

from outlade.errors import InputError, bad_option
from outlade.intake import header_lines, limits
from outlade.intake.cells import Grid, Row, holds_text
from outlade.intake.container import no_table
from outlade.intake.header import guess_header, matching_header
from outlade.intake.options import ReadOptions
from outlade.intake.schema import Schema, loosely
from outlade.intake.shapes import filled, is_name, is_year
from outlade.intake.side_tables import own_table, within

_HEADER_LINES = 10


@dataclass(frozen=True)
class Layout:
    header_row: int
    """0 if there is none."""
    headers: list[str | None]
    first_row: int
    """Where the data starts."""
    lines_below: str
    """Why the rows between the header and the data are skipped."""
    first_rows: list[Row]
    """Those of the data that hold anything."""
    columns: range | None = None
    """The table's, if other things stand beside it."""
    is_fenced: bool = False
    keeps_empty_strings: bool = True


def find_layout(grid: Grid, name: str, options: ReadOptions, schema: Schema | None) -> Layout:
    if not (head := grid.head()):
        raise no_table(name)
    limits.check_limit("too_many_columns", name, len(head[0].cells), limits.COLUMNS, "columns")
    return _layout(head, options.columns, name, options, schema)


def _layout(
    whole: list[Row], columns: range | None, name: str, options: ReadOptions, schema: Schema | None
) -> Layout:
    head = [within(row, columns) for row in whole] if columns else whole
    head = [r for r in head if r.number <= (options.last_row or r.number) and holds_text(r.cells)]
    if not head:
        raise bad_option(
            f"{name} has no text in that part.", "Give a later --last-row, or other columns."
        )
    found = _header(head, name, options, schema)
    limits.check_limit("too_many_columns", name, len(found.cells), limits.COLUMNS, "columns")
    header, last_line, reason = _with_other_lines(found, head, name, options, schema)
    if options.first_row:
        if options.first_row <= found.number:
            raise bad_option(
                f"The header of {name} is row {found.number}, so the data cannot start above that.",
                "Give a later --first-row, or name the header with --header-row.",
            )
        last_line, reason = options.first_row - 1, "above"
    below = [row for row in head if row.number > last_line]
    if not (columns or options.exact) and (own := own_table(header, below, schema, name)):
        return _layout(whole, own, name, options, schema)
    width = _width(header, below)
    limits.check_limit("too_many_columns", name, width, limits.COLUMNS, "columns")
    return Layout(
        header.number,
        [*header.cells, *[None] * (width - len(header.cells))],
        last_line + 1,
        reason,
        below,
        columns,
        head[0] is not found and (head[0].cells[0] or "").startswith("```"),
    )


def _header(head: list[Row], name: str, options: ReadOptions, schema: Schema | None) -> Row:
    if options.header_row == 0:
        width = Counter(len(row.cells) for row in head).most_common(1)[0][0]
        names: list[str | None] = [field.name for field in schema.fields] if schema else []
        return Row(0, [*names, *[None] * (width - len(names))][:width])
    if options.header_row:
        if row := next((row for row in head if row.number == options.header_row), None):
            return row
        raise bad_option(
            f"Row {options.header_row:,} of {name} is empty, or too far down to be the header.",
            f"The rows with text start at {head[0].number:,}.",
        )
    if options.exact:
        return head[0]
    if schema is None:
        return guess_header(head, name)
    header, count = matching_header(head, schema)
    for upper, lower in pairwise(head[:_HEADER_LINES]) if count < len(schema.fields) else ():
        if upper.number + 1 == lower.number and _name_field_together(upper, lower, schema):
            return lower
    if header:
        return header
    raise InputError(
        "missing_column",
        f"No row of {name} names any of {', '.join(repr(f.name) for f in schema.fields[:20])}.",
        "Add a header with these names; for columns in the schema's order, use --header-row 0.",
    )


def _name_field_together(upper: Row, lower: Row, schema: Schema) -> bool:
    if not all(is_name(text) or is_year(text) for text in filled(lower).values()):
        return False
    both = {loosely(name) for name in header_lines.joined(upper, lower) if name}
    alone = {loosely(name) for row in (upper, lower) for name in filled(row).values()}
    return not (both - alone).isdisjoint(schema.spellings)


def _with_other_lines(
    header: Row, head: list[Row], name: str, options: ReadOptions, schema: Schema | None
) -> tuple[Row, int, str]:
    """The header's names from all its lines, its last line, and what the lower ones are."""
    reason = "heading"
    if options.exact or not header.number:
        return header, header.number, reason
    position = head.index(header)
    last, below = header.number, head[position + 1 :]
    if position and not options.header_row and _is_first_line(head[position - 1], header, schema):
        header = _joined(head[position - 1], header, schema)
    elif options.first_row:
        if below and below[0].number < options.first_row:
            needed = header_lines.told_apart(header, below[0])
            header = _joined(header, below[0], schema) if needed else header
    elif below and header_lines.is_second_line(header, below[0], below[1:], name):
        header, last = _joined(header, below[0], schema), below.pop(0).number
    if options.first_row or len(below) < 2:
        return header, last, reason
    is_joined = last > header.number
    if is_joined and below[0].number == last + 1 and not filled(below[0]).keys() & filled(header):
        # pandas writes the name of a frame's index on a line of its own.
        return _joined(header, below[0], schema), last + 1, reason
    # A schema's types reject a row of words.
    is_text = schema is None or all(field.stored == "text" for field in schema.fields)
    if header_lines.is_units_row(below[0], below[1:]) or (
        is_text and below[2:] and header_lines.describes_columns(below[0], below[1:], name)
    ):
        return header, below[0].number, reason if is_joined else "units"
    return header, last, reason


def _is_first_line(above: Row, header: Row, schema: Schema | None) -> bool:
    if schema is None or above.number + 1 != header.number:
        return header_lines.heads_groups(above, header)
    counts = [matching_header([row], schema)[1] for row in (header, _joined(above, header, schema))]
    return counts[1] > counts[0]


def _joined(upper: Row, lower: Row, schema: Schema | None) -> Row:
    """A schema may know a column by either line's name alone."""
    names = header_lines.joined(upper, lower)
    if schema:
        known, lines = schema.spellings, (filled(lower), filled(upper))
        for position, both in enumerate(names):
            spellings = (both, *(line.get(position) for line in lines))
            names[position] = next((s for s in spellings if s and loosely(s) in known), both)
    return replace(upper, cells=names)


def _width(header: Row, below: list[Row]) -> int:
    """Some programs end every row but the header with a delimiter."""
    width = len(header.cells)
    ends_empty = [len(row.cells) == width + 1 and not row.cells[-1] for row in below]
    return width + 1 if ends_empty and all(ends_empty) else width
