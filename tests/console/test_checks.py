"""Timestamps, differing pages and remembered pictures."""

import pytest
from playwright.sync_api import expect

import outlade
from outlade.casefile import flatten
from outlade.errors import InputError
from outlade.evidence.keys import Keyring
from outlade.progress import no_progress
from outlade.service import thumbnails
from outlade.service.attempt import Attempt
from outlade.service.callers import authenticate
from outlade.service.sweep import sweep
from tests.console.support import zipped
from tests.support import casefiles as make
from tests.support.authority import CertificateAuthority, timestamp_server, write_signing_config
from tests.support.service import Desk, blank_pdf, installed


def test_a_timestamp_is_checked_against_the_roots_given(tab, tmp_path):
    def with_roots(data):
        given = {"name": "root.pem", "mimeType": "x/y", "buffer": data}
        tab.field("A timestamp authority").set_input_files(given)
        tab.press("Verify again")

    for name in ("own", "other"):
        (tmp_path / name).mkdir()
    own, other = (CertificateAuthority(tmp_path / name) for name in ("own", "other"))
    (tmp_path / "in.pdf").write_bytes(blank_pdf())
    with timestamp_server(own) as server:
        config = write_signing_config(tmp_path / "outlade.toml", timestamp_url=server.url)
        package = outlade.merge([tmp_path / "in.pdf"], tmp_path / "out", config=config).path
    tab.open("/verify")
    tab.field("Or another sender").fill(Keyring.default().public_keys()[0].fingerprint)
    tab.choose({"a.zip": zipped({path.name: path.read_bytes() for path in package.iterdir()})})
    tab.sees("To check that authority")
    with_roots(own.root.read_bytes())
    tab.sees("A root that you gave vouches")
    tab.review("verify-timestamp")
    with_roots(other.root.read_bytes())
    tab.sees("None of the roots given vouches")
    expect(tab.page.locator(".verdict h2")).to_have_text("Not verified")
    with_roots(b"no certificate")
    tab.is_refused(422, "root.pem holds no certificate.")


def test_a_page_that_differs_is_shown_and_can_be_accepted(request, stranger, tmp_path, monkeypatch):
    def in_this_process(attempt, function, *arguments):
        return function(*arguments, progress=no_progress)

    monkeypatch.setattr(Attempt, "in_child", in_this_process)
    monkeypatch.setattr(flatten, "spell_matrix", lambda matrix: b"1 0 0 1 300 100")
    make.signature(pdf := make.new_pdf("one", "two"), 1)
    deed = make.save(pdf, tmp_path / "deed.pdf").read_bytes()
    with installed(request, "embedded", tmp_path) as site:
        tab, server, desk = stranger, site.serve(), Desk(site)
        tab.url, api = server.url, site.api(server, desk.tenant)
        document = api.post("/v1/documents?name=deed.pdf", content=deed).json()["id"]
        failed = desk.attempt(api.submit({"documents": [{"id": document}]}, "/v1/merges"))
        assert failed.error.message == "Page 2 would not look as it does in deed.pdf."
        assert "[2] among `accept_differences`" in failed.error.remedy

        tab.sign_in(site.key("tenant", desk.tenant))
        tab.open(f"/jobs/{failed.id}")
        for side in ("in its source", "as it would be"):
            expect(tab.page.get_by_role("img", name=f"Page 2 {side}")).to_be_visible()
        tab.review("differences")
        tab.field("Why this is harmless").fill("Only moved")
        tab.press("Accept and build again")
        tab.sees("Waiting", "#state")
        desk.attempt(tab.job_id)
        tab.sees("Differences were accepted on 1 page.")
        check = site.verify(tab.download("Download package")[1])["check"]
        assert [(d["page"], d["reason"]) for d in check["accepted_differences"]] == [
            (2, "Only moved")
        ]
        tab.page.goto("about:blank")
        assert "viewed" in api.events(failed.id)
        site.offset = 8 * 86_400
        sweep(site.service)
        assert site.stored() == []


def test_a_picture_is_drawn_once_but_guarded_and_audited_each_time(site, api, monkeypatch):
    def pictures(actor, pages):
        caller = authenticate(site.service, api.key, api.tenant, actor, create=False)
        return thumbnails.document_pictures(site.service, caller, document, pages, 100)

    def noting(service, draw, path, name, pages, width):
        drawn.extend(pages)
        return in_child(service, draw, path, name, pages, width)

    ada = {"Outlade-Actor": "ada"}
    document = api.post("/v1/documents", content=blank_pdf([200, 300]), headers=ada).json()["id"]
    drawn, in_child = [], thumbnails._in_child
    monkeypatch.setattr(thumbnails, "_in_child", noting)
    (second,) = pictures("ada", [2])
    first, again = pictures("ada", [1, 2])
    assert (drawn, again, first != second) == ([2, 1], second, True)
    assert api.events(document) == ["uploaded", "viewed", "viewed"]
    with pytest.raises(InputError, match="no such document"):
        pictures("bob", [1])
    for _ in range(2):
        thumbnails.recent_pictures(site.service).age()
    assert (pictures("ada", [2]), drawn) == ([second], [2, 1, 2])


def test_a_link_to_a_job_outlasts_signing_in_and_choosing_the_tenant(stranger, api):
    job = api.run({"datasets": ["contracts"]})
    stranger.open(f"/jobs/{job['id']}")
    stranger.is_refused(401, "Sign in")
    stranger.field("API key").fill(api.key)
    stranger.press("Sign in")
    stranger.field("Tenant").fill(api.tenant)
    stranger.press("Continue")
    assert stranger.job_id == job["id"]
