"""Imports through the API: at once, as jobs, and the same as the command gives."""

import json
from datetime import date
from hashlib import sha256

import openpyxl
import pytest

from outlade.client import Client, Job
from outlade.service.kinds import imports
from outlade.service.scratch import scratch_folder
from outlade.service.sweep import sweep
from tests.support.service import Desk, blank_pdf, csv_rows, refusal
from tests.support.tools import run_outlade, run_tool

SCHEMA = {
    "fields": [
        {"name": "code", "constraints": {"required": True, "unique": True}},
        {"name": "qty", "type": "integer", "constraints": {"maximum": 2**63 - 1}},
        {"name": "price", "type": "number", "constraints": {"minimum": 0.1}},
        {"name": "due", "type": "date"},
    ]
}
ORDERS = (
    "Orders, week 32\r\n\r\nCode;QTY;Price;Due\r\n"
    "0042;7000000000000000013;1.234,50;23.08.2025\r\n"
    "Größe;x;2,00;02.08.2025\r\n"
    "Maß;3;0,10;02.08.2025\r\n"
).encode("cp1252")
ACCEPTED = [
    {"code": "0042", "qty": 7000000000000000013, "price": "1234.50", "due": "2025-08-23"},
    {"code": "Maß", "qty": 3, "price": "0.10", "due": "2025-08-02"},
]


def send(api, data, headers=None, **query):
    if isinstance(query.get("schema"), dict):
        query["schema"] = json.dumps(query["schema"])
    return api.post("/v1/imports", content=data, params=query, headers=headers)


def imported(api, data, headers=None, **query):
    answer = send(api, data, headers, **query)
    assert answer.status_code == 200, answer.text
    return answer.json()


def numbered(rows):
    return b"n,text\n" + b"".join(b"%d,row %d\n" % (n, n) for n in range(rows))


def test_a_small_file_is_answered_with_rows_and_its_rejects_can_be_sent_again(api, shared):
    found = imported(api, ORDERS, name="orders.csv", schema=SCHEMA, encoding="cp1252")
    assert found["rows"] == ACCEPTED
    assert [column["name"] for column in found["columns"]] == ["code", "qty", "price", "due"]
    report = found["report"]
    assert (report["read"], report["accepted"], report["rejected"]) == (3, 2, 1)
    assert [(p["row"], p["column"], p["value"]) for p in report["problems"]] == [(5, "qty", "x")]

    rejected = shared.api(shared.server, key="").get(found["rejected_url"]).content
    assert csv_rows(rejected)[1][2:] == ["Größe", "x", "2,00", "02.08.2025"]
    mended = rejected.replace(b",x,", b",9,")
    again = imported(api, mended, schema=SCHEMA, date_order="dmy", decimal="comma")
    assert again["rows"] == [{"code": "Größe", "qty": 9, "price": "2.00", "due": "2025-08-02"}]
    assert again["rejected_url"] is None

    job = api.job(found["id"])
    assert (job["state"], job["workload"]) == ("succeeded", "inline")
    assert job["counts"] == {"read": 3, "accepted": 2, "rejected": 1}
    assert job["notices"][0]["code"] == "rows_rejected"
    manifest = shared.verify(api.download(job))
    assert (manifest["kind"], manifest["inputs"][0]["name"]) == ("import", "orders.csv")
    assert api.events(job["id"])[0] == "imported"


def test_the_request_the_job_and_the_command_give_the_same_bytes(api, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["note", "draft"])
    sheet = book.create_sheet("Orders")
    for row in (["code", "qty", "price", "due"], ["=1", 2, 3.5, date(2025, 8, 2)], ["b", "x"]):
        sheet.append(row)
    sheet["A2"].data_type = "s"
    book.save(tmp_path / "o.xlsx")
    (tmp_path / "schema.json").write_text(json.dumps(SCHEMA))
    names = ("rows.csv", "rejected.csv", "report.json")
    run_outlade(
        *("import", tmp_path / "o.xlsx", "--schema", tmp_path / "schema.json", "--sheet", "Orders"),
        *("--out", tmp_path / names[0], "--rejected", tmp_path / names[1]),
        *("--report", tmp_path / names[2]),
        expect=1,
    )
    data = (tmp_path / "o.xlsx").read_bytes()
    query = {"name": "o.xlsx", "schema": SCHEMA, "sheet": "Orders", "format": "csv"}
    at_once = imported(api, data, **query)
    assert csv_rows(at_once["text"].encode())[1] == ["'=1", "2", "3.5", "2025-08-02"]
    queued = send(api, data, {"Prefer": "respond-async"}, **query)
    assert queued.status_code == 202
    for job in (at_once, api.finished(queued.json()["id"])):
        assert [api.download(job, n) for n in names] == [(tmp_path / n).read_bytes() for n in names]


def test_a_file_past_the_ceiling_goes_on_as_a_job(api, shared):
    assert len(imported(api, numbered(4999))["rows"]) == 4999
    answer = send(api, numbered(5000), name="many.csv")
    assert answer.status_code == 202, answer.text
    job = api.finished(answer.json()["id"])
    assert (job["kind"], job["rows"], job["counts"]["accepted"]) == ("import", 5000, 5000)
    lines = api.download(job, "rows.jsonl").splitlines()
    assert [*map(json.loads, lines)] == [{"n": str(n), "text": f"row {n}"} for n in range(5000)]
    assert shared.verify(api.download(job))["rows"]["read"] == 5000
    assert api.get(f"/v1/documents/{job['id']}-upload").status_code == 404


def test_an_export_comes_back_through_its_datasets_name(api):
    def exported(format_name):
        body = {"datasets": ["contracts"], "formats": [format_name]}
        return api.post("/v1/exports", json=body).content

    expected = [json.loads(line) for line in exported("jsonl").splitlines()]
    assert imported(api, exported("csv"), dataset="contracts")["rows"] == expected


def test_what_is_wrong_or_unclear_is_refused_by_name_and_leaves_nothing(api, shared):
    dated = {"fields": [{"name": "due", "type": "date"}]}
    for data, query, status, code in (
        (b"due\n08/02/2025\n", {"schema": dated}, 422, "ambiguous_date"),
        (b"", {}, 422, "no_table"),
        (blank_pdf(), {}, 422, "not_a_spreadsheet"),
        (ORDERS, {"schema": json.dumps(str(shared.config))}, 422, "bad_schema"),
        (ORDERS, {"schema": SCHEMA, "dataset": "contracts"}, 422, "bad_option"),
        (ORDERS, {"dataset": "nothing"}, 422, "unknown_dataset"),
        (ORDERS, {"encoding": "rot13"}, 422, "bad_option"),
        (ORDERS, {"date_oder": "dmy"}, 422, "bad_request"),
        (ORDERS, {"deadline": "1990-01-01T00:00:00Z"}, 422, "bad_request"),
        (bytes(10**7 + 1), {}, 413, "body_too_large"),
    ):
        assert refusal(send(api, data, **query)) == (status, code), query
    for parts in ({"schema": "{}"}, {"file": ORDERS, "sheet": "2"}, [("file", ORDERS)] * 2):
        assert refusal(api.post("/v1/imports", files=parts)) == (400, "malformed_request")
    long_schema = {"file": ORDERS, "schema": " " * (3 << 20)}
    assert refusal(api.post("/v1/imports", files=long_schema)) == (413, "body_too_large")
    whole = api.build_request("POST", "/v1/imports", files={"file": numbered(50)})
    form = {"Content-Type": whole.headers["Content-Type"]}
    for body in (whole.read()[:-100], ORDERS):
        assert refusal(send(api, body, form)) == (400, "malformed_request")
    assert api.read("/v1/jobs")["items"] == []
    (tenant,) = shared.sql("select id from tenants where name = :name", name=api.tenant)
    assert not [path for path in (*shared.stored(), *shared.scratch()) if tenant.id in str(path)]

    queued = send(api, b"due\n08/02/2025\n", {"Prefer": "respond-async"}, schema=dated)
    job = api.finished(queued.json()["id"], "failed")
    assert (job["error"]["code"], len(job["attempts"])) == ("ambiguous_date", 1)


@pytest.mark.parametrize("prefer", ["", "respond-async"])
def test_a_repeat_gets_the_same_import_and_another_file_is_refused(api, prefer):
    headers = {"Idempotency-Key": "once", "Prefer": prefer}
    first, second = (send(api, numbered(3), headers).json() for _ in range(2))
    assert first["id"] == second["id"]
    if not prefer:  # A job may have counted its rows between the two answers.
        assert first["rows"] == second["rows"] != []
    assert refusal(send(api, numbered(4), headers)) == (422, "idempotency_key_reused")
    assert len(api.read("/v1/jobs")["items"]) == 1


def submit(desk, data, **options):
    with scratch_folder(desk.service, desk.caller.tenant.id) as scratch:
        (scratch / "upload").write_bytes(data)
        request = imports.ImportRequest(name="a.csv")
        return imports.submit(desk.service, desk.caller, scratch / "upload", request, **options)


def test_a_waiting_job_keeps_its_upload_and_the_sweep_then_takes_everything(desk, quiet):
    def stored():
        return [key for key in quiet.stored() if key.startswith(desk.caller.tenant.id)]

    job_id = submit(desk, numbered(9), as_job=True)
    quiet.offset = 8 * 86_400
    sweep(desk.service)
    assert desk.attempt(job_id).state == "succeeded"
    result = imports.read_result(desk.service, desk.caller, job_id, first_rows=2)
    assert result.rows() == [{"n": "0", "text": "row 0"}, {"n": "1", "text": "row 1"}]
    assert result.report["accepted"] == 9
    assert stored()
    quiet.offset = 16 * 86_400
    sweep(desk.service)
    assert stored() == []


def test_parsing_is_held_to_the_childs_limits(embedded):
    embedded.configure(inline_seconds=0.001)
    desk = Desk(embedded)
    slow = submit(desk, numbered(3))
    assert desk.job(slow).state == "accepted"

    embedded.configure(render_memory_mb=20)
    desk = Desk(embedded, desk.tenant)
    assert desk.attempt(slow).error.code == "memory_limit"


def test_the_client_imports_and_approves(api, shared, tmp_path):
    (tmp_path / "orders.csv").write_bytes(ORDERS)
    (tmp_path / "many.csv").write_bytes(numbered(5000))
    with Client(shared.server.url, api.key, tenant=api.tenant, patience=100) as client:
        schema = {**SCHEMA, "description": "Too long for a query. " * 5000}
        found = client.import_rows(tmp_path / "orders.csv", schema=schema, encoding="cp1252")
        assert (found.rows, found.report["rejected"]) == (ACCEPTED, 1)
        assert "Größe" in client.fetch(found.job_id, "rejected.csv").data.decode()

        job = client.import_rows(tmp_path / "many.csv", exact=True)
        assert isinstance(job, Job)
        file = client.fetch(client.wait(job), "rows.jsonl")
        assert client.approve(job, file.data, person="Ravi", reason="Checked").person == "Ravi"
        (approval,) = client.download(job, tmp_path / "package.zip").approvals
    assert (approval.file, approval.reason) == ("rows.jsonl", "Checked")


def test_a_form_brings_the_file_with_a_schema_too_long_for_a_query(api, shared, tmp_path):
    schema = {**SCHEMA, "description": "x" * 100_000}
    (tmp_path / "schema.json").write_text(json.dumps(schema), encoding="utf-8-sig")
    (tmp_path / "Größen.csv").write_bytes(ORDERS)
    answer = run_tool(
        *("curl", "--silent", "--noproxy", "*", f"{shared.server.url}/v1/imports?encoding=cp1252"),
        *("-H", f"Authorization: Bearer {api.key}", "-H", f"Outlade-Tenant: {api.tenant}"),
        *("-F", f"file=@{tmp_path}/Größen.csv", "-F", f"schema=@{tmp_path}/schema.json"),
    )
    found = json.loads(answer)
    assert found["rows"] == ACCEPTED
    request = api.job(found["id"])["request"]
    assert (request["name"], request["sha256"]) == ("Größen.csv", sha256(ORDERS).hexdigest())
