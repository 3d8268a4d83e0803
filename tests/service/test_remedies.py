"""Errors and notices name what the caller has: a field or a header, never an option."""

import json

from outlade.service.remedies import with_fields
from tests.support.service import blank_pdf

DATED = json.dumps({"fields": [{"name": "day", "type": "date"}]})


def test_refusals_failed_jobs_and_reports_name_fields(api):
    def imported(text, **options):
        return api.post("/v1/imports", content=text, params={"schema": DATED}, **options).json()

    document = api.post("/v1/documents", content=blank_pdf()).json()["id"]
    in_job = imported("day\n08/02/2025\n", headers={"Prefer": "respond-async"})
    misplaced = {"documents": [{"id": document}], "after": "3"}
    as_tenant = {"datasets": ["contracts"], "params": {"tenant": "other"}}
    for found, named in (
        (api.post("/v1/documents", content=blank_pdf(password="x")).json(), "Outlade-Pdf-Password"),
        (api.post("/v1/exports", json={"datasets": ["series"]}).json(), "`params`"),
        (api.post("/v1/exports", json=as_tenant).json(), "Outlade-Tenant"),
        (api.post("/v1/splits", json={"document": document}).json(), "`by_document`"),
        (api.post("/v1/previews", json=misplaced).json(), "`amends`"),
        (imported("day\n08/02/2025\n"), "`date_order`"),
        (api.finished(in_job["id"], "failed")["error"], "`date_order`"),
    ):
        assert named in found["remedy"]
        assert " --" not in f" {found.get('detail')} {found['remedy']}"
    unknown = api.post("/v1/merges", json={"documents": [{"id": document}], "profile": "x"})
    assert unknown.json()["remedy"].endswith("us-efiling.")
    legacy = api.post("/v1/imports", content="name\nRenée Müller\nFrançois\n".encode("cp1252"))
    for notices in (legacy.json()["report"]["notices"], api.job(legacy.json()["id"])["notices"]):
        assert "`encoding`" in str(notices)


def test_a_command_or_a_quoted_value_stays_as_it_is():
    text = "The field's value 'see --sheet 2' is wrong. Run `outlade import --sheet 2`, or give"
    assert with_fields(f"{text} --sheet.") == f"{text} `sheet`."
