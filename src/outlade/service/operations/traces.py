"""OpenTelemetry traces, made afterwards from the timings: no request or job waits for them.

A job's id is its trace's id, and a timing's id its span's.
"""

import os
import uuid
from collections.abc import Iterator, Sequence
from itertools import batched, groupby
from operator import attrgetter

import sqlalchemy as sa
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags

from outlade import __version__
from outlade.service.operations.tail import Stretch, next_stretch
from outlade.service.runtime import Service
from outlade.service.schema import Row, jobs, timings
from outlade.service.timings import COMPLETION

_INLINE_ROOT = 1 << 62
_SPANS_A_CALL = 1000
_ATTRIBUTES = ("tenant_id", "kind", "formats", "workload", "region", "rows", "pages", "bytes")
_SCOPE = InstrumentationScope("outlade", __version__)


class Tracer:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._exporter = OTLPSpanExporter()
        name = os.environ.get("OTEL_SERVICE_NAME", "outlade")
        self._resource = Resource.create({"service.name": name, "service.version": __version__})

    def close(self) -> None:
        self._exporter.shutdown()  # type: ignore[no-untyped-call]

    def export_new(self) -> None:
        """At most once: what a collector does not take is dropped, as the SDK would drop it."""
        while stretch := next_stretch(self._service, "traces", skip_the_past=True):
            spans = [
                span
                for _, rows in groupby(self._read(stretch), attrgetter("job_id"))
                for span in self._spans(list(rows), stretch)
            ]
            with self._service.database.write(durable=False) as connection:
                if not stretch.claim(connection):
                    return
            for some in batched(spans, _SPANS_A_CALL):
                self._exporter.export(some)
            if not stretch.is_full:
                return

    def _read(self, stretch: Stretch) -> Sequence[Row]:
        touched = sa.select(timings.c.job_id).where(stretch.condition)
        query = sa.select(timings, *jobs.c[("created_at", "finished_at", *_ATTRIBUTES)]).join(jobs)
        query = query.where(timings.c.job_id.in_(touched), timings.c.id <= stretch.last)
        with self._service.database.read() as connection:
            return connection.execute(query.order_by(timings.c.job_id, timings.c.id)).all()

    def _spans(self, rows: Sequence[Row], stretch: Stretch) -> Iterator[ReadableSpan]:
        """A stage is sent once both it and the end of its job are known."""
        first, ends = rows[0], [row for row in rows if row.stage == COMPLETION]
        inline_root = first.id + _INLINE_ROOT if first.workload == "inline" else None
        if inline_root and first.id > stretch.after:
            yield self._span(first, first.kind, inline_root, None, first.finished_at)
        for row in rows:
            if row.stage == COMPLETION:
                if row.id > stretch.after:
                    yield self._span(row, row.kind, row.id, None)
            elif inline_root:
                if row.id > stretch.after:
                    yield self._span(row, row.stage, row.id, inline_root)
            elif (end := _end_of(row, ends)) and max(row.id, end.id) > stretch.after:
                yield self._span(row, row.stage, row.id, end.id)

    def _span(
        self, row: Row, name: str, span_id: int, parent_id: int | None, end: float | None = None
    ) -> ReadableSpan:
        trace_id, sampled = uuid.UUID(row.job_id).int, TraceFlags(TraceFlags.SAMPLED)
        known = {key: getattr(row, key) for key in ("job_id", "attempt", "outcome", *_ATTRIBUTES)}
        return ReadableSpan(
            name,
            SpanContext(trace_id, span_id, False, sampled),
            SpanContext(trace_id, parent_id, False, sampled) if parent_id else None,
            self._resource,
            {f"outlade.{key}": value for key, value in known.items() if value is not None},
            status=Status(StatusCode.UNSET if row.outcome == "ok" else StatusCode.ERROR),
            start_time=int(row.started_at * 1e9),
            end_time=int((end or row.started_at + row.seconds) * 1e9),
            instrumentation_scope=_SCOPE,
        )


def _end_of(stage: Row, ends: Sequence[Row]) -> Row | None:
    """A job that is retried by hand ends more than once. A delivery follows its end."""
    if stage.stage == "delivery":
        return next((end for end in reversed(ends) if end.id < stage.id), None)
    return next((end for end in ends if end.attempt >= stage.attempt), None)
