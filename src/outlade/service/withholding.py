"""What an operator key is shown of a tenant's work: counts, codes and names from the settings.

Text passes only under the names listed here, so a new field is withheld until it is added.
"""

from outlade.evidence.canonical import JsonObject

_OF_REQUESTS = ("datasets", "formats", "template", "dataset", "format", "deadline", "check")
_OF_EVENTS = (
    *("kind", "workload", "expires_at", "error_class", "error_code", "failed_stage"),
    *("manifest", "manifest_sha256", "signer", "snapshot", "template", "channel", "event"),
    *("role", "by", "region", "earlier_region", "fallback_regions"),
)
_OPERATORS_OWN_EVENTS = ("tenant_created", "key_created", "failed_over", "head_rejected")


def of_request(request: JsonObject) -> JsonObject:
    return {name: own for name, own in request.items() if name in _OF_REQUESTS}


def of_event(event_type: str, details: JsonObject) -> JsonObject:
    if event_type in _OPERATORS_OWN_EVENTS:
        return details
    return {
        name: of_request(own) if name == "request" else own
        for name, own in details.items()
        if name in (*_OF_EVENTS, "request") or isinstance(own, int | float | None)
    }


def of_job(job: JsonObject) -> JsonObject:
    """`job` holds the fields of a `Job`."""
    remedy = f"Its text may quote the tenant's data. `outlade jobs show {job['id']}` prints it."
    error = job["error"] and job["error"] | {**_coded(job["error"]), "remedy": remedy}
    return job | {
        "request": of_request(job["request"]),
        "error": error,
        "notices": [*map(_coded, job["notices"])],
        "delivery": [
            sent | {"recipient": "(withheld)"} if sent["channel"] == "email" else sent
            for sent in job["delivery"]
        ],
        **{name: [] for name in ("files", "approvals", "failed_rows")},
    }


def _coded(told: JsonObject) -> JsonObject:
    """An error or a notice, in the words of its code alone."""
    return {"code": told["code"], "message": f"{told['code'].replace('_', ' ').capitalize()}."}
