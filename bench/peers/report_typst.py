"""DATABASE OUT WIDTHS: the contracts as a Typst table.

Fixed column widths and no tags are its quickest settings; Outlade's report has neither advantage.
"""

import json
import sqlite3
import sys
from pathlib import Path

import typst

from outlade.typeset.faces import font_files

TEMPLATE = """
#let data = json(bytes(sys.inputs.data))
#set page(paper: "a4", flipped: data.header.len() > 7, margin: 40pt,
  footer: context align(right, counter(page).display("1 of 1", both: true)))
#set text(font: "Noto Sans", size: 8pt)
= Contracts
#table(
  columns: data.widths.map(width => width * 1pt),
  align: data.header.map(name => if name in ("id", "amount") { right } else { left }),
  stroke: none,
  inset: 3pt,
  table.header(..data.header.map(strong)),
  ..data.cells,
)
"""


def main(database, out, widths):
    rows = sqlite3.connect(database).execute("select * from contracts")
    data = {
        "header": [column[0] for column in rows.description],
        "widths": json.loads(widths),
        "cells": ["" if cell is None else str(cell) for row in rows for cell in row],
    }
    source = Path(out, "report.typ")
    source.write_text(TEMPLATE)
    typst.compile(
        source,
        Path(out, "contracts.pdf"),
        font_paths=sorted({path.parent for path in font_files()}),
        ignore_system_fonts=True,
        sys_inputs={"data": json.dumps(data, ensure_ascii=False)},
        pdf_tags=False,
    )


main(*sys.argv[1:])
