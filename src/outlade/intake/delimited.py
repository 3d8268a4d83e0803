"""CSV and its relatives, read a few megabytes at a time."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from outlade.errors import InputError
from outlade.intake import limits
from outlade.intake.cells import HEAD_ROWS, Batch, Cells, Row, escaped, holds_text
from outlade.intake.container import Container, not_a_spreadsheet
from outlade.intake.decoding import utf8_blocks
from outlade.intake.records import Record, StrayQuote, split_records
from outlade.intake.report import Problem
from outlade.progress import counted

NO_DELIMITER = "\ud800"
"""For a file of one column: no decoded text holds this."""

BLOCK_BYTES = 2 << 20
_HEAD_BYTES = 1 << 14
_PADDED_CELLS = 1 << 20
# Where two fit alike, the one less likely to stand inside a value comes first.
_DELIMITERS = "\t;|,"
_SEPARATOR_LINE = re.compile(r'"?sep=([ -/:-@|~\t])"?[,;\t]*[\r\n]', re.IGNORECASE)
_MARKUP = re.compile(r"\s*<(\?xml|!doctype|html|table|meta|head)\b", re.IGNORECASE)
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')


def find_delimiter(file: Container, encoding: str) -> str:
    """The one that a `sep=` line names, or that cuts the first rows most evenly."""
    start = next(utf8_blocks(file, encoding, _HEAD_BYTES), b"").decode()
    if _MARKUP.match(start) or _JSON.match(start):
        raise not_a_spreadsheet(file.name, "it is a web page, XML or JSON")
    if named := _SEPARATOR_LINE.match(start):
        return named[1]
    present = [mark for mark in _DELIMITERS if mark in start]
    return max(present, key=lambda mark: _evenness(file, encoding, mark), default=NO_DELIMITER)


def _evenness(file: Container, encoding: str, delimiter: str) -> tuple[int, int]:
    widths = Counter(len(row.cells) for row in TextGrid(file, encoding, delimiter).head())
    return max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))


class TextGrid:
    def __init__(
        self, file: Container, encoding: str, delimiter: str, *, pad_rows: bool = False
    ) -> None:
        self._file = file
        self._encoding = encoding
        self._delimiter = delimiter
        self._pad_rows = pad_rows

    def head(self, count: int = HEAD_ROWS) -> list[Row]:
        """Stops short at a stray quote, which reading the rows will report."""
        rows: list[Row] = []
        size = 0
        with closing(_Pieces(self._file, self._encoding, _HEAD_BYTES)) as pieces:
            for number, record in enumerate(self._records(pieces), 1):
                if holds_text(record):
                    rows.append(Row(number, record))
                    size += len(record) + sum(map(len, filter(None, record)))
                if len(rows) == count or size > BLOCK_BYTES or number > 1_000 * count:
                    break
        return rows

    def _records(self, pieces: _Pieces) -> Iterator[Record]:
        for piece in pieces:
            try:
                yield from self._split(piece, pieces)
            except StrayQuote as stray:
                if not stray.records and pieces.is_first:
                    yield [piece.decode().splitlines()[0]]
                yield from stray.records
                return

    def batches(self, after: int, width: int) -> Iterator[Batch]:
        number = 1
        # The first piece is small, because the header and any title above it need the slow way.
        with closing(_Pieces(self._file, self._encoding, BLOCK_BYTES)) as pieces:
            for piece in pieces:
                if number > after and (columns := self._regular_columns(piece, width)):
                    count = len(columns[0].text)
                    yield Batch(np.arange(number, number + count), columns)
                    number += count
                    continue
                try:
                    records = self._split(piece, pieces)
                except StrayQuote as stray:
                    raise self._stray_quote(number + len(stray.records)) from None
                step = max(_PADDED_CELLS // width, 1)
                for start in range(max(after + 1 - number, 0), len(records), step):
                    yield self._batch(number + start, records[start : start + step], width)
                number += len(records)

    def _split(self, piece: bytes, pieces: _Pieces) -> list[Record]:
        records, rest = split_records(piece.decode(), self._delimiter, is_last=pieces.is_last)
        pieces.put_back(rest.encode())
        return records

    def _regular_columns(self, piece: bytes, width: int) -> list[Cells] | None:
        """Arrow's reading of a piece, if it is strict RFC 4180, where both ways read alike."""
        delimiter = "\x1f" if self._delimiter == NO_DELIMITER else self._delimiter
        if piece.startswith(codecs.BOM_UTF8) or not _is_strict(piece, delimiter):
            return None
        names = [str(position) for position in range(width)]
        try:
            table = pa.csv.read_csv(
                pa.BufferReader(piece),
                pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(piece)),
                pa.csv.ParseOptions(
                    delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
                ),
                pa.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        return [Cells(c.chunk(0) if c.num_chunks == 1 else c.combine_chunks()) for c in table]

    def _batch(self, first: int, records: list[Record], width: int) -> Batch:
        misshapen = {}
        for position, record in enumerate(records):
            if len(record) == width:
                continue
            if holds_text(record) and (len(record) > width or not self._pad_rows):
                misshapen[first + position] = _misshapen(first + position, len(record), width)
            if surplus := [cell or "" for cell in record[width - 1 :]] if record[width:] else []:
                # Kept in the last cell, so that the saved rejected row has lost nothing.
                record[width - 1] = self._delimiter.join(surplus) if holds_text(surplus) else None
            records[position] = [*record[:width], *[None] * (width - len(record))]
        columns = [Cells(pa.array(cells, pa.string())) for cells in zip(*records, strict=True)]
        return Batch(np.arange(first, first + len(records)), columns, misshapen)

    def _stray_quote(self, row: int) -> InputError:
        return InputError(
            "bad_quotes",
            f"In row {row:,} of {self._file.name}, a quote is never closed or closes too early.",
            'Put the whole cell in quotes and double each quote inside it: "5"" pipe".',
        )


def _misshapen(row: int, cells: int, width: int) -> Problem:
    found = f"has {counted(cells, 'cell')} where the header has {width:,}"
    if cells > width:
        return Problem(row, None, None, "extra_cells", f"{found}; a value may need quotes")
    remedy = "if only its last cells are empty, use --pad-rows"
    return Problem(row, None, None, "missing_cells", f"{found}; {remedy}")


def _is_strict(piece: bytes, delimiter: str) -> bool:
    if b"\r" in piece and b"\r\r\n" in piece:
        return False
    if b'"' not in piece:
        return True
    mark = escaped(delimiter)
    cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}\r\n]*)'
    whole = pa.array([piece], pa.binary())
    return bool(pc.match_substring_regex(whole, rf"^(?:{cell}[{mark}\r\n])*{cell}$")[0].as_py())


class _Pieces:
    """The file in pieces that end with a line: outside quotes, if the quotes are in pairs."""

    def __init__(self, file: Container, encoding: str, size: int) -> None:
        self._name = file.name
        self._blocks = utf8_blocks(file, encoding, size)
        self._rest = b""
        self.is_first = True
        self.is_last = False

    def __iter__(self) -> Iterator[bytes]:
        start = b"".join(islice(self._blocks, 1))
        blocks = chain([start[:_HEAD_BYTES], start[_HEAD_BYTES:]], self._blocks)
        for block in blocks:
            subject = f"A row of {self._name}, or a quote that is never closed,"
            limits.check_limit("row_too_long", subject, len(self._rest), limits.ROW_BYTES, "bytes")
            # Doubling, so that a very long row is not searched again for every block.
            more = bytearray()
            while len(more) + len(block) < len(self._rest) and (extra := next(blocks, b"")):
                more += extra
            self._rest = b"".join([self._rest, block, more])
            if end := _last_row_end(self._rest):
                piece, self._rest = self._rest[:end], self._rest[end:]
                yield piece
                self.is_first = False
        self.is_last = True
        if piece := self._rest:
            self._rest = b""
            yield piece

    def put_back(self, rest: bytes) -> None:
        self._rest = rest + self._rest

    def close(self) -> None:
        self._blocks.close()


def _last_row_end(data: bytes) -> int:
    # A CR at the very end may be half of a line end.
    end = last = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, len(data.rstrip(b"\r"))) + 1
    quotes = data.count(b'"', 0, end) if b'"' in data else 0
    for _ in range(1_000):
        if not quotes % 2:
            return end or last
        start = data.rfind(b"\n", 0, end - 1) + 1
        quotes, end = quotes - data.count(b'"', start, end), start
    return last
