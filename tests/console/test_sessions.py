"""Signing in, staying signed in, and what keeps other sites out."""

import os
import pty
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from outlade.service import sessions
from outlade.service.api_keys import revoke_key
from outlade.service.callers import COMMAND_LINE, authenticate
from outlade.service.erasure import erase_tenant
from outlade.service.refusals import UnauthenticatedError
from outlade.web.console.pages import ROUTERS
from tests.support.service import SETUPS, installed, refusal
from tests.support.tools import OUTLADE

OPEN = {"/", "/console", "/console/", "/console/sign-in", "/console/enter"}
ROUTES = [
    (method, re.sub(r"\{[^}]+\}", "x", route.path))
    for router in ROUTERS
    for route in router.routes
    for method in route.methods
    if route.path not in OPEN and "/static/" not in route.path
]


def link_for(api, actor="ada", **body):
    asked = {"datasets": ["contracts"], **body}
    answer = api.post("/v1/console-links", json=asked, headers={"Outlade-Actor": actor})
    assert answer.status_code == 201, answer.text
    return answer.json()["url"]


def test_every_route_needs_a_session_and_every_post_its_token(site, api, visitor):
    assert len(ROUTES) > 30
    key = site.key("tenant", api.tenant)
    stranger, member, other = visitor(), visitor().sign_in(key), visitor().sign_in(key)
    own, others = member.csrf, other.csrf
    for method, path in ROUTES:
        answer = stranger.request(method, path, headers={"Authorization": f"Bearer {key}"})
        assert answer.status_code == 401, path
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
        assert answer.headers["Cache-Control"] == "private, no-store"
        if method == "POST":
            for fields, headers in (
                ({}, {}),
                ({"csrf": others}, {}),
                ({"csrf": own}, {"Sec-Fetch-Site": "same-site"}),
                ({"csrf": own}, {"Origin": "https://elsewhere.example"}),
            ):
                answer = member.post(path, data=fields, headers=headers)
                assert (answer.status_code, "forged_request" in answer.text) == (403, True), path
    assert member.get("/v1/jobs").status_code == 401


def test_no_form_or_query_makes_a_page_fail(site, api, visitor):
    job = api.run({"datasets": ["contracts"], "formats": ["csv", "pdf"]})
    person = visitor().sign_in(site.key("tenant", api.tenant))
    headers = {"Outlade-Csrf": person.csrf}
    names = [
        "dataset",
        "format",
        "param.least",
        "columns.contracts",
        "timezone",
        "delimiter",
        "template",
        "id",
        "title",
        "date",
        "section",
        "start",
        "bates",
        "prefix",
        "rule",
        "pages",
        "manifest",
        "file",
        "person",
        "reason",
        "name",
        "size",
        "job",
        "document",
        "page",
        "first",
        "find",
        "files",
        "state",
        "cursor",
        "amend",
        "fingerprint",
        "deep",
        "header_row",
    ]
    sound = {"dataset": "contracts", "format": "csv", "job": job["id"], "file": "contracts.pdf"}
    for odd in ("", "-1", "9" * 300, "\0", "²", "../..", "{{7*7}}"):
        for method, path in ROUTES:
            if path.endswith(("/sign-out", "/switch")):
                continue
            path = path.replace("/jobs/x", f"/jobs/{job['id']}")
            fields = dict.fromkeys(names, odd)
            for given in (fields, fields | sound):
                answer = person.request(method, path, params=given, data=given, headers=headers)
                assert answer.status_code < 500, (path, odd[:9], answer.text[-600:])


def test_the_cookie_is_private_and_no_other_site_can_sign_one_in(site, api, visitor):
    key, guest = site.key("tenant", api.tenant), visitor()
    assert "API key" in guest.get("/").text
    elsewhere = {"Sec-Fetch-Site": "cross-site"}
    assert guest.post("/console/sign-in", data={"key": key}, headers=elsewhere).status_code == 403
    assert guest.post("/console/sign-in", data={"key": key[:-1]}).status_code == 401
    answer = guest.post(
        "/console/sign-in", data={"key": f" {key}\n", "returning": "//evil.example"}
    )
    assert answer.headers["Location"] == "/console"
    assert {"HttpOnly", "SameSite=lax"} <= set(answer.headers["Set-Cookie"].split("; "))
    token = guest.cookies["outlade"]
    assert token not in str(site.sql("select * from sessions"))
    assert guest.submit("/sign-out").status_code == 303
    guest.cookies.set("outlade", token)
    assert not guest.is_signed_in
    events = [event["type"] for event in api.read("/v1/audit")["items"]]
    assert events[-2:] == ["signed_in", "signed_out"]


def test_roles_reach_only_their_own_pages(site, api, app_source, visitor):
    job = api.run({"datasets": ["contracts"]})
    neighbour = visitor().sign_in(site.key("tenant", app_source.add_tenant()))
    assert neighbour.submit("/switch", tenant=api.tenant).status_code == 303
    for path in ("", "/package", "/manifest", "/files/contracts.csv"):
        assert neighbour.get(f"/console/jobs/{job['id']}{path}").status_code == 404
    assert neighbour.submit(f"/jobs/{job['id']}/hold/place").status_code == 404
    for path in ("/operations", "/operations/audit"):
        assert neighbour.get(f"/console{path}").status_code == 403
    assert neighbour.submit("/operations/audit/verify").status_code == 403
    operator = visitor().sign_in(site.key("operator"))
    assert job["manifest_sha256"] not in operator.get(f"/console/jobs/{job['id']}").text
    for path in ("/export", f"/jobs/{job['id']}/package", f"/jobs/{job['id']}/manifest"):
        assert operator.get(f"/console{path}").status_code == 403
    assert operator.submit("/switch", tenant=api.tenant).status_code == 403


def test_a_page_from_before_a_switch_cannot_act_for_the_new_tenant(api, app_source, visitor):
    person = visitor().sign_in(api.key)
    assert person.get("/console/export").headers["Location"].startswith("/console/switch?")
    person.submit("/switch", tenant=api.tenant)
    form = {"csrf": person.csrf, "dataset": "contracts", "format": "csv"}
    assert person.post("/console/export", data=form).status_code == 200
    person.submit("/switch", tenant=app_source.add_tenant())
    assert person.post("/console/export", data=form).status_code == 403


def test_a_link_works_once_even_when_sent_at_once(api, visitor):
    link, guests = link_for(api), [visitor() for _ in range(6)]
    assert guests[0].get(link).status_code == 200  # As a mail scanner would.
    with ThreadPoolExecutor(6) as pool:
        statuses = sorted(pool.map(lambda guest: guest.follow(link).status_code, guests))
    assert statuses == [303, *[401] * 5]
    assert sum(guest.is_signed_in for guest in guests) == 1
    unused = visitor()
    unused.cookies.set("outlade", link_for(api).partition("#")[2])
    assert not unused.is_signed_in


def test_the_command_prints_a_link_that_opens_a_tenant_and_operations(
    site, api, app_source, visitor
):
    own, other = (site.api(site.server, name) for name in (api.tenant, app_source.add_tenant()))
    jobs = [each.run({"datasets": ["contracts"]})["id"] for each in (own, other)]
    link = site.run("console", "--tenant", api.tenant, "--url", site.server.url).stdout.strip()
    assert link.startswith(f"{site.server.url}/console/enter#")
    owner = visitor()
    owner.follow(link)
    assert owner.get("/console/operations").status_code == 200
    assert [owner.get(f"/console/jobs/{job}").status_code for job in jobs] == [200, 200]
    assert [owner.get(f"/console/jobs/{job}/package").status_code for job in jobs] == [200, 404]


def test_a_link_that_would_limit_less_than_it_says_is_refused(site, api):
    ada = site.api(site.server, api.tenant, actor="ada")
    for body, code in (
        ({"datasets": ["contract"]}, "unknown_dataset"),
        ({"params": {"lest": 1}}, "unknown_parameter"),
        ({"params": {"least": "a lot"}}, "bad_parameter"),
        ({"columns": ["id", "singer"]}, "unknown_column"),
        ({"columns": {"series": ["n"]}}, "bad_columns"),
        ({"link_seconds": 3601}, "bad_request"),
    ):
        answer = ada.post("/v1/console-links", json={"datasets": ["contracts"], **body})
        assert refusal(answer) == (422, code)
    assert refusal(api.post("/v1/console-links", json={"datasets": []})) == (400, "actor_required")


@pytest.mark.parametrize("setup", SETUPS)
def test_sessions_end_with_their_time_their_key_and_their_tenant(request, setup, tmp_path):
    with installed(request, setup, tmp_path) as made:
        service, key = made.service, made.key()

        def link(tenant):
            caller = authenticate(service, key, tenant, "ada", create=True)
            asked = sessions.LinkRequest(datasets=["contracts"], session_seconds=600)
            return sessions.scoped_link(service, caller, asked, "").url.partition("#")[2]

        def alive():
            return {name for name, token in tokens.items() if sessions.find_session(service, token)}

        tokens = {name: sessions.redeem(service, link(name))[0] for name in ("north", "south")}
        tokens["key"] = sessions.sign_in(service, key)
        tokens["tenant key"] = sessions.sign_in(service, made.key("tenant", "north"))
        unused = [link("south"), link("north"), link("south")]
        made.offset = 301
        assert alive() == set(tokens)
        with pytest.raises(UnauthenticatedError):
            sessions.redeem(service, unused[0])
        made.offset = 650
        assert alive() == {"key", "tenant key"}
        made.offset = 8 * 3600 + 1
        assert alive() == set()
        made.offset = 0
        erase_tenant(service, COMMAND_LINE, "north")
        link("north")
        assert alive() == {"south", "key"}
        with pytest.raises(UnauthenticatedError):
            sessions.redeem(service, unused[1])
        revoke_key(service, COMMAND_LINE, key)
        assert alive() == set()
        with pytest.raises(UnauthenticatedError):
            sessions.redeem(service, unused[2])


def test_a_second_server_prints_a_link_to_a_terminal_and_shares_sessions(site, visitor, tmp_path):
    assert "/console/enter" not in site.server.log
    config = tmp_path / "outlade.toml"
    public = 'service = { public_url = "https://example.com/files", '
    config.write_text(site.config.read_text().replace("service = { ", public))
    reader, terminal = pty.openpty()
    command = [OUTLADE, "serve", "--port", "0", "--workers", "0", "--config", config]
    with (
        subprocess.Popen(command, env=site.env, stderr=terminal) as second,
        os.fdopen(reader) as tty,
    ):
        os.close(terminal)
        try:
            url = next(line for line in tty if line.startswith("Outlade is at")).split()[-1]
            link = next(tty).split()[-1]
            assert link.startswith("https://example.com/files/console/enter#")
            answer = visitor(url).follow(link)
        finally:
            second.kill()
    assert answer.headers["Location"] == "/files/console"
    cookie, *flags = answer.headers["Set-Cookie"].split("; ")
    assert "Secure" in flags
    owner = visitor()
    owner.cookies.set("outlade", cookie.removeprefix("__Host-outlade="))
    assert owner.get("/console/operations/audit").status_code == 200
