from tests.support.service import refusal


def test_setting_a_tenant_up_honours_an_idempotency_key(shared, app_source):
    operator = shared.api(shared.server, key=shared.key("operator"))
    name, once = app_source.add_tenant(), {"Idempotency-Key": "set-up"}

    first, again = (operator.post("/v1/tenants", json={"name": name}, headers=once) for _ in "12")
    assert first.json() == again.json()
    assert first.json()["name"] == name
    for path, body in [
        ("/v1/tenants", {"name": f"{name}-2"}),
        (f"/v1/tenants/{name}/policy", {"fallback_regions": []}),
        (f"/v1/tenants/{name}/failover", {"region": "default"}),
    ]:
        answer = operator.post(path, json=body, headers=once)
        assert refusal(answer) == (422, "idempotency_key_reused")
