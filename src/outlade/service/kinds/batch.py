"""Batches: a PDF for each row, from one of the operator's templates."""

import tempfile
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, Field

from outlade.config.file import Config
from outlade.config.templates import TemplateSettings
from outlade.errors import InputError, OutladeError
from outlade.pipeline.batches.plan import MAX_ROWS, BatchOptions, plan_batch, too_many_rows
from outlade.pipeline.capture import Limits, OverCeilingError, Rows
from outlade.service import artifacts, snapshots
from outlade.service.admission import Size, admit, check_not_paused, earlier_job, open_order
from outlade.service.attempt import Attempt
from outlade.service.batches import parts, plans
from outlade.service.batches.close import close
from outlade.service.callers import Caller
from outlade.service.requests import JobRequest, Name, Params
from outlade.service.runtime import Region, Service
from outlade.service.schema import Row
from outlade.tables.table import Table
from outlade.templates import pinning
from outlade.templates.syntax import check_syntax


class BatchRequest(JobRequest):
    template: Name
    params: Params = Field(default_factory=dict)


class Template(BaseModel):
    name: str
    dataset: str


def list_templates(service: Service) -> list[Template]:
    templates = service.config.templates
    return [Template(name=name, dataset=own.dataset) for name, own in templates.items()]


def check_templates(config: Config) -> None:
    """Refuse to start with a template on which every batch would fail."""
    for name, settings in config.templates.items():
        try:
            _check_template(config, settings)
        except OutladeError as error:
            message = f"In [templates.{name}]: {error.message}"
            raise InputError(error.code, message, error.remedy) from None


def submit(
    service: Service, caller: Caller, request: BatchRequest, idempotency_key: str | None = None
) -> str:
    order = open_order(service, caller, "batch", request, idempotency_key)
    if job_id := earlier_job(service, order):
        return job_id
    check_not_paused(order.tenant)
    assert isinstance(order.request, BatchRequest)
    region = service.region(order.tenant.region)
    rows = _rows(region, order.request, order.tenant.name, caller.actor)
    try:
        (count,) = rows.count(MAX_ROWS, seconds=service.settings.estimate_seconds).values()
        size = Size(rows=count, pages=count, at_least=count == MAX_ROWS)
    except OutladeError:
        # Slow, down or wrong: an attempt will find out which, and record it.
        size = Size(at_least=True)
    return admit(service, order, ["pdf"], size)


def run(attempt: Attempt) -> None:
    """Hand out the rows that have no outcome yet, or close the batch if there are none."""
    service, job = attempt.service, attempt.job
    request = BatchRequest.model_validate(job.request)
    stored = _stored_plans(attempt)
    template = None
    if not stored:
        template, options = _current_template(attempt, request)
    snapshot, table = _snapshot(attempt, request)
    finished = parts.read_finished(service, job.id, table.snapshot.rows)
    left = [row for row in finished.tally.left() if row not in finished.tally.failed]
    if template is None:
        latest = stored[max(stored)]
        options = BatchOptions.from_json(latest.details["options"] | {"key": latest.details["key"]})
        if left and finished.to_mend.issuperset(left):
            # The same row and template would only fail again.
            template, current = _current_template(attempt, request)
            options = replace(options, row_seconds=current.row_seconds)
        else:
            template = plans.fetch_template(service, latest, attempt.scratch)
    plan = plan_batch(table, template, options)
    if left:
        plans.cut(attempt, plan, left, snapshot)
    else:
        templates = {number: row.details["template"] for number, row in stored.items()}
        close(attempt, plan, snapshot.details["request"], finished, templates)


def _stored_plans(attempt: Attempt) -> dict[int, Row]:
    """By the number of the attempt that cut each."""
    numbers = {plans.plan_id(attempt.job.id, n): n for n in range(1, attempt.number + 1)}
    return {numbers[row.id]: row for row in artifacts.by_id(attempt.service, list(numbers))}


def _current_template(
    attempt: Attempt, request: BatchRequest
) -> tuple[pinning.Template, BatchOptions]:
    if signer := attempt.service.signing.pdf:
        attempt.progress("sign", 0, None)
        signer.require_valid()
        attempt.progress("capture", 0, None)
    settings = _settings(attempt.region.config, request.template)
    template = pinning.pin_template(settings.path, attempt.scratch / "template")
    return template, BatchOptions.from_settings(settings)


def _snapshot(attempt: Attempt, request: BatchRequest) -> tuple[Row, Table]:
    service, job = attempt.service, attempt.job
    if job.snapshot_id:
        (snapshot,) = artifacts.by_id(service, [job.snapshot_id])
        (dataset,) = snapshot.details["tables"]
        return snapshot, snapshots.load_table(service, snapshot, dataset, attempt.scratch)
    rows = _rows(attempt.region, request, attempt.tenant, job.actor)
    try:
        (table,) = snapshots.capture(attempt, rows, Limits(max_rows=MAX_ROWS))
    except OverCeilingError:
        raise too_many_rows(rows.selections[0].name) from None
    (snapshot,) = artifacts.by_id(service, [table.snapshot.id])
    return snapshot, table


def _rows(region: Region, request: BatchRequest, tenant: str, actor: str | None) -> Rows:
    dataset = _settings(region.config, request.template).dataset
    return region.catalog.rows([dataset], tenant=tenant, actor=actor, params=request.params)


def _settings(config: Config, name: str) -> TemplateSettings:
    if name not in config.templates:
        known = f"The templates are: {', '.join(config.templates)}."
        remedy = known if config.templates else "Have the operator add [templates.NAME]."
        raise InputError("unknown_template", f"There is no template named {name!r}.", remedy)
    return config.templates[name]


def _check_template(config: Config, settings: TemplateSettings) -> None:
    if (dataset := config.datasets.get(settings.dataset)) is None:
        known = f"The datasets are: {', '.join(config.datasets)}."
        message = f"There is no dataset named {settings.dataset!r}."
        raise InputError("unknown_dataset", message, known)
    if not (settings.key or dataset.key):
        message = "A batch names each PDF after a column, and none was chosen."
        raise InputError("key_required", message, "Set `key` there, or in its dataset.")
    with tempfile.TemporaryDirectory(prefix="outlade-") as folder:
        check_syntax(pinning.pin_template(settings.path, Path(folder)))
