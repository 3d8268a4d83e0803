"""The seeded mix of work, sent as a patient application would send it."""

import itertools
import time
import uuid
from dataclasses import dataclass, field

import httpx

from tests.support.service import blank_pdf
from tests.support.waiting import PATIENCE_SECONDS

_KINDS = {"inline": 2, "export": 5, "batch": 1, "merge": 2, "split": 2}
_FORMATS = (["csv"], ["csv", "xlsx"], ["csv", "pdf"], ["csv", "jsonl", "parquet"])
_ROWS = (40, 150, 600, 1500)
_BATCH_ROWS = 24
_CANCELLED = 0.04


@dataclass
class Tenant:
    name: str
    rows: list
    """Its (id, signer, amount), as the source holds them."""
    erased_id: str | None = None


@dataclass
class Order:
    tenant: Tenant
    kind: str
    body: dict
    expected: list
    """Rows, or for each PDF the widths of its pages."""
    documents: list = field(default_factory=list)
    cancel: bool = False
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    job_id: str | None = None
    answer: bytes | None = None


def add_tenant(source, random):
    """Its name is in each of its rows, so that a search for the name finds any of its bytes."""
    name = source.add_tenant(random.choice(_ROWS))
    source.execute("update contracts set signer = tenant where tenant = %s", name)
    sql = "select id, signer, amount from contracts where tenant = %s order by id"
    return Tenant(name, source.execute(sql, name))


def make_order(tenant, random):
    (kind,) = random.choices(list(_KINDS), list(_KINDS.values()))
    order = (_case_file if kind in ("merge", "split") else _from_rows)(tenant, kind, random)
    order.cancel = kind != "inline" and random.random() < _CANCELLED
    return order


def _from_rows(tenant, kind, random):
    amounts = sorted((amount for _, _, amount in tenant.rows), reverse=True)
    least = random.choice(amounts[:_BATCH_ROWS] if kind == "batch" else amounts)
    body = {"params": {"least": str(least)}}
    if kind == "batch":
        body["template"] = "contract"
    else:
        formats = random.choice(_FORMATS) if kind == "export" else ["csv"]
        body |= {"datasets": ["contracts"], "formats": formats}
    return Order(tenant, kind, body, [row for row in tenant.rows if row[2] >= least])


def _case_file(tenant, kind, random):
    count = random.randint(2, 3) if kind == "merge" else 1
    documents = [random.sample(range(200, 900), random.randint(2, 30)) for _ in range(count)]
    widths = list(itertools.chain(*documents))
    if kind == "merge":
        return Order(tenant, kind, {"bates": "CH", "index": False}, [widths], documents)
    cut = random.randrange(1, len(widths))
    body = {"pages": [f"1-{cut}", f"{cut + 1}-{len(widths)}"]}
    return Order(tenant, kind, body, [widths[:cut], widths[cut:]], documents)


class Application:
    """Repeats each call, on the next server and under the same key, until one answers it."""

    def __init__(self, cluster):
        self._cluster = cluster
        self._urls = itertools.cycle([machine.url for machine in cluster.machines])
        self._client = httpx.Client(timeout=20, verify=False, trust_env=False)
        self.faulty_answers = []

    def close(self):
        self._client.close()

    def call(self, method, path, tenant, *, key=None, headers=None, **content):
        headers = {"Authorization": f"Bearer {key or self._cluster.key}", **(headers or {})}
        headers |= {"Outlade-Tenant": tenant.name} if tenant else {}
        deadline = time.monotonic() + 2 * PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                answer = self._client.request(
                    method, next(self._urls) + path, headers=headers, **content
                )
            except httpx.TransportError:
                time.sleep(0.1)
                continue
            if answer.status_code < 500 and answer.status_code != 429:
                return answer
            if answer.status_code not in (429, 503):
                self.faulty_answers.append(f"{method} {path}: {answer.text}")
            time.sleep(0.3)
        raise AssertionError(f"{method} {path} was never answered")

    def send(self, order):
        try:
            self._send(order)
        except httpx.HTTPStatusError as error:
            self.faulty_answers.append(f"{order.kind}: {error.response.text}")

    def erase(self, tenant):
        sql = "select id from tenants where name = :name"
        ((tenant.erased_id,),) = self._cluster.site.sql(sql, name=tenant.name)
        path, key = f"/v1/tenants/{tenant.name}", self._cluster.operator_key
        answer = self.call("DELETE", path, None, key=key)
        # 404 is for a repeat of a call that was carried out, but whose answer was lost.
        assert answer.status_code in (200, 404), answer.text

    def _send(self, order):
        ids = [
            self._post(
                order,
                f"/v1/documents?name={order.tenant.name}-{number}.pdf",
                content=blank_pdf(own),
            ).json()["id"]
            for number, own in enumerate(order.documents)
        ]
        body = dict(order.body)
        if order.kind == "merge":
            body["documents"] = [{"id": each} for each in ids]
        if order.kind == "split":
            body["document"] = ids[0]
        path = {"inline": "exports", "batch": "batches"}.get(order.kind, f"{order.kind}s")
        answer = self._post(order, f"/v1/{path}", json=body)
        if answer.status_code == 200:
            order.job_id, order.answer = answer.headers["Outlade-Job"], answer.content
        else:
            order.job_id = answer.json()["id"]
        if order.cancel:
            self.call("POST", f"/v1/jobs/{order.job_id}/cancel", order.tenant)

    def _post(self, order, path, **content):
        headers = {"Idempotency-Key": order.key + path}
        headers |= {} if order.kind == "inline" else {"Prefer": "respond-async"}
        return self.call("POST", path, order.tenant, headers=headers, **content).raise_for_status()
