"""Stored snapshots: the checkpoint of a job's capture, and the source of later formats."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from outlade.errors import InputError
from outlade.evidence.canonical import JsonObject
from outlade.pipeline.capture import NO_LIMITS, Limits, Rows, with_columns
from outlade.service import artifacts
from outlade.service.attempt import Attempt
from outlade.service.runtime import Service
from outlade.service.schema import Row
from outlade.service.transitions import update_job
from outlade.tables.table import Table

_VERSION = 1


def checkpointed_tables(attempt: Attempt, rows: Rows) -> tuple[tuple[Table, ...], JsonObject]:
    """The job's rows and the request that gave them. Only its first attempt reads the source."""
    if attempt.job.snapshot_id is None:
        return capture(attempt, rows), rows.request
    (snapshot,) = artifacts.by_id(attempt.service, [attempt.job.snapshot_id])
    return load_tables(attempt.service, snapshot, rows, attempt.scratch)


def check_covers(snapshot: Row, rows: Rows) -> None:
    """Refuse a request for rows that this snapshot does not hold."""
    captured = snapshot.details["request"]
    for name in rows.request["datasets"]:
        if name not in captured["datasets"]:
            raise _mismatch(f"does not hold the dataset {name}")
    for name, value in rows.request["params"].items():
        if captured["params"].get(name) != value:
            raise _mismatch(f"was captured with another value of {name}")
    for name, columns in rows.request["columns"].items():
        held = {column["name"] for column in snapshot.details["tables"][name]["columns"]}
        if missing := [column for column in columns if column not in held]:
            raise _mismatch(f"does not hold the column {missing[0]!r} of {name}")


def row_counts(snapshot: Row, rows: Rows) -> dict[str, int]:
    names = zip(rows.request["datasets"], rows.selections, strict=True)
    return {table.name: snapshot.details["tables"][name]["rows"] for name, table in names}


def load_table(service: Service, snapshot: Row, dataset: str, scratch: Path) -> Table:
    name = snapshot.details["files"][dataset]
    folder = service.region(snapshot.region).store.fetch(snapshot.prefix, [name], scratch)
    table = Table.from_json(snapshot.details["tables"][dataset], folder / name)
    table.snapshot.check()
    return table


def load_tables(
    service: Service, snapshot: Row, rows: Rows, scratch: Path
) -> tuple[tuple[Table, ...], JsonObject]:
    details, datasets = snapshot.details, rows.request["datasets"]
    captured, tables = details["request"], []
    for dataset, selection in zip(datasets, rows.selections, strict=True):
        table, name = load_table(service, snapshot, dataset, scratch), details["files"][dataset]
        wanted = selection.query.columns
        if wanted and list(wanted) != captured["columns"].get(dataset):
            table = _under_id(with_columns(table, wanted, scratch / name), snapshot.id)
        tables.append(replace(table, name=selection.name))
    chosen = {**captured["columns"], **rows.request["columns"]}
    columns = {dataset: chosen[dataset] for dataset in datasets if dataset in chosen}
    return tuple(tables), {**captured, "datasets": datasets, "columns": columns}


def capture(attempt: Attempt, rows: Rows, limits: Limits = NO_LIMITS) -> tuple[Table, ...]:
    # One try: each further one is an attempt of the job, and is recorded as such.
    captured = rows.capture(attempt.scratch, attempt.progress, replace(limits, attempts=1)).tables
    snapshot_id = captured[0].snapshot.id
    tables = tuple(_under_id(table, snapshot_id) for table in captured)
    folder = attempt.scratch / "snapshot"
    folder.mkdir()
    details: JsonObject = {"version": _VERSION, "request": rows.request, "tables": {}, "files": {}}
    for dataset, table in zip(rows.request["datasets"], tables, strict=True):
        path = table.snapshot.data
        assert isinstance(path, Path)
        (folder / path.name).hardlink_to(path)  # The store uses up its folder.
        details["tables"][dataset], details["files"][dataset] = table.to_json(), path.name
    size = sum(path.stat().st_size for path in folder.iterdir())
    attempt.progress("store", 0, None)
    place = attempt.put(snapshot_id, "snapshot", folder)
    with attempt.fenced() as change:
        artifacts.record(change, place, attempt.job.actor, size, details)
        artifacts.pin(change, attempt.job.id, [snapshot_id])
        total = sum(table.snapshot.rows for table in tables)
        update_job(change, attempt.job.id, snapshot_id=snapshot_id, rows=total)
        attempt.audit(change, "snapshot_captured", snapshot=snapshot_id, datasets=summary(tables))
    return tables


def summary(tables: Iterable[Table]) -> list[JsonObject]:
    """What the audit trail says of captured rows."""
    return [{"name": t.name, "rows": t.snapshot.rows, "digest": t.snapshot.digest} for t in tables]


def _under_id(table: Table, snapshot_id: str) -> Table:
    return replace(table, snapshot=replace(table.snapshot, id=snapshot_id))


def _mismatch(reason: str) -> InputError:
    return InputError(
        "snapshot_mismatch",
        f"The snapshot {reason}.",
        "Ask for what it holds, or leave out `snapshot` to capture anew.",
    )
