"""Webhooks and email."""

import email
import email.policy
import time
from contextlib import closing

from aiosmtpd.controller import Controller
from standardwebhooks import Webhook

from outlade.service.courier import Courier
from outlade.service.jobs import cancel_job
from tests.support.service import WEBHOOK_SECRET, Desk, webhook_receiver
from tests.support.tools import free_port
from tests.support.waiting import wait_for

QUICKLY = {"delivery_retry_seconds": 0.01, "delivery_attempts": 3}


def hook(url, **more):
    return {"url": url, "secret": WEBHOOK_SECRET, **more}


def deliver(desk, job_id):
    """With two couriers, as on two servers."""
    with closing(Courier(desk.service)) as one, closing(Courier(desk.service)) as other:

        def ended():
            one.send_due()
            other.send_due()
            sent = desk.job(job_id).delivery
            return all(each.state != "pending" for each in sent) and sent

        return {each.recipient: each for each in wait_for(ended)}


def test_a_webhook_is_signed_and_retried_under_one_id_and_never_redirected(installation):
    with (
        webhook_receiver(lambda calls: (500 if len(calls) < 3 else 200, {})) as (url, received),
        webhook_receiver(lambda calls: (307, {"Location": "/elsewhere"})) as (moved, redirected),
    ):
        hooks = {"app": hook(url), "moved": hook(moved), "ops": hook(url, events=["job.failed"])}
        installation.configure({"webhooks": hooks}, **QUICKLY)
        desk = Desk(installation)
        job = desk.attempt(desk.submit())
        sent = deliver(desk, job.id)

    assert {name: (each.state, each.tries) for name, each in sent.items()} == {
        "app": ("delivered", 3),
        "moved": ("failed", 3),
    }
    assert [path for path, _, _ in redirected] == ["/hook"] * 3
    assert {headers["webhook-id"] for _, headers, _ in received} == {sent["app"].event_id}
    for _, headers, body in received:
        event = Webhook(WEBHOOK_SECRET).verify(body, headers)
        assert (event["type"], event["data"]["tenant"]) == ("job.succeeded", desk.tenant)
        assert event["data"]["manifest_sha256"] == job.manifest_sha256
    assert desk.job(job.id).state == "succeeded"


def test_a_courier_that_is_closed_has_recorded_the_message_in_flight(embedded):
    with webhook_receiver(lambda calls: time.sleep(0.3) or (204, {})) as (url, received):
        embedded.configure({"webhooks": {"app": hook(url)}})
        desk = Desk(embedded)
        cancel_job(desk.service, desk.caller, job_id := desk.submit())
        with closing(Courier(desk.service)) as courier:
            courier.send_due()
            wait_for(lambda: received, "the call")
        assert [sent.state for sent in desk.job(job_id).delivery] == ["delivered"]


class Mailbox:
    """Asks for the first message to be sent again later."""

    def __init__(self):
        self.offered, self.messages = 0, []

    async def handle_DATA(self, server, session, envelope):
        self.offered += 1
        if self.offered == 1:
            return "451 Try again"
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.messages.append((envelope.rcpt_tos, message))
        return "250 OK"


def test_an_email_links_to_the_applications_page_and_is_retried(embedded, app_source):
    mailbox, port = Mailbox(), free_port()
    smtp = {"host": "127.0.0.1", "port": port, "security": "none", "sender": "App <no@app.test>"}
    smtp["job_url"] = "https://app.test/{tenant}/exports/{job}"
    embedded.configure({"smtp": smtp}, **QUICKLY)
    desk = Desk(embedded, "north & south")
    notify = {"email": "ana@example.test"}
    server = Controller(mailbox, hostname="127.0.0.1", port=port, ready_timeout=60)
    server.start()
    try:
        cancel_job(desk.service, desk.caller, desk.submit(notify=notify))
        good = desk.attempt(desk.submit(notify=notify))
        assert deliver(desk, good.id)["ana@example.test"].tries == 2
        deliver(desk, desk.attempt(desk.submit(datasets=["broken"], notify=notify)).id)
    finally:
        server.stop()

    (recipients, ready), (_, failed) = mailbox.messages
    assert recipients == ["ana@example.test"]
    assert (ready["Subject"], failed["Subject"]) == ("Your export is ready", "Your export failed")
    assert f"https://app.test/north%20%26%20south/exports/{good.id}" in ready.get_content()
    assert "token" not in ready.get_content()
