"""Previews: capture and render with a limit and a strict time. Audited, never sealed or stored."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from outlade.errors import LimitError
from outlade.isolate.pool import Cancelled
from outlade.pipeline.capture import Limits
from outlade.service import artifacts, children
from outlade.service.admission import check_not_paused
from outlade.service.callers import Caller
from outlade.service.kinds import export, merge, split
from outlade.service.ledger import changing
from outlade.service.requests import ExportRequest, MergeRequest, SplitRequest
from outlade.service.runtime import Service
from outlade.service.scratch import scratch_folder
from outlade.tables.snapshot import write_snapshot
from outlade.tables.table import Table

# More than two pages hold.
PREVIEW_ROWS = 200


@dataclass(frozen=True)
class Preview:
    name: str
    data: bytes


class _Clock:
    """One limit for all of a preview, its wait for a child included."""

    def __init__(self, service: Service) -> None:
        self._pool = service.children("previews")
        self._deadline = time.monotonic() + service.settings.preview_seconds

    def is_up(self) -> bool:
        return time.monotonic() > self._deadline

    def progress(self, stage: str, done: int, total: int | None) -> None:
        if self.is_up():
            raise Cancelled

    def in_child[T](self, function: Callable[..., T], *arguments: object) -> T:
        return self._pool.run(function, *arguments, cancelled=self.is_up)


def make_preview(
    service: Service, caller: Caller, request: ExportRequest | MergeRequest | SplitRequest
) -> Preview:
    tenant = caller.own_tenant()
    check_not_paused(tenant)
    try:
        with scratch_folder(service, tenant.id) as scratch:
            preview = _render(service, caller, request, scratch, _Clock(service))
    except Cancelled:
        raise LimitError(
            "preview_too_slow",
            f"The preview took more than {service.settings.preview_seconds:g} seconds.",
            "Ask for less, or send the request itself, which has no such limit.",
        ) from None
    asked = request.model_dump(mode="json", exclude_defaults=True)
    with changing(service, tenant.id) as change:
        size = len(preview.data)
        change.audit("previewed", None, caller.key_id, caller.actor, request=asked, bytes=size)
    return preview


def _render(
    service: Service,
    caller: Caller,
    request: ExportRequest | MergeRequest | SplitRequest,
    scratch: Path,
    clock: _Clock,
) -> Preview:
    if isinstance(request, ExportRequest):
        return _render_export(export.plan(service, caller, request), scratch, clock)
    if isinstance(request, MergeRequest):
        inputs = artifacts.by_id(service, merge.plan(service, caller, request)[0])
        first_pages = merge.work(service, request, inputs, scratch, clock.progress).preview
    else:
        inputs = artifacts.by_id(service, split.plan(service, caller, request)[0])
        first_pages = split.work(service, request, inputs, scratch, clock.progress).preview
    return Preview("preview.pdf", clock.in_child(first_pages, scratch))


def _render_export(plan: export.ExportPlan, scratch: Path, clock: _Clock) -> Preview:
    """As a report, unless the dataset may not be exported as PDF."""
    allowed = plan.work.rows.formats
    format = "pdf" if allowed is None or "pdf" in allowed else plan.work.formats[0]
    capture = plan.capture(scratch, clock.progress, Limits(first_rows=PREVIEW_ROWS, attempts=1))
    capture = replace(capture, tables=(_opening(capture.tables[0]),), formats=(format,))
    name, data = clock.in_child(children.render_preview, capture)
    return Preview(f"preview-{name}", data)


def _opening(table: Table) -> Table:
    """The first rows, worded so that nobody takes their count or their sum for the whole."""
    whole, batches, left = table.snapshot, [], PREVIEW_ROWS
    for batch in whole.batches():
        batches.append(batch.slice(0, left))
        if (left := left - batch.num_rows) <= 0:
            break
    return replace(
        table,
        snapshot=write_snapshot(whole.columns, batches, captured_at=whole.captured_at),
        title=f"Preview: {table.title or table.name}",
        note="A preview of the first rows. It is not signed, and its counts are not the export's.",
        styles={name: replace(style, total=False) for name, style in table.styles.items()},
    )
