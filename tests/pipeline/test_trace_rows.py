import json

import pytest

import outlade
from outlade.errors import CheckError, InputError
from outlade.pipeline.sample import write_sample_database
from tests.support.pdf import poppler_pages
from tests.support.tools import run_outlade

CONFIG = """
sources.app.url = "app.db"
datasets.few = { source = "app", shared = true, query = "select id from contracts limit 3" }
datasets.all = { source = "app", shared = true, query = "select id from contracts" }
"""


@pytest.fixture
def database(tmp_path):
    write_sample_database(tmp_path / "app.db", 300)
    return str(tmp_path / "app.db")


@pytest.fixture
def package(database, tmp_path):
    return outlade.export(db=database, table="contracts", formats="csv,pdf", out=tmp_path / "out")


def test_each_row_is_on_the_page_that_trace_names(package):
    pages = poppler_pages(package.path / "contracts.pdf")
    for row in (1, 36, 37, 150, 300):
        printed = [n for n, text in enumerate(pages, 1) if f"CT-2026-{row:06d}" in text]
        answer = outlade.trace(package.path, row=row)
        assert answer["files"] == [
            {"name": "contracts.csv", "pages": None},
            {"name": "contracts.pdf", "pages": printed},
        ]
        first, last = outlade.trace(package.path, page=printed[0])["rows"]
        assert first <= row <= last
        assert pages[printed[0] - 1].count("CT-2026-") == last - first + 1
    assert answer["snapshot"]["digest"] in pages[0]


def test_the_command_words_it_and_says_if_the_signer_is_unknown(package):
    done = run_outlade("trace", package.path, "--row", 1, "--fingerprint", "0" * 64)
    assert "is in contracts.pdf, on page 1\n" in done.stdout
    assert "signer not trusted" in done.stderr
    assert json.loads(run_outlade("trace", package.path, "--page", 1, "--json").stdout)["trusted"]


@pytest.mark.parametrize(
    "asked",
    [{"row": 0}, {"row": 301}, {"page": 99}, {"label": "A1"}, {}, {"row": 1, "file": "no.csv"}],
)
def test_a_question_that_does_not_fit_is_refused(package, asked):
    with pytest.raises(InputError) as refused:
        outlade.trace(package.path, **asked)
    assert refused.value.code == "bad_trace"


def test_a_changed_package_gives_no_answer(package):
    (package.path / "contracts.csv").write_text("id\n")
    with pytest.raises(CheckError, match="has changed"):
        outlade.trace(package.path, row=1)


def test_with_several_datasets_a_file_must_be_named(database, tmp_path):
    (config := tmp_path / "outlade.toml").write_text(CONFIG)
    package = outlade.export("few", "all", tenant="acme", config=config, out=tmp_path / "out")
    with pytest.raises(InputError, match="several datasets"):
        outlade.trace(package.path, row=1)
    assert outlade.trace(package.path, row=200, file="all.csv")["dataset"] == "all"
