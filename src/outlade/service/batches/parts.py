"""A finished chunk's PDFs, stored end to end as one object, and what is known of each row."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import batched
from pathlib import Path

import sqlalchemy as sa
from isal import isal_zlib

from outlade.evidence.canonical import JsonObject
from outlade.evidence.output import Output
from outlade.pipeline.batches.chunks import ChunkRecord
from outlade.pipeline.batches.close import Tally
from outlade.service import artifacts
from outlade.service.publishing import Packed, file_changed
from outlade.service.runtime import Service
from outlade.service.schema import Row, chunks

_OBJECT = "documents"
_READ_AT_ONCE = 20


def pack(record: ChunkRecord, output: Output, folder: Path) -> tuple[int, JsonObject]:
    """The object's size, and the details of its artifact.

    One write and one sync serve the whole chunk, and one read serves it in a ZIP.
    """
    folder.mkdir()
    places = []
    with (folder / _OBJECT).open("wb") as packed:
        for file in record.files:
            with output.open(file.name) as source:
                data = source.read()
            if hashlib.sha256(data).hexdigest() != file.sha256:
                raise file_changed(file.name)
            places.append([packed.tell(), isal_zlib.crc32(data)])
            packed.write(data)
        return packed.tell(), {"version": 1, "record": record.to_json(), "places": places}


@dataclass
class Finished:
    """What all of a job's finished chunks come to, whichever attempt made them."""

    tally: Tally
    packed: dict[str, Packed] = field(default_factory=dict)
    attempts: dict[int, int] = field(default_factory=dict)
    """The attempt that made each row's file."""
    to_mend: set[int] = field(default_factory=set)
    """The rows that failed before a retry was asked for."""


def read_finished(service: Service, job_id: str, rows: int) -> Finished:
    finished = Finished(Tally(rows))
    for chunk, part in _done(service, job_id):
        record = ChunkRecord.from_json(part.details["record"])
        if not chunk.failed:
            finished.to_mend.update(failed.row for failed in record.failed)
            record = replace(record, failed=())
        finished.tally.add(record)
        key = f"{part.prefix}/{_OBJECT}"
        for file, (offset, crc32) in zip(record.files, part.details["places"], strict=True):
            finished.packed[file.name] = Packed(key, offset, crc32)
            finished.attempts[file.details["row"]] = chunk.attempt
    return finished


def _done(service: Service, job_id: str) -> Iterator[tuple[Row, Row]]:
    query = sa.select(chunks).where(chunks.c.job_id == job_id, chunks.c.state == "done")
    with service.database.read() as connection:
        done = connection.execute(query.order_by(chunks.c.attempt, chunks.c.chunk)).all()
    for some in batched(done, _READ_AT_ONCE):
        parts = {part.id: part for part in artifacts.by_id(service, [c.part_id for c in some])}
        yield from ((chunk, parts[chunk.part_id]) for chunk in some)
