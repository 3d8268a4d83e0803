"""What callers can ask for. A job's row keeps its request in this form (`request_version` 1)."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
)

from outlade.casefile.request import MAX_TEXT, Corner, Numbering

MAX_DOCUMENTS = 10_000

Name = Annotated[str, Field(min_length=1, max_length=255)]
Text = Annotated[str, Field(max_length=MAX_TEXT)]
Id = Annotated[str, Field(pattern=r"^[0-9A-Za-z_-]{1,64}$")]
Columns = Annotated[list[Name], Field(min_length=1, max_length=2000)]
Ranges = Annotated[list[Name], Field(max_length=10_000)]

# Null is how Go and Java send a map that was never filled.
Params = Annotated[
    dict[str, Any],
    Field(max_length=100),
    BeforeValidator(lambda given: {} if given is None else given),
]
_EARLIEST, _LATEST = datetime(2000, 1, 1, tzinfo=UTC), datetime(3000, 1, 1, tzinfo=UTC)
# One plain address: no display name, list or line break can ride along into a header.
_ADDRESS = r"^[A-Za-z0-9.!#$%&'*+/=^_`{|}~-]+@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*$"


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Notify(Request):
    email: str = Field(pattern=_ADDRESS, max_length=254)


class JobRequest(Request):
    deadline: Annotated[AwareDatetime, Field(gt=_EARLIEST, lt=_LATEST)] | None = None
    notify: Notify | None = None


class ExportRequest(JobRequest):
    datasets: list[Name] = Field(min_length=1, max_length=50)
    formats: Annotated[list[Name], Field(min_length=1, max_length=10)] | None = None
    params: Params = Field(default_factory=dict)
    columns: Columns | dict[str, Columns] | None = None
    snapshot: Id | None = None
    csv_profile: Literal["spreadsheet", "exact"] | None = None
    delimiter: Literal[",", ";", "\t", "|", "tab"] | None = None
    decimal_comma: StrictBool | None = None
    timezone: Name | None = None
    paper: Literal["a4", "letter"] | None = None
    language: Name | None = None


class MergedDocument(Request):
    id: Id
    title: Text | None = None
    date: Text | None = None
    section: Text | None = None


class BatesOptions(Request):
    prefix: str
    start: StrictInt = 1
    width: StrictInt = 6
    corner: Corner = "bottom-right"


class CaseFileRequest(JobRequest):
    name: Name | None = None
    check: Literal["structure", "pixels"] = "structure"
    accept_differences: list[Annotated[StrictInt, Field(ge=1, le=10**6)]] = Field(
        default_factory=list, max_length=1000
    )
    reason: Text | None = None


class MergeRequest(CaseFileRequest):
    documents: list[MergedDocument] = Field(min_length=1, max_length=MAX_DOCUMENTS)
    bates: str | BatesOptions | None = None
    numbering: Numbering | None = None
    index: StrictBool | None = None
    profile: Name | None = None
    amends: Id | None = Field(None, description="The SHA-256 of the earlier bundle's manifest.")
    after: Name | None = None


class SplitRequest(CaseFileRequest):
    manifest: Id | None = Field(None, description="The SHA-256 of the bundle's manifest.")
    document: Id | None = None
    file: Name | None = None
    pages: Ranges = Field(default_factory=list)
    labels: Ranges = Field(default_factory=list)
    by_document: StrictBool = False
    max_size: Name | Annotated[StrictInt, Field(ge=1, le=10**15)] | None = None


class HoldRequest(Request):
    hold: StrictBool = True
    reason: Text | None = None
