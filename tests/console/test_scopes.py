"""A link's limits hold in the service, whatever a page sends."""

import json

import pytest

from outlade.errors import InputError
from outlade.service import audit, datasets, downloads, jobs, sessions, views
from outlade.service.callers import authenticate
from outlade.service.kinds import batch, export, imports
from outlade.service.previews import make_preview
from outlade.service.requests import ExportRequest
from outlade.service.row_previews import first_rows
from outlade.service.thumbnails import result_pictures
from outlade.service.verifying import Upload, verify_uploads
from tests.support.pdf import poppler_pages
from tests.support.service import csv_rows

LIMITS = {"datasets": ["contracts"], "columns": ["id", "amount"], "params": {"least": "9000"}}


@pytest.fixture
def linked(site, api):
    """Makes the caller who comes with a link for Ada."""

    def caller(**limits):
        application = authenticate(site.service, api.key, api.tenant, "ada", create=True)
        link = sessions.scoped_link(site.service, application, sessions.LinkRequest(**limits), "")
        token, _ = sessions.redeem(site.service, link.url.partition("#")[2])
        return sessions.find_session(site.service, token).caller

    return caller


@pytest.fixture
def ada(site, api):
    """The application's own calls for Ada, which have no limits."""
    return site.api(site.server, api.tenant, actor="ada")


@pytest.fixture
def allowed(api, app_source):
    sql = "select id::text, amount::text from contracts where tenant = %s and amount >= 9000"
    rows = [list(row) for row in app_source.execute(f"{sql} order by contracts.id", api.tenant)]
    assert 0 < len(rows) < 20
    return rows


def code_of(function, *arguments, **options):
    with pytest.raises(InputError) as raised:
        function(*arguments, **options)
    assert "signer" not in raised.value.remedy
    return raised.value.code


def test_a_request_that_names_no_limit_gets_the_links(site, api, linked, allowed, tmp_path):
    service, caller, asked = site.service, linked(**LIMITS), ExportRequest(datasets=["contracts"])
    expected = [["id", "amount"], *allowed]
    assert csv_rows(export.submit(service, caller, asked).data) == expected
    job = api.finished(export.submit(service, caller, asked, as_job=True))
    assert csv_rows(api.download(job, "contracts.csv")) == expected
    assert export.estimate(service, caller, asked).rows == len(allowed)
    assert [list(row) for row in first_rows(service, caller, asked)[0].rows] == allowed
    (tmp_path / "preview.pdf").write_bytes(make_preview(service, caller, asked).data)
    (page,) = poppler_pages(tmp_path / "preview.pdf")
    assert all(amount in page for _, amount in allowed)
    assert "signer" not in page.lower()
    again = ExportRequest(datasets=["contracts"], snapshot=job["snapshot"], formats=["jsonl"])
    lines = export.submit(service, caller, again).data.splitlines()
    assert [[str(value) for value in json.loads(line).values()] for line in lines] == allowed


def test_no_path_gives_more_than_the_link_names(site, ada, linked):
    caller = linked(**LIMITS)
    wide = ada.run({"datasets": ["contracts"], "params": {"least": "9000"}})
    unfiltered = ada.run({"datasets": ["contracts"], "columns": ["id"]})
    for more in (
        {"datasets": ["series"], "params": {"rows": 1}},
        {"datasets": ["contracts", "statements"]},
        {"datasets": ["nothing"]},
        {"columns": ["id", "signer"]},
        {"columns": {"contracts": ["signer"]}},
        {"params": {"least": "8999"}},
        {"snapshot": wide["snapshot"]},
        {"snapshot": unfiltered["snapshot"]},
    ):
        asked = ExportRequest(**{"datasets": ["contracts"], **more})
        for path in (export.submit, export.estimate, make_preview, first_rows):
            assert code_of(path, site.service, caller, asked) == "outside_scope", more
    unset = ExportRequest(datasets=["contracts"], params={"least": None})
    assert code_of(export.submit, site.service, caller, unset) == "bad_parameter"


def test_the_persons_own_wider_jobs_are_out_of_reach(site, api, ada, linked, tmp_path):
    service, caller = site.service, linked(**LIMITS)
    wide = ada.run({"datasets": ["contracts"], "formats": ["csv", "pdf"]})
    within = {**LIMITS, "columns": ["id"], "params": {"least": 9000}}
    own, _ = ada.run(within), api.run(within)
    assert [job.id for job in jobs.list_jobs(service, caller)[0]] == [own["id"]]
    for function, *arguments in (
        (views.get_job,),
        (jobs.read_envelope,),
        (jobs.retry_job,),
        (downloads.open_package,),
        (downloads.open_file, "contracts.csv"),
        (result_pictures, "contracts.pdf", [1], 100),
    ):
        assert code_of(function, service, caller, wide["id"], *arguments) == "not_found"
    assert code_of(jobs.find_by_manifest, service, caller, wide["manifest_sha256"]) == "not_found"
    (tmp_path / "file").write_bytes(ada.download(wide, "contracts.csv"))
    assert not verify_uploads(service, caller, [Upload("a.csv", tmp_path / "file")]).job_id
    assert code_of(audit.list_events, service, caller) == "outside_scope"
    assert code_of(jobs.hold_job, service, caller, own["id"]) == "outside_scope"
    jobs.hold_job(service, linked(**LIMITS, holds=True), own["id"])
    assert ada.job(own["id"])["held"]
    wider = sessions.LinkRequest(datasets=["contracts"])
    assert code_of(sessions.scoped_link, service, caller, wider, "") == "outside_scope"


def test_what_is_withheld_is_not_even_named(site, linked):
    caller = linked(**{**LIMITS, "columns": ["amount"]})
    (dataset,) = datasets.list_datasets(site.service, caller)
    assert (dataset.name, dataset.key, dataset.params["least"].locked) == ("contracts", None, True)
    described = datasets.describe_dataset(site.service, caller, "contracts")
    assert [column.name for column in described.columns] == ["amount"]
    assert code_of(datasets.describe_dataset, site.service, caller, "series") == "outside_scope"


def test_batches_and_imports_keep_to_the_link(site, api, linked, tmp_path):
    service, asked = site.service, batch.BatchRequest(template="statement")
    some_columns = linked(datasets=["statements"], columns=["id"])
    locked = linked(datasets=["statements"], params={"last": 2})
    more = batch.BatchRequest(template="statement", params={"last": 3})
    for caller, request in ((linked(**LIMITS), asked), (some_columns, asked), (locked, more)):
        assert code_of(batch.submit, service, caller, request) == "outside_scope"
    assert api.finished(batch.submit(service, locked, asked))["counts"]["completed"] == 2
    (sheet := tmp_path / "upload").write_text("id\n1\n")
    by_dataset = imports.ImportRequest(dataset="statements")
    for caller in (linked(**LIMITS), some_columns):
        assert code_of(imports.submit, service, caller, sheet, by_dataset) == "outside_scope"


def test_no_filter_spells_out_a_withheld_column(site, ada, linked, allowed):
    service, only_ids = site.service, {"datasets": ["contracts"], "columns": ["id"]}
    caller, probe = linked(**only_ids), {"datasets": ["contracts"], "params": {"least": "9000"}}
    for path in (export.submit, export.estimate, make_preview, first_rows):
        assert code_of(path, service, caller, ExportRequest(**probe)) == "outside_scope"
    filtered, whole = ada.run(probe | only_ids), ada.run(only_ids)
    assert [job.id for job in jobs.list_jobs(service, caller)[0]] == [whole["id"]]
    again = ExportRequest(datasets=["contracts"], snapshot=filtered["snapshot"])
    assert code_of(export.submit, service, caller, again) == "outside_scope"
    for same in ({}, {"params": {"least": 0}}, {"snapshot": whole["snapshot"]}):
        asked = ExportRequest(datasets=["contracts"], **same)
        assert len(csv_rows(export.submit(service, caller, asked).data)) == 31
    assert datasets.list_datasets(service, caller)[0].params["least"].locked

    for free in (linked(**only_ids, open_params=["least"]), linked(datasets=["contracts"])):
        assert export.estimate(service, free, ExportRequest(**probe)).rows == len(allowed)
    assert code_of(linked, datasets=["series"], columns=["n"]) == "missing_parameter"
    assert code_of(linked, **only_ids, open_params=["most"]) == "unknown_parameter"
