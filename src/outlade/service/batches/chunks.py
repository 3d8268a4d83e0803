"""A chunk's way through its states: waiting, queued, running, done. Each step is in a change."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import sqlalchemy as sa

from outlade.errors import OutladeError
from outlade.evidence.canonical import JsonObject
from outlade.service.ledger import Change
from outlade.service.runtime import Service
from outlade.service.schema import Row, attempts, chunk_attempts, chunks, jobs, workers
from outlade.service.transitions import (
    error_class,
    fail_attempt,
    read_job,
    retry_delay,
    update_job,
)

QUEUE = "chunks"
# So that a worker that ends a chunk, or has just started, finds the next one in the queue.
_QUEUED_PER_SLOT = 2


@dataclass(frozen=True)
class Turn:
    """One try at a chunk. Only the chunk's latest, within the job's current attempt, counts."""

    job_id: str
    attempt: int
    chunk: int
    turn: int

    @classmethod
    def of(cls, row: Row) -> Turn:
        return cls(row.job_id, row.attempt, row.chunk, row.turn)

    @property
    def name(self) -> str:
        """What its prefix and its scratch folder are called."""
        return f"{self.job_id}.{self.attempt}-{self.chunk}-{self.turn}"

    def row_in(self, table: sa.Table) -> sa.ColumnElement[bool]:
        return sa.and_(*(table.c[name] == value for name, value in vars(self).items()))


def current_chunk(connection: sa.Connection, turn: Turn, state: str) -> Row | None:
    """The fence: the chunk, if this try may still change it."""
    query = sa.select(chunks).join(jobs).where(turn.row_in(chunks), chunks.c.state == state)
    ours = query.where(jobs.c.attempt == turn.attempt, jobs.c.state == "running")
    return connection.execute(ours).first()


def running_chunks(service: Service) -> Sequence[Row]:
    """The tries that may still write."""
    query = sa.select(chunk_attempts, jobs.c.tenant_id).join(jobs)
    with service.database.read() as connection:
        return connection.execute(query.where(chunk_attempts.c.ended_at.is_(None))).all()


def hand_out(change: Change, job: Row, attempt: int, pieces: Sequence[JsonObject]) -> None:
    """Record the chunks and queue the first. From here on the attempt has no worker."""
    fresh = {"state": "waiting", "turn": 0, "failures": 0, "completed": 0, "failed": 0}
    rows = [
        {"job_id": job.id, "attempt": attempt, "chunk": number, **fresh, **piece}
        for number, piece in enumerate(pieces, 1)
    ]
    change.execute(chunks.insert(), rows)
    _assign(change, job.id, attempt, None)
    update_job(change, job.id, stage_since=change.now)
    _show_counts(change, job)
    _queue_more(change, job, attempt)


def begin(change: Change, turn: Turn, worker_id: str) -> None:
    change.execute(chunks.update().where(turn.row_in(chunks)).values(state="running"))
    started = {"started_at": change.now, "stage": "store", "stage_since": change.now}
    change.execute(chunk_attempts.insert(), {**vars(turn), "worker_id": worker_id, **started})


def finish(change: Change, job: Row, turn: Turn, worker_id: str, **outcome: object) -> bool:
    """True after the last chunk, whose worker then holds the attempt and must close the batch."""
    change.execute(chunks.update().where(turn.row_in(chunks)).values(state="done", **outcome))
    _show_counts(change, job)
    if _queue_more(change, job, turn.attempt):
        return False
    _assign(change, job.id, turn.attempt, worker_id)
    return True


def close_try(change: Change, turn: Turn, **outcome: object) -> None:
    """Record that a try will write no more."""
    still_open = chunk_attempts.update().where(
        turn.row_in(chunk_attempts), chunk_attempts.c.ended_at.is_(None)
    )
    change.execute(still_open.values(ended_at=change.now, **outcome))


def fail_try(change: Change, turn: Turn, error: OutladeError, stage: str) -> None:
    """Queue the chunk again if that can help and it has tries left. Otherwise the job fails."""
    job = read_job(change, turn.job_id)
    chunk = current_chunk(change.connection, turn, "running")
    if job is None or chunk is None:
        close_try(change, turn, error_class="cancelled")
        return
    kind = error_class(error)
    cause = {"error_class": kind, "error_code": error.code}
    close_try(change, turn, stage=stage, **cause)
    where = {"attempt": turn.attempt, "chunk": turn.chunk, "failed_stage": stage}
    change.audit("chunk_failed", job.id, None, job.actor, **where, **cause)
    failures = chunk.failures + (kind != "interrupted")
    if (delay := retry_delay(change.service.settings, error, failures)) is not None:
        queue_chunk(change, job, turn, delay=delay, failures=failures)
        return
    fail_attempt(change, job, error, stage, final=True)


def queue_chunk(change: Change, job: Row, last: Turn, *, delay: float = 0, **values: int) -> None:
    turn = Turn(last.job_id, last.attempt, last.chunk, last.turn + 1)
    queued = chunks.update().where(last.row_in(chunks))
    change.execute(queued.values(state="queued", turn=turn.turn, **values))
    change.service.engine.enqueue(
        change, job.region, QUEUE, "chunk", *astuple(turn), delay=delay, ahead=last.turn > 0
    )


def forget_failed_rows(change: Change, job: Row) -> None:
    """For a retry that was asked for. Any other attempt lets a row's failure stand."""
    if job.kind == "batch" and job.summary:
        change.execute(chunks.update().where(chunks.c.job_id == job.id).values(failed=0))
        _show_counts(change, job)


def release_attempt(change: Change, job: Row) -> None:
    """End a cancelled job's attempt if its chunks are out, as no worker would."""
    unheld = attempts.update().where(
        attempts.c.job_id == job.id, attempts.c.worker_id.is_(None), attempts.c.ended_at.is_(None)
    )
    change.execute(unheld.values(ended_at=change.now, error_class="cancelled"))


def _show_counts(change: Change, job: Row) -> None:
    """Only rows whose outcome is stored are counted."""
    sums = sa.select(*(sa.func.sum(chunks.c[n]).label(n) for n in ("completed", "failed")))
    found = change.execute(sums.where(chunks.c.job_id == job.id)).one()
    completed, failed = int(found.completed), int(found.failed)
    # The rest are to come while the job is unfinished, and cancelled if it ends now.
    counts = {"accepted": job.rows, "completed": completed, "failed": failed}
    counts["cancelled"] = job.rows - completed - failed
    progress = {"stage": "render", "progress_done": completed, "progress_total": job.rows}
    update_job(change, job.id, summary={"counts": counts}, **progress)


def _queue_more(change: Change, job: Row, attempt: int) -> int:
    """A few at a time, so that a tenant's batches take turns. Returns how many are now out."""
    service = change.service
    own = sa.and_(chunks.c.job_id == job.id, chunks.c.attempt == attempt)
    out = sa.select(sa.func.count()).where(own, chunks.c.state.in_(["queued", "running"]))
    live = sa.select(sa.func.count()).where(
        workers.c.region == job.region,
        workers.c.seen_at > service.database.now - service.settings.lease_seconds,
    )
    count, staff = change.execute(out).scalar_one(), change.execute(live).scalar_one()
    room = _QUEUED_PER_SLOT * service.settings.tenant_running * max(staff, 1) - count
    waiting = sa.select(chunks).where(own, chunks.c.state == "waiting").order_by(chunks.c.chunk)
    following = change.execute(waiting.limit(max(room, 0))).all()
    for chunk in following:
        queue_chunk(change, job, Turn.of(chunk))
    return int(count) + len(following)


def _assign(change: Change, job_id: str, attempt: int, worker_id: str | None) -> None:
    own = attempts.update().where(attempts.c.job_id == job_id, attempts.c.number == attempt)
    change.execute(own.values(worker_id=worker_id))
