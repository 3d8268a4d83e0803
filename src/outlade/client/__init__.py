"""A typed client for the HTTP API that retries safely and verifies what it downloads."""

from outlade.client.api import Client, VerifiedFile
from outlade.client.events import Event, read_event
from outlade.client.imports import ImportedRows
from outlade.client.jobs import Job, JobFailedError
from outlade.client.transport import ServiceError

__all__ = [
    "Client",
    "Event",
    "ImportedRows",
    "Job",
    "JobFailedError",
    "ServiceError",
    "VerifiedFile",
    "read_event",
]
