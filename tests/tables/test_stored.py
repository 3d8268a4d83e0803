"""Snapshots that earlier versions stored. Add a sample for each new version, and change none."""

import json
from pathlib import Path

from outlade.tables.table import Table
from tests.support.refusals import refused
from tests.tables.support import rows_of

STORED = Path(__file__).with_name("stored")


def test_version_1_opens_whole():
    fields = json.loads((STORED / "table-v1.json").read_text())
    table = Table.from_json(fields, STORED / "table-v1.arrows")
    table.snapshot.check()
    assert rows_of(table) == [(1, "-8.25", ""), (2, None, "仓库")]
    assert (table.key, table.params, table.styles["amount"].total) == (
        "id",
        {"tenant": "north"},
        True,
    )


def test_a_later_version_is_refused():
    with refused("snapshot_too_new"):
        Table.from_json({"name": "t", "snapshot": {"version": 2}}, b"")
