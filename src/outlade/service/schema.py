"""The service's tables, the same on SQLite and PostgreSQL. Times are seconds since 1970.

A change here needs a migration. Erasure empties every table that has a `tenant_id`, and with it
every row that cascades from one of those.
"""

from typing import Any

import sqlalchemy as sa

Row = sa.Row[Any]

metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_unique",
        "ix": "%(table_name)s_by_%(column_0_N_name)s",
    }
)

_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_JSON = sa.JSON(none_as_null=True)

# A partial index serves only a query that repeats its condition to the letter.
QUEUED_AND_ENDED = "workload <> 'inline' and finished_at is not null"
QUEUED_AND_PUBLISHED = "workload <> 'inline' and manifest_sha256 is not null"
FAILED = "state = 'failed'"


def _required(name: str, kind: Any = sa.Text, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def _optional(name: str, kind: Any = sa.Text) -> sa.Column[Any]:
    return sa.Column(name, kind)


def _key(name: str, kind: Any = sa.Text) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _job_id(**options: Any) -> sa.Column[Any]:
    return sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), **options)


def _partial(name: str, *columns: str, where: str, unique: bool = False) -> sa.Index:
    condition = sa.text(where)
    return sa.Index(
        name, *columns, unique=unique, sqlite_where=condition, postgresql_where=condition
    )


tenants = sa.Table(
    "tenants",
    metadata,
    _key("id"),
    _optional("name"),  # None once erased, and for the installation's own audit chain.
    _required("state"),  # live, erasing, erased
    _required("region"),  # Where new work goes: its home, unless it has been failed over.
    _required("home_region"),
    _required("fallback_regions", _JSON, default=[]),
    _required("former_regions", _JSON, default=[]),  # Once allowed, so they may still hold bytes.
    _required("paused", sa.Boolean, default=False),
    _optional("running_limit", sa.Integer),
    _optional("backlog_limit", sa.Integer),
    _required("created_at", sa.Double),
    _required("audit_sequence", sa.BigInteger, default=0),
    _optional("audit_hash"),
    _optional("audit_signature", sa.LargeBinary),
    _optional("erasure", _JSON),  # What its receipt says.
    sa.UniqueConstraint("name"),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    _key("id"),
    _required("sha256"),
    _required("role"),  # application, tenant, operator
    _optional("tenant_id"),
    _optional("label"),
    _required("created_at", sa.Double),
    _optional("revoked_at", sa.Double),
    sa.UniqueConstraint("sha256"),
)

sessions = sa.Table(
    "sessions",
    metadata,
    _key("sha256"),  # Of a browser's token, or of a link's.
    _required("role"),  # application, tenant, operator, owner
    _required("key_id"),
    _optional("tenant_id"),
    _optional("actor"),
    _optional("scope", _JSON),
    _optional("link", _JSON),  # Only for a one-time link: what the session that it opens gets.
    _required("expires_at", sa.Double),
    sa.Index(None, "tenant_id", "expires_at"),
)

audit_events = sa.Table(
    "audit_events",
    metadata,
    _key("tenant_id"),
    _key("sequence", sa.BigInteger),
    _required("milliseconds", sa.BigInteger),  # An integer, so that it hashes the same anywhere.
    _required("type"),
    _optional("subject"),  # The id of a job, upload, snapshot or key.
    _optional("key_id"),
    _optional("actor"),  # Erasure removes this and the next two.
    _optional("details"),
    _optional("salt"),
    _required("details_digest"),
    _required("hash"),
    sa.Index(None, "subject"),
    _partial("audit_events_by_actor", "tenant_id", "actor", "sequence", where="actor is not null"),
)

jobs = sa.Table(
    "jobs",
    metadata,
    _key("id"),
    _required("tenant_id"),
    _optional("actor"),
    _required("key_id"),
    _required("kind"),
    _required("request", _JSON),
    _required("request_version", sa.Integer, default=1),
    _required("formats"),  # Sorted, and joined with commas.
    _required("workload"),  # inline, small, large
    _required("region"),
    _required("state"),
    _optional("stage"),
    _optional("stage_since", sa.Double),
    _optional("progress_done", sa.BigInteger),
    _optional("progress_total", sa.BigInteger),
    _required("turn", sa.Integer),  # How often it was queued; only the latest turn may run.
    _required("attempt", sa.Integer),  # The only attempt that may change it.
    _required("failures", sa.Integer),  # Since it was last asked for.
    _required("deadline", sa.Double),
    _required("own_deadline", sa.Boolean),
    _optional("estimated_rows", sa.BigInteger),
    _optional("estimated_pages", sa.BigInteger),
    _optional("estimated_bytes", sa.BigInteger),
    _optional("rows", sa.BigInteger),
    _optional("pages", sa.BigInteger),
    _optional("bytes", sa.BigInteger),
    _optional("file_count", sa.Integer),
    _optional("snapshot_id"),
    _optional("manifest_sha256"),
    _optional("notices", _JSON),
    _optional("summary", _JSON),  # A batch's or an import's counts, and what else it shows.
    _required("approval_count", sa.Integer, default=0),
    _optional("error", _JSON),
    _optional("notify_email"),
    _required("held", sa.Boolean),
    _required("created_at", sa.Double),
    _optional("started_at", sa.Double),
    _optional("finished_at", sa.Double),
    _optional("expires_at", sa.Double),
    sa.Index(None, "tenant_id", "id"),
    sa.Index(None, "tenant_id", "state", "id"),
    # Exports are most jobs, so a list of them needs no index, and they need not write to one.
    _partial("jobs_by_kind", "tenant_id", "kind", "id", where="kind <> 'export'"),
    _partial("jobs_by_actor", "tenant_id", "actor", "id", where="actor is not null"),
    _partial("jobs_unfinished", "tenant_id", "created_at", where="finished_at is null"),
    _partial("jobs_finished", "finished_at", where="finished_at is not null"),
    # For alerts. Inline exports, which are most jobs, write to none of these three.
    _partial("jobs_queued_ended", "finished_at", where=QUEUED_AND_ENDED),
    _partial(
        "jobs_by_lane",
        "region",
        "workload",
        "kind",
        "formats",
        "finished_at",
        where=QUEUED_AND_PUBLISHED,
    ),
    _partial("jobs_failed", "finished_at", where=FAILED),
    _partial("jobs_by_manifest", "manifest_sha256", where="manifest_sha256 is not null"),
)

attempts = sa.Table(
    "attempts",
    metadata,
    _job_id(primary_key=True),
    _key("number", sa.Integer),
    _optional("worker_id"),  # None while a batch's chunks are out.
    _required("started_at", sa.Double),
    _optional("ended_at", sa.Double),  # Until then it may still write.
    _optional("error_class"),
    _optional("error_code"),
    _optional("failed_stage"),
    _partial("attempts_open", "worker_id", where="ended_at is null"),
)

chunks = sa.Table(
    "chunks",
    metadata,
    _job_id(primary_key=True),
    _key("attempt", sa.Integer),  # The one that cut it.
    _key("chunk", sa.Integer),
    _required("state"),  # waiting, queued, running, done
    _required("turn", sa.Integer),  # How often it was queued; only the latest turn may run.
    _required("failures", sa.Integer),
    _required("rows", sa.Integer),
    _required("start", sa.BigInteger),  # With the next two, its rows within the attempt's plan.
    _required("size", sa.BigInteger),
    _required("sha256"),
    _required("completed", sa.Integer),
    _required("failed", sa.Integer),  # 0 again once a retry is asked for.
    _optional("part_id"),
)

chunk_attempts = sa.Table(
    "chunk_attempts",
    metadata,
    _job_id(primary_key=True),
    _key("attempt", sa.Integer),
    _key("chunk", sa.Integer),
    _key("turn", sa.Integer),
    _required("worker_id"),
    _required("stage"),
    _required("stage_since", sa.Double),
    _required("started_at", sa.Double),
    _optional("ended_at", sa.Double),  # Until then it may still write.
    _optional("error_class"),
    _optional("error_code"),
    _partial("chunk_attempts_open", "worker_id", where="ended_at is null"),
)

timings = sa.Table(
    "timings",
    metadata,
    sa.Column("id", _SERIAL, primary_key=True),
    _job_id(nullable=False, index=True),
    _required("attempt", sa.Integer),  # 0 for admission.
    _required("stage"),
    _required("started_at", sa.Double),
    _required("seconds", sa.Double),
    _required("outcome"),  # ok, or an error class
    sqlite_autoincrement=True,
)

manifests = sa.Table(
    "manifests",
    metadata,
    _job_id(primary_key=True),
    _required("envelope", sa.LargeBinary),
)

superseded_manifests = sa.Table(
    "superseded_manifests",
    metadata,
    _job_id(primary_key=True),
    _key("sha256"),
    _required("envelope", sa.LargeBinary),
)

approvals = sa.Table(
    "approvals",
    metadata,
    _job_id(primary_key=True),
    _key("number", sa.Integer),
    _required("statement", _JSON),
    _required("envelope", sa.LargeBinary),
)

files = sa.Table(
    "files",
    metadata,
    _job_id(primary_key=True),
    _key("name"),
    _required("position", sa.Integer),
    _required("listed", sa.Boolean),  # False for what a package holds beside the manifest's list.
    _required("size", sa.BigInteger),
    _required("sha256"),
    _optional("crc32", sa.BigInteger),
    _optional("object_key"),  # For a file that lies among others, outside its result's prefix.
    _optional("object_offset", sa.BigInteger),
    sa.Index(None, "job_id", "position"),
    sa.Index(None, "sha256"),
)

artifacts = sa.Table(
    "artifacts",
    metadata,
    _key("id"),  # A result has the id of its job.
    _required("tenant_id"),
    _optional("actor"),
    _required("kind"),  # result, snapshot, upload, spreadsheet, plan, part, differences
    _required("region"),
    _required("prefix"),
    _required("state"),  # writing, stored, expiring, expired
    _required("size", sa.BigInteger),
    _required("details", _JSON),
    _required("created_at", sa.Double),
    _required("expires_at", sa.Double),
    _optional("deleted_at", sa.Double),
    sa.Index(None, "tenant_id", "kind", "id"),
    _partial("artifacts_due", "expires_at", where="deleted_at is null"),
    _partial("artifacts_by_prefix", "prefix", where="deleted_at is null"),
)

pins = sa.Table(
    "pins",
    metadata,
    _job_id(primary_key=True),
    _key("artifact_id"),
    sa.Index(None, "artifact_id"),
)

idempotency_keys = sa.Table(
    "idempotency_keys",
    metadata,
    _key("tenant_id"),
    _key("key_sha256"),  # Of the actor and the key.
    _required("request_sha256"),
    _optional("subject"),
    _required("created_at", sa.Double),
    _partial("idempotency_keys_without_subject", "created_at", where="subject is null"),
)

row_widths = sa.Table(
    "row_widths",
    metadata,
    _key("tenant_id"),
    _key("shape"),  # The dataset, the format and the choice of columns.
    _required("row_bytes", sa.Double),
)

outbox = sa.Table(
    "outbox",
    metadata,
    _key("id"),
    _required("event_id"),
    _optional("tenant_id"),
    _job_id(index=True),
    _required("channel"),  # webhook, email
    _required("recipient"),  # A webhook's name, or an address.
    _required("message", _JSON),
    _required("state"),  # pending, delivered, failed
    _required("tries", sa.Integer),
    _optional("error"),
    _required("created_at", sa.Double),
    _optional("due_at", sa.Double),  # None once it has ended.
    _optional("ended_at", sa.Double),
    _partial("outbox_due", "due_at", where="due_at is not null"),
)

workers = sa.Table(
    "workers",
    metadata,
    _key("id"),  # New at each start.
    _required("region"),
    _required("host"),
    _required("pid", sa.Integer),
    _required("version"),
    _required("state"),  # working, draining
    _required("slots", sa.Integer),  # For each workload.
    _required("busy", sa.Integer),
    _required("peak_bytes", sa.BigInteger),
    _required("started_at", sa.Double),
    _required("seen_at", sa.Double),  # By the database's clock.
)

sweeps = sa.Table(
    "sweeps",
    metadata,
    _key("id"),
    _required("started_at", sa.Double),
    _optional("ended_at", sa.Double),
    _optional("counts", _JSON),
    _optional("searched_to"),  # The tenant after whom the search for orphans goes on.
    _optional("error_code"),
)

signing_keys = sa.Table(
    "signing_keys",
    metadata,
    _key("fingerprint"),
    _required("public_key"),
    _required("number", sa.Integer),  # The highest one in use retires those below it.
    _required("in_use", sa.Boolean),
    _required("vouches", _JSON),  # Other keys' signatures over it, by their fingerprints.
    _required("added_at", sa.Double),
)

stores = sa.Table(
    "stores",
    metadata,
    _key("region"),
    _required("address"),
)

alerts = sa.Table(
    "alerts",
    metadata,
    _key("id"),
    _required("region"),  # Empty for the sweep.
    _required("stage"),
    _required("reason"),
    _required("remedy"),
    _required("shadow", sa.Boolean),
    _required("opened_at", sa.Double),
    _required("updated_at", sa.Double),
    _optional("resolved_at", sa.Double),
    _optional("dismissed_at", sa.Double),  # Its stage's failures until then page no more.
    _partial("alerts_open", "region", "stage", where="resolved_at is null", unique=True),
    _partial("alerts_dismissed", "dismissed_at", where="dismissed_at is not null"),
)

# Apart, so that an alert can still resolve once erasure has taken the tenant that it named.
alert_subjects = sa.Table(
    "alert_subjects",
    metadata,
    sa.Column(
        "alert_id", sa.Text, sa.ForeignKey("alerts.id", ondelete="CASCADE"), primary_key=True
    ),
    _optional("tenant_id"),
    _required("details", _JSON),
)

watch = sa.Table(
    "watch",
    metadata,
    _key("id", sa.Integer),  # There is one row.
    _required("holder"),
    _required("until", sa.Double),  # By the database's clock.
)

progress_marks = sa.Table(
    "progress_marks",
    metadata,
    _job_id(primary_key=True),
    _key("at", sa.Double),
    _required("stage"),
    _required("done", sa.BigInteger),
    _optional("total", sa.BigInteger),
    sa.Index(None, "at"),
)

capacities = sa.Table(
    "capacities",
    metadata,
    _key("region"),
    _key("at", sa.Double),
    _required("slots", sa.Integer),
)

measures = sa.Table(
    "measures",
    metadata,
    _key("period", sa.BigInteger),  # Ten minutes each; 0 is all time.
    _key("series"),
    _required("bins", _JSON),
    _required("seconds", sa.Double),
)

cursors = sa.Table(
    "cursors",
    metadata,
    _key("name"),
    _required("position", sa.BigInteger),  # The id of the last timing that was dealt with.
    _optional("awaited", sa.BigInteger),  # Ids up to this one may still be uncommitted.
    _optional("awaited_since", sa.Double),
)
