"""The filters that lists of datasets and of results share."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query

from tidemill_api.authorization import Caller
from tidemill_api.context import Transaction
from tidemill_api.jobs.repository import find_job_id
from tidemill_api.runs.repository import find_run
from tidemill_common.catalog.names import FolderPath


@dataclass(frozen=True)
class Scope:
    job_id: int | None = None
    run_id: int | None = None
    folder: str | None = None


async def _scope(
    caller: Caller,
    connection: Transaction,
    job: Annotated[str | None, Query(description="A job's id.")] = None,
    run: Annotated[str | None, Query(description="A run's id: only what that run stored.")] = None,
    folder: Annotated[
        FolderPath | None, Query(description="A folder's path, without those below it.")
    ] = None,
) -> Scope:
    return Scope(
        None if job is None else await find_job_id(connection, caller, job, even_deleted=True),
        None if run is None else (await find_run(connection, caller, run))["id"],
        folder,
    )


Scoped = Annotated[Scope, Depends(_scope)]
