"""python formats_xlsx.py PEER PSQL URL TABLE OUT.xlsx: the sample contracts as a workbook.

Each peer gets its rows in the fastest way known for it, and writes typed cells.
"""

import subprocess
import sys
from importlib.resources import files

TIME_FORMAT = "yyyy-mm-dd hh:mm:ss"


def select(table):
    """Excel has no zones, so the server drops it."""
    return (
        "select id, tenant, reference, signer, state, amount::float8,"
        f" signed_at at time zone 'UTC' as signed_at from {table}"
    )


def copy(psql, url, table):
    command = [psql, "-X", url, "-c", f"copy ({select(table)}) to stdout (format csv, header)"]
    return subprocess.Popen(command, stdout=subprocess.PIPE)


def with_xlsxwriter(psql, url, table, out):
    import psycopg
    import xlsxwriter

    options = {"constant_memory": True, "default_date_format": TIME_FORMAT}
    with xlsxwriter.Workbook(out, options) as book, psycopg.connect(url) as connection:
        sheet, cursor = book.add_worksheet(), connection.execute(select(table), binary=True)
        sheet.write_row(0, 0, [column.name for column in cursor.description])
        writers = [sheet.write_number, *[sheet.write_string] * 4]
        writers += [sheet.write_number, sheet.write_datetime]
        for y, row in enumerate(cursor.fetchall(), 1):
            for x, value in enumerate(row):
                if value is not None:
                    writers[x](y, x, value)


def with_pandas(psql, url, table, out):
    import pandas

    with copy(psql, url, table) as process:
        frame = pandas.read_csv(process.stdout, engine="pyarrow")
    options = {"options": {"strings_to_urls": False, "strings_to_formulas": False}}
    frame.to_excel(out, index=False, engine="xlsxwriter", engine_kwargs=options)


def with_polars(psql, url, table, out):
    import polars
    import xlsxwriter

    with copy(psql, url, table) as process:
        frame = polars.read_csv(
            process.stdout.read(), schema_overrides={"signed_at": polars.Datetime}
        )
    options = {"strings_to_urls": False, "strings_to_formulas": False}
    with xlsxwriter.Workbook(out, options) as book:
        frame.write_excel(book)


def with_duckdb(psql, url, table, out):
    import duckdb

    (extension,) = files("duckdb_extension_excel").glob("extensions/*/*.duckdb_extension")
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.load_extension(str(extension))
    text = dict.fromkeys(("tenant", "reference", "signer", "state"), "varchar")
    columns = {"id": "bigint", **text, "amount": "double", "signed_at": "timestamp"}
    with copy(psql, url, table) as process:
        pipe = f"/dev/fd/{process.stdout.fileno()}"
        rows = f"from read_csv('{pipe}', header = true, auto_detect = false, columns = {columns})"
        connection.execute(f"copy ({rows}) to '{out}' (format xlsx, header true)")


PEERS = {
    "XlsxWriter": with_xlsxwriter,
    "pandas": with_pandas,
    "polars": with_polars,
    "DuckDB": with_duckdb,
}

if __name__ == "__main__":
    PEERS[sys.argv[1]](*sys.argv[2:])
