"""What a sheet's XML says of the cells that calamine would lose or misread, and of merged ones.

A quick search of the raw bytes comes first, so that an ordinary sheet is parsed only once.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product, takewhile
from xml.etree.ElementTree import Element, fromstring, iterparse

import pyarrow as pa
import pyarrow.compute as pc

from outlade.intake.cells import Kind, Span
from outlade.intake.container import Container
from outlade.intake.limits import COLUMNS
from outlade.intake.options import column_position

Corrections = dict[tuple[int, int], tuple[str, Kind]]
"""Text and kind by row and column, both from 0."""

_BLOCK_BYTES = 1 << 20
_OVERLAP = 1 << 10
# A whole number of 16 digits, or any of 18, may have more than a float gives back.
_LONG_NUMBER = r"-?(?:[0-9]{16}|(?:0\.0*)?[1-9][0-9.]{18})"
_NEGATIVE = "-[0-9]"
_TAG = r"(?:\w+:)?"
_FORMULA_END = rf"(?:</{_TAG}f>|<{_TAG}f(?:\s[^>]*)?/>)\s*"
_NO_VALUE = rf"</{_TAG}c>|<{_TAG}v\s*/>|<{_TAG}v[^>]*>\s*<"
_ODS_NO_VALUE = r'formula="[^"]*"(?:\s+table:[\w-]+="[^"]*")*\s*(?:/>|>\s*</)'
_ODS_MERGED = 'rows-spanned="(?:[2-9]|1[0-9])'
_ODS_PAST_A_DAY = re.compile("-|PT(?:2[4-9]|[3-9][0-9]|[1-9][0-9]{2})")
_MERGED = re.compile(rb"mergeCell\s+ref=.([A-Z]+[0-9]+):[A-Z]+([0-9]+)[\"']")
_REFERENCE = re.compile(r"\$?([A-Za-z]+)\$?([0-9]+)")


@dataclass(frozen=True)
class _XlsxSheet:
    part: str
    awaits_calculation: bool
    """Programs that cannot calculate store 0 for each formula, and ask Excel to do it."""


@dataclass(frozen=True)
class Stored:
    corrections: Corrections = field(default_factory=dict)
    merged: set[Span] = field(default_factory=set)


def stored_cells(file: Container, sheet: str, *, negatives: bool = False) -> Stored:
    """Corrects formulas with no result and long numbers; with `negatives`, those below zero too."""
    number = f"{_LONG_NUMBER}|{_NEGATIVE}" if negatives else _LONG_NUMBER
    stored = Stored()
    if file.format not in ("xlsx", "ods"):  # The binary formats store floats, and every result.
        return stored
    with zipfile.ZipFile(file.path) as archive:
        if file.format == "ods":
            styles = _ods_duration_styles(archive)
            pattern = f'{_ODS_NO_VALUE}|{_ODS_MERGED}|:value="(?:{number})'
            pattern += f'|time-value="(?:{"" if styles else _ODS_PAST_A_DAY.pattern})'
            if any(_occurs(pattern, block) for block in _blocks(archive, "content.xml")):
                for row, element, defaults in _ods_rows(archive, sheet):
                    _read_ods_row(row, element, re.compile(number), stored)
                    stored.corrections.update(_ods_durations(row, element, defaults, styles))
            return stored
        found = _find_sheet(archive, sheet)
        no_value = _NO_VALUE + (rf"|<{_TAG}v>0<" if found.awaits_calculation else "")
        pattern, needs_parsing = f"{_FORMULA_END}(?:{no_value})|[<:]v>(?:{number})", False
        for block in _blocks(archive, found.part):
            needs_parsing = needs_parsing or _occurs(pattern, block)
            stored.merged.update(_xlsx_spans(block))
        if needs_parsing:
            stored.corrections.update(_xlsx_cells(archive, found, re.compile(number)))
    return stored


def _blocks(archive: zipfile.ZipFile, part: str) -> Iterator[bytes]:
    """They overlap, so that what is searched for stands whole in one of them."""
    with archive.open(part) as stream:
        tail = b""
        while block := stream.read(_BLOCK_BYTES):
            yield tail + block
            tail = block[-_OVERLAP:]


def _occurs(pattern: str, block: bytes) -> bool:
    return bool(pc.match_substring_regex(pa.array([block], pa.binary()), pattern)[0].as_py())


def _xlsx_spans(block: bytes) -> Iterator[Span]:
    """calamine would parse the whole sheet a second time for these."""
    # Arrow's search lets other threads run meanwhile, and Python's does not.
    for start, last_row in _MERGED.findall(block) if _occurs("mergeCel+", block) else ():
        if position := _position(start.decode()):
            yield Span(position[0] + 1, int(last_row), position[1])


def _find_sheet(archive: zipfile.ZipFile, name: str) -> _XlsxSheet:
    workbook = fromstring(archive.read("xl/workbook.xml"))
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    link_ids = {s.get("name"): _attributes(s).get("id") for s in workbook.iterfind(".//{*}sheet")}
    target = {link.get("Id"): link.get("Target", "") for link in links}[link_ids[name]]
    part = posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")
    spelled = {entry.casefold(): entry for entry in archive.namelist()}
    settings = workbook.findall("{*}calcPr")
    awaits = any(s.get("fullCalcOnLoad") in ("1", "true") for s in settings)
    return _XlsxSheet(spelled[part.casefold()], awaits)


def _xlsx_cells(
    archive: zipfile.ZipFile, sheet: _XlsxSheet, number: re.Pattern[str]
) -> Iterator[tuple[tuple[int, int], tuple[str, Kind]]]:
    row = -1
    with archive.open(sheet.part) as stream:
        for _, element in iterparse(stream):
            if not element.tag.endswith("}row"):
                continue
            space = element.tag.removesuffix("row")
            row, column = int(element.get("r", row + 2)) - 1, -1
            for cell in element:
                column += 1
                value, formula = cell.findtext(f"{space}v"), cell.find(f"{space}f")
                kind = cell.get("t", "n")
                if formula is not None and _lacks_result(value, kind, sheet):
                    found = f"={formula.text or ''}", Kind.NO_RESULT
                elif kind == "n" and value and number.match(value):
                    found = value, Kind.VALUE
                else:
                    continue
                yield _position(cell.get("r")) or (row, column), found
            element.clear()


def _lacks_result(value: str | None, kind: str, sheet: _XlsxSheet) -> bool:
    if kind == "inlineStr" or (kind == "str" and value == ""):
        return False
    return not (value or "").strip() or (value == "0" and sheet.awaits_calculation)


def _position(reference: str | None) -> tuple[int, int] | None:
    if not (parts := _REFERENCE.fullmatch(reference or "")):
        return None
    return int(parts[2]) - 1, column_position(parts[1])


def _ods_duration_styles(archive: zipfile.ZipFile) -> set[str]:
    """A time and a duration are one type in ODS. Only a style such as [HH]:MM tells them apart."""
    styles: list[dict[str, str]] = []
    for part in {"styles.xml", "content.xml"}.intersection(archive.namelist()):
        with archive.open(part) as stream:
            elements = (element for _, element in iterparse(stream, ("start",)))
            styles += map(_attributes, takewhile(lambda e: not e.tag.endswith("}body"), elements))
    formats = {s["name"] for s in styles if s.get("truncate-on-overflow") == "false"}
    own = {s["name"] for s in styles if s.get("data-style-name") in formats}
    heirs = (s for s in styles if "data-style-name" not in s and s.get("parent-style-name") in own)
    return own.union(s["name"] for s in heirs)


def _ods_rows(
    archive: zipfile.ZipFile, sheet: str
) -> Iterator[tuple[range, Element, list[str | None]]]:
    """The positions of the rows that an element stands for, it, and each column's style."""
    row, is_wanted, defaults = 0, False, list[str | None]()
    with archive.open("content.xml") as stream:
        for event, element in iterparse(stream, ("start", "end")):
            if event == "start" and element.tag.endswith("}table"):
                row, is_wanted, defaults = 0, _attributes(element).get("name") == sheet, []
            elif event == "end" and element.tag.endswith("}table-column"):
                facts = _attributes(element)
                repeats = min(int(facts.get("number-columns-repeated", 1)), COLUMNS - len(defaults))
                defaults += [facts.get("default-cell-style-name")] * repeats
            elif event == "end" and element.tag.endswith("}table-row"):
                repeats = int(_attributes(element).get("number-rows-repeated", 1))
                if is_wanted:
                    yield range(row, row + repeats), element, defaults
                row += repeats
                element.clear()


def _ods_cells(row: Element) -> Iterator[tuple[range, Element, dict[str, str]]]:
    column = 0
    for cell in row:
        facts = _attributes(cell)
        start, column = column, column + int(facts.get("number-columns-repeated", 1))
        yield range(start, column), cell, facts


def _read_ods_row(rows: range, element: Element, number: re.Pattern[str], stored: Stored) -> None:
    for columns, cell, facts in _ods_cells(element):
        if height := int(facts.get("number-rows-spanned", 0)):
            stored.merged.add(Span(rows.start + 1, rows.start + height, columns.start))
        if "formula" in facts and "value-type" not in facts and not len(cell):
            found = facts["formula"].removeprefix("of:"), Kind.NO_RESULT
        elif number.match(facts.get("value", "")):
            found = facts["value"], Kind.VALUE
        else:
            continue
        stored.corrections.update(dict.fromkeys(product(rows, columns), found))


def _ods_durations(
    rows: range, element: Element, defaults: list[str | None], styles: set[str]
) -> Iterator[tuple[tuple[int, int], tuple[str, Kind]]]:
    for columns, _, facts in _ods_cells(element):
        value = facts.get("time-value", "")
        for column in columns if value else ():
            style = facts.get("style-name", defaults[column] if column < len(defaults) else None)
            if style in styles or _ODS_PAST_A_DAY.match(value):
                yield from (((row, column), (value, Kind.VALUE)) for row in rows)


def _attributes(element: Element) -> dict[str, str]:
    return {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
