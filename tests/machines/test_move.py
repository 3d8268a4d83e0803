"""A move that is refused or breaks off loses nothing. tests/frozen has a whole one."""

from contextlib import closing

import pytest

from outlade.config.file import load_config
from outlade.errors import InputError, PassingError
from outlade.progress import no_progress
from outlade.service import moving
from outlade.service.schema import metadata
from outlade.service.startup import open_service
from tests.support.service import Desk, Installation


@pytest.fixture
def later(embedded, postgres, s3, monkeypatch):
    """The same home, with settings for PostgreSQL and S3."""
    monkeypatch.setenv("OUTLADE_HOME", str(embedded.home))
    (embedded.folder / "later").mkdir()
    with closing(Installation(embedded.folder / "later", embedded.source, postgres, s3)) as made:
        made.home = embedded.home
        yield made


def move(earlier, later, progress=no_progress, keep=False):
    settings = (load_config(site.config) for site in (earlier, later))
    return moving.move(*settings, "test", progress, keep=keep)


def stop(site):
    site.close()
    site.configure()


def every_row(site):
    with site.service.database.read() as connection:
        return {
            name: connection.execute(table.select().order_by(*table.primary_key)).all()
            for name, table in metadata.tables.items()
            if name != "stores"
        }


def breaking_at(fatal):
    def progress(stage, done, total):
        if stage == fatal:
            raise PassingError("store_failed", "The network is down.", "Wait.")

    return progress


def test_a_move_is_refused_while_anything_runs_or_into_a_database_in_use(embedded, later):
    embedded.key()
    with pytest.raises(InputError, match="still has the job database open"):
        move(embedded, later)
    stop(embedded)
    later.key()
    with pytest.raises(InputError, match="in use already"):
        move(embedded, later)
    assert embedded.key()


def test_a_move_that_breaks_off_is_finished_by_the_next(embedded, later):
    desk = Desk(embedded)
    desk.attempt(desk.submit())
    before, files = every_row(embedded), embedded.stored()
    stop(embedded)
    with pytest.raises(PassingError):
        move(embedded, later, breaking_at("store"))
    assert every_row(embedded) == before
    stop(embedded)
    with pytest.raises(PassingError):
        move(embedded, later, breaking_at("capture"))
    with pytest.raises(InputError, match="being moved"), open_service(embedded.config):
        pass

    assert move(embedded, later, keep=True).files == len(files)
    assert later.stored() == embedded.stored() == files
    after = every_row(later)
    (event,) = (row for row in after["audit_events"] if row.type == "installation_moved")
    after["audit_events"].remove(event)
    for rows in (before, after):
        rows["tenants"] = [row for row in rows["tenants"] if row.id != event.tenant_id]
    assert after == before

    assert move(embedded, later).rows == 0
    assert (later.stored(), embedded.stored()) == (files, [])
    with pytest.raises(InputError, match="moved already"):
        move(embedded, later)


def test_a_move_that_is_repeated_with_another_store_deletes_nothing(embedded, later):
    desk = Desk(embedded)
    desk.attempt(desk.submit())
    files = embedded.stored()
    assert files
    stop(embedded)
    later.configure(store=str(embedded.home / "service" / "store"))
    move(embedded, later, keep=True)

    later.configure()
    with pytest.raises(InputError, match="but the installation's is"):
        move(embedded, later)
    assert embedded.stored() == files
