"""Delimited text split into records, the slow way that copes with any file.

The csv module will not do: it takes no spaces after a closing quote, and either refuses
`"Big" Jim` or drops its quotes.
"""

import re
from functools import cache

from outlade.intake.cells import escaped

Record = list[str | None]

_LINE = re.compile(r"([^\r\n]*)(?:\r\r?\n|\r|\n|\Z)")
_OPEN_QUOTE = re.compile(r' *"(?:[^"]++|"")*+\Z')


class StrayQuote(Exception):
    """After this many records comes a quote that leaves the cells' bounds in doubt."""

    def __init__(self, records: list[Record]) -> None:
        self.records = records


def split_records(text: str, delimiter: str, *, is_last: bool) -> tuple[list[Record], str]:
    """The whole records in text that ends with a line, and the rest, which is inside quotes."""
    records: list[Record] = []
    position = 0
    while position < len(text):
        line = _LINE.match(text, position)
        assert line
        if '"' not in line[1]:
            records.append([cell or None for cell in line[1].split(delimiter)])
            position = line.end()
            continue
        record, end = _quoted_record(text, position, delimiter)
        if record is None:
            if is_last or not _OPEN_QUOTE.match(text, end):
                raise StrayQuote(records)
            break
        records.append(record)
        position = end
    return records, text[position:]


def _quoted_record(text: str, position: int, delimiter: str) -> tuple[Record | None, int]:
    record: Record = []
    while cell := _cell_pattern(delimiter).match(text, position):
        quoted, bare, end = cell.groups()
        record.append(bare or None if quoted is None else quoted.replace('""', '"'))
        position = cell.end()
        if end != delimiter:
            return record, position
    return None, position


@cache
def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    mark = escaped(delimiter)
    padding = "" if delimiter == " " else " *"
    quoted = rf'{padding}"((?:[^"]++|"")*+)"{padding}'
    # Quotes count only at a cell's start, and `"Big" Jim` is text that merely starts with one.
    bare = rf'((?:(?!{padding}")|{padding}"[^"\\{mark}\r\n]++"(?!"))[^{mark}\r\n]*+)'
    return re.compile(rf"(?:{quoted}|{bare})({mark}|\r\r?\n|\r|\n|\Z)")
