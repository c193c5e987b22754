"""Brings the database to this release's schema."""

from pathlib import Path
from typing import TYPE_CHECKING

import asyncpg

from tidemill import SetupError
from tidemill_common.database.connections import Database

if TYPE_CHECKING:
    from sqlalchemy import Connection

MIGRATIONS = Path(__file__).with_name("migrations")
_MIGRATION_LOCK = 0x7469_6465


async def migrate(database: Database) -> None:
    # Revisions are numbered, and their files named after them, so the usual start need not import Alembic.
    revisions = sorted(path.name.split("_")[0] for path in (MIGRATIONS / "versions").glob("*.py"))
    try:
        current = await database.pool.fetchval("SELECT version_num FROM alembic_version")
    except asyncpg.UndefinedTableError:
        current = None
    if current == revisions[-1]:
        return
    if current is not None and current not in revisions:
        raise SetupError(
            f"The database has schema {current}, from a newer Tidemill or another program. "
            "Upgrade Tidemill, or give it a database of its own."
        )
    async with database.begin() as connection:
        # Services that start together take turns, and the later ones find nothing to do.
        await connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        await connection.run_sync(upgrade)


def upgrade(connection: "Connection", revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)
