"""Sends what the outbox holds, at least once, with back-off."""

import json
import smtplib
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from email.message import EmailMessage
from email.utils import formatdate, parseaddr

import httpx
import sqlalchemy as sa
from standardwebhooks import Webhook

from outlade import __version__
from outlade.service.ledger import INSTALLATION, changing
from outlade.service.loops import logging_faults
from outlade.service.runtime import Service
from outlade.service.schema import Row, jobs, outbox
from outlade.service.timings import Stopwatch, Timing, record_timings

_SENDERS = 8
_TURN_SECONDS = 1
_TIMEOUT_SECONDS = 15
# Longer than a send can take; after it, another server takes the sender for dead.
_CLAIM_SECONDS = 120
_LONGEST_WAIT_SECONDS = 6 * 3600


class _Undelivered(Exception):
    def __init__(self, reason: str, *, final: bool = False) -> None:
        self.reason = reason
        self.final = final


def _webhook_client() -> httpx.Client:
    agent = {"User-Agent": f"outlade/{__version__}"}
    return httpx.Client(timeout=_TIMEOUT_SECONDS, follow_redirects=False, headers=agent)


class Courier:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._senders = ThreadPoolExecutor(2 * _SENDERS, "courier")
        # Alerts have senders of their own, so that no page waits for an application that hangs.
        self._lanes = [
            (messages, threading.Semaphore(_SENDERS))
            for messages in (outbox.c.job_id.is_(None), outbox.c.job_id.is_not(None))
        ]
        self._closed = False

    def close(self) -> None:
        """Waits for the sends in flight, which need the database to record how they ended."""
        self._closed = True
        self._senders.shutdown(cancel_futures=True)

    def send_due(self) -> None:
        due = sa.select(outbox).where(outbox.c.due_at <= self._service.clock())
        for messages, free in self._lanes:
            with self._service.database.read() as connection:
                query = due.where(messages).order_by(outbox.c.due_at).limit(500)
                deliveries = connection.execute(query).all()
            until = time.monotonic() + _TURN_SECONDS
            for delivery in deliveries:
                if self._closed or not free.acquire(timeout=max(until - time.monotonic(), 0)):
                    break
                self._senders.submit(self._deliver, delivery, free)

    def _deliver(self, delivery: Row, free: threading.Semaphore) -> None:
        with logging_faults("delivery"):
            try:
                if self._claim(delivery):
                    stopwatch = Stopwatch(self._service.clock, "delivery")
                    failure = self._try(delivery)
                    self._record(delivery, failure, stopwatch.read("passing" if failure else "ok"))
            finally:
                free.release()

    def _claim(self, delivery: Row) -> bool:
        unclaimed = outbox.update().where(
            outbox.c.id == delivery.id, outbox.c.tries == delivery.tries
        )
        until = self._service.clock() + _CLAIM_SECONDS
        with self._service.database.write(durable=False) as connection:
            claim = unclaimed.values(tries=delivery.tries + 1, due_at=until)
            return bool(connection.execute(claim).rowcount)

    def _try(self, delivery: Row) -> _Undelivered | None:
        try:
            self._call(delivery) if delivery.channel == "webhook" else self._mail(delivery)
        except _Undelivered as failure:
            return failure
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
            return _Undelivered(type(error).__name__)
        return None

    def _record(self, delivery: Row, failure: _Undelivered | None, timing: list[Timing]) -> None:
        settings, tries = self._service.settings, delivery.tries + 1
        with changing(self._service, delivery.tenant_id or INSTALLATION, live=False) as change:
            if change.tenant.state != "live":
                return
            outcome: dict[str, object] = {"error": failure and failure.reason}
            if failure and not failure.final and tries < settings.delivery_attempts:
                wait = settings.delivery_retry_seconds * 3 ** min(tries - 1, 20)
                outcome["due_at"] = change.now + min(wait, _LONGEST_WAIT_SECONDS)
            else:
                state = "failed" if failure else "delivered"
                outcome |= {"state": state, "due_at": None, "ended_at": change.now}
            change.execute(outbox.update().where(outbox.c.id == delivery.id).values(outcome))
            if delivery.job_id is None:
                return
            job = change.execute(sa.select(jobs).where(jobs.c.id == delivery.job_id)).one()
            record_timings(change.connection, job.id, job.attempt, timing)
            if "state" in outcome:
                sent = {"channel": delivery.channel, "recipient": delivery.recipient}
                event_type = "undelivered" if failure else "delivered"
                change.audit(event_type, job.id, None, job.actor, event=delivery.event_id, **sent)

    def _call(self, delivery: Row) -> None:
        """As the Standard Webhooks specification has it."""
        webhook = self._service.config.webhooks.get(delivery.recipient)
        if webhook is None:
            raise _Undelivered("The webhook is no longer configured.")
        body, now = json.dumps(delivery.message), datetime.now(UTC)
        signer = Webhook(webhook.secret.get_secret_value())
        headers = {
            "Content-Type": "application/json",
            "webhook-id": delivery.event_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": signer.sign(delivery.event_id, now, body),
        }
        client = self._service.once("webhook client", _webhook_client)
        with client.stream("POST", webhook.url, content=body, headers=headers) as response:
            if not response.is_success:
                status = response.status_code
                raise _Undelivered(f"HTTP {status}", final=status == httpx.codes.GONE)

    def _mail(self, delivery: Row) -> None:
        smtp = self._service.config.smtp
        if smtp is None:
            raise _Undelivered("Email is no longer configured.")
        message = EmailMessage()
        message["From"], message["To"] = smtp.sender, delivery.recipient
        message["Subject"], message["Date"] = delivery.message["subject"], formatdate()
        domain = parseaddr(smtp.sender)[1].rpartition("@")[2]
        message["Message-ID"] = f"<{delivery.event_id}@{domain}>"
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(delivery.message["text"])
        # smtplib checks no certificate unless it is given a context.
        tls = ssl.create_default_context()
        with (
            smtplib.SMTP_SSL(smtp.host, smtp.port, timeout=_TIMEOUT_SECONDS, context=tls)
            if smtp.security == "tls"
            else smtplib.SMTP(smtp.host, smtp.port, timeout=_TIMEOUT_SECONDS)
        ) as server:
            if smtp.security == "starttls":
                server.starttls(context=tls)
            if smtp.username and smtp.password:
                server.login(smtp.username, smtp.password.get_secret_value())
            try:
                server.send_message(message, to_addrs=[delivery.recipient])
            except smtplib.SMTPRecipientsRefused as error:
                code = next(iter(error.recipients.values()))[0]
                raise _Undelivered(f"SMTP {code}", final=code >= 500) from None
