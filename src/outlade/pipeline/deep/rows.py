"""Row files are read back, and the first that agrees stands in for its dataset's snapshot."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from outlade.evidence.package import Package
from outlade.evidence.verdict import Finding
from outlade.pipeline.deep.claim import Claim
from outlade.progress import Progress
from outlade.tables.digest import SnapshotDigest
from outlade.tables.snapshot import write_snapshot
from outlade.tables.table import Table

_ROW_FORMATS = ("parquet", "csv", "jsonl")


class _Unreadable(Exception):
    pass


def check_row_files(
    package: Package, claim: Claim, scratch: Path, progress: Progress
) -> tuple[list[Finding], list[Table]]:
    """The findings, and the tables that now have their data."""
    findings, rebuilt = [], {}
    for number, table in enumerate(claim.tables):
        for name in (f"{table.name}.{format}" for format in _ROW_FORMATS):
            if name not in package:
                continue
            path = None if table.name in rebuilt else scratch / f"{number}.arrows"
            try:
                batches = _reported(_read(package, name, table, claim, scratch), table, progress)
                finding = _compare(name, table, *_digest(table, batches, path))
            except _Unreadable as error:
                finding = _unreadable(name, claim, error)
            findings.append(finding)
            if path and finding.outcome == "agreed":
                rebuilt[table.name] = replace(table, snapshot=replace(table.snapshot, data=path))
    return findings, list(rebuilt.values())


def _read(
    package: Package, name: str, table: Table, claim: Claim, scratch: Path
) -> Iterator[pa.RecordBatch]:
    columns = table.snapshot.columns
    # Parquet is read from its end, and a file inside a ZIP cannot seek.
    copy = package.local_path(name, scratch / "copies") if name.endswith(".parquet") else None
    with copy.open("rb") if copy else package.open(name) as file:
        try:
            if copy:
                from outlade.tables.readers.parquet import read_parquet

                yield from read_parquet(file, columns)
            elif name.endswith(".csv"):
                from outlade.tables.readers.csv import read_csv

                yield from read_csv(file, columns, claim.options)
            else:
                from outlade.tables.readers.jsonl import read_jsonl

                yield from read_jsonl(file, columns)
        except (ValueError, OSError, pa.ArrowException) as error:
            raise _Unreadable(str(error).partition("\n")[0][:200].rstrip(".")) from error


def _reported(
    batches: Iterator[pa.RecordBatch], table: Table, progress: Progress
) -> Iterator[pa.RecordBatch]:
    done = 0
    for batch in batches:
        done += batch.num_rows
        progress("rebuild", done, table.snapshot.rows)
        yield batch


def _digest(table: Table, batches: Iterator[pa.RecordBatch], keep: Path | None) -> tuple[int, str]:
    if keep:
        snapshot = write_snapshot(table.snapshot.columns, batches, keep)
        return snapshot.rows, snapshot.digest
    digest = SnapshotDigest(table.snapshot.columns)
    for batch in batches:
        digest.update(batch)
    return digest.rows, digest.hexdigest()


def _compare(name: str, table: Table, rows: int, digest: str) -> Finding:
    if rows != table.snapshot.rows:
        reason = f"It holds {rows:,} rows, and the manifest says {table.snapshot.rows}."
        return Finding(name, "differs", reason)
    if digest != table.snapshot.digest:
        return Finding(
            name, "differs", f"Its values are not those of the snapshot of {table.name}."
        )
    return Finding(name, "agreed", f"Its rows are the snapshot of {table.name}, by its digest.")


def _unreadable(name: str, claim: Claim, error: _Unreadable) -> Finding:
    if versions := claim.other_versions({}):
        reason = f"It was written by {versions}, and cannot be read here: {error}."
        return Finding(name, "not_checked", reason)
    return Finding(name, "differs", f"It cannot be read as the dataset's rows: {error}.")
