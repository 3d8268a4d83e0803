"""Following the timings as they are written, each exactly once, whichever process does it."""

from typing import NamedTuple

import sqlalchemy as sa

from outlade.service.runtime import Service
from outlade.service.schema import cursors, timings

_BATCH = 5000
_PATIENT_LEASES = 2
_LAST_ID = sa.select(sa.func.coalesce(sa.func.max(timings.c.id), 0))


class Stretch(NamedTuple):
    cursor: str
    after: int
    last: int

    @property
    def condition(self) -> sa.ColumnElement[bool]:
        return sa.and_(timings.c.id > self.after, timings.c.id <= self.last)

    @property
    def is_full(self) -> bool:
        return self.last - self.after >= _BATCH

    def claim(self, connection: sa.Connection) -> bool:
        """False if another process has dealt with it meanwhile."""
        unmoved = cursors.update().where(
            cursors.c.name == self.cursor, cursors.c.position == self.after
        )
        moved = unmoved.values(position=self.last, awaited=None, awaited_since=None)
        return bool(connection.execute(moved).rowcount)


def next_stretch(service: Service, name: str, *, skip_the_past: bool = False) -> Stretch | None:
    """The timings after this cursor, once no more can appear among them."""
    database, own = service.database, cursors.c.name == name
    with database.read() as connection:
        cursor = connection.execute(sa.select(cursors).where(own)).first()
        newest = connection.execute(_LAST_ID).scalar_one()
    if cursor is None:
        start = database.insert(cursors).values(name=name, position=newest if skip_the_past else 0)
        with database.write(durable=False) as connection:
            connection.execute(start.on_conflict_do_nothing())
        return next_stretch(service, name)
    stretch = Stretch(
        name, cursor.position, cursor.awaited or min(newest, cursor.position + _BATCH)
    )
    if stretch.last <= stretch.after:
        return None
    if database.is_sqlite or _is_whole(service, stretch):
        return stretch
    # PostgreSQL hands out ids before the commit. One that stays missing was rolled back or erased.
    if cursor.awaited is None:
        waiting = cursors.update().where(own, cursors.c.position == stretch.after)
        with database.write(durable=False) as connection:
            connection.execute(waiting.values(awaited=stretch.last, awaited_since=service.clock()))
        return None
    waited = service.clock() - cursor.awaited_since
    return stretch if waited > _PATIENT_LEASES * service.settings.lease_seconds else None


def _is_whole(service: Service, stretch: Stretch) -> bool:
    with service.database.read() as connection:
        found = connection.scalar(sa.select(sa.func.count()).where(stretch.condition))
    return found == stretch.last - stretch.after
