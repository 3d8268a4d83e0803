"""Moving an embedded installation to PostgreSQL and S3.

The old one is closed first and emptied last. Files are copied and read back before one transaction
brings over every row and queued task, so a move that breaks off loses nothing and can be repeated.
"""

import hashlib
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from outlade.config.file import Config
from outlade.errors import CheckError, InputError, file_errors
from outlade.evidence.output import sha256_of
from outlade.progress import Progress
from outlade.service.ledger import INSTALLATION, within
from outlade.service.runtime import Service
from outlade.service.schema import (
    Row,
    api_keys,
    artifacts,
    audit_events,
    metadata,
    stores,
    tenants,
    workers,
)
from outlade.service.signing_keys import check_key
from outlade.service.store_addresses import agree_on_stores
from outlade.service.stores.local import remove_tree

_BATCH = 1000
_TRANSFERS = 8
# These describe the processes and stores of the old installation.
_TABLES = [table for table in metadata.sorted_tables if table not in (workers, stores)]


@dataclass(frozen=True)
class Moved:
    rows: int = 0
    files: int = 0
    bytes: int = 0
    tasks: int = 0


def move(earlier: Config, later: Config, key_id: str, progress: Progress, *, keep: bool) -> Moved:
    """With `keep` the old files and rows stay, closed, where no sweep or erasure reaches them."""
    with closing(Service(earlier, time.time)) as old, closing(Service(later, time.time)) as new:
        _check_settings(old, new)
        resumed = old.database.close_for_move()
        try:
            old.database.migrate(moving=True)
            new.database.migrate()
            if not (resumed and _has_arrived(old, new)):
                check_key(old)
                _check_empty(new)
                _check_regions(old, new)
                sizes = _copy_files(old, new, progress)
        except BaseException:
            if not resumed:
                old.database.reopen_after_move()
            raise
        # From here on the old one stays closed: a commit can succeed and its answer be lost.
        moved = Moved()
        if not _has_arrived(old, new):
            rows, tasks = _copy_rows(old, new, key_id, progress)
            moved = Moved(rows, len(sizes), sum(sizes), tasks)
        # A repeated move copies nothing, so with another store it would delete the only files.
        agree_on_stores(new)
        if not keep:
            _empty(old, new)
    return moved


def _check_settings(old: Service, new: Service) -> None:
    if not old.database.is_sqlite or not Path(str(old.database.url.database)).exists():
        raise _refused(
            f"There is no embedded installation in {old.folder}.",
            "Give its settings with --config, and its folder in OUTLADE_HOME.",
        )
    if new.database.is_sqlite:
        raise _refused("The new settings name no PostgreSQL database.", "Set service.database.")
    if old.signing.key.public.fingerprint != new.signing.key.public.fingerprint:
        raise _refused(
            "The new settings have another signing key.",
            "Give both the same key. It can be rotated afterwards.",
        )


def _check_regions(old: Service, new: Service) -> None:
    for name in old.region_names:
        if name not in new.region_names:
            raise _refused(f"The new settings lack the region {name}.", f"Add [regions.{name}].")
        here, there = old.region(name), new.region(name)
        if here.store_name == there.store_name:
            continue
        if isinstance(here.store_address, str) or isinstance(there.store_address, Path):
            raise _refused(
                f"The files of the region {name} can only move from a folder to S3.",
                "Give it an s3:// store, or the store that it has now.",
            )
        there.store.probe()


def _check_empty(new: Service) -> None:
    """A command may have opened it already, which leaves only the installation's own chain."""
    used = sa.or_(sa.exists().where(tenants.c.id != INSTALLATION), sa.select(api_keys).exists())
    with new.database.read() as connection:
        if connection.scalar(sa.select(used)):
            raise _refused("The new database is in use already.", "Create an empty database.")


def _has_arrived(old: Service, new: Service) -> bool:
    """The first audit event is salted, so no other installation has the same."""
    first = sa.select(audit_events.c.hash).where(
        audit_events.c.tenant_id == INSTALLATION, audit_events.c.sequence == 1
    )
    with old.database.read() as here, new.database.read() as there:
        found = here.scalar(first)
        if found is None:
            raise _refused("The installation has moved already.", "Use the new settings.")
        return bool(found == there.scalar(first))


def _copy_files(old: Service, new: Service, progress: Progress) -> list[int]:
    """The size of each file. Only what a row owns is copied, so orphans stay behind."""
    changed = [n for n in old.region_names if old.region(n).store_name != new.region(n).store_name]
    query = sa.select(artifacts.c.region, artifacts.c.prefix).where(
        artifacts.c.state == "stored", artifacts.c.region.in_(changed)
    )
    with old.database.read() as connection:
        stored = connection.execute(query).all()
    sizes: list[int] = []
    with ThreadPoolExecutor(_TRANSFERS) as pool:
        copies = pool.map(partial(_copy_artifact, old, new), stored, buffersize=_BATCH)
        for done, copied in enumerate(copies, 1):
            sizes += copied
            progress("store", done, len(stored))
    return sizes


def _copy_artifact(old: Service, new: Service, artifact: Row) -> list[int]:
    folder = Path(old.region(artifact.region).store_address) / artifact.prefix
    store, sizes = new.region(artifact.region).store, []
    store.put(artifact.prefix, folder)
    with file_errors():
        for path in filter(Path.is_file, folder.rglob("*")):
            sizes.append(path.stat().st_size)
            key = f"{artifact.prefix}/{path.relative_to(folder).as_posix()}"
            if _digest(store.read(key, 0, sizes[-1])) != sha256_of(path):
                raise _differs("A file came back from the new store changed.")
    return sizes


def _copy_rows(old: Service, new: Service, key_id: str, progress: Progress) -> tuple[int, int]:
    tasks, rows = old.engine.unfinished_tasks(), 0
    _ = new.engine
    with old.database.read() as source, new.database.write() as target:
        target.exec_driver_sql("set local idle_in_transaction_session_timeout = 0")
        target.exec_driver_sql(f"truncate {', '.join(metadata.tables)}")
        for table in _TABLES:
            for batch in source.execute(table.select()).mappings().partitions(_BATCH):
                target.execute(table.insert(), [dict(row) for row in batch])
                progress("capture", rows := rows + len(batch), None)
            count = sa.select(sa.func.count()).select_from(table)
            if source.scalar(count) != target.scalar(count):
                raise _differs(f"The table {table.name} did not arrive whole.")
            if (serial := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
                target.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
        new.engine.enqueue_copies(target, tasks)
        with within(new, target, INSTALLATION) as change:
            change.audit("installation_moved", None, key_id, None, rows=rows, tasks=len(tasks))
    with new.database.read() as connection:
        connection.exec_driver_sql("analyze")
    return rows, len(tasks)


def _empty(old: Service, new: Service) -> None:
    """Only tenants' folders: the store's own may hold things that are not ours."""
    with old.database.read() as connection:
        tenant_ids = connection.scalars(sa.select(tenants.c.id)).all()
    for region in map(old.region, old.region_names):
        if region.store_name != new.region(region.name).store_name:
            for tenant_id in tenant_ids:
                region.store.delete(tenant_id)
    with file_errors():
        for tenant_id in tenant_ids:
            remove_tree(old.scratch / tenant_id)
    with old.database.write() as connection:
        for table in reversed(metadata.sorted_tables):
            connection.execute(table.delete())
    old.database.scrub()


def _digest(chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def _refused(message: str, remedy: str) -> InputError:
    return InputError("cannot_move", message, remedy)


def _differs(message: str) -> CheckError:
    return CheckError("move_not_verified", message, "Nothing was removed. Run the move again.")
