"""Exports: sized first, then answered in the request or run as a job."""

from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from outlade.errors import OutladeError
from outlade.pipeline.capture import Limits, OverCeilingError
from outlade.pipeline.export import ExportCapture, ExportWork, plan_export
from outlade.progress import Progress
from outlade.service import artifacts, inline, scopes, snapshots
from outlade.service.admission import Size, admit, check_not_paused, earlier_job, open_order
from outlade.service.attempt import Attempt
from outlade.service.callers import Caller
from outlade.service.requests import ExportRequest
from outlade.service.runtime import Region, Service
from outlade.service.schema import Row
from outlade.service.sizing import COUNT_BOUND, Widths, most_rows_inline
from outlade.tables.table import Table

_OPTIONS = ("csv_profile", "delimiter", "decimal_comma", "timezone", "paper", "language")


class Estimate(BaseModel):
    rows: int | None
    pages: int | None
    bytes: int | None
    at_least: bool
    """The count stopped at its bound, or gave no answer in time."""
    measured: bool
    """Whether the width of a row is this tenant's own, not the dataset's guess."""
    route: Literal["inline", "job"]
    workload: Literal["inline", "small", "large"]


@dataclass(frozen=True)
class ExportPlan:
    """A valid request. Nothing has touched the source yet."""

    service: Service
    work: ExportWork
    snapshot: Row | None

    def capture(self, scratch: Path | None, progress: Progress, limits: Limits) -> ExportCapture:
        """Within a request. A stored snapshot needs `scratch`, and is read whole."""
        work = self.work
        if self.snapshot is None or scratch is None:
            return replace(work, limits=limits).capture(None, progress)
        tables, asked = snapshots.load_tables(self.service, self.snapshot, work.rows, scratch)
        if limits.max_bytes is not None:
            _require_within(tables, limits.max_bytes)
        return ExportCapture(tables, work.formats, work.options, asked)

    def check_columns(self) -> None:
        """So that a misspelt name is refused in the request, and not by a job that fails later."""
        rows, seconds = self.work.rows, self.service.settings.estimate_seconds
        if self.snapshot or not any(table.query.columns for table in rows.selections):
            return
        try:
            rows.capture(None, limits=Limits(first_rows=0, seconds=seconds, attempts=1))
        except OutladeError as error:
            if error.code == "unknown_column":
                raise

    def size(self, widths: Widths) -> Size:
        rows = self.work.rows
        if self.snapshot:
            return widths.size(snapshots.row_counts(self.snapshot, rows))
        try:
            counts = rows.count(COUNT_BOUND, seconds=self.service.settings.estimate_seconds)
        except OutladeError:
            # Slow, down or wrong: an attempt will find out which, and record it.
            return Size(at_least=True)
        return widths.size(counts, at_least=COUNT_BOUND in counts.values())


def plan(service: Service, caller: Caller, request: ExportRequest) -> ExportPlan:
    """Every export, estimate and preview is checked here."""
    tenant, snapshot = caller.own_tenant(), None
    request = scopes.confine(service.config, caller.scope, request)
    if request.snapshot:
        (snapshot,) = artifacts.find(service, caller, "snapshot", [request.snapshot], "snapshot")
        if not scopes.covers(service.config, caller.scope, "export", snapshot.details["request"]):
            raise scopes.outside_scope("all that this snapshot holds")
    work = _work(service.region(tenant.region), request, tenant.name, caller.actor, snapshot)
    if snapshot:
        snapshots.check_covers(snapshot, work.rows)
    return ExportPlan(service, work, snapshot)


def estimate(service: Service, caller: Caller, request: ExportRequest) -> Estimate:
    planned = plan(service, caller, request)
    planned.check_columns()
    widths = Widths(service, caller.own_tenant().id, planned.work)
    size = planned.size(widths)
    most = most_rows_inline(service.settings, planned.work, widths)
    at_once = size.rows is not None and size.rows <= most
    return Estimate(
        **vars(size),
        measured=widths.all_measured,
        route="inline" if at_once else "job",
        workload="inline" if at_once else size.workload(service),
    )


def submit(
    service: Service,
    caller: Caller,
    request: ExportRequest,
    idempotency_key: str | None = None,
    *,
    as_job: bool = False,
) -> inline.Answer | str:
    """The file itself, or the id of a job. A repeat of an inline export gives its job's id."""
    order = open_order(service, caller, "export", request, idempotency_key)
    if job_id := earlier_job(service, order):
        return job_id
    check_not_paused(order.tenant)
    planned = plan(service, caller, request)
    widths = Widths(service, order.tenant.id, planned.work)
    most = -1 if as_job else most_rows_inline(service.settings, planned.work, widths)
    if most >= 0 and (answer := inline.try_answer(order, planned, widths, most)):
        return answer
    planned.check_columns()
    formats = list(planned.work.formats)
    return admit(service, order, formats, planned.size(widths), snapshot_id=request.snapshot)


def run(attempt: Attempt) -> None:
    job, request = attempt.job, ExportRequest.model_validate(attempt.job.request)
    snapshot = next(artifacts.by_id(attempt.service, [job.snapshot_id or ""]), None)
    work = _work(attempt.region, request, attempt.tenant, job.actor, snapshot)
    tables, asked = snapshots.checkpointed_tables(attempt, work.rows)
    output, contents = attempt.render(ExportCapture(tables, work.formats, work.options, asked))
    widths = Widths(attempt.service, job.tenant_id, work)
    attempt.publish(output, contents, lambda change: widths.learn(change, contents.files))


def _work(
    region: Region, request: ExportRequest, tenant: str, actor: str | None, snapshot: Row | None
) -> ExportWork:
    params = request.params
    if snapshot:
        # A parameter that is left out is the snapshot's, not the dataset's default.
        known = filter(None, map(region.config.datasets.get, request.datasets))
        declared = {name for dataset in known for name in dataset.params}
        captured = snapshot.details["request"]["params"]
        params = {name: value for name, value in captured.items() if name in declared} | params
        actor = actor or snapshot.actor
    rows = region.catalog.rows(
        request.datasets, tenant=tenant, actor=actor, params=params, columns=request.columns
    )
    return plan_export(rows, request.formats, **{name: getattr(request, name) for name in _OPTIONS})


def _require_within(tables: tuple[Table, ...], most_bytes: int) -> None:
    """A few very wide rows would otherwise be rendered in the server's memory."""
    sizes = (batch.nbytes for table in tables for batch in table.snapshot.batches())
    if any(total > most_bytes for total in accumulate(sizes)):
        message = f"The snapshot is larger than {most_bytes:,} bytes."
        raise OverCeilingError("over_ceiling", message, "Ask for less, or run it as a job.")
