import shlex

import outlade
from outlade.pipeline.sample import SAMPLE_ROWS
from tests.support.pdf import poppler_pages
from tests.support.service import csv_rows
from tests.support.tools import run_outlade

PACKAGES = {"statements": "batch", "bundle": "merge", "part": "split", "report": "export"}


def test_the_demo_leaves_verified_packages_and_touches_no_earlier_run(tmp_path, outlade_home):
    (tmp_path / "outlade-demo").mkdir()
    printed = run_outlade("demo", cwd=tmp_path).stdout
    demo = tmp_path / "outlade-demo-2"

    kinds = {name: outlade.verify(demo / name).require().predicate["kind"] for name in PACKAGES}
    assert kinds == PACKAGES
    assert len(csv_rows((demo / "report" / "contracts.csv").read_bytes())) == SAMPLE_ROWS + 1
    index, first, *_ = poppler_pages(demo / "bundle" / "bundle.pdf")
    assert index.count("Statement for contract") == 4
    assert "ACME000002" in first

    *_, option, config = shlex.split(printed.splitlines()[-1])
    jobs = run_outlade("jobs", "list", option, config, cwd=tmp_path).stdout
    assert jobs.count("succeeded") >= len(PACKAGES)
    assert not (outlade_home / "service" / "outlade.db").exists()
    assert not any((tmp_path / "outlade-demo").iterdir())
