"""What a file says of the snapshot that it came from."""

from outlade.tables.table import Table


def identity(table: Table) -> dict[str, str]:
    snapshot = table.snapshot
    fields = {
        "dataset": table.name,
        "snapshot_id": snapshot.id,
        "captured_at": snapshot.captured_at,
        "digest": snapshot.digest,
        "rows": str(snapshot.rows),
        "policy_version": table.policy_version,
        "schema_version": table.schema_version,
        "definition_version": table.definition_version,
    }
    return {key: value for key, value in fields.items() if value is not None}
