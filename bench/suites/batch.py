"""A three-page statement for each row: against a warm Chromium, on two cores, and signed."""

import json
import os
import random
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from bench.harness import OUTLADE, faster, race, time_process, within
from outlade.pipeline.sample import contracts
from outlade.templates import SAMPLE_TEMPLATE
from tests.support.authority import CertificateAuthority, write_signing_config

DOCUMENTS = 1000
PEER_DOCUMENTS = 40
PEER = Path(__file__).parents[1] / "peers" / "batch_chromium.py"

_SERVICES = "Licence Support Storage Training Audit Hosting Migration Transfer Backup Consulting"
_REGIONS = "Nordics Iberia Benelux Alps Baltics Balkans Canada Brazil Japan Kenya"


def write_statements(path, count):
    """Contracts with 8 to 16 line items each, so that the text of every page differs by row."""
    chance = random.Random(6)

    def statement(contract):
        number, tenant, reference, signer, state, _, signed_at = contract
        lines = [(chance.randint(1, 40), chance.randint(100, 900_000)) for _ in range(16)]
        lines = lines[: chance.randint(8, 16)]
        items = [
            {
                "description": f"{chance.choice(_SERVICES.split())}, "
                f"{chance.choice(_REGIONS.split())}, order {chance.randrange(10**6)}",
                "quantity": quantity,
                "unit_price": f"{cents // 100}.{cents % 100:02d}",
            }
            for quantity, cents in lines
        ]
        total = sum(quantity * cents for quantity, cents in lines)
        amount = f"{total // 100}.{total % 100:02d}"
        return number, tenant, reference, signer, state, amount, signed_at, "EUR", json.dumps(items)

    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(
            "create table statements (id integer primary key, tenant text, reference text,"
            " signer text, state text, amount text, signed_at text, currency text, items text)"
        )
        rows = map(statement, contracts(count))
        connection.executemany("insert into statements values (?,?,?,?,?,?,?,?,?)", rows)
    return path


def batch_command(database, out, *options):
    rows = ["--db", database, "--table", "statements", "--nested", "items"]
    template = ["--template", SAMPLE_TEMPLATE, "--key", "reference"]
    return [OUTLADE, "batch", *rows, *template, *options, "--out", out / "package"]


def on_cores(count, command):
    cores = sorted(os.sched_getaffinity(0))[:count]
    return ["taskset", "--cpu-list", ",".join(map(str, cores)), *command]


def run(folder):
    database = write_statements(folder / "statements.db", DOCUMENTS)
    certificate = CertificateAuthority(folder).issue(bits=2048).write_pem(folder / "signer.pem")
    signed = ("--config", write_signing_config(folder / "signed.toml", certificate=certificate))
    ours = race(
        {
            "one": lambda out: on_cores(1, batch_command(database, out)),
            "two": lambda out: on_cores(2, batch_command(database, out)),
            "signed": lambda out: on_cores(2, batch_command(database, out, *signed)),
        },
        folder,
    )
    time_process(on_cores(1, [sys.executable, PEER, database, PEER_DOCUMENTS, folder]))
    chromium = float((folder / "seconds").read_text()) / PEER_DOCUMENTS

    # Ours is the whole command, with its start, capture, checks and manifest; the peer is warm.
    one, two, with_signature = (ours[name].seconds / DOCUMENTS for name in ours)
    work = f"One of {DOCUMENTS:,} three-page statements"
    peer = "warm Chromium, headless build,"
    yield faster(f"{work}, on one core", one, peer, chromium, at_least=8)
    yield faster(f"{work}, on two cores", two, "one core", one, at_least=1.7)
    signing = with_signature - two
    yield within(f"{work}: signing (RSA) and its check", signing, "rendering", two, at_most=1.5)
