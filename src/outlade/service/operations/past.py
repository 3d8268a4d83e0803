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
    records = [
        Record(
            as_accepted(job),
            job.finished_at,
            "succeeded" if job.state == "expired" else job.state,
            [_run(job, attempt, timed[job.id]) for attempt in tried[job.id]],
            [Mark(mark.at, mark.stage, mark.done, mark.total) for mark in marked[job.id]],
        )
        for job in sorted(ended, key=lambda job: job.created_at)
    ]
    return History(records, slots, service.settings.tenant_running, ceilings)


def _run(job: Row, attempt: Row, timed: Sequence[Row]) -> Run:
    own = [row for row in timed if row.attempt == attempt.number and row.stage in WORK_STAGES]
    stages = [(row.started_at, row.stage) for row in own]
    if as_accepted(job).in_chunks:
        # Its chunks' stages overlap; the job itself stays in one from the first of them on.
        stages = [pair for pair in stages if pair[1] == "render"][:1]
    return Run(attempt.started_at, attempt.ended_at or job.finished_at, stages)
