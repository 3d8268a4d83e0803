"""An export's first rows as text, to be shown in a page. Audited, never stored."""

from dataclasses import dataclass

from outlade.pipeline.capture import Limits
from outlade.progress import no_progress
from outlade.service.admission import check_not_paused
from outlade.service.callers import Caller
from outlade.service.kinds import export
from outlade.service.ledger import changing
from outlade.service.requests import ExportRequest
from outlade.service.runtime import Service
from outlade.service.scratch import scratch_folder
from outlade.tables.table import Table
from outlade.tables.text import column_text
from outlade.tables.types import Column

ROWS_SHOWN = 20
_CHARACTERS_SHOWN = 200


@dataclass(frozen=True)
class FirstRows:
    title: str
    columns: tuple[Column, ...]
    rows: list[tuple[str | None, ...]]


def first_rows(service: Service, caller: Caller, request: ExportRequest) -> list[FirstRows]:
    tenant = caller.own_tenant()
    check_not_paused(tenant)
    plan = export.plan(service, caller, request)
    limits = Limits(first_rows=ROWS_SHOWN, seconds=service.settings.preview_seconds, attempts=1)
    with scratch_folder(service, tenant.id) as scratch:
        capture = plan.capture(scratch, no_progress, limits)
        shown = [_first_rows(table, capture.options.timezone) for table in capture.tables]
    with changing(service, tenant.id) as change:
        rows = sum(len(table.rows) for table in shown)
        asked = capture.request
        change.audit("previewed", None, caller.key_id, caller.actor, request=asked, rows=rows)
    return shown


def _first_rows(table: Table, timezone: str) -> FirstRows:
    columns = table.snapshot.columns
    rows: list[tuple[str | None, ...]] = []
    for batch in table.snapshot.batches():
        arrays = batch.slice(0, ROWS_SHOWN - len(rows)).columns
        texts = (column_text(a, c, timezone) for a, c in zip(arrays, columns, strict=True))
        rows += zip(*(map(_shortened, text.to_pylist()) for text in texts), strict=True)
        if len(rows) >= ROWS_SHOWN:
            break
    return FirstRows(table.title or table.name, columns, rows)


def _shortened(text: str | None) -> str | None:
    return f"{text[:_CHARACTERS_SHOWN]}…" if text and len(text) > _CHARACTERS_SHOWN else text
