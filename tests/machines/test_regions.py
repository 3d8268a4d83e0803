"""Two regions, each with a store and a source of its own, and one server for both."""

import json

import pytest

from outlade.config.file import load_config
from outlade.errors import InputError, PassingError
from outlade.service.callers import COMMAND_LINE, authenticate
from outlade.service.erasure import erase_tenant
from outlade.service.failover import fail_over
from outlade.service.kinds import export
from outlade.service.requests import ExportRequest
from outlade.service.sweep import sweep
from outlade.service.tenants import ensure_tenant
from tests.support.service import Source, blank_pdf, csv_rows, installed, refusal
from tests.support.waiting import wait_for

EXPORT = {"datasets": ["contracts"]}


def configure(site, s3, sources):
    site.stores = {name: s3.settings()["store"] for name in sources}
    regions = {
        name: {"store": site.stores[name], "sources": {"app": {"url": source.url}}}
        for name, source in sources.items()
    }
    tables = {"sources": {}, "regions": regions, "alerts": {"sustain_seconds": 0}}
    site.configure(tables, sweep_seconds=3600)


@pytest.fixture(scope="module")
def site(request, postgres, s3, tmp_path_factory):
    """Only `us` has a worker."""
    with installed(request, "postgres-s3", tmp_path_factory.mktemp("regions")) as made:
        made.sources = {name: Source(postgres.create_database()) for name in ("eu", "us")}
        configure(made, s3, made.sources)
        made.server = made.serve()
        made.worker("--region", "us")
        made.operator = made.api(made.server, key=made.key("operator"))
        yield made


def new_tenant(site, home, fallbacks=()):
    """It has 3 rows in eu's source and 5 in us's."""
    name = site.sources["eu"].add_tenant(3)
    site.sources["us"].add_tenant(5, name)
    body = {"name": name, "region": home, "fallback_regions": fallbacks}
    assert site.operator.post("/v1/tenants", json=body).json()["home_region"] == home
    return site.api(site.server, name)


def regions_holding(site, s3, name):
    return {region for region, store in site.stores.items() if name in str(s3.keys(store))}


def test_a_tenant_needs_a_known_home_before_its_first_use(site):
    stranger, anyone = site.api(site.server, "stranger"), site.api(site.server)
    assert refusal(stranger.post("/v1/exports", json=EXPORT)) == (422, "region_required")
    for caller, body, expected in (
        (anyone, {}, (422, "region_required")),
        (anyone, {"region": "mars"}, (422, "unknown_region")),
        (anyone, {"region": "eu", "fallback_regions": ["us"]}, (403, "wrong_key_role")),
        (site.operator, {"region": "eu", "fallback_regions": ["mars"]}, (422, "unknown_region")),
    ):
        assert refusal(caller.post("/v1/tenants", json={"name": "stranger", **body})) == expected
    for _ in range(2):
        assert anyone.post("/v1/tenants", json={"name": "stranger", "region": "eu"}).is_success
    moved = anyone.post("/v1/tenants", json={"name": "stranger", "region": "us"})
    assert refusal(moved) == (409, "tenant_exists")


def test_work_stays_in_its_region_and_waits_for_it(site, s3):
    european, american = new_tenant(site, "eu"), new_tenant(site, "us")
    waiting = european.submit(EXPORT)
    job = american.run(EXPORT)
    assert site.verify(american.download(job))["region"] == job["region"] == "us"
    assert len(csv_rows(american.download(job, "contracts.csv"))) == 1 + 5
    assert regions_holding(site, s3, job["id"]) == {"us"}
    assert len(csv_rows(european.post("/v1/exports", json=EXPORT).content)) == 1 + 3

    for path in ("/v1/exports", "/v1/documents"):
        elsewhere = european.post(path, json=EXPORT, headers={"Outlade-Region": "us"})
        assert refusal(elsewhere) == (403, "region_forbidden")
    failover = f"/v1/tenants/{european.tenant}/failover"
    assert refusal(site.operator.post(failover, json={"region": "us"})) == (403, "region_forbidden")
    assert refusal(european.post(failover, json={"region": "eu"})) == (403, "wrong_key_role")
    job = european.job(waiting)
    assert (job["state"], job["region"], job["attempts"]) == ("accepted", "eu", [])

    def alerts():
        return [a for a in site.operator.read("/v1/alerts")["items"] if a["region"] == "eu"]

    alert = wait_for(alerts, "an alert")[0]
    assert alert["reason"] == "no_capacity"
    assert "--region eu" in alert["action"]


def test_failover_moves_what_has_no_bytes_in_the_lost_region(site, s3):
    api, stays = new_tenant(site, "eu"), new_tenant(site, "eu")
    site.run("tenants", "policy", api.tenant, "--fallback", "us")
    merge = {"documents": [{"id": api.post("/v1/documents", content=blank_pdf()).json()["id"]}]}
    moves, waits = api.submit(EXPORT), api.submit(merge, "/v1/merges")
    assert api.finished(api.submit(EXPORT, **{"Outlade-Region": "us"}))["region"] == "us"

    asked = ("regions", "failover", "eu", "--to", "us", "--reason", "a flood", "--json")
    done = {record["tenant"]: record for record in json.loads(site.run(*asked, expect=1).stdout)}
    assert (done[api.tenant]["moved_jobs"], done[api.tenant]["waiting_jobs"]) == (1, 1)
    assert done[stays.tenant]["region"] == "eu"
    assert api.finished(moves)["region"] == api.run(EXPORT)["region"] == "us"
    assert regions_holding(site, s3, moves) == {"us"}
    assert (api.job(waits)["state"], api.job(waits)["region"]) == ("accepted", "eu")
    assert refusal(api.post("/v1/merges", json=merge)) == (409, "input_in_other_region")
    (event,) = (e for e in api.read("/v1/audit")["items"] if e["type"] == "failed_over")
    assert (event["key_id"], event["details"]["reason"]) == ("command-line", "a flood")
    assert "moved" in api.events(moves)

    tenant, home_only = f"/v1/tenants/{api.tenant}", {"fallback_regions": []}
    assert refusal(site.operator.post(f"{tenant}/policy", json=home_only)) == (409, "region_in_use")
    assert site.operator.post(f"{tenant}/failover", json={"region": "eu"}).is_success
    assert site.operator.post(f"{tenant}/policy", json=home_only).is_success
    ((tenant_id,),) = site.sql("select id from tenants where name = :name", name=api.tenant)
    assert regions_holding(site, s3, tenant_id) == {"eu", "us"}
    assert site.operator.delete(tenant).is_success
    assert regions_holding(site, s3, tenant_id) == set()


def test_a_job_admitted_during_a_failover_follows_it(site):
    api, service = new_tenant(site, "eu", ["us"]), site.service
    caller = authenticate(service, api.key, api.tenant, None, create=False)
    fail_over(service, COMMAND_LINE, api.tenant, "us")
    job_id = export.submit(service, caller, ExportRequest(**EXPORT), as_job=True)
    assert api.finished(job_id)["region"] == "us"


def test_a_worker_must_name_its_region(site):
    assert "region_required" in site.run("worker", expect=2).stderr


def test_a_lost_region_holds_up_no_other(embedded):
    embedded.configure({"regions": {name: {"store": name} for name in ("eu", "us")}})
    service, orphans = embedded.service, {}
    for name in ("eu", "us"):
        orphans[name] = embedded.folder / name / ensure_tenant(service, name, "test", name).id / "x"
        orphans[name].mkdir(parents=True)
        service.region(name).store.check()
    (embedded.folder / "eu").rename(embedded.folder / "lost")
    (embedded.folder / "eu").touch()
    with pytest.raises(PassingError):
        sweep(service)
    assert not orphans["us"].exists()
    assert erase_tenant(service, COMMAND_LINE, "us")
    with pytest.raises(PassingError):
        erase_tenant(service, COMMAND_LINE, "eu")


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ("regions.eu = {}", "a store of its own"),
        ('regions = {eu.store = "s3://b/x", us.store = "s3://b/x/us"}', "overlap"),
        ('regions.eu = {store = "folder", kms_key_id = "alias/eu"}', "not on S3"),
        ('regions."e u".store = "s3://b/x"', "pattern"),
        (
            'regions = {eu = {store = "a", sources.app.url = "app.db"}, us.store = "b"}\n'
            'datasets.d = {source = "app", query = "select :tenant"}',
            "no source named",
        ),
    ],
)
def test_regions_that_could_not_keep_their_promise_are_refused(tmp_path, settings, problem):
    (tmp_path / "outlade.toml").write_text(settings)
    with pytest.raises(InputError, match=problem):
        load_config(tmp_path / "outlade.toml")


def test_a_regions_kms_key_is_its_own(tmp_path):
    settings = 'regions = {eu = {store = "s3://eu", kms_key_id = "alias/eu"}, us.store = "s3://us"}'
    (tmp_path / "outlade.toml").write_text(settings)
    regions = load_config(tmp_path / "outlade.toml").by_region()
    assert [own.service.s3.kms_key_id for own in regions.values()] == ["alias/eu", None]
