"""Reads a job's files again once it is told to make snapshots of them, or to make them in another way."""

from typing import Any

from tidemill_common.access.secrets import Vault
from tidemill_common.database.connections import Connection
from tidemill_common.jobs.intake import Intake
from tidemill_common.jobs.locked import lock_jobs
from tidemill_common.jobs.source_state import last_listed_with
from tidemill_common.tables.spec import Refreshing, Snapshotting


async def forget_if_edited(connection: Connection, vault: Vault, job_id: int, intake: Intake) -> None:
    """Before a listing. An item whose version no entry has is history, and its file counts as new."""
    await lock_jobs(connection, [job_id])
    before = await last_listed_with(connection, vault, job_id)
    if before and _reading(before.get("refresh")) != _reading(intake.refresh):
        await connection.execute(
            """UPDATE items SET version = version || '~' || id
               WHERE job_id = $1 AND locator <> '' AND strpos(version, '~') = 0""",
            job_id,
        )


def _reading(refresh: dict[str, Any] | None) -> Snapshotting | None:
    if refresh is None:
        return None
    return Refreshing.model_validate(refresh).snapshot.model_copy(update={"keep": None})
