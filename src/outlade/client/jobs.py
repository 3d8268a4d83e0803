"""A job, as the service last described it."""

from dataclasses import dataclass, field

from outlade.errors import OutladeError
from outlade.evidence.canonical import JsonObject


@dataclass(frozen=True)
class Job:
    id: str
    state: str
    stage: str | None
    done: int
    total: int | None
    """With `done`, the rows or pages of the current stage."""
    file_names: tuple[str, ...]
    """The first hundred."""
    manifest_sha256: str | None
    fields: JsonObject = field(repr=False)
    """All that the service said."""

    @classmethod
    def from_json(cls, fields: JsonObject) -> Job:
        return cls(
            fields["id"],
            fields["state"],
            fields["stage"],
            fields["progress"]["done"],
            fields["progress"]["total"],
            tuple(file["name"] for file in fields["files"]),
            fields["manifest_sha256"],
            fields,
        )

    @property
    def finished(self) -> bool:
        return self.state not in ("accepted", "running", "publishing")


class JobFailedError(OutladeError):
    """A job ended without a result."""

    exit_status = 3
    job: Job


def require_success(job: Job) -> Job:
    if job.state == "succeeded":
        return job
    if cause := job.fields["error"]:
        error = JobFailedError(cause["code"], cause["message"], cause["remedy"])
    else:
        error = JobFailedError("job_ended", f"The job is {job.state}.", "Ask for it again.")
    error.job = job
    raise error
