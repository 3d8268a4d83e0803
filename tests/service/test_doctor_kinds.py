"""`outlade doctor` finds no fault in a sound job, whatever its kind."""

from tests.support.service import blank_pdf

ROWS = b"code,qty\nA,1\nB,2\n"


def test_imports_and_case_files_agree_with_their_records(api, shared):
    at_once = api.post("/v1/imports", content=ROWS)
    queued = api.post("/v1/imports", content=ROWS, headers={"Prefer": "respond-async"})
    assert (at_once.status_code, queued.status_code) == (200, 202)
    document = api.post("/v1/documents?name=a.pdf", content=blank_pdf()).json()["id"]
    jobs = [
        at_once.json(),
        api.finished(queued.json()["id"]),
        api.run({"documents": [{"id": document}]}, "/v1/merges"),
        api.run({"document": document, "pages": ["1"]}, "/v1/splits"),
    ]
    shown = shared.run("doctor", *(f"--job={job['id']}" for job in jobs)).stdout
    assert "agree for 4" in shown
