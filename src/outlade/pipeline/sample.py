"""Made-up contracts for `init`, the demo and the benchmarks: the same rows on every machine."""

import random
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

SAMPLE_ROWS = 18_240
SAMPLE_TENANT = "acme"

CONTRACTS_TABLE = """
create table contracts (
    id bigint primary key,
    tenant varchar(40) not null,
    reference varchar(40) not null,
    signer varchar(120) not null,
    state varchar(20) not null,
    amount numeric(12, 2) not null,
    signed_at timestamptz
)
"""

SAMPLE_DATABASE = "outlade-sample.db"
_SETTINGS = f'''\
# Where rows come from. For your own database: url = "${{APP_DATABASE_URL}}"
[sources.app]
url = "sqlite:///{SAMPLE_DATABASE}"

# What callers can export. They send this name and the parameters, never SQL.
# :tenant is bound to the caller's tenant; the sample's only one is "acme".
[datasets.contracts]
source = "app"
title = "Contract report"
query = """
select id, reference, signer, state, amount, signed_at from contracts
where tenant = :tenant and (:state is null or state = :state)
order by id
"""
key = "id"
row_bytes = 100
params.state = {{ type = "text", optional = true }}
columns.amount = {{ label = "Amount", total = true }}
columns.state.label = "Status"

[datasets.contracts.columns.state.values]
awaiting_signature = "Awaiting signature"
declined = "Declined"
expired = "Expired"
signed = "Signed"
voided = "Voided"

# [service]
# public_url = "https://exports.example.com"
# retention_seconds = 604800

# [webhooks.app]
# url = "https://app.example.com/hooks/outlade"
# secret = "${{OUTLADE_WEBHOOK_SECRET}}"
'''

_PLACES = "Alder Birch Cañada Dunmore Elbe Fjällby Granite Harbour Isère Juniper Köln Linden"
_TRADES = "Freight Textiles Analytics Foods Robotics Insurance Timber Optics Shipping Dental"
_FORMS = "Ltd GmbH LLC S.A. AB plc"
_STATES = {"signed": 78, "awaiting_signature": 10, "declined": 4, "expired": 5, "voided": 3}

Contract = tuple[int, str, str, str, str, str, str | None]


def contracts(count: int = SAMPLE_ROWS, tenant: str = SAMPLE_TENANT) -> Iterator[Contract]:
    """Rows for CONTRACTS_TABLE, with the amount and the time as text."""
    chance = random.Random(18_240)
    words = [_PLACES.split(), _TRADES.split(), _FORMS.split()]
    states = [state for state, share in _STATES.items() for _ in range(share)]
    start = datetime(2026, 1, 1, tzinfo=UTC)
    for number in range(1, count + 1):
        state = chance.choice(states)
        cents = int(chance.lognormvariate(13, 1.2))
        moment = start + timedelta(seconds=chance.randrange(365 * 86_400))
        yield (
            number,
            tenant,
            f"CT-2026-{number:06d}",
            " ".join(map(chance.choice, words)),
            state,
            f"{cents // 100}.{cents % 100:02d}",
            f"{moment:%Y-%m-%dT%H:%M:%SZ}" if state == "signed" else None,
        )


def write_sample_database(path: Path, count: int = SAMPLE_ROWS) -> None:
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(CONTRACTS_TABLE)
        insert = "insert into contracts values (?, ?, ?, ?, ?, ?, ?)"
        connection.executemany(insert, contracts(count))


def write_sample_project(config: Path, more_settings: str = "") -> None:
    """A config file with one dataset, and beside it the database that it reads."""
    config.parent.mkdir(parents=True, exist_ok=True)
    if not config.with_name(SAMPLE_DATABASE).exists():
        write_sample_database(config.with_name(SAMPLE_DATABASE))
    config.write_text(_SETTINGS + more_settings, encoding="utf-8")
