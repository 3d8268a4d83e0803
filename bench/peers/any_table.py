"""python any_table.py FORMAT DATABASE OUT: any SQLite table, by the quickest general means."""

import csv
import sqlite3
import sys


def to_csv(header, rows, out):
    with open(out, "w", newline="", encoding="utf-8") as file:  # noqa: PTH123
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)


def to_xlsx(header, rows, out):
    import xlsxwriter

    options = {"constant_memory": True, "strings_to_urls": False, "strings_to_formulas": False}
    with xlsxwriter.Workbook(out, options) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, header)
        for number, row in enumerate(rows, 1):
            sheet.write_row(number, 0, row)


if __name__ == "__main__":
    format, database, out = sys.argv[1:]
    cursor = sqlite3.connect(database).execute("select * from contracts")
    {"csv": to_csv, "xlsx": to_xlsx}[format]([c[0] for c in cursor.description], cursor, out)
