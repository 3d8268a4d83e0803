"""How large an export will be: a bounded count, times the tenant's own measured row width."""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping

import sqlalchemy as sa

from outlade.config.service import ServiceSettings
from outlade.evidence.manifest import FileRecord
from outlade.pipeline.export import ExportWork
from outlade.service.admission import Size
from outlade.service.ledger import Change
from outlade.service.runtime import Service
from outlade.service.schema import row_widths

COUNT_BOUND = 1_000_000
_ROWS_A_PAGE = 40
# In a shorter file the header and the container outweigh the rows.
_TELLING_ROWS = 20
_WORTH_WRITING = 0.05

_READ = sa.select(row_widths.c.shape, row_widths.c.row_bytes).where(
    row_widths.c.tenant_id == sa.bindparam("tenant"), row_widths.c.shape == sa.bindparam("shape")
)


class Widths:
    """The bytes that a row takes in each table and format of one export."""

    def __init__(self, service: Service, tenant_id: str, work: ExportWork) -> None:
        self._shapes: dict[tuple[str, str], str] = {}
        self._guesses: dict[str, int] = {}
        self._formats = work.formats
        for dataset, table in zip(work.rows.request["datasets"], work.rows.selections, strict=True):
            self._guesses[table.name] = service.config.datasets[dataset].row_bytes
            for format in work.formats:
                shape = json.dumps([dataset, format, table.query.columns]).encode()
                self._shapes[table.name, format] = hashlib.sha256(shape).hexdigest()[:32]
        self._measured: dict[str, float] = {}
        with service.database.read() as connection:
            for shape_id in self._shapes.values():
                if row := connection.execute(
                    _READ, {"tenant": tenant_id, "shape": shape_id}
                ).first():
                    self._measured[shape_id] = row.row_bytes

    @property
    def all_measured(self) -> bool:
        return len(self._measured) == len(self._shapes)

    def row_bytes(self, table: str) -> float:
        """In all formats together."""
        shapes = (self._shapes[table, format] for format in self._formats)
        return sum(self._measured.get(shape, self._guesses[table]) for shape in shapes)

    def size(self, rows: Mapping[str, int], *, at_least: bool = False) -> Size:
        total = sum(rows.values())
        pages = max(math.ceil(total / _ROWS_A_PAGE), 1) if "pdf" in self._formats else None
        size = math.ceil(sum(count * self.row_bytes(table) for table, count in rows.items()))
        return Size(total, pages, size, at_least)

    def learn(self, change: Change, files: Iterable[FileRecord]) -> None:
        """Keep what these files show. One that holds several tables says nothing of each."""
        for file in files:
            tables = file.details.get("datasets", {})
            if len(tables) != 1:
                continue
            ((table, rows),) = tables.items()
            if rows and (shape := self._shapes.get((table, file.name.rpartition(".")[2]))):
                self._write(change, shape, max(file.size / rows, 1), rows)

    def _write(self, change: Change, shape: str, width: float, rows: int) -> None:
        known = self._measured.get(shape)
        if known and (rows < _TELLING_ROWS or abs(width - known) < known * _WORTH_WRITING):
            return
        row = {"tenant_id": change.tenant.id, "shape": shape, "row_bytes": width}
        insert = change.service.database.insert(row_widths).values(row)
        key = ["tenant_id", "shape"]
        change.execute(insert.on_conflict_do_update(index_elements=key, set_={"row_bytes": width}))


def most_rows_inline(settings: ServiceSettings, work: ExportWork, widths: Widths) -> int:
    """The most rows with which this export is answered in the request; negative if it never is."""
    if len(work.rows.selections) > 1 or len(work.formats) > 1 or "pdf" in work.formats:
        return -1
    row_bytes = widths.row_bytes(work.rows.selections[0].name)
    return min(settings.inline_rows, math.ceil(settings.inline_bytes / row_bytes)) - 1
