"""Tables side by side, whose rows would otherwise be joined by where they happen to stand."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from outlade.errors import InputError
from outlade.intake.cells import Row
from outlade.intake.header import matching_header
from outlade.intake.schema import Schema, loosely
from outlade.intake.shapes import filled


def within(row: Row, columns: range) -> Row:
    return Row(row.number, [cell if n in columns else None for n, cell in enumerate(row.cells)])


def own_table(header: Row, below: Sequence[Row], schema: Schema | None, file: str) -> range | None:
    """The columns of the one that the schema describes. None if there is a single table."""
    names = filled(header)
    if not names or len(names) > max(names) - min(names):
        return None
    rows = [filled(row) for row in below]
    used = set(names).union(*rows)
    runs = (
        list(run) for is_used, run in groupby(range(max(used) + 1), used.__contains__) if is_used
    )
    blocks = [range(run[0], run[-1] + 1) for run in runs if len(names.keys() & run) > 1]
    if not any(_are_apart(left, right, names, rows) for left, right in pairwise(blocks)):
        return None
    if schema:
        counts = [matching_header([within(header, block)], schema)[1] for block in blocks]
        if max(counts) < matching_header([header], schema)[1]:
            return None
        if counts.count(max(counts)) == 1:
            return blocks[counts.index(max(counts))]
    raise InputError(
        "several_tables",
        f"{file} has tables side by side, in columns {' and '.join(map(lettered, blocks))}.",
        f"Read one with --column-range {lettered(blocks[0])}. If all is one table, give"
        f" --column-range {lettered(range(min(used), max(used) + 1))}.",
    )


def lettered(columns: range) -> str:
    from outlade.tables.writers.xlsx.rows import column_letters

    return f"{column_letters(columns[0])}:{column_letters(columns[-1])}"


def _are_apart(
    left: range, right: range, names: dict[int, str], rows: list[dict[int, str]]
) -> bool:
    """They start with the same name, or one comes to an end while the other goes on."""
    if loosely(names.get(left[0], "left")) == loosely(names.get(right[0], "right")):
        return True
    for short, long in ((left, right), (right, left)):
        end = sum(not row.keys().isdisjoint(short) for row in rows)
        is_whole = end and all(short[0] in row and short[1] in row for row in rows[:end])
        # One more row may be the totals.
        if is_whole and sum(long[0] in row and long[1] in row for row in rows[end:]) > 1:
            return True
    return False
