"""Which row is the header, and which column is which field."""

from collections.abc import Sequence
from statistics import median_high

from outlade.errors import InputError
from outlade.intake.cells import Row
from outlade.intake.header_lines import heads_groups, is_units_row
from outlade.intake.schema import Field, Schema, loosely
from outlade.intake.shapes import column_shapes, filled, is_name, is_year, shape, shown


def guess_header(head: Sequence[Row], name: str) -> Row:
    """The first row that spans the table. Asks unless all above it is plainly no data."""
    usual = median_high(len(filled(row)) for row in head[len(head) // 2 :])
    position = next(n for n, row in enumerate(head) if _spans(n, head, usual))
    header, below = head[position], head[position + 1 :]
    shapes = column_shapes(below)
    cells = filled(header)
    if len(below) > 1 and below[0].number > header.number + 1 and _is_rival(below[0], below[1:]):
        doubt = f"The header of {name} could be row {header.number} or {below[0].number}"
        raise _ambiguous(doubt, below[0])
    above = head[position - 1] if position else None
    if above and heads_groups(above, header):
        return header
    figures = [text for n, text in cells.items() if shape(text) == shapes.get(n) != "text"]
    just_above = above if above and above.number + 1 == header.number and figures else None
    if just_above and _lacks_only_index(just_above, header):
        return just_above
    if _names_values(header, shapes) and not (just_above and len(cells) < 3):
        return header
    if not all(map(is_year, figures)):
        raise _ambiguous(f"Row {header.number} of {name} looks like data, not a header", header)
    if above and not _is_plainly_title(above, header):
        doubt = f"The header of {name} could be row {above.number} or {header.number}"
        raise _ambiguous(doubt, header)
    return header


def _lacks_only_index(row: Row, below: Row) -> bool:
    """pandas and R write no name above the first column."""
    cells = filled(row)
    return list(cells) == list(filled(below))[1:] and all(map(is_name, cells.values()))


def _names_values(row: Row, shapes: dict[int, str]) -> bool:
    """Whether it has a word above a column of numbers or dates."""
    return any(shape(text) == "text" != shapes.get(n, "text") for n, text in filled(row).items())


def _is_rival(row: Row, below: Sequence[Row]) -> bool:
    is_words = all(shape(text) == "text" for text in filled(row).values())
    return is_words and _names_values(row, column_shapes(below)) and not is_units_row(row, below)


def starts_table(row: Row, below: Sequence[Row]) -> bool:
    """Whether it is all words, with one above each column of numbers or dates that follows."""
    cells = filled(row)
    named = [text for text in cells.values() if text[0].isalnum()]
    headed = [cells.get(n, "") for n, own in column_shapes(below).items() if own != "text"]
    return len(cells) > 1 and all(map(is_name, [*headed, *named])) and _is_rival(row, below)


def _spans(position: int, head: Sequence[Row], usual: int) -> bool:
    width = len(filled(head[position]))
    if 2 * width <= usual or len(head[position].cells) < usual:
        return False
    if width == 1 and head[position + 1 :] and len(filled(head[position + 1])) > 2:
        return head[position + 1].number == head[position].number + 1
    # Lines such as "Exported | 2026-01-05" are narrower than the table, and end in an empty row.
    for row, following in zip(head[position:10], head[position + 1 :], strict=False):
        if len(filled(row)) >= usual:
            break
        if following.number > row.number + 1:
            cells = filled(following).values()
            return len(cells) < usual or any(shape(text) != "text" for text in cells)
    return True


def _is_plainly_title(above: Row, header: Row) -> bool:
    cells = list(filled(above).values())
    is_words = all(shape(text) == "text" and not text.endswith(":") for text in cells)
    could_be_header = is_words and 2 * len(cells) > len(filled(header))
    return (
        (header.number > above.number + 1 and not could_be_header)
        or cells[0].startswith(("#", "```", "sep="))
        or (len(cells) == 1 and (len(filled(header)) > 2 or len(cells[0].split()) > 1))
    )


def _ambiguous(doubt: str, row: Row) -> InputError:
    return InputError(
        "ambiguous_header",
        f"{doubt}: {shown(row)}.",
        "Give the header's row number with --header-row, or 0 if there is no header.",
    )


def matching_header(head: Sequence[Row], schema: Schema) -> tuple[Row | None, int]:
    """The first row that names the most fields, and how many."""
    wanted = schema.spellings
    best: tuple[Row | None, int] = None, 0
    for row in head:
        count = len({wanted.get(loosely(text)) for text in filled(row).values()} - {None})
        if count > best[1]:
            best = row, count
        if count == len(schema.fields):
            break
    return best


def match_columns(names: Sequence[str], fields: Sequence[Field], file: str) -> dict[str, int]:
    """Each field's column. A closer match wins: the name, the name loosely, then a label."""
    found: dict[str, int] = {}
    for spell, by_label in ((str, False), (str, True), (loosely, False), (loosely, True)):
        free: dict[str, list[int]] = {}
        for position in sorted(set(range(len(names))) - set(found.values())):
            free.setdefault(spell(names[position]), []).append(position)
        for field in (field for field in fields if field.name not in found):
            wanted = dict.fromkeys(map(spell, field.labels if by_label else [field.name]))
            positions = sorted(n for text in wanted if text for n in free.pop(text, ()))
            if len(positions) > 1:
                raise InputError(
                    "ambiguous_column",
                    f"Columns {positions[0] + 1} and {positions[1] + 1} of {file} both stand for"
                    f" {field.name!r}.",
                    "Rename or remove one of them.",
                )
            if positions:
                found[field.name] = positions[0]
    return found
