"""A file's bytes depend on the data and the options alone."""

import random

import pytest
from hypothesis import given

from outlade.tables.writers.jsonl import write_jsonl
from outlade.tables.writers.parquet import file as parquet_file
from outlade.tables.writers.parquet import write_parquet
from outlade.tables.writers.xlsx import write_xlsx
from tests.formats.strategies import OPTIONS, tables
from tests.formats.support import Rendered, table_of

WRITERS = (write_xlsx, write_parquet, write_jsonl)


@given(tables(), OPTIONS)
def test_random_tables_in_any_batches(drawn, options):
    for writer in WRITERS:
        whole, cut = (Rendered(writer, table_of(*drawn, batch_rows=n), **options) for n in (99, 1))
        assert whole.written == cut.written


@pytest.mark.parametrize("writer", WRITERS)
def test_many_chunks_in_any_batches(writer, monkeypatch):
    monkeypatch.setattr(parquet_file, "_ROW_GROUP_BYTES", 1 << 20)
    chance = random.Random(5)
    rows = [
        (
            number,
            chance.choice([None, "a&b", "x" * chance.randrange(200)]) if number % 9000 else " pad",
            f"{number}.{'5' * chance.randint(1, 3)}",
        )
        for number in range(40_000)
    ]
    columns = {"id": "integer", "note": "text", "amount": "decimal"}
    results = [Rendered(writer, table_of(columns, rows, batch_rows=n)) for n in (777, 8192, 10**6)]
    assert results[0].written == results[1].written == results[2].written
    assert results[0].record.details["rows"] == 40_000


@pytest.mark.parametrize("writer", WRITERS)
def test_progress_counts_rows_and_can_stop_the_work(writer):
    seen = []

    def stop(stage, done, total):
        seen.append((stage, done, total))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Rendered(writer, table_of({"id": "integer"}, [(1,), (2,)]), progress=stop)
    assert seen == [("render", 2, 2)]
