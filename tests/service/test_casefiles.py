"""Uploads, merges, splits and their previews."""

import hashlib
import io
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pypdf

from tests.support.disk import files_holding
from tests.support.service import blank_pdf, refusal
from tests.support.waiting import wait_for


def upload(api, widths, name="exhibit.pdf"):
    answer = api.post("/v1/documents", params={"name": name}, content=blank_pdf(widths))
    assert answer.status_code == 201, answer.text
    return answer.json()


def widths_of(data):
    return [int(page.mediabox.width) for page in pypdf.PdfReader(io.BytesIO(data)).pages]


def test_a_split_takes_the_pages_of_the_manifest_named_though_the_bundle_was_amended(api, shared):
    first, second = upload(api, [201, 202]), upload(api, [203, 204, 205])
    assert (first["pages"], first["sha256"]) == (
        2,
        hashlib.sha256(blank_pdf([201, 202])).hexdigest(),
    )
    listed = [{"id": first["id"], "title": "Lease"}, {"id": second["id"]}]
    bundle = api.run({"documents": listed, "bates": "A"}, "/v1/merges")
    assert widths_of(api.download(bundle, "bundle.pdf")) == [201, 202, 203, 204, 205]
    inputs = shared.verify(api.download(bundle))["inputs"]
    assert [each["sha256"] for each in inputs] == [first["sha256"], second["sha256"]]

    manifest = bundle["manifest_sha256"]
    addition = {"documents": [{"id": upload(api, [299])["id"]}], "amends": manifest}
    amended = api.run({**addition, "after": "A000002"}, "/v1/merges")
    assert widths_of(api.download(amended, "bundle.pdf")) == [201, 202, 299, 203, 204, 205]

    cut = {"manifest": manifest, "pages": ["2-4"]}
    past_end = api.post("/v1/splits", json=cut | {"pages": ["2-6"]})
    assert refusal(past_end) == (422, "no_such_page")
    assert refusal(api.post("/v1/splits", json=cut | {"pages": ["3-2"]})) == (422, "bad_range")
    part = api.run(cut, "/v1/splits")
    assert widths_of(api.download(part, "bundle-001.pdf")) == [202, 203, 204]
    assert shared.verify(api.download(part))["parent"] == manifest
    assert widths_of(api.post("/v1/previews", json=cut).content) == [202, 203]
    assert widths_of(api.post("/v1/previews", json={"documents": listed[::-1]}).content) == [
        203,
        204,
    ]


def test_a_locked_upload_needs_its_password_once_and_the_password_is_not_kept(api, shared):
    locked, password = (
        blank_pdf([210, 211], "open-sesame-4"),
        {"Outlade-Pdf-Password": "open-sesame-4"},
    )
    assert api.post("/v1/documents", content=locked).status_code == 422
    document = api.post("/v1/documents", content=locked, headers=password).json()
    assert api.get(f"/v1/documents/{document['id']}/content").content == locked

    part = api.run({"document": document["id"], "pages": ["2"]}, "/v1/splits")
    assert widths_of(api.download(part, "document-001.pdf")) == [211]
    assert files_holding(shared.home, "open-sesame-4") == []


def test_any_title_gives_a_safe_file_name(api):
    title = 'Склад "B" / 📦'
    document = upload(api, [200], f"{title}.pdf")
    job = api.run({"documents": [{"id": document["id"]}], "name": title}, "/v1/merges")
    encoded = quote("Склад _B_ _ 📦.pdf")
    for url in (job["files"][0]["url"], f"/v1/documents/{document['id']}/content"):
        answer = api.get(url)
        assert widths_of(answer.content) == [200]
        assert answer.headers["Content-Disposition"] == (
            f"attachment; filename=\"_ _B_ _ _.pdf\"; filename*=UTF-8''{encoded}"
        )


def test_a_repeated_upload_is_one_document(api):
    def post(widths):
        return api.post(
            "/v1/documents", content=blank_pdf(widths), headers={"Idempotency-Key": "k"}
        )

    assert post([200]).json() == post([200]).json()
    assert refusal(post([201])) == (422, "idempotency_key_reused")


def test_bad_uploads_and_options_are_refused_at_once_and_leave_nothing(api, shared):
    document = upload(api, [200])["id"]
    for body in (b"", b"not a PDF"):
        assert refusal(api.post("/v1/documents", content=body))[0] == 422
    endless = (b"x" * 10**6 for _ in range(11))
    for body in (b"x" * (10**7 + 1), endless):
        assert refusal(api.post("/v1/documents", content=body)) == (413, "body_too_large")
    for path, body in [
        ("/v1/splits", {"document": document}),
        ("/v1/splits", {"pages": ["1"]}),
        ("/v1/splits", {"document": document, "pages": ["1", "1-2"]}),
        ("/v1/merges", {"documents": [{"id": document}], "profile": "../../outlade.toml"}),
    ]:
        assert refusal(api.post(path, json=body))[0] == 422
    assert api.read("/v1/jobs")["items"] == []
    assert not [folder for folder in shared.scratch() if folder.name.startswith("request")]


def test_a_pdf_sent_as_a_form_is_stored_without_the_form_around_it(api):
    writer, saved = pypdf.PdfWriter(io.BytesIO(blank_pdf())), io.BytesIO()
    writer.add_attachment("near-boundaries", b"\r\n--" * 500_000)
    writer.write(saved)
    data = saved.getvalue()
    document = api.post("/v1/documents", files={"file": ("Anlage ä.pdf", data)}).json()
    assert document["sha256"] == hashlib.sha256(data).hexdigest()
    assert document["name"] == "Anlage ä.pdf"
    assert api.get(f"/v1/documents/{document['id']}/content").content == data


def test_only_a_bundle_can_be_amended_and_only_it_or_its_parts_split(api):
    exported = api.run({"datasets": ["contracts"]})["manifest_sha256"]
    document = api.post("/v1/documents", content=blank_pdf()).json()["id"]
    part = api.run({"document": document, "pages": ["1"]}, "/v1/splits")["manifest_sha256"]
    for path, body in (
        ("/v1/splits", {"manifest": exported, "pages": ["1"]}),
        ("/v1/previews", {"manifest": exported, "pages": ["1"]}),
        ("/v1/merges", {"documents": [{"id": document}], "amends": part}),
    ):
        answer = api.post(path, json=body)
        assert refusal(answer) == (422, "not_a_bundle")
        assert "/" not in answer.json()["detail"]
    api.run({"manifest": part, "pages": ["1"]}, "/v1/splits")


def test_a_burst_of_uploads_does_not_hold_up_an_export(embedded, app_source):
    embedded.configure(worker_slots=1)
    server = embedded.serve()
    uploader, other = (embedded.api(server, app_source.add_tenant()) for _ in range(2))
    upload(uploader, [200])
    (child,) = server.children()
    child.suspend()
    with ThreadPoolExecutor(40) as pool:
        try:
            uploads = [pool.submit(upload, uploader, [200]) for _ in range(40)]
            wait_for(lambda: len(embedded.scratch()) == 40)
            exported = other.post("/v1/exports", json={"datasets": ["contracts"]}, timeout=60)
            assert (exported.status_code, any(each.done() for each in uploads)) == (200, False)
        finally:
            child.resume()
    assert all(each.result() for each in uploads)
