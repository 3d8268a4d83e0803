"""The XML around the rows: sheets' frames, styles, properties and the package's own parts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from outlade.tables.writers.xlsx.layout import TEXT_FORMAT, Layout
from outlade.tables.writers.xlsx.rows import column_letters
from outlade.tables.writers.xlsx.strings import escape_text

_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f"{_SCHEMAS}/spreadsheetml/2006/main"
_OFFICE = f"{_SCHEMAS}/officeDocument/2006"
_PACKAGE = f"{_SCHEMAS}/package/2006"
_MEDIA = "application/vnd.openxmlformats-"
_USER_PROPERTIES = "{D5CDD505-2E9C-101B-9397-08002B2CF9AE}"

_HEADER_STYLE = 1
_BUILT_IN_FORMATS = {"General": 0, "0": 1, "0.00": 2, TEXT_FORMAT: 49}
_FIRST_CUSTOM_FORMAT = 164


@dataclass(frozen=True)
class Sheet:
    number: int
    name: str
    layouts: Sequence[Layout]
    rows: int
    """Without the header."""

    @property
    def path(self) -> str:
        return f"xl/worksheets/sheet{self.number}.xml"

    @property
    def last_cell(self) -> tuple[str, int]:
        return column_letters(len(self.layouts) - 1), self.rows + 1

    @property
    def area(self) -> str:
        return "A1:{}{}".format(*self.last_cell)


def number_styles(sheets: Sequence[Sheet]) -> dict[str, int]:
    """A style for each number format in use, after the default style and the header's."""
    used = [layout.number_format for sheet in sheets for layout in sheet.layouts]
    codes = dict.fromkeys([TEXT_FORMAT, *used])
    return {code: style for style, code in enumerate(codes, _HEADER_STYLE + 1)}


def sheet_start(sheet: Sheet) -> str:
    widths = "".join(
        f'<col min="{number}" max="{number}" width="{layout.width}" customWidth="1"/>'
        for number, layout in enumerate(sheet.layouts, 1)
    )
    header = "".join(
        f'<c r="{column_letters(index)}1" s="{_HEADER_STYLE}" t="inlineStr">'
        f'<is><t xml:space="preserve">{escape_text(layout.column.name)}</t></is></c>'
        for index, layout in enumerate(sheet.layouts)
    )
    selected = ' tabSelected="1"' if sheet.number == 1 else ""
    return (
        f'{_DECLARATION}<worksheet xmlns="{_MAIN}"><dimension ref="{sheet.area}"/>'
        f'<sheetViews><sheetView{selected} workbookViewId="0">'
        '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>'
        '<selection pane="bottomLeft" activeCell="A2" sqref="A2"/></sheetView></sheetViews>'
        f'<sheetFormatPr defaultRowHeight="15"/><cols>{widths}</cols>'
        f'<sheetData><row r="1">{header}</row>'
    )


def sheet_end(sheet: Sheet) -> str:
    # Excel would flag digits that are text, and offer to turn them into rounded numbers.
    return (
        f'</sheetData><autoFilter ref="{sheet.area}"/><ignoredErrors>'
        f'<ignoredError sqref="{sheet.area}" numberStoredAsText="1"/></ignoredErrors></worksheet>'
    )


def package_parts(
    sheets: Sequence[Sheet], title: str, created: str, properties: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """The path and XML of every part but the sheets.

    There is no docProps/app.xml. Spreadsheet programs add one, so an import can tell a re-save.
    """
    root = {
        "xl/workbook.xml": f"{_OFFICE}/relationships/officeDocument",
        "docProps/core.xml": f"{_PACKAGE}/relationships/metadata/core-properties",
        "docProps/custom.xml": f"{_OFFICE}/relationships/custom-properties",
    }
    book = {s.path.removeprefix("xl/"): f"{_OFFICE}/relationships/worksheet" for s in sheets}
    book["styles.xml"] = f"{_OFFICE}/relationships/styles"
    parts = {
        "[Content_Types].xml": _content_types(sheets),
        "_rels/.rels": _relationships(root),
        "xl/workbook.xml": _workbook(sheets),
        "xl/_rels/workbook.xml.rels": _relationships(book),
        "xl/styles.xml": _styles(list(number_styles(sheets))),
        "docProps/core.xml": _core_properties(title, created),
        "docProps/custom.xml": _custom_properties(properties),
    }
    return ((path, _DECLARATION + xml) for path, xml in parts.items())


def _content_types(sheets: Sequence[Sheet]) -> str:
    types = {
        "xl/workbook.xml": "officedocument.spreadsheetml.sheet.main",
        "xl/styles.xml": "officedocument.spreadsheetml.styles",
        "docProps/core.xml": "package.core-properties",
        "docProps/custom.xml": "officedocument.custom-properties",
        **{sheet.path: "officedocument.spreadsheetml.worksheet" for sheet in sheets},
    }
    overrides = "".join(
        f'<Override PartName="/{path}" ContentType="{_MEDIA}{kind}+xml"/>'
        for path, kind in types.items()
    )
    return (
        f'<Types xmlns="{_PACKAGE}/content-types">'
        f'<Default Extension="rels" ContentType="{_MEDIA}package.relationships+xml"/>'
        f'<Default Extension="xml" ContentType="application/xml"/>{overrides}</Types>'
    )


def _relationships(targets: Mapping[str, str]) -> str:
    links = "".join(
        f'<Relationship Id="rId{number}" Type="{kind}" Target="{target}"/>'
        for number, (target, kind) in enumerate(targets.items(), 1)
    )
    return f'<Relationships xmlns="{_PACKAGE}/relationships">{links}</Relationships>'


def _workbook(sheets: Sequence[Sheet]) -> str:
    listed = "".join(
        f'<sheet name="{escape_text(s.name)}" sheetId="{s.number}" r:id="rId{s.number}"/>'
        for s in sheets
    )
    return (
        f'<workbook xmlns="{_MAIN}" xmlns:r="{_OFFICE}/relationships">'
        f"<workbookPr/><bookViews><workbookView/></bookViews><sheets>{listed}</sheets>"
        f"<definedNames>{''.join(map(_defined_names, sheets))}</definedNames></workbook>"
    )


def _defined_names(sheet: Sheet) -> str:
    """The range of the filter, and the header as the title of each printed page."""
    name = escape_text(sheet.name.replace("'", "''"))
    letters, row = sheet.last_cell
    local = f'localSheetId="{sheet.number - 1}"'
    return (
        f'<definedName name="_xlnm._FilterDatabase" {local} hidden="1">'
        f"'{name}'!$A$1:${letters}${row}</definedName>"
        f"<definedName name=\"_xlnm.Print_Titles\" {local}>'{name}'!$1:$1</definedName>"
    )


def _styles(codes: Sequence[str]) -> str:
    own = [code for code in codes if code not in _BUILT_IN_FORMATS]
    ids = _BUILT_IN_FORMATS | {code: n for n, code in enumerate(own, _FIRST_CUSTOM_FORMAT)}
    formats = "".join(f'<numFmt numFmtId="{ids[c]}" formatCode="{escape_text(c)}"/>' for c in own)
    plain = 'fontId="0" fillId="0" borderId="0"'
    cells = "".join(
        f'<xf numFmtId="{ids[code]}" {plain} xfId="0" applyNumberFormat="1"/>' for code in codes
    )
    font = '<sz val="11"/><name val="Calibri"/><family val="2"/>'
    return (
        f'<styleSheet xmlns="{_MAIN}">'
        + (f'<numFmts count="{len(own)}">{formats}</numFmts>' if own else "")
        + f'<fonts count="2"><font>{font}</font><font><b/>{font}</font></fonts>'
        # Excel reserves the first two fills.
        '<fills count="3"><fill><patternFill patternType="none"/></fill>'
        '<fill><patternFill patternType="gray125"/></fill>'
        '<fill><patternFill patternType="solid"><fgColor rgb="FFE8ECF1"/></patternFill></fill>'
        '</fills><borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border>'
        f'</borders><cellStyleXfs count="1"><xf numFmtId="0" {plain}/></cellStyleXfs>'
        f'<cellXfs count="{len(codes) + 2}"><xf numFmtId="0" {plain} xfId="0"/>'
        f'<xf numFmtId="{ids[TEXT_FORMAT]}" fontId="1" fillId="2" borderId="0" xfId="0"'
        f' applyNumberFormat="1" applyFont="1" applyFill="1"/>{cells}</cellXfs>'
        '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>'
        "</styleSheet>"
    )


def _core_properties(title: str, created: str) -> str:
    return (
        f'<cp:coreProperties xmlns:cp="{_PACKAGE}/metadata/core-properties"'
        ' xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:dcterms="http://purl.org/dc/terms/"'
        ' xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">'
        f"<dc:title>{escape_text(title)}</dc:title><dc:creator>Outlade</dc:creator>"
        f'<dcterms:created xsi:type="dcterms:W3CDTF">{created[:19]}Z</dcterms:created>'
        "</cp:coreProperties>"
    )


def _custom_properties(properties: Mapping[str, str]) -> str:
    listed = "".join(
        f'<property fmtid="{_USER_PROPERTIES}" pid="{number}" name="{name}">'
        f"<vt:lpwstr>{escape_text(value)}</vt:lpwstr></property>"
        for number, (name, value) in enumerate(properties.items(), 2)
    )
    return (
        f'<Properties xmlns="{_OFFICE}/custom-properties" xmlns:vt="{_OFFICE}/docPropsVTypes">'
        f"{listed}</Properties>"
    )
