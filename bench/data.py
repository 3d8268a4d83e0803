"""The sample's contracts, in a throwaway PostgreSQL server."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg

from bench.harness import OUTLADE, Command
from outlade.pipeline.sample import CONTRACTS_TABLE, contracts
from tests.support.postgres import running_postgres
from tests.support.tools import tool

# Python makes this many; the server repeats them under new ids and references.
_DISTINCT_ROWS = 100_000


@contextmanager
def contracts_server(**tables: int) -> Iterator[str]:
    """The URL of a database in which each named table has that many rows."""
    with running_postgres() as server:
        with psycopg.connect(server.url(), autocommit=True) as connection:
            connection.execute(CONTRACTS_TABLE.replace("contracts", "seed"))
            with connection.cursor().copy("copy seed from stdin") as copy:
                for row in contracts(min(_DISTINCT_ROWS, max(tables.values()))):
                    copy.write_row(row)
        for table, rows in tables.items():
            add_contracts(server.url(), table, rows)
        yield server.url()


def add_contracts(url: str, table: str, rows: int) -> None:
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"create unlogged table {table} (like seed)")
        for start in range(0, rows, _DISTINCT_ROWS):
            connection.execute(
                f"""insert into {table}
                    select id + {start}, tenant, 'CT-2026-' || lpad((id + {start})::text, 8, '0'),
                           signer, state, amount, signed_at
                    from seed where id <= {rows - start} order by id"""
            )
        # Otherwise the first reader pays for marking the rows as visible.
        connection.execute(f"vacuum (freeze, analyze) {table}")


def psql_copy(url: str, table: str) -> Command:
    return lambda out: [
        tool("psql"),
        "-X",
        url,
        "-c",
        f"\\copy {table} to '{out}/out.csv' csv header",
    ]


def outlade_export(url: str, table: str, formats: str = "csv") -> Command:
    command = [OUTLADE, "export", "--db", url, "--table", table, "--format", formats]
    return lambda out: [*command, "--out", out]
