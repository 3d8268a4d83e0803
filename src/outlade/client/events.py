"""Receiving the service's webhooks."""

from collections.abc import Mapping
from dataclasses import dataclass

from standardwebhooks import Webhook, WebhookVerificationError

from outlade.errors import CheckError
from outlade.evidence.canonical import JsonObject


@dataclass(frozen=True)
class Event:
    id: str
    """The same each time that one event is delivered."""
    type: str
    data: JsonObject


def read_event(body: bytes, headers: Mapping[str, str], secret: str) -> Event:
    """Raise CheckError unless the service sent exactly this body within the last five minutes."""
    named = {name.lower(): value for name, value in headers.items()}
    try:
        event = Webhook(secret).verify(body, named)
    except (WebhookVerificationError, ValueError) as error:
        raise CheckError(
            "bad_webhook",
            "The webhook's signature is missing, wrong or too old.",
            "Pass the body's own bytes, and the secret that is set under [webhooks].",
        ) from error
    return Event(named["webhook-id"], event["type"], event["data"])
