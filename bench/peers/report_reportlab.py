"""DATABASE OUT WIDTHS tables|canvas: the contracts with ReportLab, and its C speed-ups.

It gets fixed sizes and a built-in font, so it neither measures rows nor embeds or tags anything.
"""

import json
import sqlite3
import sys
from pathlib import Path

import _rl_accel  # noqa: F401 (without it ReportLab would quietly be slower)
from reportlab import rl_config
from reportlab.lib.pagesizes import A4
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas

ROWS_PER_PAGE = 50
ROW_HEIGHT = 14.5
LEFT, TOP = 40, 790
NUMBERS = (0, 5)


def draw_table(canvas, rows, widths):
    """One table for each page, which avoids the splitting that makes long tables quadratic."""
    from reportlab.platypus import Table

    style = [
        ("FONT", (0, 0), (-1, -1), "Helvetica", 8),
        ("FONT", (0, 0), (-1, 0), "Helvetica-Bold", 8),
    ]
    style += [("ALIGN", (column, 0), (column, -1), "RIGHT") for column in NUMBERS]
    table = Table(rows, widths, ROW_HEIGHT, style)
    _, height = table.wrapOn(canvas, *A4)
    table.drawOn(canvas, LEFT, TOP - height)


def draw_by_hand(canvas, rows, widths):
    """One text object for each page, which is quicker than a drawString for each cell."""
    lefts = [LEFT + sum(widths[:column]) for column in range(len(widths))]
    text = canvas.beginText()
    for number, row in enumerate(rows):
        if number < 2:
            text.setFont("Helvetica" if number else "Helvetica-Bold", 8)
        y = TOP - number * ROW_HEIGHT
        for column, cell in enumerate(row):
            x = lefts[column]
            if column in NUMBERS:
                x += widths[column] - 6 - stringWidth(cell, "Helvetica", 8)
            text.setTextOrigin(x, y)
            text.textLine(cell)
    canvas.drawText(text)


def main(database, out, widths, way):
    rl_config.useA85 = 0
    draw = {"tables": draw_table, "canvas": draw_by_hand}[way]
    connection = sqlite3.connect(database)
    count = connection.execute("select count(*) from contracts").fetchone()[0]
    cursor = connection.execute("select * from contracts")
    header = [column[0] for column in cursor.description]
    canvas = Canvas(str(Path(out, "contracts.pdf")), A4)
    pages = -(-count // ROWS_PER_PAGE)
    for page in range(1, pages + 1):
        rows = cursor.fetchmany(ROWS_PER_PAGE)
        cells = [["" if cell is None else str(cell) for cell in row] for row in rows]
        draw(canvas, [header, *cells], json.loads(widths))
        canvas.drawRightString(A4[0] - LEFT, 28, f"Page {page} of {pages}")
        canvas.showPage()
    canvas.save()


main(*sys.argv[1:])
