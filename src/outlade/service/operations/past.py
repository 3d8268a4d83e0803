"""Reading finished jobs from the job database, for a backtest."""

from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sa

from outlade.service.operations.backtest import History, Record, Run
from outlade.service.operations.facts import WORK_STAGES
from outlade.service.operations.observe import as_accepted
from outlade.service.operations.scene import Mark
from outlade.service.runtime import Service
from outlade.service.schema import (
    QUEUED_AND_ENDED,
    Row,
    attempts,
    capacities,
    jobs,
    progress_marks,
    tenants,
    timings,
)
from outlade.service.timings import COMPLETION

MOST_JOBS = 50_000


def read_history(service: Service, seconds: float) -> History:
    """The latest jobs that ended within so many seconds, under today's ceilings."""
    chosen = sa.select(jobs.c.id).where(
        sa.text(QUEUED_AND_ENDED), jobs.c.finished_at > service.clock() - seconds
    )
    chosen = chosen.order_by(jobs.c.finished_at.desc()).limit(MOST_JOBS)
    limited = sa.select(tenants.c.id, tenants.c.running_limit).where(tenants.c.running_limit > 0)
    with service.database.read() as connection:

        def by_job(order: sa.Column[float]) -> dict[str, list[Row]]:
            grouped, table = defaultdict(list), order.table
            query = sa.select(table).where(table.c.job_id.in_(chosen)).order_by(order)
            for row in connection.execute(query):
                grouped[row.job_id].append(row)
            return grouped

        ended = connection.execute(chosen.with_only_columns(jobs)).all()
        tried, timed = by_job(attempts.c.started_at), by_job(timings.c.started_at)
        marked = by_job(progress_marks.c.at)
        changes = sa.select(*capacities.c["at", "region", "slots"]).order_by(capacities.c.at)
        slots = [(at, region, count) for at, region, count in connection.execute(changes)]
        ceilings = dict(connection.execute(limited).all())
    records = [_record(job, tried[job.id], timed[job.id], marked[job.id]) for job in ended]
    records.sort(key=lambda record: record.job.accepted_at)
    return History(records, slots, service.settings.tenant_running, ceilings)


def _record(job: Row, tried: Sequence[Row], timed: Sequence[Row], marks: Sequence[Row]) -> Record:
    """One that ended and was retried by hand starts at that retry: nobody waited meanwhile."""
    ends = sorted((row.id, row.attempt) for row in timed if row.stage == COMPLETION)
    since = job.created_at
    if len(ends) > 1:
        tried = [attempt for attempt in tried if attempt.number > ends[-2][1]]
        waits = (row.started_at for row in timed if row.stage == "queue" and row.id > ends[-2][0])
        since = min(waits, default=job.finished_at)
    return Record(
        as_accepted(job)._replace(accepted_at=since, stage_since=since),
        job.finished_at,
        "succeeded" if job.state == "expired" else job.state,
        [_run(job, attempt, timed) for attempt in tried],
        [Mark(mark.at, mark.stage, mark.done, mark.total) for mark in marks],
    )


def _run(job: Row, attempt: Row, timed: Sequence[Row]) -> Run:
    own = [row for row in timed if row.attempt == attempt.number and row.stage in WORK_STAGES]
    stages = [(row.started_at, row.stage) for row in own]
    if as_accepted(job).in_chunks:
        # Its chunks' stages overlap; the job itself stays in one from the first of them on.
        stages = [pair for pair in stages if pair[1] == "render"][:1]
    ended_at = attempt.ended_at or job.finished_at
    return Run(attempt.started_at, ended_at, stages, attempt.error_class == "interrupted")
