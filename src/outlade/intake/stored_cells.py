"""What a sheet's XML says of the cells that calamine would pass over or round.

A quick search of the raw bytes comes first, so that an ordinary sheet is parsed only once.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element, fromstring, iterparse

import pyarrow as pa
import pyarrow.compute as pc

from outlade.intake.cells import Kind
from outlade.intake.container import Container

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
_REFERENCE = re.compile(r"\$?([A-Za-z]+)\$?([0-9]+)")


@dataclass(frozen=True)
class _XlsxSheet:
    part: str
    awaits_calculation: bool
    """Programs that cannot calculate store 0 for each formula, and ask Excel to do it."""


def corrections(file: Container, sheet: str, *, negatives: bool = False) -> Corrections:
    """Formulas with no result and long numbers; with `negatives`, numbers below zero too."""
    number = f"{_LONG_NUMBER}|{_NEGATIVE}" if negatives else _LONG_NUMBER
    if file.format not in ("xlsx", "ods"):  # The binary formats store floats, and every result.
        return {}
    with zipfile.ZipFile(file.path) as archive:
        if file.format == "ods":
            if not _occurs(archive, "content.xml", f'{_ODS_NO_VALUE}|:value="(?:{number})'):
                return {}
            return dict(_ods_cells(archive, sheet, re.compile(number)))
        found = _find_sheet(archive, sheet)
        no_value = _NO_VALUE + (rf"|<{_TAG}v>0<" if found.awaits_calculation else "")
        if not _occurs(archive, found.part, f"{_FORMULA_END}(?:{no_value})|[<:]v>(?:{number})"):
            return {}
        return dict(_xlsx_cells(archive, found, re.compile(number)))


def _occurs(archive: zipfile.ZipFile, part: str, pattern: str) -> bool:
    with archive.open(part) as stream:
        tail = b""
        while block := stream.read(_BLOCK_BYTES):
            data = pa.array([tail + block], pa.binary())
            if pc.match_substring_regex(data, pattern)[0].as_py():
                return True
            tail = block[-_OVERLAP:]
    return False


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
    column = 0
    for letter in parts[1].upper():
        column = column * 26 + ord(letter) - ord("A") + 1
    return int(parts[2]) - 1, column - 1


def _ods_cells(
    archive: zipfile.ZipFile, sheet: str, number: re.Pattern[str]
) -> Iterator[tuple[tuple[int, int], tuple[str, Kind]]]:
    row, is_wanted = 0, False
    with archive.open("content.xml") as stream:
        for event, element in iterparse(stream, ("start", "end")):
            if event == "start" and element.tag.endswith("}table"):
                row, is_wanted = 0, _attributes(element).get("name") == sheet
            elif event == "end" and element.tag.endswith("}table-row"):
                repeats = int(_attributes(element).get("number-rows-repeated", 1))
                for column, found in _ods_row(element, number) if is_wanted else ():
                    yield from (((row + step, column), found) for step in range(repeats))
                row += repeats
                element.clear()


def _ods_row(row: Element, number: re.Pattern[str]) -> Iterator[tuple[int, tuple[str, Kind]]]:
    column = 0
    for cell in row:
        facts = _attributes(cell)
        columns = range(column, column := column + int(facts.get("number-columns-repeated", 1)))
        if "formula" in facts and "value-type" not in facts and not len(cell):
            yield from (
                (c, (facts["formula"].removeprefix("of:"), Kind.NO_RESULT)) for c in columns
            )
        elif number.match(facts.get("value", "")):
            yield from ((c, (facts["value"], Kind.VALUE)) for c in columns)


def _attributes(element: Element) -> dict[str, str]:
    return {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
