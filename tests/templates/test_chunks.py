"""The pieces of a batch, run apart and through JSON, as the service runs them."""

import json
import time

import pytest

from outlade.errors import CheckError
from outlade.evidence.output import MemoryOutput
from outlade.isolate.pool import Cancelled, Pool
from outlade.pipeline.batches.chunks import ChunkRecord, render_chunk, sign_chunk
from outlade.pipeline.batches.close import Counts, Tally, close_batch
from outlade.pipeline.batches.plan import BatchOptions, Plan, plan_batch
from outlade.pipeline.signing import load_signing
from outlade.tables.table import Table
from outlade.templates.pinning import pin_template
from tests.support.authority import CertificateAuthority, write_signing_config
from tests.support.snapshots import snapshot_of

TEMPLATE = """#let r = json(bytes(sys.inputs.record))
#let batch = json(bytes(sys.inputs.batch))
#assert.eq(datetime.today(), datetime(year: 2027, month: 1, day: 1))
#assert.eq(batch.row, r.n)
#r.k is row #batch.row of #batch.rows"""


@pytest.fixture(scope="module")
def pool():
    with Pool(1) as pool:
        yield pool


def stored(value):
    return json.loads(json.dumps(value.to_json()))


def plan_of(folder, batch_rows=3):
    (folder / "t.typ").write_text(TEMPLATE)
    rows = [(f"k/{n}", n) for n in range(1, 9)]
    snapshot = snapshot_of({"k": "text", "n": "integer"}, rows, batch_rows=batch_rows)
    template = pin_template(folder / "t.typ", folder / f"pinned-{batch_rows}")
    plan = plan_batch(Table("t", snapshot), template, BatchOptions("k"))
    return Plan.from_json(stored(plan), snapshot.data, template.folder)


def render(plan, numbers, output, pool, **options):
    record = render_chunk(plan, plan.read(numbers), output, pool, **options)
    return ChunkRecord.from_json(stored(record))


def test_the_same_snapshot_gives_the_same_bytes_however_it_is_cut(tmp_path, pool):
    whole, pieces = MemoryOutput(), MemoryOutput()
    plan = plan_of(tmp_path, batch_rows=100)
    contents = close_batch(plan, Tally(8, [render(plan, range(1, 9), whole, pool)]), whole, {})
    time.sleep(1)  # Any reading of the clock would now differ.
    plan = plan_of(tmp_path)
    with Pool(1) as other:
        records = [render(plan, rows, pieces, other) for rows in ([8], [2, 3, 4, 7], [1, 5, 6])]
    assert contents.complete
    assert close_batch(plan, Tally(8, records), pieces, {}) == contents
    assert pieces.files == whole.files


def test_a_retry_renders_only_what_is_left(tmp_path, pool):
    plan, output = plan_of(tmp_path), MemoryOutput()
    tally = Tally(8, [render(plan, range(1, 6), output, pool)])
    with Pool(1, preload=["no_such_module"]) as crashing:
        crashed = render(plan, [6], output, crashing)
    tally.add(crashed)
    assert tally.counts == Counts(accepted=8, completed=5, failed=1, cancelled=2)
    with pytest.raises(CheckError) as caught:
        close_batch(plan, tally, output, {})
    assert caught.value.code == "rows_unaccounted"

    tally.add(render(plan, [7, 8], output, pool))
    first = close_batch(plan, tally, output, {})
    assert not first.complete
    assert [(r["row"], r["error_class"]) for r in first.details["failed_rows"]] == [
        (6, "child_crashed")
    ]
    assert tally.left() == [6]
    tally.add(render(plan, tally.left(), output, pool))
    tally.add(crashed)
    second = close_batch(plan, tally, output, {}, supersedes="ab" * 32)
    assert (second.complete, second.details["supersedes"]) == (True, "ab" * 32)
    assert {file.name for file in second.files} == output.files.keys()


def test_a_cancel_is_not_a_failed_row(tmp_path):
    with Pool(1) as pool, pytest.raises(Cancelled):
        render(plan_of(tmp_path), range(1, 9), MemoryOutput(), pool, cancelled=lambda: True)


def test_a_chunk_is_signed_once_however_often_it_is_tried(tmp_path, pool):
    certificate = CertificateAuthority(tmp_path).issue().write_pem(tmp_path / "signer.pem")
    signer = load_signing(write_signing_config(tmp_path / "o.toml", certificate=certificate)).pdf
    output = MemoryOutput()
    record = render(plan_of(tmp_path), [1, 2], output, pool)
    unsigned = dict(output.files)
    sign_chunk(record, output, signer, pool)
    signed = sign_chunk(record, output, signer, pool)
    assert sign_chunk(signed, output, signer, pool) == signed
    for file in signed.files:
        data = output.files[file.name]
        assert (len(data), data.count(b"/ByteRange")) == (file.size, 1)
        assert data[: file.details["unsigned"]["size"]] == unsigned[file.name]
