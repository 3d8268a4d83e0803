import threading
import time
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pypdf
import pytest

import outlade
from outlade.client import Client, JobFailedError, ServiceError, VerifiedFile, read_event
from outlade.errors import CheckError, PassingError
from tests.support.service import WEBHOOK_SECRET, blank_pdf, csv_rows, installed
from tests.support.tools import free_port


@pytest.fixture(scope="module")
def running(request, tmp_path_factory):
    with installed(request, "embedded", tmp_path_factory.mktemp("client")) as made:
        made.url = made.serve(workers=1).url
        yield made


@pytest.fixture
def client(running):
    with Client(running.url, running.key()) as client:
        yield client.acting_for(running.source.add_tenant(), "Zoë")


@pytest.fixture
def through_proxy(running):
    """A client whose every call passes `meddle(path, answer)`, which gives a body or None."""
    meddlers = []

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = httpx.request(
                self.command, running.url + self.path, headers=dict(self.headers), content=body
            )
            if (content := meddlers[0](self.path, answer)) is None:
                return
            self.send_response(answer.status_code)
            for name, value in {**answer.headers, "content-length": len(content)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        url, tenant = f"http://127.0.0.1:{proxy.server_port}", running.source.add_tenant()
        with Client(url, running.key(), tenant=tenant) as client:
            yield lambda meddle: meddlers.append(meddle) or client
        proxy.shutdown()


def test_a_small_export_is_a_verified_file(client, running):
    file = client.export(["contracts"], params={"least": Decimal("5000.10")})
    tenant = file.verification.predicate["tenant"]
    expected = running.source.execute(
        "select id::text from contracts c where tenant = %s and amount >= 5000.10 order by c.id",
        tenant,
    )
    assert isinstance(file, VerifiedFile)
    assert (file.name, file.verification.predicate["actor"]) == ("contracts.csv", "Zoë")
    assert [(row[0],) for row in csv_rows(file.data)[1:]] == expected


def test_a_job_is_awaited_and_its_package_saved(client, tmp_path):
    seen = []
    job = client.wait(client.export(["contracts"], ["csv", "pdf"]), watch=seen.append)
    found = client.download(job, tmp_path / "package.zip")
    assert seen[-1].state == "succeeded"
    assert {"contracts.csv", "contracts.pdf"} < set(job.file_names)
    assert outlade.verify(tmp_path / "package.zip", fingerprint=found.fingerprint).ok
    assert len(csv_rows(client.fetch(job, "contracts.csv").data)) == 31


def test_documents_are_uploaded_merged_and_split(client, tmp_path):
    (tmp_path / "a.pdf").write_bytes(blank_pdf([200, 210]))
    (tmp_path / "b.pdf").write_bytes(blank_pdf([220], password="sésame"))
    ids = [client.upload(tmp_path / "a.pdf"), client.upload(tmp_path / "b.pdf", password="sésame")]
    bundle = client.wait(client.start_merge(ids))
    part = client.wait(client.start_split(manifest=bundle.manifest_sha256, pages=["2-3"]))
    (tmp_path / "part.pdf").write_bytes(client.fetch(part, "bundle-001.pdf").data)
    assert [p.mediabox.width for p in pypdf.PdfReader(tmp_path / "part.pdf").pages] == [210, 220]


def test_refusals_and_failures_carry_the_services_code(client):
    with pytest.raises(ServiceError) as refused:
        client.export(["nothing"])
    assert (refused.value.status, refused.value.code) == (422, "unknown_dataset")
    with pytest.raises(JobFailedError, match="division by zero") as failed:
        client.wait(client.start_export(["broken"]))
    assert failed.value.job.state == "failed"


@pytest.mark.parametrize("job_id", ["..", "../audit", "x?y"])
def test_an_id_cannot_name_another_call(client, job_id):
    with pytest.raises(ServiceError) as refused:
        client.job(job_id)
    assert refused.value.status == 404


def test_a_lost_answer_is_asked_for_again_and_makes_one_job(through_proxy):
    answers = []

    def lose_the_first_two(path, answer):
        answers.append(answer.json())
        return answer.content if len(answers) > 2 else None

    client = through_proxy(lose_the_first_two)
    job = client.start_export(["contracts"])
    assert [answer["id"] for answer in answers] == [job.id] * 3
    assert len(client.call("GET", "/v1/jobs")["items"]) == 1


def test_changed_bytes_are_never_handed_over(through_proxy, tmp_path):
    client = through_proxy(lambda path, answer: answer.content.replace(b"signed,", b"voided,"))
    with pytest.raises(CheckError, match="has changed"):
        client.export(["contracts"])
    with pytest.raises(CheckError):
        client.download(client.wait(client.start_export(["contracts"])), tmp_path / "package.zip")
    assert list(tmp_path.iterdir()) == []


def test_another_jobs_package_is_refused(through_proxy, tmp_path):
    cache = {}
    client = through_proxy(
        lambda path, answer: cache.setdefault("/package" in path or object(), answer.content)
    )
    first, second = (client.wait(client.start_export(["contracts"])) for _ in range(2))
    client.download(first, tmp_path / "first.zip")
    with pytest.raises(CheckError, match="not that of the job"):
        client.download(second, tmp_path / "second.zip")


def test_a_pinned_fingerprint_outranks_the_services_own_word(running):
    tenant = running.source.add_tenant()
    pinned = Client(running.url, running.key(), tenant=tenant, fingerprints=["0" * 64])
    with pinned, pytest.raises(CheckError, match="not trusted"):
        pinned.export(["contracts"])


def test_patience_ends():
    absent = Client(f"http://127.0.0.1:{free_port()}", "key", patience=0.3)
    with absent, pytest.raises(PassingError, match="did not answer"):
        absent.job("any")


@pytest.mark.parametrize("signature", ["v1,AAAA", "nonsense", ""])
def test_a_forged_webhook_is_refused(signature):
    headers = {"Webhook-Id": "1", "Webhook-Timestamp": f"{time.time():.0f}"}
    with pytest.raises(CheckError, match="signature"):
        read_event(b"{}", {**headers, "Webhook-Signature": signature}, WEBHOOK_SECRET)
