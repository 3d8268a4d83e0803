"""The next migration, whatever it is, and a migrated schema against a fresh one."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from outlade.service import database
from outlade.service.database import Database
from outlade.service.schema import metadata
from tests.support.service import SETUPS, Desk, installed
from tests.support.tools import run_tool

NEXT_MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9000", "{latest}"

def upgrade():
    with op.batch_alter_table("jobs") as jobs:
        jobs.add_column(sa.Column("added", sa.Integer, server_default="0"))
        jobs.alter_column("formats", nullable=True)
    op.execute("update jobs set added = added + 1")
    {ending}
"""


def migrate(url):
    with closing(Database(url, idle_seconds=15)) as own:
        own.migrate()


@pytest.mark.parametrize("setup", SETUPS)
def test_a_migration_runs_once_and_whole_and_keeps_every_row(request, setup, tmp_path, monkeypatch):
    with installed(request, setup, tmp_path) as site:
        desk, url = Desk(site), site.service.database.url
        job_id = desk.submit()
        timings = site.sql("select * from timings")
        ((latest,),) = site.sql("select version_num from alembic_version")
        scripts = shutil.copytree(database.MIGRATIONS, tmp_path / "migrations")
        monkeypatch.setattr(database, "MIGRATIONS", scripts)
        script = scripts / "versions" / "9000_next.py"

        script.write_text(NEXT_MIGRATION.format(latest=latest, ending="raise RuntimeError"))
        with pytest.raises(RuntimeError):
            migrate(url)
        script.write_text(NEXT_MIGRATION.format(latest=latest, ending=""))
        with ThreadPoolExecutor(4) as servers:
            list(servers.map(migrate, [url] * 4))

        assert site.sql("select id, added from jobs") == [(job_id, 1)]
        assert site.sql("select * from timings") == timings != []


def test_the_migrated_schema_is_the_fresh_one(postgres):
    def described(url):
        dump = run_tool("pg_dump", "--schema-only", "--exclude-table=alembic_version", url)
        # A column that a migration adds comes last, wherever the schema declares it.
        statements = (text.replace(",\n", "\n").splitlines() for text in dump.split(";"))
        return sorted(sorted(line for line in own if line[:1] not in "\\") for own in statements)

    fresh, migrated = postgres.create_database(), postgres.create_database()
    with closing(Database(sa.make_url(fresh), idle_seconds=15)) as own, own.write() as connection:
        metadata.create_all(connection)
    migrate(sa.make_url(migrated))
    assert described(migrated) == described(fresh)
    assert "jobs_unfinished" in str(described(fresh))
